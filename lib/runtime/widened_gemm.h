#pragma once

#include <memory>

#include "runtime/abi.h"
#include "runtime/gemm_shape.h"

namespace fg::runtime {

/// A GEMM of bf16 or int8 operands that needs only AVX2, and takes any strides.
std::shared_ptr<const GemmEntry> make_widened_gemm(const GemmShape& shape);

}  // namespace fg::runtime
