#include "engine/jobs.h"

#include <algorithm>
#include <filesystem>

#include "engine/load/dimensions.h"
#include "engine/weight_pool.h"
#include "graph/file.h"
#include "graph/open_sizes.h"
#include "passes/layout/share_panels.h"
#include "support/parallel.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

/// Each graph that is being optimized has a copy of the weights.
constexpr int kMostGraphsAtOnce = 2;

void require_name_for_graph(const std::string& output) {
  if (is_foreign(output))
    fail("{}: fuse-graph does not write ONNX or MNN; give the output a name that ends in .fb", quote(output));
  if (has_extension(output, ".so") || has_extension(output, ".c"))
    fail("{}: this writes a graph, such as a .fb file; `fuse-graph export` writes code", quote(output));
}

/// Loads the graphs that will be written to `output`, and refuses if writing there would destroy a source
/// file or drop a size that was asked for.
Loaded load_to_write(const std::string& path, LoadOptions loading, const std::string& output) {
  loading.purpose = Purpose::Write;
  require_name_for_graph(output);
  // Writing follows symbolic links, so the name of the link's target is checked too.
  std::error_code ignored;
  require_name_for_graph(std::filesystem::canonical(output, ignored));
  Loaded loaded = load(path, loading);
  if (const size_t wanted = combinations(loading.dims).size();
      wanted > 1 && loaded.model.graphs.size() < wanted) {
    fail(
        "{}: --dim lists several sizes, but a file in --input or --const has just one; leave out the file or "
        "the other sizes",
        quote(path));
  }
  if (!is_foreign(path)) loaded.files.remove(path);
  loaded.files.require_distinct(output);
  return loaded;
}

/// Equal constants are stored once only if they share their bytes.
void write(Loaded loaded, WeightPool& weights, const std::string& output) {
  Model& model = loaded.model;
  if (loaded.is_fixed && std::ranges::none_of(model.graphs, may_stop)) model.source.reset();
  if (model.source) {
    for (Graph& graph : model.graphs) weights.share(graph);
    model.source->tensors = passes::unpack_source(model.source->tensors, model.graphs);
    weights.share(model.source->tensors);
  }
  write_model(model, output);
}

}  // namespace

void import_file(const std::string& path, const LoadOptions& loading, const std::string& output) {
  WeightPool weights;
  write(load_to_write(path, loading, output), weights, output);
}

std::vector<Optimized> optimize_file(const std::string& path, const LoadOptions& loading,
                                     const CompileOptions& compiling, const std::string& output, bool tunes) {
  Loaded loaded = load_to_write(path, loading, output);
  auto& [graphs, source, metadata] = loaded.model;
  std::vector<Optimized> results(graphs.size());
  WeightPool weights;
  // Timing needs an idle machine, and an observer one graph at a time.
  const int at_once =
      tunes || compiling.observer
          ? 1
          : std::clamp(static_cast<int>(graphs.size()), 1, std::min(compiling.threads, kMostGraphsAtOnce));
  parallel_for("optimizing graphs", at_once, graphs.size(), [&](size_t index) {
    Graph& graph = loaded.model.graphs[index];
    results[index] = in_context(quote(path), [&] {
      CompileOptions options = as_recorded(compiling, loaded.model.source, graph);
      options.threads /= at_once;
      return optimize(std::move(graph), options, tunes);
    });
    graph = std::move(results[index].graph);
    if (results.size() == 1 && !is_open(graph)) return;
    weights.share(graph);
    results[index].inputs = describe_inputs(graph);
  });
  if (source) record(compiling, *source);
  write(std::move(loaded), weights, output);
  return results;
}

Program prepare_first(const std::string& path, Loaded& loaded, const CompileOptions& compiling) {
  Graph& graph = loaded.model.graphs.front();
  return in_context(quote(path), [&] {
    const CompileOptions options = as_recorded(compiling, loaded.model.source, graph);
    return prepare(std::move(graph), options);
  });
}

Program load_program(const std::string& path, const LoadOptions& loading, const CompileOptions& compiling) {
  Loaded loaded = load(path, loading);
  return prepare_first(path, loaded, compiling);
}

Executable compile(const std::string& path, Graph graph, const CompileOptions& compiling, int threads,
                   const std::optional<EmbeddedSource>& source) {
  jit::require_runnable(compiling.machine);
  return in_context(quote(path), [&] {
    const CompileOptions options = as_recorded(compiling, source, graph);
    return Executable(prepare(std::move(graph), options), options, threads);
  });
}

}  // namespace fg::engine
