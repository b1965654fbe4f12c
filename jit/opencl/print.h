#pragma once

#include <span>
#include <string>

#include "kernel/kernel.h"
#include "kernel/target.h"

namespace fg::jit::opencl {

/// The state of a run is one buffer of 64-bit words. The first has the lowest number of any fault so far, and
/// the others are the symbols.
constexpr int32_t kNoFault = INT32_MAX;

/// OpenCL C 1.2, with a function for each phase of each kernel. A work-group runs one tile. The parameters
/// are:
///
///     a buffer and a byte offset into it   for each of the kernel's arguments, and then for its shared
///     memory state, spill                         the run's state, and the groups' scratch if that is not
///     local first_tile, first_fault              what the first group's tile and the kernel's first fault
///     are numbered
std::string print_kernels(std::span<const kernel::Kernel> kernels, const kernel::WorkGroups& groups);

std::string phase_name(std::span<const kernel::Kernel> kernels, size_t kernel, size_t phase);

/// The bytes of `spill` that each group needs, which is 0 if the kernel's scratch fits in local memory.
int64_t spilled_bytes(const kernel::Kernel& kernel, const kernel::WorkGroups& groups);

}  // namespace fg::jit::opencl
