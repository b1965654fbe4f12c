#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace fg::test {

using Pass = std::function<Graph(Graph)>;

/// What the pass makes of the graph in `text`. The test fails unless that is well formed, and agrees with the
/// original on seeded inputs.
Graph after(const Pass& pass, std::string_view text);

/// "conv add max"
std::string ops(const Graph& graph);

/// All the simplifying passes, in the order that they are meant for.
Graph simplified(Graph graph);

}  // namespace fg::test
