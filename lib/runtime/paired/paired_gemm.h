#pragma once

#include <memory>

#include "runtime/gemm.h"

namespace fg::runtime {

/// Makes a GEMM of a shape that `can_pair`, which may have several panels. It takes the direct sum for all
/// rows unless the shape `pairs` and the level has AVX-512.
std::shared_ptr<const GemmEntry> make_paired_gemm(const GemmShape& shape, GemmLevel level);

}  // namespace fg::runtime
