#pragma once

#include "import/onnx/node.h"

namespace fg::importer::onnx {

/// Of a channels-first `x`, by the attributes of AveragePool.
Term average_pool(Node& node, Term x);

}  // namespace fg::importer::onnx
