// A product that is a loop nest keeps a block of accumulators in registers, as a GEMM does: a few rows by a
// few vectors.
#pragma once

#include "planner/kernel_ir.h"

namespace fg::planner {

/// A product of more words spends little of its time on storing results, and is left to a GEMM.
constexpr int64_t kMostShallowWords = 160;

/// A nest that multiplies two matrices in memory, with its lanes along the columns of B.
struct ShallowProduct {
  const Address* a = nullptr;
  const Address* b = nullptr;
  Axis rows;
  /// The words in each sum. If the operands are narrow, the innermost axis runs through one word, and a
  /// back end can take all its steps in one instruction.
  int64_t words = 0;
};

std::optional<ShallowProduct> as_shallow_product(const Nest& nest, Axis lanes);

/// Orders and unrolls the loops of a product whose lanes are chosen. Returns false if no loop can be its
/// rows.
bool choose_register_block(Nest& nest, const Target& target);

}  // namespace fg::planner
