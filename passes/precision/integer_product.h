#pragma once

#include <map>

#include "passes/precision/packed_weights.h"

namespace fg::passes {

/// Whether the weights are codes in words, and their blocks can be matched by blocks of the other operand.
bool suits_integer_product(const PackedWeights& weights);

/// The rows that have been quantized, so that several matmuls can share them. They are by their operand, and
/// by the block, the bits and the factor of their sums.
using QuantizedRows = std::map<std::tuple<ValueId, int64_t, int, int>, ValueId>;

/// Appends a plugin that rounds each block of the matmul's rows to 8 bits, and then a plugin that multiplies
/// the codes and writes the matmul's output.
void append_integer_product(Builder& builder, const Command& matmul, PackedWeights& weights,
                            QuantizedRows& known);

}  // namespace fg::passes
