#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "support/interrupt.h"
#include "support/progress.h"

namespace fg {

void parallel_for(int threads, size_t count, const std::function<void(size_t index)>& action) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) {
        poll_interrupt();
        action(index);
      }
    } catch (...) {
      next = count;  // This stops the other threads too.
      throw;
    }
  };
  // If the system cannot start a thread, its work is deferred until `get`, when nothing is left to do.
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min<size_t>(threads, count))
    workers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void>& worker : workers) worker.get();
}

void parallel_for(std::string_view activity, int threads, size_t count,
                  const std::function<void(size_t index)>& action) {
  Progress progress(activity, count);
  parallel_for(threads, count, [&](size_t index) {
    action(index);
    progress.advance();
  });
}

}  // namespace fg
