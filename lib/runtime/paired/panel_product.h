// The vector code of paired products: copying rows of A, and multiplying the copies by one panel of B.
#pragma once

#include <span>

#include "runtime/abi.h"
#include "runtime/paired/balance.h"

namespace fg::runtime::paired {

/// One chunk of one scaled row of A.
struct alignas(kCacheLine) RowChunk {
  float steps[kChunkDepth];
};

/// A row of A that has been copied.
struct Row {
  /// Its row of C, in the first panel.
  float* c = nullptr;
  /// `Σ a0·a1` over the paired steps.
  float correction = 0;
  /// Undoes the row's scale.
  float c_factor = 0;
};

/// The copies lie chunk by chunk, so that a panel reads them from front to back.
struct Copies {
  RowChunk* first = nullptr;
  /// The number of rows that each chunk has room for.
  int64_t pitch = 0;
};

/// The power of two that is nearest to the size of a row's elements, or 0 if the row must take the direct
/// sum.
FG_AVX512 float size_of_row(const float* a, std::span<const Slice> slices, const Balance& balance);

/// Scales a row to unit size, into `copies`, and returns its correction.
FG_AVX512 float copy_row(const float* a, std::span<const Slice> slices, const Balance& balance, float size,
                         Copies copies);

struct Panel {
  int64_t index = 0;
  const float* b = nullptr;
  /// Its offset in each row of C.
  int64_t c = 0;
  /// The weights that are likely to be read after this panel's, and are prefetched.
  const float* next_b = nullptr;
};

void multiply_panel(std::span<const Row> rows, Copies copies, std::span<const Slice> slices,
                    const Balance& balance, const Panel& panel);

}  // namespace fg::runtime::paired
