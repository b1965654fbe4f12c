#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <system_error>

namespace fg::runtime {

/// Whether the error is the one that starting a thread throws when the system has no room for it.
inline bool is_lack_of_threads(const std::system_error& error) {
  return error.code() == std::errc::resource_unavailable_try_again;
}

enum class Workers : uint8_t {
  Spinning,  ///< They spin briefly between loops, and then sleep.
  Sleeping,  ///< They sleep at once, which saves CPU time but makes each loop start later.
  Lent,      ///< They are a host program's threads, and help only inside `with_lent_threads`.
};

/// Calls `task` that many times, on as many of a host's threads as it can spare, and waits for the calls to
/// end.
using LendThreads = std::function<void(int calls, const std::function<void()>& task)>;

/// Shares loops between the calling thread and `threads - 1` workers.
///
/// Any number of threads may call at once: one that finds the workers busy runs its loop alone. The child of
/// a fork starts workers of its own.
class ThreadPool {
 public:
  explicit ThreadPool(int threads, Workers workers = Workers::Spinning);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  /// Covers `[0, tiles)` with calls of `body(thread, begin, end)`, which must not throw, and returns when all
  /// have ended. Calls of one loop that overlap in time have different `thread` numbers; the caller's is 0.
  template <typename Body>
  void for_each(int64_t tiles, const Body& body) {
    const auto call = [](const void* erased, int thread, int64_t begin, int64_t end) {
      (*static_cast<const Body*>(erased))(thread, begin, end);
    };
    run({.call = call, .body = &body, .tiles = tiles});
  }

  /// Does the work on one of the host's threads, while the others serve as workers for all of its loops.
  void with_lent_threads(const LendThreads& lend, const std::function<void()>& work);

 private:
  struct Loop {
    void (*call)(const void* body, int thread, int64_t begin, int64_t end) = nullptr;
    const void* body = nullptr;
    int64_t tiles = 0;
  };
  class Crew;

  void run(const Loop& loop);
  void abandon_inherited_crew();

  int threads_;
  Workers workers_;
  std::unique_ptr<Crew> crew_;
  /// The generation of the process whose caller has the crew, or 0. So a hold from before a fork lapses.
  std::atomic<uint32_t> holder_ = 0;
};

}  // namespace fg::runtime
