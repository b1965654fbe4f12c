#pragma once

#include <vector>

#include "graph/graph.h"

namespace fg::passes {

/// For each value, whether it reaches a rounding, a remainder, a sign, a comparison or a cast to an integer
/// through elementwise commands and rasters alone. There the last bit matters, so the numerical contract
/// allows neither reciprocals nor fused multiply-add on the way.
std::vector<bool> feeds_discontinuity(const Graph& graph);

}  // namespace fg::passes
