// What narrow weights and rows of 8 bits may cost in accuracy.
#pragma once

#include "graph/graph.h"

namespace fg::inspect {

/// Whether some kernel of the graph multiplies rows that were rounded to 8 bits in blocks.
bool quantizes_rows(const Graph& compiled);
/// The bits of the narrowest packed weights that a kernel decodes: 4, 8, 16 or else 32.
int narrowest_weight_bits(const Graph& compiled);

/// Whether it is one matrix, and is large enough to be narrowed.
bool is_large_matrix(const TensorType& type);
/// Whether the value is a large constant of floats, perhaps rearranged or cast.
bool is_float_table(const Graph& graph, ValueId value);

/// The typical error of each element when it is rounded to float16, or to a code with a scale for each block.
/// The blocks run along the last axis, or else along the one before it.
std::vector<double> narrowing_errors(const Tensor& tensor, bool along_columns, int bits);

}  // namespace fg::inspect
