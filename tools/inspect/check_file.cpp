#include "inspect/check_file.h"

#include <fmt/format.h>

#include "engine/jobs.h"
#include "engine/load/refit.h"
#include "engine/seeded_inputs.h"
#include "graph/open_sizes.h"
#include "import/onnx/onnx.h"
#include "inspect/result_folder.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::inspect {
namespace {

engine::LoadOptions options_for(const std::string& path, const CheckJob& job) {
  const bool is_meant =
      engine::is_foreign(path) || (!engine::is_foreign(job.path) && !engine::is_foreign(job.against));
  engine::LoadOptions options = is_meant ? job.loading
                                         : engine::LoadOptions{.inputs = job.loading.inputs,
                                                               .data_sizes = job.loading.data_sizes,
                                                               .open_file = job.loading.open_file};
  const auto is_mnn = [](const std::string& file) { return has_extension(file, ".mnn"); };
  if (!is_mnn(path) && (is_mnn(job.path) || is_mnn(job.against))) options.random_weights = false;
  return options;
}

/// The graph that defines what a graph computes for these inputs. Where sizes are open, that is the model's
/// source at the inputs' shapes, whose reference has less padding to compute.
Graph meaning_of(Graph graph, const engine::Loaded& loaded, const std::string& path,
                 const engine::NamedTensors& inputs, const CheckJob& job) {
  const std::optional<EmbeddedSource>& source = loaded.model.source;
  if (!is_open(graph) || !source) return graph;
  return open_embedded_onnx(source->tensors, path)
      .import({.examples = inputs,
               .outputs = source->outputs,
               .data_sizes = job.loading.data_sizes.value_or(DataSizes()),
               .on_probe = engine::log_probe});
}

Baseline load_original(const CheckJob& job, const engine::NamedTensors& inputs, engine::SourceFiles& files) {
  engine::LoadOptions options = options_for(job.against, job);
  options.inputs.clear();
  options.ranges.clear();
  options.weights.reset();
  engine::Loaded loaded = engine::load(job.against, options, inputs);
  files.add(loaded.files);
  return {quote(job.against),
          meaning_of(std::move(loaded.model.graphs.front()), loaded, job.against, inputs, job), true};
}

/// Whether the options ask for only some of a file's graphs to be checked.
bool chooses_graphs(const engine::LoadOptions& options) {
  return !options.dims.empty() || !options.shapes.empty() || !options.constants.empty();
}

Checked check_graph(const CheckJob& job, Graph graph, const engine::Loaded& loaded,
                    std::span<const Baseline> baselines, const engine::NamedTensors& inputs) {
  const engine::Executable executable =
      engine::compile(job.path, std::move(graph), job.compiling, job.threads, loaded.model.source);
  CheckReport report = in_context(quote(job.path), [&] { return check(executable, inputs, baselines); });
  std::string text = to_text(report, executable.program());
  return {report.verdict(), std::move(report.reproducer), std::move(text)};
}

Checked check_graphs(const CheckJob& job) {
  engine::Loaded loaded = engine::load(job.path, options_for(job.path, job), job.inputs);
  engine::require_all_taken(job.path, job.inputs, loaded);
  Checked all;
  size_t left_out = 0;
  for (Graph& graph : loaded.model.graphs) {
    if (loaded.model.graphs.size() > 1) all.text += fmt::format("for {}\n", engine::describe_inputs(graph));
    const engine::NamedTensors inputs = engine::with_seeded_inputs(graph, loaded.inputs);
    if (is_open(graph)) all.text += fmt::format("at the sizes {}\n", engine::describe_shapes(inputs));
    std::vector<Baseline> baselines = {{quote(job.path), meaning_of(graph, loaded, job.path, inputs, job)}};
    try {
      if (!job.against.empty()) baselines.push_back(load_original(job, inputs, loaded.files));
    } catch (const Error& error) {
      // The original, or the sizes that are given for it, may suit only some of the graphs.
      if (++left_out == loaded.model.graphs.size()) throw;
      all.text += fmt::format("not checked: {}\n", error.what());
      if (!chooses_graphs(job.loading)) all.verdict = Verdict::Inconclusive;
      continue;
    }
    if (!job.reproducer_folder.empty()) require_room_for_reproducer(job.reproducer_folder, loaded.files);
    Checked one = check_graph(job, std::move(graph), loaded, baselines, inputs);
    all.text += one.text;
    all.reproducer = std::move(one.reproducer);
    if (one.verdict != Verdict::Passed) all.verdict = one.verdict;
    if (all.verdict == Verdict::Failed) break;
  }
  if (all.verdict == Verdict::Inconclusive && loaded.model.graphs.size() > 1)
    all.text += "inconclusive: nothing differs, but not every graph is proved right\n";
  return all;
}

}  // namespace

Checked check_file(const CheckJob& job) {
  return engine::refitting(job.loading, [&](const engine::LoadOptions& loading) {
    CheckJob attempt = job;
    attempt.loading = loading;
    return check_graphs(attempt);
  });
}

}  // namespace fg::inspect
