#pragma once

#include <string>
#include <vector>

#include "kernel/target.h"

namespace fg::jit {

/// The instructions that generated code may use.
struct Machine {
  /// LLVM's name for the CPU.
  std::string cpu;
  /// As LLVM spells them: "+avx2", "-avx512f".
  std::vector<std::string> features;
};

/// Takes "native", "avx2", "avx512" or LLVM's name for a CPU. One without AVX2 and FMA is an Error.
Machine find_machine(const std::string& name = "native");

/// The machine's widest vectors, with the host's caches if the host can stand in for it.
kernel::Target target_for(const Machine& machine);

/// Throws an Error unless the host can run code made for `machine`.
void require_runnable(const Machine& machine);

}  // namespace fg::jit
