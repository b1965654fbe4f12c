// Stores a weight once, where a matmul has it packed and something else has it as it was.
#pragma once

#include "graph/graph.h"

namespace fg::passes {

/// Makes each gather of rows read packed panels instead of its table, if some hold the same numbers, as they
/// do for a language model's tied embeddings.
Graph share_tables(Graph graph);

/// Returns a graph that gives the same bytes as the tensors of a file's source. Those that the file's graphs
/// have as panels are no longer constants, but are unpacked from them.
Graph unpack_source(const Graph& tensors, std::span<const Graph> graphs);

}  // namespace fg::passes
