// A loop is dealt out as one contiguous share for each thread, so that a thread meets the same data from one
// loop to the next. Each takes its own share from the front, in shrinking pieces, then the others' from the
// back:
//
//     thread 0          thread 1
//     [done|->    <-|]  [done|done|done]      thread 1 has finished, and steals from thread 0
//
// The loop ends when its tiles are done, not when every worker has reported. So a worker that is asleep or
// descheduled delays nobody, unless it is in the middle of a piece.
#include "runtime/thread_pool.h"

#include <immintrin.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <optional>
#include <thread>
#include <tuple>
#include <vector>

#include "runtime/float_environment.h"

namespace fg::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// Two cache lines, since CPUs fetch them in pairs.
constexpr size_t kApart = 128;
/// After this long, the thread being waited for may well need this CPU.
constexpr std::chrono::microseconds kSpinBeforeYield{50};
/// Longer than the wait for another thread's last piece, so that workers stay awake through a run.
constexpr std::chrono::microseconds kSpinBeforeSleep{1000};
/// Taking a quarter of what is left costs few atomic operations, and ends on single tiles.
constexpr uint32_t kPiecesPerShare = 4;

/// Starts at 1, and is one more in the child of a fork than in its parent.
uint32_t process_generation() {
  static uint32_t generation = 1;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

/// Returns false if `patience` runs out first.
template <typename Condition>
bool spin_until(const Condition& holds, Clock::duration patience) {
  constexpr int kSpinsPerClockReading = 32;
  if (holds()) return true;
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < patience; waited = Clock::now() - start) {
    if (waited > kSpinBeforeYield) std::this_thread::yield();
    for (int spin = 0; spin < kSpinsPerClockReading; ++spin) {
      if (holds()) return true;
      _mm_pause();
    }
  }
  return false;
}

/// In grains. A grain is one tile, unless a loop has more tiles than 32 bits can count.
struct alignas(uint64_t) Range {
  uint32_t begin = 0;
  uint32_t end = 0;

  bool empty() const { return begin == end; }
};

struct alignas(kApart) Share {
  std::atomic<Range> left;

  std::optional<Range> take(bool from_front) {
    for (Range old = left.load(); !old.empty();) {
      const uint32_t size = (old.end - old.begin - 1) / kPiecesPerShare + 1;
      const uint32_t cut = from_front ? old.begin + size : old.end - size;
      const Range front{.begin = old.begin, .end = cut};
      const Range back{.begin = cut, .end = old.end};
      if (left.compare_exchange_weak(old, from_front ? back : front)) return from_front ? front : back;
    }
    return std::nullopt;
  }
};

}  // namespace

class ThreadPool::Crew {
 public:
  Crew(int threads, Workers workers)
      : patience_(workers == Workers::Sleeping ? Clock::duration() : kSpinBeforeSleep),
        shares_(threads),
        known_threads_(workers == Workers::Lent ? 1 : threads) {
    for (int thread = 1; thread < known_threads_; ++thread) {
      workers_.emplace_back([this, thread](const std::stop_token& stop) { serve(thread, stop); });
    }
  }

  bool is_inherited() const { return generation_ != process_generation(); }

  void run(const Loop& loop) {
    loop_ = loop;
    grain_ = loop.tiles / std::numeric_limits<uint32_t>::max() + 1;
    const int64_t grains = (loop.tiles + grain_ - 1) / grain_;
    unfinished_.store(grains, std::memory_order_relaxed);
    deal(grains);
    wake_sleepers();
    work(0);
    spin_until([this] { return unfinished_.load(std::memory_order_acquire) == 0; }, Clock::duration::max());
  }

  /// The first thread to arrive leads, since a host that is short of threads makes the calls one after
  /// another.
  void borrow(const LendThreads& lend, const std::function<void()>& lead) {
    if (is_borrowing_.test_and_set()) return lead();
    const std::unique_ptr<Crew, void (*)(Crew*)> borrowing(this,
                                                           [](Crew* self) { self->is_borrowing_.clear(); });
    std::atomic<int> arrivals = 0;
    std::stop_source finished;
    std::exception_ptr failure;
    lend(static_cast<int>(shares_.size()), [&] {
      if (finished.stop_requested()) return;
      if (const int thread = arrivals++; thread > 0) return join(thread, finished.get_token());
      try {
        lead();
      } catch (...) {
        failure = std::current_exception();
      }
      finished.request_stop();
    });
    if (failure) std::rethrow_exception(failure);
  }

