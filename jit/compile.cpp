#include "jit/compile.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "jit/emit.h"
#include "runtime/cpu_count.h"

namespace fg::jit {

std::vector<std::string> compile_objects(std::span<const kernel::Kernel> kernels,
                                         const kernel::Target& target, const Machine& machine) {
  std::vector<std::string> objects(kernels.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < kernels.size(); index = next++) {
      const auto fill = [&](llvm::Module& module) {
        emit_kernel(module, kernel_name(kernels, index), kernels[index], target);
      };
      objects[index] = translate(fill, machine, Form::Object);
    }
  };
  const size_t threads = std::min<size_t>(runtime::available_cpus(), kernels.size());
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < threads) workers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& worker : workers) worker.get();
  return objects;
}

std::string kernel_name(std::span<const kernel::Kernel> kernels, size_t index) {
  return kernels[index].kind + "_" + std::to_string(index);
}

CompiledKernels compile(std::span<const kernel::Kernel> kernels, const kernel::Target& target,
                        const Machine& machine) {
  require_runnable(machine);
  CompiledKernels compiled;
  for (const std::string& object : compile_objects(kernels, target, machine)) compiled.library.add(object);
  for (size_t index = 0; index < kernels.size(); ++index) {
    compiled.functions.push_back(compiled.library.find<runtime::KernelFunction>(kernel_name(kernels, index)));
  }
  return compiled;
}

std::string render(std::span<const kernel::Kernel> kernels, const kernel::Target& target,
                   const Machine& machine, Form form) {
  const auto fill = [&](llvm::Module& module) {
    for (size_t index = 0; index < kernels.size(); ++index) {
      emit_kernel(module, kernel_name(kernels, index), kernels[index], target);
    }
  };
  return translate(fill, machine, form);
}

}  // namespace fg::jit
