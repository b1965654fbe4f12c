// The GEMM stages of kernels, as the runtime takes them. It knows nothing of the compiler, and so has types
// of its own for the same things.
#pragma once

#include <span>
#include <string>

#include "driver/optimize.h"
#include "runtime/gemm.h"

namespace fg::driver {

runtime::GemmShape for_runtime(const kernel::GemmShape& shape);

runtime::GemmLevel gemm_level(const CompileOptions& options);

/// A line that says which of the kernels' products this CPU must widen, or nothing.
std::string widening_notice(std::span<const kernel::Kernel> kernels, runtime::GemmLevel level);

}  // namespace fg::driver
