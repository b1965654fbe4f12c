// How a GEMM is cut into blocks that fit in vector registers. The passes pack weights for these blocks, the
// planner estimates their cost, and the runtime generates their code, so all three take the sizes from here.
#pragma once

#include <cstdint>

#include "runtime/gemm_shape.h"

namespace fg::runtime {

/// A panel is a strip of columns of B and C that is this many vectors wide. LIBXSMM keeps that many vectors
/// of each row of C in registers.
constexpr int64_t kPanelVectors = 4;

/// With AVX-512, a block of C is 6 rows by 64 columns, which takes 24 of the 32 registers. With AVX2 it is 3
/// rows by 32 columns, which takes 12 of the 16. The other registers hold operands.
struct GemmBlocking {
  /// 32 for AVX2, 64 for AVX-512.
  int64_t vector_bytes = 32;
  int64_t word_bytes = kWordBytes;

  constexpr int64_t lanes() const { return vector_bytes / word_bytes; }
  constexpr int64_t registers() const { return vector_bytes / 2; }
  constexpr bool has_masks() const { return vector_bytes == 64; }
  constexpr int64_t panel_columns() const { return kPanelVectors * lanes(); }
  constexpr int64_t block_rows() const { return registers() * 3 / 4 / kPanelVectors; }
  /// Whether a B of this width can be one panel of packed weights. The last panel may absorb the remaining
  /// columns, so it can be wider than the others, but never twice as wide.
  constexpr bool fits_packed_panel(int64_t columns) const { return columns < 2 * panel_columns(); }
};

constexpr GemmBlocking kAvx2Blocking{32};
constexpr GemmBlocking kAvx512Blocking{64};

}  // namespace fg::runtime
