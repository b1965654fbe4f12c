#include "engine/profile.h"

#include <algorithm>
#include <numeric>

namespace fg::engine {

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return std::midpoint(times[(times.size() - 1) / 2], times[times.size() / 2]);
}

std::vector<StepProfile> profile(const Executable& executable, std::span<const Tensor> inputs, int runs) {
  std::vector<Tensor> outputs;
  const std::vector<Step>& steps = executable.program().steps;
  std::vector<int64_t> calls(steps.size());
  executable.run_into(inputs, outputs,
                      {.after = [&](size_t step, std::span<void* const>) { ++calls[step]; }});

  std::vector<double> seconds(steps.size());
  const runtime::Observer timer{.seconds = seconds};
  std::vector<std::vector<double>> samples(steps.size());
  for (int run = 0; run < runs; ++run) {
    std::ranges::fill(seconds, 0);
    executable.run_into(inputs, outputs, timer);
    for (size_t step = 0; step < steps.size(); ++step) samples[step].push_back(seconds[step]);
  }
  std::ranges::transform(samples, seconds.begin(), median);
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  std::vector<StepProfile> profiles;
  for (size_t step = 0; step < steps.size(); ++step) {
    // A step that never ran has no rate, and one in a loop does its work in each call.
    const double per_second = seconds[step] > 0 ? static_cast<double>(calls[step]) / seconds[step] : 0;
    profiles.push_back({.median_ms = seconds[step] * 1e3,
                        .share = total > 0 ? seconds[step] / total : 0,
                        .gflop_per_second = static_cast<double>(steps[step].flops) * per_second / 1e9,
                        .gb_per_second = static_cast<double>(steps[step].bytes) * per_second / 1e9,
                        .calls = calls[step]});
  }
  return profiles;
}

}  // namespace fg::engine
