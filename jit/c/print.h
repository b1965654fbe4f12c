#pragma once

#include <span>
#include <string>

#include "kernel/kernel.h"

namespace fg::jit::c {

/// C99 that opens a file: its includes, and for each kernel a function named by `kernel_name`,
///
///     static int name(unsigned char* const* buffers, unsigned char* scratch);
///
/// which runs all the tiles, and gives 0 or the number of a fault. The buffers are a KernelFunction's.
std::string print_kernels(std::span<const kernel::Kernel> kernels);

}  // namespace fg::jit::c
