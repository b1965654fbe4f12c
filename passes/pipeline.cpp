#include "passes/pipeline.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/error.h"
#include "graph/verify.h"
#include "passes/choose_layout.h"
#include "passes/compose_rasters.h"
#include "passes/copy_cheap_producers.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/fuse.h"
#include "passes/outline.h"
#include "passes/pack_weights.h"
#include "passes/remove_repeats.h"
#include "passes/simplify_algebra.h"
#include "passes/sink_broadcasts.h"
#include "passes/use_reciprocals.h"
#include "passes/winograd.h"

namespace fg::passes {
namespace {

using TargetedPass = Graph (*)(Graph, const kernel::Target&);

template <Graph (*pass)(Graph)>
Graph for_any_target(Graph graph, const kernel::Target& /*target*/) {
  return pass(std::move(graph));
}

struct Pass {
  std::string_view name;
  TargetedPass run;
  /// What runs in its place when it is disabled.
  TargetedPass otherwise = nullptr;
};

constexpr auto kPipeline = std::to_array<Pass>({
    // Ahead of each fold, so that weights with several users are moved once.
    {"remove-repeats", for_any_target<remove_repeats>},
    {"fold-constants", for_any_target<fold_constants>},
    {"simplify-algebra", for_any_target<simplify_algebra>},
    // The transposes that this moves together cancel when rasters compose.
    {"choose-layout", for_any_target<choose_layout>},
    {"compose-rasters", for_any_target<compose_rasters>},
    // A broadcast may show only once the reshapes around it are composed.
    {"sink-broadcasts", for_any_target<sink_broadcasts>},
    {"compose-rasters", for_any_target<compose_rasters>},
    {"remove-repeats", for_any_target<remove_repeats>},
    {"fold-constants", for_any_target<fold_constants>},
    // Only now does a batch norm follow its convolution directly.
    {"fold-scales", for_any_target<fold_scales>},
    {"use-reciprocals", for_any_target<use_reciprocals>},
    {"remove-repeats", for_any_target<remove_repeats>},
    {"fold-constants", for_any_target<fold_constants>},
    // Before fusion, so that the planner judges the kernels that will run.
    {"winograd", use_winograd},
    {"pack-weights", pack_weights},
    {"remove-repeats", for_any_target<remove_repeats>},
    {"fold-constants", for_any_target<fold_constants>},
    // After the last removal of repeats, which would undo it.
    {"copy-cheap-producers", for_any_target<copy_cheap_producers>},
    {"fuse", fuse, fuse_nothing},
});

void verify_after(std::string_view pass, const Graph& graph) {
  try {
    verify(graph);
  } catch (const Error& error) {
    throw InternalError(fmt::format("the pass {} broke the graph: {}", pass, error.what()));
  }
}

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPipeline) {
    if (std::ranges::find(names, pass.name) == names.end()) names.push_back(pass.name);
  }
  return names;
}

Graph optimize(Graph graph, const PipelineOptions& options) {
  graph = open_plugins(std::move(graph), [](const Plugin&) { return true; });
  for (const Pass& pass : kPipeline) {
    const bool is_disabled = std::ranges::find(options.disabled, pass.name) != options.disabled.end();
    const TargetedPass run = is_disabled ? pass.otherwise : pass.run;
    if (run == nullptr) continue;
    graph = run(std::move(graph), options.target);
    verify_after(pass.name, graph);
    if (options.observer) options.observer(pass.name, graph);
  }
  return graph;
}

}  // namespace fg::passes
