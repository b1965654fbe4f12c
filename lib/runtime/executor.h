// Runs the steps of a program table, for the JIT and for exported libraries.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/abi.h"
#include "runtime/program_table.h"
#include "runtime/thread_pool.h"
#include "runtime/workspaces.h"

namespace fg::runtime {

/// Callbacks that watch a run. They are called on the caller's thread, and any of them may be empty. `before`
/// and `after` are called around each call of a kernel, with the addresses of its buffers.
struct Observer {
  using Callback = std::function<void(size_t step, std::span<void* const> buffers)>;
  Callback before;
  Callback after;
  /// Called before each phase, and now and then during a long one. It may throw to stop the run.
  std::function<void()> poll;
  /// If it is not empty, the time of each call of a kernel is added to its step's entry.
  std::span<double> seconds;
};

/// Any number of threads may run one executor at once.
class Executor {
 public:
  /// Generates the code for the GEMMs. The arrays and the code that `program` points to must outlive the
  /// executor. Throws std::bad_alloc if the first workspace does not fit in memory.
  Executor(const fg_program& program, std::shared_ptr<ThreadPool> pool,
           std::shared_ptr<Workspaces> workspaces = std::make_shared<Workspaces>());

  /// Returns null, or the message of the first step that faults. A program without symbols needs no `sizes`.
  [[nodiscard]] const char* run(std::span<const void* const> inputs, std::span<void* const> outputs,
                                const Observer& observer = {}, const fg_sizes& sizes = {}) const;

  const fg_program& program() const { return program_; }
  /// The `gemms` argument of that kernel's function.
  const GemmEntry* const* gemms(size_t kernel) const { return gemms_[kernel].data(); }

 private:
  Workspaces::Claim claim_workspace() const;
  int32_t run_kernel(const fg_step& step, void* const* buffers, std::byte* scratch,
                     const Observer& observer) const;

  fg_program program_;
  std::vector<std::shared_ptr<const GemmEntry>> owned_gemms_;
  std::vector<std::vector<const GemmEntry*>> gemms_;
  std::shared_ptr<ThreadPool> pool_;
  std::shared_ptr<Workspaces> workspaces_;
  /// A workspace holds each thread's scratch memory, on pages of its own, and then the arena.
  int64_t scratch_bytes_;
};

}  // namespace fg::runtime
