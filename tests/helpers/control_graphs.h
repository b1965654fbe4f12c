// Graphs with branches, loops and measured sizes, for the tests of everything that takes a graph.
#pragma once

#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace fg::test {

/// Sums the first `n` elements of `x`, for an `n` from the data that may be at most 4.
inline constexpr std::string_view kMeasuredPrefix = R"(
  measured("kept", 0, 4, 2)
  input n: i64, x: f32[4]
  count = measure(n, symbol=0)
  live: bool[4] = size("s0")
  output reduce_sum(select(live, x, 0), [0]) )";

struct ControlCase {
  Graph graph;
  std::vector<Tensor> inputs;
  /// These were worked out apart from the reference, and are exact.
  std::vector<Tensor> outputs;
};

/// Every input and output has a fixed shape.
std::vector<ControlCase> control_cases();

/// A graph with the same inputs that runs `graph` in a loop of two steps, or in either branch of an If.
Graph nested_in_control(const Graph& graph, uint64_t seed);

}  // namespace fg::test
