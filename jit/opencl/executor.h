#pragma once

#include "jit/opencl/device.h"
#include "runtime/executor.h"

namespace fg::jit::opencl {

/// Runs a program table on a device. Values stay there from the inputs to the outputs, and the host reads
/// only the conditions, counts and sizes that steer control flow. Runs on one device take turns.
class Executor {
 public:
  /// Builds the kernels, and copies the constants to the device. The table and the kernels must outlive the
  /// executor.
  Executor(std::shared_ptr<Device> device, const fg_program& table, std::span<const kernel::Kernel> kernels,
           std::span<const Tensor> constants, const kernel::WorkGroups& groups);
  ~Executor();

  /// As for the CPU's executor. The outputs are those that `sizes.find_outputs` completes. An observer's
  /// callbacks get the buffers mapped into the host's memory.
  [[nodiscard]] const char* run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                const runtime::Observer& observer, const fg_sizes& sizes) const;

 private:
  struct Built;
  class Run;

  std::unique_ptr<Built> built_;
};

}  // namespace fg::jit::opencl
