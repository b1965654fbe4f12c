#pragma once

#include <cstdint>

#include "runtime/abi.h"
#include "runtime/gemm_blocking.h"

namespace fg::kernel {

using runtime::kCacheLine;

/// The limits of an OpenCL device. There a phase is a launch, a tile is a work-group, and scratch is local
/// memory.
struct WorkGroups {
  /// The work-items of one group, which is a power of two. It is 0 for a CPU's own threads.
  int64_t items = 0;
  /// The most elements that a work-item takes at once, as one vector.
  int64_t width = 0;
  int64_t local_bytes = 0;
  int64_t compute_units = 0;
  /// The most inputs and outputs that a kernel may have.
  int64_t most_arguments = 0;
};

/// The properties of a CPU or a device that the passes and the planner take into account.
struct Target {
  /// 32 for AVX2, 64 for AVX-512.
  int64_t vector_bytes = 32;
  /// The sizes of one core's data caches.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  /// Whether a library runs GEMM stages. Without one, matrix products become ordinary loop nests.
  bool has_gemm = true;
  /// Whether the CPU has a dot-product instruction for the four bytes, or the two bf16, in each 32-bit lane.
  bool has_int8_dot = false;
  bool has_bf16_dot = false;
  /// Whether the CPU has AVX-512, and vector adders beside its multiply-add units, as Zen 4 and 5 do.
  bool has_separate_adders = false;
  WorkGroups groups;

  bool is_device() const { return groups.items > 0; }
  /// The first number of a schedule, which tells whether it was made for such a target.
  int64_t schedule_tag() const { return is_device() ? -groups.items : vector_bytes; }
  /// Whether one instruction multiplies and adds a 32-bit word of such operands in each lane.
  bool multiplies_words(DType operands) const {
    return operands == DType::F32 || (operands == DType::I8 && has_int8_dot) ||
           (operands == DType::BF16 && has_bf16_dot);
  }
  runtime::GemmBlocking gemm_blocking() const { return {vector_bytes}; }
  /// The number of 32-bit elements in a vector.
  int64_t lanes() const { return gemm_blocking().lanes(); }
  int64_t registers() const { return gemm_blocking().registers(); }
  bool has_masks() const { return gemm_blocking().has_masks(); }
  /// The number of rows of the result that a GEMM keeps in registers at once.
  int64_t gemm_block_rows() const { return gemm_blocking().block_rows(); }
  /// The number of columns in one panel of packed weights.
  int64_t panel_columns() const { return gemm_blocking().panel_columns(); }
};

}  // namespace fg::kernel
