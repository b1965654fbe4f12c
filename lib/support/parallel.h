// Parallel loops for the compiler's own work. Compiled kernels use runtime::ThreadPool instead, whose workers
// spin between loops and whose loop bodies may not throw.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace fg {

/// Calls `action` once with each index below `count`, on at most `threads` threads. The caller is one of
/// them, so a count of 1 starts no thread. If a call throws or the caller is interrupted, the remaining
/// indices are skipped, and the exception is rethrown when the calls under way have ended.
void parallel_for(int threads, size_t count, const std::function<void(size_t index)>& action);

/// The same, with a progress bar for that activity.
void parallel_for(std::string_view activity, int threads, size_t count,
                  const std::function<void(size_t index)>& action);

}  // namespace fg
