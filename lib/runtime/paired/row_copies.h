// Paired products read copies of the rows of A, which are scaled to the size of the weights.
#pragma once

#include "runtime/abi.h"
#include "runtime/paired/balance.h"

namespace fg::runtime::paired {

/// One chunk of one scaled row of A.
struct alignas(kCacheLine) RowChunk {
  float steps[kChunkDepth];
};

/// The copies lie chunk by chunk, so that a panel reads them from front to back.
struct Copies {
  RowChunk* first = nullptr;
  /// The number of rows that each chunk has room for.
  int64_t pitch = 0;
};

/// The power of two by which a row is to be divided, or 0 if the row must take the direct sum. It
/// prefetches the row at `ahead`.
FG_AVX512 float scale_of_row(const float* a, const float* ahead, Slices slices, const Balance& balance);

/// Divides a row by its scale, into `copies`. Returns its correction, `Σ ±a0·a1` over the paired steps.
FG_AVX512 float copy_row(const float* a, Slices slices, const Balance& balance, float scale, Copies copies);

}  // namespace fg::runtime::paired
