#pragma once

#include "import/onnx/node.h"

namespace fg::importer::onnx {

/// From the attributes of Conv, checked against its channels-first input and its weights.
Conv read_conv(Node& node, Term x, Term weights);

}  // namespace fg::importer::onnx
