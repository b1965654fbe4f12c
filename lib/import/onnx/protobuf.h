// What the files that handle ONNX's protobuf messages share.
#pragma once

#include <onnx/onnx_pb.h>

#include "import/onnx/model.h"
#include "import/onnx/stored_bytes.h"
#include "import/options.h"

namespace fg::importer::onnx {

::onnx::ModelProto parse_model(std::string_view file);

/// Takes the bytes out of `proto`.
std::variant<Unsupported, Tensor> decode_tensor(::onnx::TensorProto& proto, ExternalData& external);
/// Gives nothing if the tensor is of another type.
std::optional<Nibbles> decode_nibbles(::onnx::TensorProto& proto, ExternalData& external);

/// For a model that is being embedded, whose large tensors are in a list: makes the tensor's data the entry
/// at that position.
void refer_to_output(::onnx::TensorProto& proto, size_t position);

/// Replaces the large float weights of matmuls and gathers in such a model by narrow ones, and by nodes that
/// decode them.
void narrow_initializers(::onnx::GraphProto& graph, WeightFormat format, std::vector<Tensor>& tensors,
                         int threads);

}  // namespace fg::importer::onnx
