#pragma once

#include "import/onnx/node.h"

namespace fg::importer::onnx {

/// How `count_include_pad` takes the part of a window that `ceil_mode` lets hang past the padding.
enum class Overhang : uint8_t { NeverCounts, IsPadding };

/// Of a channels-first `x`, by the attributes of AveragePool.
Term average_pool(Node& node, Term x, Overhang overhang);

}  // namespace fg::importer::onnx
