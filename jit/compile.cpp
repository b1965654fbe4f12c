#include "jit/compile.h"

#include <map>

#include "jit/cache/cache.h"
#include "jit/cache/fingerprint.h"
#include "jit/llvm/emit.h"
#include "support/log.h"
#include "support/parallel.h"
#include "support/stopwatch.h"
#include "support/wording.h"

namespace fg::jit {
namespace {

/// Compiles the kernel at `index` to a function called `symbol`.
std::string compile_object(const std::string& symbol, std::span<const kernel::Kernel> kernels, size_t index,
                           const kernel::Target& target, const Machine& machine) {
  const Stopwatch stopwatch;
  const auto fill = [&](llvm::Module& module) {
    emit_kernel(module, symbol, kernels[index], target, machine);
  };
  std::string object = translate(fill, machine, Form::Object);
  log::debug("compiled {} in {:.1f} ms", kernel_name(kernels, index), stopwatch.milliseconds());
  return object;
}

/// Runs `count` compilations in parallel, and logs the time that they take together.
void compile_all(int threads, size_t count, const Machine& machine,
                 const std::function<void(size_t)>& compile_one) {
  const Stopwatch stopwatch;
  parallel_for("compiling kernels", threads, count, compile_one);
  log::info("compiled {} for {} in {:.1f} ms, on up to {}", counted(count, "kernel"), machine.cpu,
            stopwatch.milliseconds(), counted(threads, "thread"));
}

/// A cached function is named after a digest of its kernel, so any program with the same kernel can use it.
struct CachedObjects {
  /// The name of the function for each kernel.
  std::vector<std::string> names;
  std::map<std::string, std::string> by_name;
};

CachedObjects cached_objects(std::span<const kernel::Kernel> kernels, const kernel::Target& target,
                             const Machine& machine, int threads) {
  const ObjectCache cache(user_cache_folder());
  CachedObjects objects;
  std::vector<size_t> missing;
  for (size_t index = 0; index < kernels.size(); ++index) {
    const std::string& name =
        objects.names.emplace_back(kernels[index].kind + "_" + fingerprint(kernels[index], target, machine));
    const auto [entry, is_new] = objects.by_name.try_emplace(name);
    if (!is_new) continue;
    entry->second = cache.find(name).value_or("");
    if (entry->second.empty()) {
      missing.push_back(index);
    } else {
      log::debug("found {} in the cache", kernel_name(kernels, index));
    }
  }
  log::info("found {} of {} in the cache", objects.by_name.size() - missing.size(),
            counted(objects.by_name.size(), "kernel"));
  if (missing.empty()) return objects;
  compile_all(threads, missing.size(), machine, [&](size_t position) {
    const std::string& name = objects.names[missing[position]];
    std::string& object = objects.by_name.at(name);
    object = compile_object(name, kernels, missing[position], target, machine);
    cache.store(name, object);
  });
  cache.trim();
  return objects;
}

}  // namespace

std::vector<std::string> compile_objects(std::span<const kernel::Kernel> kernels,
                                         const kernel::Target& target, const Machine& machine, int threads) {
  std::vector<std::string> objects(kernels.size());
  compile_all(threads, kernels.size(), machine, [&](size_t index) {
    objects[index] = compile_object(kernel_name(kernels, index), kernels, index, target, machine);
  });
  return objects;
}

void precompile(std::span<const kernel::Kernel> kernels, const kernel::Target& target, const Machine& machine,
                int threads) {
  cached_objects(kernels, target, machine, threads);
}

std::string kernel_name(std::span<const kernel::Kernel> kernels, size_t index) {
  return kernels[index].kind + "_" + std::to_string(index);
}

CompiledKernels compile(std::span<const kernel::Kernel> kernels, const kernel::Target& target,
                        const Machine& machine, int threads) {
  require_runnable(machine);
  CompiledKernels compiled;
  const CachedObjects objects = cached_objects(kernels, target, machine, threads);
  for (const auto& [name, object] : objects.by_name) compiled.library.add(object);
  for (const std::string& name : objects.names) {
    compiled.functions.push_back(compiled.library.find<runtime::KernelFunction>(name));
  }
  return compiled;
}

std::string render(std::span<const kernel::Kernel> kernels, const kernel::Target& target,
                   const Machine& machine, Form form) {
  const auto fill = [&](llvm::Module& module) {
    for (size_t index = 0; index < kernels.size(); ++index) {
      emit_kernel(module, kernel_name(kernels, index), kernels[index], target, machine);
    }
  };
  return translate(fill, machine, form);
}

}  // namespace fg::jit
