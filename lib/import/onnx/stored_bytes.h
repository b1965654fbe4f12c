// Tensors over the bytes that a model stores, in its own file or beside it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "graph/graph.h"
#include "support/mapped_file.h"

namespace fg::importer::onnx {

/// Shares the bytes, which must be just as many as the type needs.
Tensor tensor_over(const TensorType& type, const std::shared_ptr<const std::string>& bytes);

/// The files of weights beside a model, each opened once.
class ExternalData {
 public:
  ExternalData(std::string model_path, OpenFile open_file)
      : model_path_(std::move(model_path)), open_file_(std::move(open_file)) {}
  /// For an embedded model, whose locations are positions in `tensors`.
  explicit ExternalData(std::span<const SharedBytes> tensors);

  /// From a TensorProto's `external_data` entries. A location outside the model's folder is an Error.
  Tensor read(const TensorType& type, const std::map<std::string, std::string>& entries);

 private:
  const SharedBytes& open(const std::string& location);

  std::string model_path_;
  OpenFile open_file_;
  std::map<std::string, SharedBytes> files_;
};

}  // namespace fg::importer::onnx
