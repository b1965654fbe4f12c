// Generates the code of a batch-reduce GEMM.
#pragma once

#include <memory>

#include "runtime/abi.h"
#include "runtime/gemm_shape.h"

namespace fg::runtime {

/// The instructions that a GEMM may use. Each level includes those before it, except that AVX-512 does not
/// include AVX-VNNI. A CPU that lacks the level that is asked for uses the highest one that it has.
enum class GemmLevel : uint8_t { Avx2, AvxVnni, Avx512, Avx512Vnni, Avx512Bf16 };

/// Whether the level and the CPU both have instructions that multiply operands of this type. If not, the
/// operands are converted to a wider type first, which is slower.
bool has_instructions(DType operands, GemmLevel level);

/// Generates the code for one shape.
std::shared_ptr<const GemmEntry> make_gemm(const GemmShape& shape, GemmLevel level);

}  // namespace fg::runtime
