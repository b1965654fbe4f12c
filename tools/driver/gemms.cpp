#include "driver/gemms.h"

#include <fmt/format.h>

#include <set>

namespace fg::driver {
namespace {

runtime::GemmLoop for_runtime(const kernel::GemmLoop& loop) { return {loop.extent, loop.a, loop.b, loop.c}; }

runtime::Operands for_runtime(DType dtype) {
  if (dtype == DType::F32) return runtime::Operands::Float32;
  return dtype == DType::BF16 ? runtime::Operands::Bfloat16 : runtime::Operands::Int8;
}

}  // namespace

runtime::GemmShape for_runtime(const kernel::GemmShape& shape) {
  runtime::GemmShape result{.operands = for_runtime(shape.dtype),
                            .rows = for_runtime(shape.rows),
                            .depth = for_runtime(shape.depth),
                            .columns = shape.columns,
                            .resumes = shape.resumes};
  for (const kernel::GemmLoop& loop : shape.batches) result.batches.push_back(for_runtime(loop));
  for (const kernel::GemmLoop& loop : shape.repeats) result.repeats.push_back(for_runtime(loop));
  return result;
}

runtime::GemmLevel gemm_level(const CompileOptions& options) {
  // LLVM splits vectors that are too wide for the machine, but the GEMM library would use them as they are.
  const kernel::Target machine = jit::target_for(options.machine);
  if (std::min(options.target.vector_bytes, machine.vector_bytes) < 64) return runtime::GemmLevel::Avx2;
  if (!machine.has_int8_dot) return runtime::GemmLevel::Avx512;
  return machine.has_bf16_dot ? runtime::GemmLevel::Avx512Bf16 : runtime::GemmLevel::Avx512Vnni;
}

std::string widening_notice(std::span<const kernel::Kernel> kernels, runtime::GemmLevel level) {
  std::set<std::string_view> causes;
  for (const kernel::Kernel& kernel : kernels) {
    for (const kernel::GemmShape& shape : kernel.gemms) {
      if (runtime::has_instructions(for_runtime(shape.dtype), level)) continue;
      causes.insert(shape.dtype == DType::BF16 ? "without AVX512-BF16, bf16 products are widened to float32"
                                               : "without AVX512-VNNI, int8 products are widened to 16 bits");
    }
  }
  if (causes.empty()) return "";
  return fmt::format("{}; the results are right, but slower to come", fmt::join(causes, ", and "));
}

}  // namespace fg::driver
