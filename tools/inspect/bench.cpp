#include "inspect/bench.h"

#include <algorithm>
#include <chrono>

#include "engine/steps.h"
#include "graph/open_sizes.h"
#include "support/wording.h"

namespace fg::inspect {
namespace {

/// Long enough for pages to be touched, caches filled and the CPU's clock raised.
constexpr double kWarmUpMs = 200;
constexpr double kDefaultTotalMs = 1000;
constexpr double kFewestDefaultRuns = 10;
constexpr double kMostDefaultRuns = 10'000;

template <typename Action>
double time_ms(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

std::string profile_table(std::span<const engine::StepProfile> profiles, const Peaks& peaks,
                          const Program& program) {
  std::string table =
      fmt::format("{:>4}  {:<15} {:>8} {:>6} {:>8} {:>5} {:>7} {:>5}  {:<21} {}\n", "step", "kernel", "ms",
                  "share", "GFLOP/s", "peak", "GB/s", "peak", "output", "nodes");
  for (size_t step = 0; step < profiles.size(); ++step) {
    const auto& [median_ms, share, gflop_per_second, gb_per_second, calls] = profiles[step];
    // The arithmetic and the bytes of a step are counted at its capacity, so they give no rate for an open
    // size.
    const std::string rates = is_open(program.graph) || calls == 0
                                  ? ""
                                  : fmt::format("{:>8.1f} {:>4.0f}% {:>7.1f} {:>4.0f}%", gflop_per_second,
                                                100 * gflop_per_second / peaks.gflop_per_second,
                                                gb_per_second, 100 * gb_per_second / peaks.gb_per_second);
    table += fmt::format(
        "{:>4}  {:<15} {:>8.3f} {:>5.1f}% {:28}  {:<21} {}{}\n", step, engine::kernel_of(program, step),
        median_ms, 100 * share, rates,
        to_string(engine::graph_of(program, step).type(engine::command_of(program, step).output())),
        quoted_list(engine::nodes_of(program, step), 1),
        calls == 1 || !program.steps[step].kernel ? "" : ", in " + counted(calls, "call"));
  }
  table += fmt::format("peaks: {:.1f} GFLOP/s in multiply-adds, {:.1f} GB/s in a copy through memory\n",
                       peaks.gflop_per_second, peaks.gb_per_second);
  return table;
}

}  // namespace

BenchReport bench(const engine::Executable& executable, std::span<const Tensor> inputs,
                  const BenchOptions& options) {
  std::vector<Tensor> outputs;
  const auto run = [&] { executable.run_into(inputs, outputs); };
  double last_ms = 0;
  for (double warmed_ms = 0; warmed_ms < kWarmUpMs; warmed_ms += last_ms) last_ms = time_ms(run);

  const int runs = options.runs.value_or(
      static_cast<int>(std::clamp(kDefaultTotalMs / last_ms, kFewestDefaultRuns, kMostDefaultRuns)));
  ensure(runs > 0, "a benchmark has runs");
  std::vector<double> times(runs);
  for (double& time : times) time = time_ms(run);

  BenchReport report{.median_ms = engine::median(times),
                     .min_ms = std::ranges::min(times),
                     .threads = executable.threads(),
                     .runs = runs};
  if (!options.profile) return report;
  report.profile = engine::profile(executable, inputs, runs);
  report.peaks = measure_peaks(report.threads, jit::target_for(jit::find_machine()).vector_bytes);
  return report;
}

std::string to_text(const BenchReport& report, const Program& program) {
  return (report.profile ? profile_table(*report.profile, report.peaks, program) : "") +
         fmt::format("median {:.4g} ms, fastest {:.4g} ms, over {} of {} on {}; loaded in {:.0f} ms\n",
                     report.median_ms, report.min_ms, counted(report.runs, "run"),
                     counted(program.steps.size(), "kernel"), counted(report.threads, "thread"),
                     report.load_ms);
}

}  // namespace fg::inspect
