// Only LIBXSMM's code generator is used, and each GEMM owns the code that it gets. The library's dispatch
// functions would start its runtime, which does not suit a host program: it sets OMP_PROC_BIND, leaks the
// descriptor of a lock file, and at exit closes standard input and frees code that may still be running.
#include "runtime/microkernels.h"

#include <libxsmm_cpuid.h>
#include <libxsmm_generator.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

namespace fg::runtime {
namespace {

/// LIBXSMM's name for each level. It does not know AVX-VNNI.
constexpr std::array kTargets{LIBXSMM_X86_AVX2, LIBXSMM_X86_AVX2, LIBXSMM_X86_AVX512_CORE,
                              LIBXSMM_X86_AVX512_CLX, LIBXSMM_X86_AVX512_CPX};

/// LIBXSMM is column-major, so it sees the transposed product: B is its first operand. Strides are in words.
const libxsmm_gemm_descriptor* describe(libxsmm_descriptor_blob& storage, DType operands, GemmLoop rows,
                                        GemmLoop depth, int64_t columns, bool adds) {
  const auto narrow = [](int64_t number) { return static_cast<libxsmm_blasint>(number); };
  const int64_t word = word_elements(operands);
  const libxsmm_blasint b_pitch = narrow(depth.extent > 1 ? depth.b : columns);
  const libxsmm_blasint a_pitch = narrow(word * (rows.extent > 1 ? rows.a : depth.extent));
  const libxsmm_blasint c_pitch = narrow(rows.extent > 1 ? rows.c : columns);
  const auto with = [&]<typename Scalar>(auto initialize, Scalar alpha, int flags) {
    const Scalar beta = adds ? 1 : 0;
    return initialize(&storage, narrow(columns), narrow(rows.extent), narrow(word * depth.extent), b_pitch,
                      a_pitch, c_pitch, alpha, beta, flags | LIBXSMM_GEMM_FLAG_BATCH_REDUCE_OFFSET,
                      LIBXSMM_GEMM_PREFETCH_NONE);
  };
  switch (operands) {
    case DType::F32: return with(libxsmm_sgemm_descriptor_init, 1.0F, LIBXSMM_GEMM_FLAG_NONE);
    case DType::F64: return with(libxsmm_dgemm_descriptor_init, 1.0, LIBXSMM_GEMM_FLAG_NONE);
    case DType::BF16: return with(libxsmm_bsgemm_descriptor_init, 1.0F, LIBXSMM_GEMM_FLAG_VNNI_A);
    default: break;
  }
  return with(libxsmm_bigemm_descriptor_init, 1, LIBXSMM_GEMM_FLAG_VNNI_A | LIBXSMM_GEMM_FLAG_B_UNSIGNED);
}

}  // namespace

GemmLevel usable_level(GemmLevel level) {
  static const int best_target = libxsmm_cpuid();
  auto index = static_cast<size_t>(level);
  while (index > 0 && kTargets[index] > best_target) --index;
  level = static_cast<GemmLevel>(index);
  return level == GemmLevel::AvxVnni && !__builtin_cpu_supports("avxvnni") ? GemmLevel::Avx2 : level;
}

size_t append_microkernel(std::vector<std::byte>& code, DType operands, GemmLoop rows, GemmLoop depth,
                          int64_t columns, bool adds, GemmLevel level) {
  // These two limits match LIBXSMM's own dispatch, which reserves this much room for code, and uses AVX2 for
  // float products that have a matrix this small.
  constexpr unsigned kMostCodeBytes = 128 << 10;
  constexpr int64_t kMostTinyElements = 16;
  const bool is_tiny =
      word_elements(operands) == 1 && std::min({rows.extent * depth.extent, depth.extent * columns,
                                                rows.extent * columns}) <= kMostTinyElements;
  constexpr unsigned kMachineCode = 2;
  const auto buffer = std::make_unique_for_overwrite<std::array<std::byte, kMostCodeBytes>>();
  libxsmm_generated_code generated{
      .generated_code = buffer->data(),
      .buffer_size = kMostCodeBytes,
      .code_type = kMachineCode,
      .arch = static_cast<unsigned>(is_tiny ? LIBXSMM_X86_AVX2 : kTargets[static_cast<size_t>(level)])};
  libxsmm_descriptor_blob storage{};
  if (const auto* descriptor = describe(storage, operands, rows, depth, columns, adds))
    libxsmm_generator_gemm_kernel(&generated, descriptor);
  if (generated.last_error != 0 || generated.code_size == 0) {
    throw std::runtime_error("LIBXSMM has no code for a GEMM of " + std::to_string(rows.extent) + "x" +
                             std::to_string(depth.extent) + "x" + std::to_string(columns));
  }
  const size_t start = round_up(std::ssize(code), kCacheLine);
  code.resize(start + generated.code_size);
  std::copy_n(buffer->data(), generated.code_size, &code[start]);
  return start;
}

}  // namespace fg::runtime
