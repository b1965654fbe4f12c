// How much a command or a body has to do, by its shapes alone.
#pragma once

#include "graph/graph.h"

namespace fg::passes {

/// Arithmetic operations. A count past 2^50, which no machine would finish, is given as that.
int64_t flops_of(const Graph& graph, const Command& command);
int64_t flops_of(const Graph& body);

/// Read and written. Of a table, a gather touches only what it picks.
int64_t bytes_of(const Graph& body);

}  // namespace fg::passes
