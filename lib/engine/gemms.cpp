#include "engine/gemms.h"

#include <fmt/format.h>

#include <set>

namespace fg::engine {

runtime::GemmLevel gemm_level(const CompileOptions& options) {
  // LLVM splits vectors that are too wide for the machine, but the GEMM library would use them as they are.
  const kernel::Target machine = jit::target_for(options.machine);
  if (std::min(options.target.vector_bytes, machine.vector_bytes) < 64)
    return machine.has_int8_dot && machine.vector_bytes < 64 ? runtime::GemmLevel::AvxVnni
                                                             : runtime::GemmLevel::Avx2;
  if (!machine.has_int8_dot) return runtime::GemmLevel::Avx512;
  return machine.has_bf16_dot ? runtime::GemmLevel::Avx512Bf16 : runtime::GemmLevel::Avx512Vnni;
}

std::string widening_notice(std::span<const kernel::Kernel> kernels, runtime::GemmLevel level) {
  std::set<std::string_view> causes;
  for (const kernel::Kernel& kernel : kernels) {
    for (const kernel::GemmShape& shape : kernel.gemms) {
      if (runtime::has_instructions(shape.dtype, level)) continue;
      causes.insert(shape.dtype == DType::BF16 ? "without AVX512-BF16, bf16 products are widened to float32"
                                               : "without VNNI, int8 products are widened to 16 bits");
    }
  }
  if (causes.empty()) return "";
  return fmt::format("{}; the results are right, but slower to come", fmt::join(causes, ", and "));
}

}  // namespace fg::engine
