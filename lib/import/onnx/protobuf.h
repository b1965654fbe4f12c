// What the files that handle ONNX's protobuf messages share.
#pragma once

#include <onnx/onnx_pb.h>

#include "import/onnx/model.h"
#include "import/onnx/stored_bytes.h"

namespace fg::importer::onnx {

::onnx::ModelProto parse_model(std::string_view file);

/// Takes the bytes out of `proto`.
std::variant<Unsupported, Tensor> decode_tensor(::onnx::TensorProto& proto, ExternalData& external);
/// Gives nothing if the tensor is of another type.
std::optional<Nibbles> decode_nibbles(::onnx::TensorProto& proto, ExternalData& external);

}  // namespace fg::importer::onnx
