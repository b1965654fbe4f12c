#include "engine/executable.h"

#include <atomic>
#include <new>

#include "engine/gemms.h"
#include "engine/steps.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

/// The warning is about the CPU more than the model, so a process shows it only once.
void warn_of_widening(std::span<const kernel::Kernel> kernels, runtime::GemmLevel level) {
  static std::atomic_flag has_warned;
  if (!log::is_enabled(log::Level::Warning)) return;
  const std::string notice = widening_notice(kernels, level);
  if (!notice.empty() && !has_warned.test_and_set()) log::warn("{}", notice);
}

runtime::Executor make_executor(const fg_program& table, const std::shared_ptr<runtime::ThreadPool>& pool,
                                std::shared_ptr<runtime::Workspaces> workspaces) {
  try {
    return {table, pool, std::move(workspaces)};
  } catch (const std::bad_alloc&) {
    fail(
        "not enough memory for {} of values between kernels, and {} of scratch on each of {}; try smaller "
        "shapes",
        format_bytes(table.arena_bytes), format_bytes(table.scratch_bytes),
        counted(pool->threads(), "thread"));
  }
}

/// No step ever falls back to the CPU.
void require_device_for(const Program& program, const jit::opencl::Device& device) {
  for (size_t step = 0; step < program.steps.size(); ++step) {
    const std::optional<size_t> kernel = program.steps[step].kernel;
    const auto obstacle = kernel ? find_obstacle(program.kernels[*kernel], device.limits()) : std::nullopt;
    if (!obstacle) continue;
    const std::vector<std::string> nodes = nodes_of(program, step);
    fail("{} cannot run {}: {}", quote(device.name()),
         nodes.empty() ? step_label(program, step) : "the kernel of " + quoted_list(nodes), *obstacle);
  }
}

runtime::Observer polling() { return {.poll = is_interruptible() ? poll_interrupt : nullptr}; }

}  // namespace

Executable::Executable(Program program, const CompileOptions& options, int threads)
    : Executable(std::move(program), options, std::make_shared<runtime::ThreadPool>(threads)) {}

Executable::Executable(Program program, const CompileOptions& options,
                       std::shared_ptr<runtime::ThreadPool> pool,
                       std::shared_ptr<runtime::Workspaces> workspaces, std::shared_ptr<SpareOutputs> spares)
    : program_(std::move(program)),
      device_(options.device),
      code_(device_ ? std::nullopt
                    : std::optional(
                          jit::compile(program_.kernels, options.target, options.machine, options.threads))),
      table_(program_, gemm_level(options),
             code_ ? code_->functions : std::span<const runtime::KernelFunction>()),
      pool_(std::move(pool)),
      spares_(std::move(spares)) {
  if (device_) {
    require_device_for(program_, *device_);
    device_executor_.emplace(device_, table_.get(), program_.kernels, table_.constants(),
                             options.target.groups);
    return;
  }
  executor_ = make_executor(table_.get(), pool_, std::move(workspaces));
  warn_of_widening(program_.kernels, gemm_level(options));
}

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs, int64_t seed,
                                    std::span<void* const> kept) const {
  std::vector<Tensor> outputs;
  run_into(inputs, outputs, polling(), seed, kept);
  return outputs;
}

void Executable::run_into(std::span<const Tensor> inputs, std::vector<Tensor>& outputs,
                          const runtime::Observer& observer, int64_t seed,
                          std::span<void* const> kept) const {
  RunArguments arguments(program_, inputs, outputs, seed, kept, from_spares());
  execute(arguments, inputs, outputs, observer);
}

std::vector<Tensor> Executable::run_for(const Host& host, std::span<const Tensor> inputs,
                                        int64_t seed) const {
  // A run that may stop has only guesses at the shapes of its outputs until it ends.
  const bool is_direct = host.make_output && !may_stop_;
  std::vector<Tensor> outputs;
  RunArguments arguments(program_, inputs, outputs, seed, {}, is_direct ? host.make_output : from_spares());
  if (host.lend_threads && !is_serial_) {
    pool_->with_lent_threads(host.lend_threads, [&] { execute(arguments, inputs, outputs, {}); });
  } else {
    execute(arguments, inputs, outputs, polling());
  }
  for (size_t index = 0; host.make_output && !is_direct && index < outputs.size(); ++index) {
    Tensor lent = host.make_output(index, outputs[index].type());
    std::ranges::copy(outputs[index].bytes(), lent.writable().begin());
    outputs[index] = std::move(lent);
  }
  return outputs;
}

void Executable::execute(RunArguments& arguments, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                         const runtime::Observer& observer) const {
  const char* fault =
      device_executor_ ? device_executor_->run(inputs, outputs, observer, arguments.sizes())
                       : executor().run(arguments.inputs(), arguments.outputs(), observer, arguments.sizes());
  if (fault != nullptr) throw Error(fault);
}

MakeOutput Executable::from_spares() const {
  return [this](size_t output, TensorType type) { return spares_->make(output, std::move(type)); };
}

}  // namespace fg::engine
