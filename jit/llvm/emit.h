#pragma once

#include <string>

#include "jit/host.h"
#include "kernel/kernel.h"
#include "kernel/target.h"

namespace llvm {
class Module;
}

namespace fg::jit {

/// Adds the kernel to `module` as one function, a `runtime::KernelFunction`. It may call libm.
void emit_kernel(llvm::Module& module, const std::string& name, const kernel::Kernel& kernel,
                 const kernel::Target& target, const Machine& machine);

}  // namespace fg::jit
