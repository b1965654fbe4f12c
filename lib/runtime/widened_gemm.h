#pragma once

#include <memory>

#include "runtime/abi.h"
#include "runtime/gemm_shape.h"

namespace fg::runtime {

/// A GEMM of bf16 or int8 operands that needs only AVX2, and takes any strides.
std::shared_ptr<const GemmEntry> make_widened_gemm(const GemmShape& shape);

/// For int8 operands, on a CPU with AVX-VNNI.
std::shared_ptr<const GemmEntry> make_vnni_gemm(const GemmShape& shape);

}  // namespace fg::runtime
