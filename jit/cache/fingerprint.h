#pragma once

#include <string>
#include <string_view>

#include "jit/host.h"
#include "kernel/kernel.h"
#include "kernel/target.h"

namespace fg::jit {

constexpr size_t kDigestLength = 64;

/// Returns the BLAKE3 hash of `bytes` in hexadecimal.
std::string digest(std::string_view bytes);

/// A digest of all that decides a kernel's machine code: its content, the target, the machine, LLVM's
/// version and the source of this compiler.
std::string fingerprint(const kernel::Kernel& kernel, const kernel::Target& target, const Machine& machine);

/// A digest of the text, the target and the source of this compiler, under which to cache what the planner
/// found.
std::string fingerprint(std::string_view text, const kernel::Target& target);

}  // namespace fg::jit
