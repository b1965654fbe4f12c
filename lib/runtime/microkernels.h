// The adapter to LIBXSMM. No other file knows that library.
#pragma once

#include <vector>

#include "runtime/gemm.h"

namespace fg::runtime {

/// LIBXSMM computes byte offsets in 32 bits, and does not check them.
constexpr int64_t kMostWordsSpanned = int64_t{1} << 27;

/// All of LIBXSMM's batch-reduce kernels are called alike: B, A, C, the count, and the offsets into B and A.
using Microkernel = void (*)(const void*, const void*, void*, const unsigned long long*,
                             const unsigned long long*, const unsigned long long*, ...);

/// The highest level that is at most `level` and that the CPU has.
GemmLevel usable_level(GemmLevel level);

/// Appends one microkernel to `code`, on a cache line of its own, and returns where it starts. Strides are in
/// words, and the level must be usable.
size_t append_microkernel(std::vector<std::byte>& code, DType operands, GemmLoop rows, GemmLoop depth,
                          int64_t columns, bool adds, GemmLevel level);

}  // namespace fg::runtime
