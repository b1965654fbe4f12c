// A product that is a loop nest keeps a block of accumulators in registers, as a GEMM does: a few rows by a
// few vectors.
#pragma once

#include "planner/kernel_ir.h"

namespace fg::planner {

/// A deeper product spends little of its time on storing results, and is left to a GEMM.
constexpr int64_t kMostShallowTerms = 160;

/// If the nest is a shallow product of two matrices in memory, whose columns are `lanes`, returns its rows.
std::optional<Axis> rows_of_shallow_product(const Nest& nest, Axis lanes);

/// Orders and unrolls the loops of a product whose lanes are chosen. Returns false if no loop can be its
/// rows.
bool choose_register_block(Nest& nest, const Target& target);

}  // namespace fg::planner
