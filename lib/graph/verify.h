#pragma once

#include "graph/graph.h"

namespace fg {

/// Throws an Error that names the command and the cause unless the graph, plugin bodies included, is well
/// formed. Every access of a well-formed graph is in bounds.
void verify(const Graph& graph);
void verify(const Model& model);

}  // namespace fg
