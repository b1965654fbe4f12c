#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "engine/optimize.h"
#include "engine/program_table.h"
#include "engine/run_arguments.h"
#include "engine/spare_outputs.h"
#include "jit/compile.h"
#include "jit/opencl/executor.h"
#include "program/program.h"
#include "runtime/executor.h"
#include "support/error.h"

namespace fg::engine {

/// What a host program may lend to one run.
struct Host {
  /// Is called once for each output, on any thread. By default, outputs get memory of their own.
  MakeOutput make_output;
  /// Needed for a pool that has no workers of its own.
  runtime::LendThreads lend_threads;
};

/// A program with its machine code. Any number of threads may run it at once.
class Executable {
 public:
  /// `program` must have been planned for the target of `options`. `threads` is the number of threads for one
  /// run.
  Executable(Program program, const CompileOptions& options, int threads);
  Executable(Program program, const CompileOptions& options, std::shared_ptr<runtime::ThreadPool> pool,
             std::shared_ptr<runtime::Workspaces> workspaces = std::make_shared<runtime::Workspaces>(),
             std::shared_ptr<SpareOutputs> spares = std::make_shared<SpareOutputs>());

  const Program& program() const { return program_; }
  int threads() const { return pool_->threads(); }

  /// The inputs must have the graph's order and types. If a gather or scatter meets an index that is out of
  /// range, this throws an Error that names the node. It throws UnmetSizes if a size from the data does not
  /// suit the graph. `kept` is as for RunArguments.
  std::vector<Tensor> run(std::span<const Tensor> inputs, int64_t seed = 0,
                          std::span<void* const> kept = {}) const;

  std::vector<Tensor> run_for(const Host& host, std::span<const Tensor> inputs, int64_t seed) const;

  /// Overwrites the outputs of an earlier run, if there are any. They must share their memory with no other
  /// tensor.
  void run_into(std::span<const Tensor> inputs, std::vector<Tensor>& outputs,
                const runtime::Observer& observer = {}, int64_t seed = 0,
                std::span<void* const> kept = {}) const;

  /// The device that it runs on, or null.
  const jit::opencl::Device* device() const { return device_.get(); }
  /// For a program that runs on the CPU.
  const runtime::Executor& executor() const { return executor_.value(); }

 private:
  void execute(RunArguments& arguments, std::span<const Tensor> inputs, std::span<Tensor> outputs,
               const runtime::Observer& observer) const;
  MakeOutput from_spares() const;

  Program program_;
  bool may_stop_ = may_stop(program_.graph);
  bool is_serial_ =
      std::ranges::all_of(program_.steps, [](const Step& step) { return step.is_serial || !step.kernel; });
  std::shared_ptr<jit::opencl::Device> device_;
  /// On a device there is no machine code, and the second executor stands in for the first.
  std::optional<jit::CompiledKernels> code_;
  ProgramTable table_;
  std::shared_ptr<runtime::ThreadPool> pool_;
  std::shared_ptr<SpareOutputs> spares_;
  std::optional<runtime::Executor> executor_;
  std::optional<jit::opencl::Executor> device_executor_;
};

}  // namespace fg::engine
