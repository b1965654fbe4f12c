// What the passes that narrow the operands of products share.
#pragma once

#include "graph/builder.h"

namespace fg::passes {

/// Such a convolution is a vector loop and no GEMM, and so gains nothing from narrow operands.
bool is_depthwise(const Graph& graph, const Command& product);

/// How many terms each result of a matmul or a convolution sums. The result is not empty.
int64_t terms_of(const Graph& graph, const Command& product);

/// Appends the form of `product` that widens, with the operands padded to the whole words that a GEMM reads.
ValueId widening_product(Builder& builder, Op product, ValueId a, ValueId b);

}  // namespace fg::passes