 private:
  void join(int thread, const std::stop_token& stop) {
    for (int known = known_threads_; known <= thread;)
      known_threads_.compare_exchange_weak(known, thread + 1);
    serve(thread, stop);
  }

  void deal(int64_t grains) {
    const int64_t threads = known_threads_.load(std::memory_order_relaxed);
    const auto start = [&](int64_t thread) {
      return static_cast<uint32_t>((grains * thread + threads - 1) / threads);
    };
    for (int64_t thread = 0; thread < threads; ++thread) {
      shares_[thread].left.store({.begin = start(thread), .end = start(thread + 1)},
                                 std::memory_order_release);
    }
  }

  /// A thread may get here late, when the next loop has begun. That is safe because it reads `loop_` only
  /// while it holds a piece that it has not reported, and until then the loop cannot end.
  void work(int thread) {
    for (size_t distance = 0; distance < shares_.size(); ++distance) {
      Share& share = shares_[(thread + distance) % shares_.size()];
      int64_t finished = 0;
      while (const std::optional<Range> piece = share.take(/*from_front=*/distance == 0)) {
        loop_.call(loop_.body, thread, piece->begin * grain_, std::min(piece->end * grain_, loop_.tiles));
        finished += piece->end - piece->begin;
      }
      if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
    }
  }

  void serve(int thread, const std::stop_token& stop) {
    // The thread that made the pool may flush denormals or round another way.
    const DefaultFloatEnvironment environment;
    // A loop may be under way that was dealt before this thread was known.
    work(thread);
    const auto is_wanted = [&] { return !shares_[thread].left.load().empty() || stop.stop_requested(); };
    while (!stop.stop_requested()) {
      if (spin_until(is_wanted, patience_)) {
        work(thread);
        continue;
      }
      std::unique_lock lock(mutex_);
      has_sleepers_ = true;
      alarm_.wait(lock, stop, [&, seen = alarms_] { return alarms_ != seen || is_wanted(); });
    }
  }

  void wake_sleepers() {
    // Either a worker about to sleep sees its share, or this sees the worker.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!has_sleepers_) return;
    {
      const std::scoped_lock lock(mutex_);
      has_sleepers_ = false;
      ++alarms_;
    }
    alarm_.notify_all();
  }

  const uint32_t generation_ = process_generation();
  const Clock::duration patience_;
  std::vector<Share> shares_;
  /// Loops are dealt among this many. A host does not say how many threads it has, so they are counted as
  /// they come.
  std::atomic<int> known_threads_;
  std::atomic_flag is_borrowing_;

  alignas(kApart) Loop loop_;
  int64_t grain_ = 1;
  alignas(kApart) std::atomic<int64_t> unfinished_ = 0;

  alignas(kApart) std::atomic<bool> has_sleepers_ = false;
  uint64_t alarms_ = 0;
  std::mutex mutex_;
  std::condition_variable_any alarm_;
  /// Last, so that they are stopped and joined while the rest still exists.
  std::vector<std::jthread> workers_;
};

ThreadPool::ThreadPool(int threads, Workers workers)
    : threads_(threads), workers_(workers), crew_(std::make_unique<Crew>(threads, workers)) {}

ThreadPool::~ThreadPool() { abandon_inherited_crew(); }

void ThreadPool::abandon_inherited_crew() {
  // Its threads do not exist in this process and its locks may be held, so it cannot be destroyed.
  if (crew_ && crew_->is_inherited()) std::ignore = crew_.release();
}

void ThreadPool::with_lent_threads(const LendThreads& lend, const std::function<void()>& work) {
  if (threads_ == 1 || workers_ != Workers::Lent || crew_->is_inherited()) return work();
  crew_->borrow(lend, work);
}

void ThreadPool::run(const Loop& loop) {
  if (loop.tiles == 0) return;
  const uint32_t generation = process_generation();
  // The child of a fork has none of its host's threads.
  const bool is_alone = threads_ == 1 || (workers_ == Workers::Lent && crew_->is_inherited());
  if (loop.tiles == 1 || is_alone || holder_.exchange(generation) == generation) {
    loop.call(loop.body, 0, 0, loop.tiles);
    return;
  }
  abandon_inherited_crew();
  if (!crew_) crew_ = std::make_unique<Crew>(threads_, workers_);
  crew_->run(loop);
  holder_.store(0, std::memory_order_release);
}

}  // namespace fg::runtime
