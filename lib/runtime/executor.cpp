#include "runtime/executor.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/float_environment.h"
#include "runtime/gemm.h"
#include "runtime/run_program.h"

namespace fg::runtime {
namespace {

constexpr int64_t kPageBytes = 4 << 10;

/// All threads must finish their tiles before each poll, which costs time. So each thread gets several tiles,
/// and tens of milliseconds of work, between two polls.
int64_t tiles_between_polls(const fg_step& step, int64_t tiles, int threads) {
  constexpr int64_t kFlopsPerThread = 2'000'000'000;
  constexpr int64_t kLeastTilesPerThread = 8;
  const int64_t slices = step.flops / (kFlopsPerThread * threads) + 1;
  return std::max((tiles + slices - 1) / slices, kLeastTilesPerThread * threads);
}

}  // namespace

Observer step_timer(std::span<double> seconds) {
  using Clock = std::chrono::steady_clock;
  const auto start = std::make_shared<Clock::time_point>();
  return {.before = [=](size_t, std::span<void* const>) { *start = Clock::now(); },
          .after =
              [=](size_t step, std::span<void* const>) {
                seconds[step] += std::chrono::duration<double>(Clock::now() - *start).count();
              }};
}

Executor::Executor(const fg_program& program, std::shared_ptr<ThreadPool> pool,
                   std::shared_ptr<Workspaces> workspaces)
    : program_(program),
      pool_(std::move(pool)),
      workspaces_(std::move(workspaces)),
      scratch_bytes_(round_up(program.scratch_bytes, kPageBytes)) {
  const auto level = static_cast<GemmLevel>(program.gemm_level);
  for (const fg_kernel& kernel : std::span(program.kernels, program.kernel_count)) {
    std::vector<const GemmEntry*>& entries = gemms_.emplace_back();
    for (const GemmShape& shape : decode_shapes({kernel.encoded_gemms, kernel.encoded_gemms_length}))
      entries.push_back(owned_gemms_.emplace_back(make_gemm(shape, level)).get());
  }
  claim_workspace();
}

Workspaces::Claim Executor::claim_workspace() const {
  Workspaces::Claim claim =
      workspaces_->claim(pool_->threads() * scratch_bytes_ + program_.arena_bytes, program_.symbol_count > 0);
  if (claim->buffers.size() < program_.most_buffers) claim->buffers.resize(program_.most_buffers);
  return claim;
}

int32_t Executor::run_kernel(const fg_step& step, void* const* buffers, std::byte* scratch,
                             const Observer& observer) const {
  const fg_kernel& kernel = program_.kernels[step.kernel];
  int32_t fault = 0;
  const auto run_tiles = [&](int thread, int64_t begin, int64_t end) {
    return reinterpret_cast<KernelFunction>(kernel.function)(buffers, scratch + thread * scratch_bytes_,
                                                             gemms(step.kernel), begin, end, &fault);
  };
  if (observer.poll) observer.poll();
  int64_t phase_start = 0;
  for (const int64_t tiles : std::span(kernel.phase_tiles, kernel.phase_count)) {
    const int64_t slice = observer.poll ? tiles_between_polls(step, tiles, pool_->threads()) : tiles;
    const int64_t live_end = tiles > 0 ? run_tiles(0, phase_start, phase_start) : phase_start;
    if (step.is_serial != 0 && phase_start < live_end) run_tiles(0, phase_start, live_end);
    for (int64_t first = phase_start; step.is_serial == 0 && first < live_end; first += slice) {
      if (observer.poll && first > 0) observer.poll();
      pool_->for_each(std::min(slice, live_end - first), [&](int thread, int64_t begin, int64_t end) {
        run_tiles(thread, first + begin, first + end);
      });
    }
    phase_start += tiles;
  }
  return fault;
}

const char* Executor::run(std::span<const void* const> inputs, std::span<void* const> outputs,
                          const Observer& observer, const fg_sizes& sizes) const {
  const Workspaces::Claim workspace = claim_workspace();
  const DefaultFloatEnvironment environment;
  std::byte* memory = workspace->memory.get();
  auto call = [&](const fg_step& step, void* const* buffers) {
    const size_t index = &step - program_.steps;
    if (observer.before) observer.before(index, {buffers, step.buffer_count});
    const int32_t fault = run_kernel(step, buffers, memory, observer);
    if (observer.after && fault == 0) observer.after(index, {buffers, step.buffer_count});
    return fault == 0 ? nullptr : step.faults[fault - 1];
  };
  const auto call_kernel = [](const fg_runner* runner, const fg_step* step, void* const* buffers) {
    return (*static_cast<decltype(call)*>(runner->context))(*step, buffers);
  };
  const fg_runner runner{&program_, &sizes, call_kernel, &call};
  const fg_frame frame{inputs.data(), outputs.data(), memory + pool_->threads() * scratch_bytes_};
  return fg_run_program(&runner, &frame, workspace->buffers.data());
}

}  // namespace fg::runtime
