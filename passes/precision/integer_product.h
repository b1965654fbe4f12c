#pragma once

#include "passes/precision/packed_weights.h"

namespace fg::passes {

/// Whether the weights are codes in words, and their blocks can be matched by blocks of the other operand.
bool suits_integer_product(const PackedWeights& weights);

/// Appends commands that round each block of the matmul's rows to 8 bits, and then a plugin that multiplies
/// the codes and writes the matmul's output.
void append_integer_product(Builder& builder, const Command& matmul, PackedWeights& weights);

}  // namespace fg::passes
