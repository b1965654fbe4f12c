#include "inspect/bench.h"

#include <algorithm>

#include "engine/jobs.h"
#include "engine/load/refit.h"
#include "engine/seeded_inputs.h"
#include "engine/steps.h"
#include "graph/open_sizes.h"
#include "support/quote.h"
#include "support/stopwatch.h"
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
  const Stopwatch stopwatch;
  action();
  return stopwatch.milliseconds();
}

/// The symbols' values when each size of an input is its capacity.
SymbolValues at_capacity(const Graph& graph, SymbolValues values) {
  for (size_t index = 0; index < values.size(); ++index) {
    if (graph.symbols[index].kind == Symbol::Kind::Input) values[index] = graph.symbols[index].capacity;
  }
  return values;
}

bool has_rates(const Graph& graph, std::span<const Tensor> inputs) {
  const SymbolValues values = match_inputs(graph, inputs);
  return std::ranges::count(graph.symbols, Symbol::Kind::Measured, &Symbol::kind) == 0 &&
         values == at_capacity(graph, values);
}

engine::NamedTensors seeded_inputs(const BenchJob& job, Graph graph, engine::NamedTensors given) {
  const bool has_sizes = !given.empty() || !job.loading.shapes.empty() || !job.loading.dims.empty();
  const SymbolValues full = at_capacity(graph, example_values(graph));
  if (job.fills_capacities && !has_sizes && accepts(graph, full)) {
    for (size_t index = 0; index < full.size(); ++index) graph.symbols[index].example = full[index];
  }
  return engine::with_seeded_inputs(graph, std::move(given));
}

Benched bench_once(const BenchJob& job, const engine::LoadOptions& loading) {
  const Stopwatch stopwatch;
  engine::Loaded loaded = engine::load(job.path, loading, job.inputs);
  engine::require_all_taken(job.path, job.inputs, loaded);
  if (!job.output.empty()) loaded.files.require_distinct(job.output);
  const engine::Executable executable =
      engine::compile(job.path, std::move(loaded.model.graphs.front()), job.compiling, job.compiling.threads,
                      loaded.model.source);
  const double load_ms = stopwatch.milliseconds();

  const Graph& graph = executable.program().graph;
  return in_context(quote(job.path), [&] {
    const engine::NamedTensors inputs = seeded_inputs(job, graph, loaded.inputs);
    BenchReport report = bench(executable, engine::bind_inputs(graph, inputs), job.timing);
    report.load_ms = load_ms;
    return Benched{executable.program(), engine::describe_shapes(inputs), std::move(report)};
  });
}

std::string profile_table(std::span<const engine::StepProfile> profiles, const BenchReport& report,
                          const Program& program) {
  const Peaks& peaks = report.peaks;
  std::string table =
      fmt::format("{:>4}  {:<15} {:>8} {:>6} {:>8} {:>5} {:>7} {:>5}  {:<21} {}\n", "step", "kernel", "ms",
                  "share", "GFLOP/s", "peak", "GB/s", "peak", "output", "nodes");
  for (size_t step = 0; step < profiles.size(); ++step) {
    const auto& [median_ms, share, gflop_per_second, gb_per_second, calls] = profiles[step];
    const std::string rates = !report.has_rates || calls == 0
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
                     .runs = runs,
                     .device = executable.device() != nullptr ? executable.device()->name() : ""};
  if (!options.profile) return report;
  report.profile = engine::profile(executable, inputs, runs);
  report.has_rates = has_rates(executable.program().graph, inputs);
  const jit::opencl::Device* device = executable.device();
  report.peaks = device != nullptr
                     ? Peaks{device->measure_gflop_per_second(), device->measure_gb_per_second()}
                     : measure_peaks(report.threads, jit::target_for(jit::find_machine()).vector_bytes);
  return report;
}

Benched bench_file(const BenchJob& job) {
  return engine::refitting(job.loading,
                           [&](const engine::LoadOptions& loading) { return bench_once(job, loading); });
}

std::string to_text(const BenchReport& report, const Program& program) {
  return (report.profile ? profile_table(*report.profile, report, program) : "") +
         fmt::format("median {:.4g} ms, fastest {:.4g} ms, over {} of {} on {}; loaded in {:.0f} ms\n",
                     report.median_ms, report.min_ms, counted(report.runs, "run"),
                     counted(program.steps.size(), "kernel"),
                     report.device.empty() ? counted(report.threads, "thread") : quote(report.device),
                     report.load_ms);
}

}  // namespace fg::inspect
