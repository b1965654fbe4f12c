#include "runtime/executor.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <utility>

#include "runtime/float_environment.h"
#include "runtime/gemm.h"
#include "runtime/run_program.h"

namespace fg::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kPageBytes = 4 << 10;

/// All threads must finish their tiles before each poll, which costs time. So each thread gets several tiles,
/// and tens of milliseconds of work, between two polls.
int64_t tiles_between_polls(const fg_step& step, int64_t tiles, int threads) {
  constexpr int64_t kFlopsPerThread = 2'000'000'000;
  constexpr int64_t kLeastTilesPerThread = 8;
  const int64_t slices = step.flops / (kFlopsPerThread * threads) + 1;
  return std::max((tiles + slices - 1) / slices, kLeastTilesPerThread * threads);
}

/// What the runner's callbacks need.
struct Run {
  const Executor* executor;
  ThreadPool* pool;
  std::byte* scratch;
  const Observer* observer;
};

/// Shares a large copy among the threads, in slabs along its longest axis.
void copy_on_threads(const fg_runner* runner, const fg_padded_port* port, const int64_t* corner,
                     const void* from, const int64_t* from_shape, void* to, const int64_t* to_shape) {
  constexpr int64_t kSlabBytes = 64 << 10;
  constexpr size_t kMostAxes = 8;
  const auto bytes_from = [&](const int64_t* shape, size_t axis) {
    return std::accumulate(shape + axis, shape + port->rank, port->element_bytes, std::multiplies());
  };
  const int64_t slabs = bytes_from(corner, 0) / kSlabBytes;
  if (slabs < 2 || port->rank > kMostAxes)
    return fg_copy_port(runner, port, corner, from, from_shape, to, to_shape);
  const size_t axis = std::max_element(corner, corner + port->rank) - corner;
  const int64_t length = divide_up(corner[axis], slabs);
  const auto copy_slabs = [&](int /*thread*/, int64_t begin, int64_t end) {
    std::array<int64_t, kMostAxes> part{};
    std::copy_n(corner, port->rank, part.begin());
    const int64_t first = begin * length;
    part[axis] = std::min(end * length, corner[axis]) - first;
    fg_copy_port(runner, port, part.data(),
                 static_cast<const std::byte*>(from) + first * bytes_from(from_shape, axis + 1), from_shape,
                 static_cast<std::byte*>(to) + first * bytes_from(to_shape, axis + 1), to_shape);
  };
  static_cast<const Run*>(runner->context)->pool->for_each(divide_up(corner[axis], length), copy_slabs);
}

}  // namespace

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
  const auto call_kernel = [](const fg_runner* runner, const fg_step* step, void* const* buffers) {
    const auto& [executor, pool, scratch, watcher] = *static_cast<const Run*>(runner->context);
    const size_t index = step - runner->program->steps;
    if (watcher->before) watcher->before(index, {buffers, step->buffer_count});
    const Clock::time_point start = watcher->seconds.empty() ? Clock::time_point() : Clock::now();
    const int32_t fault = executor->run_kernel(*step, buffers, scratch, *watcher);
    if (!watcher->seconds.empty())
      watcher->seconds[index] += std::chrono::duration<double>(Clock::now() - start).count();
    if (watcher->after && fault == 0) watcher->after(index, {buffers, step->buffer_count});
    return fault == 0 ? nullptr : step->faults[fault - 1];
  };
  Run run{this, pool_.get(), memory, &observer};
  const fg_runner runner{&program_, &sizes, call_kernel, &run, copy_on_threads};
  const fg_frame frame{inputs.data(), outputs.data(), memory + pool_->threads() * scratch_bytes_};
  return fg_run_program(&runner, &frame, workspace->buffers.data());
}

}  // namespace fg::runtime
