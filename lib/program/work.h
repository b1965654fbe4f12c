// How much a command or a body has to do, by its shapes alone.
#pragma once

#include "graph/graph.h"

namespace fg {

/// A depthwise convolution runs as a vector loop and not as a GEMM, so it gains nothing from narrow operands.
/// A filter from one channel to one counts as depthwise.
bool is_depthwise(const Graph& graph, const Command& product);

/// Whether the command is a matmul of words of four bytes.
bool multiplies_words(const Graph& graph, const Command& command);

/// How many terms each result of a matmul or a convolution sums. The result is not empty.
int64_t terms_of(const Graph& graph, const Command& product);

/// Counts arithmetic operations. The count saturates at 2^50, which no machine would finish.
int64_t flops_of(const Graph& graph, const Command& command);
int64_t flops_of(const Graph& body);

/// Counts the bytes that are read and written. For a gather, only the selected elements of the table count.
int64_t bytes_of(const Graph& body);

}  // namespace fg
