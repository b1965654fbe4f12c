// Walks the branches and the loop bodies of a graph.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace fg {

/// Calls `visit` on the graph, and then on each of its subgraphs at any depth.
void visit_graphs(const Graph& graph, const std::function<void(const Graph&)>& visit);

/// Applies `transform` to each subgraph, the innermost first, and last to the graph itself. A subgraph is
/// lent the graph's symbols meanwhile, so that it can be treated like any other graph.
Graph transform_graphs(Graph graph, const std::function<Graph(Graph)>& transform);

/// The position, among its command's inputs, of the first input of the subgraph at that index.
size_t first_input_of(const Op& op, size_t subgraph);

/// Checks the operands of an If or a Loop against its subgraphs, which are well formed, and returns the types
/// of its outputs.
std::vector<TensorType> infer_control_types(const Graph& graph, const Op& op,
                                            std::span<const ValueId> inputs);

}  // namespace fg
