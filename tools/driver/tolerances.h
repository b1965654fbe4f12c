// Two values that agree to float32's last bits can still round to neighbouring bf16 values, or to
// neighbouring 8-bit codes. What is computed from those then differs by far more. This finds the outputs that
// can, and only those get a wider tolerance.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "reference/compare.h"

namespace fg::driver {

/// For each output of a kernel, against the reference of its body.
std::vector<reference::Tolerance> kernel_tolerances(const Graph& body);

/// For each output of a compiled graph, against the reference of a graph that should compute the same.
std::vector<reference::Tolerance> network_tolerances(const Graph& compiled, const Graph& baseline);

}  // namespace fg::driver
