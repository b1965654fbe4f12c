#pragma once

#include "graph/graph.h"
#include "kernel/target.h"

namespace fg::passes {

/// Keeps the large weights of a float32 matmul as narrow as the model has them: in 16-bit floats, or in codes
/// of 8 or 4 bits with a scale for each block. The matmul becomes a plugin that also decodes them, so that
/// constant folding does not. If the matmul allows it, or `quantizes` is set, its other operand is rounded to
/// 8 bits too, and the codes are multiplied as integers.
Graph keep_narrow_weights(Graph graph, const kernel::Target& target, bool quantizes);

}  // namespace fg::passes
