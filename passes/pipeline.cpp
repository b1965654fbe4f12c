#include "passes/pipeline.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <utility>

#include "graph/outline.h"
#include "graph/subgraphs.h"
#include "graph/verify.h"
#include "passes/fusion/copy_cheap_producers.h"
#include "passes/fusion/fuse.h"
#include "passes/fusion/group_branches.h"
#include "passes/layout/choose_layout.h"
#include "passes/layout/compose_rasters.h"
#include "passes/layout/pack_weights.h"
#include "passes/layout/pair_products.h"
#include "passes/layout/share_panels.h"
#include "passes/layout/sink_broadcasts.h"
#include "passes/layout/split_wide_rasters.h"
#include "passes/layout/winograd.h"
#include "passes/masks.h"
#include "passes/precision/merge_requantization.h"
#include "passes/precision/narrow_weights.h"
#include "passes/precision/use_bf16.h"
#include "passes/precision/use_int8.h"
#include "passes/simplify/cse.h"
#include "passes/simplify/fold_constants.h"
#include "passes/simplify/fold_scales.h"
#include "passes/simplify/select_before_sorting.h"
#include "passes/simplify/simplify_algebra.h"
#include "passes/simplify/split_windows.h"
#include "passes/simplify/use_reciprocals.h"
#include "support/error.h"
#include "support/log.h"
#include "support/progress.h"

namespace fg::passes {
namespace {

using Run = Graph (*)(Graph, const PipelineOptions&);

template <Graph (*pass)(Graph)>
Graph plain(Graph graph, const PipelineOptions& /*options*/) {
  return pass(std::move(graph));
}

template <Graph (*pass)(Graph, const kernel::Target&)>
Graph targeted(Graph graph, const PipelineOptions& options) {
  return pass(std::move(graph), options.target);
}

Graph winograd_on_threads(Graph graph, const PipelineOptions& options) {
  return use_winograd(std::move(graph), options.target, options.threads);
}

Graph fuse_with_memo(Graph graph, const PipelineOptions& options) {
  SearchMemo own;
  return fuse(std::move(graph), options.target, options.memo != nullptr ? *options.memo : own);
}

Graph lower_precision(Graph graph, const PipelineOptions& options) {
  return options.precision == Precision::Bf16 ? use_bf16(std::move(graph)) : std::move(graph);
}

/// In bf16, weights are rounded to that type instead.
Graph narrow_weights(Graph graph, const PipelineOptions& options) {
  if (options.precision == Precision::Bf16) return graph;
  return keep_narrow_weights(std::move(graph), options.target, options.precision == Precision::Int8);
}

struct Pass {
  std::string_view name;
  Run run;
  /// Runs instead when the pass is disabled, if later stages need something done even then.
  Run otherwise = nullptr;
};

/// These passes leave plain commands that suit any target, except for the products with narrow weights.
constexpr auto kSimplification = std::to_array<Pass>({
    // These two must see quantized weights before constant folding turns them into floats.
    {"use-int8", plain<use_int8>},
    {"keep-narrow-weights", narrow_weights},
    // CSE precedes each constant folding, so that weights with several users are transformed only once.
    {"remove-repeats", plain<eliminate_common_subexpressions>},
    {"fold-constants", plain<fold_constants>},
    {"simplify-algebra", plain<simplify_algebra>},
    {"select-before-sorting", plain<select_before_sorting>},
    // This brings pairs of transposes together, and composing the rasters then cancels them.
    {"choose-layout", plain<choose_layout>},
    {"compose-rasters", plain<compose_rasters>},
    // A broadcast may show only once the reshapes around it are composed.
    {"sink-broadcasts", plain<sink_broadcasts>},
    {"compose-rasters", plain<compose_rasters>},
    {"remove-repeats", plain<eliminate_common_subexpressions>},
    {"fold-constants", plain<fold_constants>},
    // Only now does a batch norm follow its convolution directly.
    {"fold-scales", plain<fold_scales>},
    {"split-windows", plain<split_windows>},
    {"merge-requantization", plain<merge_requantization>},
    {"use-reciprocals", plain<use_reciprocals>},
    // This follows the folding of scales, so that weights are rounded once.
    {"use-bf16", lower_precision},
    {"remove-repeats", plain<eliminate_common_subexpressions>},
    {"fold-constants", plain<fold_constants>},
});

/// These passes rewrite commands for the target, and group them into plugins.
constexpr auto kLowering = std::to_array<Pass>({
    // These three precede fusion, so that the planner judges the kernels that will really run.
    {"pair-products", plain<allow_paired_products>, plain<forbid_paired_products>},
    {"winograd", winograd_on_threads},
    {"pack-weights", targeted<pack_weights>},
    {"split-wide-rasters", targeted<split_wide_rasters>},
    {"remove-repeats", plain<eliminate_common_subexpressions>},
    {"fold-constants", plain<fold_constants>},
    {"share-tables", plain<share_tables>},
    {"group-branches", plain<group_branches>},
    {"group-masks", plain<group_masks>},
    // This follows the last CSE, which would undo it.
    {"copy-cheap-producers", plain<copy_cheap_producers>},
    {"fuse", fuse_with_memo, targeted<fuse_nothing>},
});

void verify_after(std::string_view pass, const Graph& graph) {
  try {
    verify(graph);
  } catch (const Error& error) {
    throw InternalError(fmt::format("the pass {} broke the graph: {}", pass, error.what()));
  }
}

Graph run_passes(std::string_view activity, std::span<const Pass> passes, Graph graph,
                 const PipelineOptions& options) {
  Progress progress(activity, passes.size());
  for (const Pass& pass : passes) {
    const bool is_disabled = std::ranges::find(options.disabled, pass.name) != options.disabled.end();
    const Run run = is_disabled ? pass.otherwise : pass.run;
    if (run == nullptr) continue;
    const size_t commands_before = graph.commands.size();
    const auto start = std::chrono::steady_clock::now();
    graph = transform_graphs(std::move(graph), [&](Graph part) { return run(std::move(part), options); });
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    log::info("pass {}{}: {:.1f} ms, commands {} -> {}", pass.name, is_disabled ? " (disabled)" : "",
              time.count(), commands_before, graph.commands.size());
    verify_after(pass.name, graph);
    if (options.observer) options.observer(pass.name, graph);
    progress.advance();
  }
  return graph;
}

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  const auto add_name = [&](const Pass& pass) {
    if (std::ranges::find(names, pass.name) == names.end()) names.push_back(pass.name);
  };
  std::ranges::for_each(kSimplification, add_name);
  std::ranges::for_each(kLowering, add_name);
  return names;
}

Graph simplify(Graph graph, const PipelineOptions& options) {
  return run_passes("simplifying", kSimplification, open_all_plugins(std::move(graph)), options);
}

Graph optimize(Graph graph, const PipelineOptions& options) {
  return run_passes("packing and fusing", kLowering, simplify(std::move(graph), options), options);
}

}  // namespace fg::passes
