#pragma once

#include <cstdint>

namespace fg::kernel {

constexpr int64_t kCacheLine = 64;

/// What the planner knows of a CPU.
struct Target {
  /// 32 for AVX2, 64 for AVX-512.
  int64_t vector_bytes = 32;
  /// Data caches of one core.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  /// Whether a library runs GEMM stages. Without one, products are loop nests.
  bool has_gemm = true;
  /// Whether one instruction multiplies and sums the four bytes, or the two bf16, of each lane.
  bool has_int8_dot = false;
  bool has_bf16_dot = false;

  int64_t lanes() const { return vector_bytes / 4; }
  int64_t registers() const { return vector_bytes / 2; }
  bool has_masks() const { return vector_bytes == 64; }
  /// The rows that a GEMM keeps in registers at once.
  int64_t gemm_block_rows() const { return registers() * 3 / 16; }
  /// The columns of a packed weight panel: the four vectors that a GEMM keeps in registers for each row.
  int64_t panel_columns() const { return 4 * lanes(); }
};

}  // namespace fg::kernel
