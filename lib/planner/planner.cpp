#include "planner/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "planner/lower/branches.h"
#include "planner/lower/dataflow.h"
#include "planner/ordered/ordered.h"
#include "planner/schedule/cost.h"
#include "planner/schedule/live_work.h"
#include "planner/schedule/placement.h"
#include "planner/schedule/prefetch.h"
#include "planner/schedule/tiling.h"
#include "support/interrupt.h"

namespace fg::planner {
namespace {

/// A kernel may have this many expressions, plus an allowance for the boxes of its rasters. This bounds
/// compile time, since LLVM takes about a millisecond for every twenty expressions.
constexpr size_t kMostExpressions = 6000;

/// The search estimates a tiling from its largest region alone, so the best tiling may fail to build in
/// another region. This many are tried.
constexpr size_t kSizesTried = 3;

/// Gives the tile sizes to try for one group of roots, in order.
using SizeSource = std::function<std::vector<Shape>(const Tiling&)>;

template <typename Kind>
int64_t count_of(const Graph& body) {
  return std::ranges::count_if(body.commands,
                               [](const Command& command) { return command.as<Kind>() != nullptr; });
}

std::string kind_of(const Graph& body) {
  if (count_of<Conv>(body) > 0) return "conv";
  const bool has_exp =
      std::ranges::find(body.commands, Op{Elementwise{Function::Exp}}, &Command::op) != body.commands.end();
  if (count_of<Matmul>(body) > 1 && count_of<Reduce>(body) > 0 && has_exp) return "attention";
  if (count_of<Matmul>(body) > 0) return "matmul";
  if (count_of<Pool>(body) > 0) return "pool";
  if (count_of<Reduce>(body) > 0) return "reduce";
  if (count_of<Gather>(body) > 0) return "gather";
  return count_of<Elementwise>(body) > 0 ? "elementwise" : "raster";
}

std::optional<Refusal> check_size(const Graph& body, const Target& target) {
  if (target.is_device() && body.commands.size() > 1 &&
      std::ssize(body.inputs) + std::ssize(body.outputs) > target.groups.most_arguments)
    return Refusal{Reason::TooLarge, fmt::format("A kernel on this device takes at most {} values.",
                                                 target.groups.most_arguments)};
  if (body.commands.size() > kMostCommands)
    return Refusal{Reason::TooLarge, fmt::format("A kernel holds at most {} commands.", kMostCommands)};
  if (std::ranges::any_of(body.values,
                          [](const Value& value) { return value.constant && value.type.elements() > 1; })) {
    return Refusal{Reason::TooLarge, "A constant of several elements must be an input of the kernel."};
  }
  return std::nullopt;
}

size_t expression_count(const Kernel& kernel) {
  size_t count = 0;
  for (const Phase& phase : kernel.phases) {
    for (const Region& region : phase.regions) {
      for (const Stage& stage : region.stages) {
        if (const auto* nest = std::get_if<Nest>(&stage)) count += nest->expressions.size();
      }
    }
  }
  return count;
}

double cycles_of(const std::vector<Tile>& tiles, const Dataflow& flow, const Target& target) {
  std::vector<TileClass> classes;
  classes.reserve(tiles.size());
  for (const Tile& tile : tiles) classes.push_back({&tile, static_cast<double>(tile.region.tiles())});
  return over_samples(
      flow.ranges, [&](std::span<const int64_t> symbols) { return phase_cycles(classes, symbols, target); });
}

void list_gemm(Kernel& kernel, const GemmShape& shape) {
  if (std::ranges::find(kernel.gemms, shape) == kernel.gemms.end()) kernel.gemms.push_back(shape);
}

void add_phase(Plan& plan, std::vector<Tile> tiles, const Dataflow& flow, const Target& target) {
  plan.cycles += cycles_of(tiles, flow, target);
  Kernel& kernel = plan.kernel;
  Phase& phase = kernel.phases.emplace_back();
  for (Tile& tile : tiles) {
    prefetch_next_rows(tile.region, target);
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, tile.scratch_bytes);
    for (const Stage& stage : tile.region.stages) {
      if (const auto* gemm = std::get_if<Gemm>(&stage)) list_gemm(kernel, gemm->shape);
    }
    phase.regions.push_back(std::move(tile.region));
  }
}

std::optional<Plan> build_plan(const Graph& body, Dataflow flow, int64_t choices, const Target& target,
                               const SizeSource& sizes_for) {
  if (!choose_placements(flow, choices, target)) return std::nullopt;
  Plan plan{.kernel = {.kind = kind_of(body),
                       .arguments = flow.arguments,
                       .faults = flow.faults,
                       .shared_bytes = lay_out_shared(flow)},
            .schedule = {target.schedule_tag(), choices}};
  std::vector<std::vector<Tile>> phases;
  for (const RootGroup& group : root_groups(flow)) {
    const Tiling tiling(flow, group.nodes, target);
    std::optional<std::vector<Tile>> tiles;
    for (const Shape& sizes : sizes_for(tiling)) {
      if (!(tiles = tiling.build(sizes))) continue;
      plan.schedule.insert(plan.schedule.end(), sizes.begin(), sizes.end());
      break;
    }
    if (!tiles) return std::nullopt;
    phases.resize(group.phase + 1);
    std::ranges::move(*tiles, std::back_inserter(phases.back()));
  }
  for (std::vector<Tile>& tiles : phases) add_phase(plan, std::move(tiles), flow, target);
  return plan;
}

bool is_too_long(const Plan& plan, const Graph& body, const Dataflow& flow) {
  return body.commands.size() > 1 && expression_count(plan.kernel) > kMostExpressions + 2 * piece_limit(flow);
}

/// One kernel with the phases of both plans, each under its outcome of the condition.
Plan join_branches(const Graph& body, ArgumentId condition, Plan if_true, Plan if_false) {
  Kernel& kernel = if_true.kernel;
  kernel.kind = kind_of(body);
  for (Phase& phase : kernel.phases) phase.condition = {condition, true};
  for (Phase& phase : if_false.kernel.phases)
    kernel.phases.push_back({std::move(phase.regions), Condition{condition, false}});
  for (const GemmShape& shape : if_false.kernel.gemms) list_gemm(kernel, shape);
  kernel.scratch_bytes = std::max(kernel.scratch_bytes, if_false.kernel.scratch_bytes);
  kernel.shared_bytes = std::max(kernel.shared_bytes, if_false.kernel.shared_bytes);
  if_true.schedule.insert(if_true.schedule.end(), if_false.schedule.begin(), if_false.schedule.end());
  return if_true;
}

Dataflow lower_for(const Needs& needs, const Graph& body, const Target& target,
                   std::span<const View> layouts) {
  Dataflow flow = lower(body, layouts, target);
  find_demands(flow, needs);
  return flow;
}

Decision search_plans(const Graph& body, const Target& target, std::span<const View> layouts,
                      const Needs& needs) {
  const Dataflow flow = lower_for(needs, body, target, layouts);
  const SizeSource search = [](const Tiling& tiling) {
    std::vector<Shape> sizes = tiling.search(kSizesTried);
    // The last resort is a single tile. It needs no regions, so it builds if any tiling does.
    sizes.push_back(tiling.axes());
    return sizes;
  };
  Decision best =
      Refusal{Reason::NoCommonLoops, "No loop nest steps evenly through the shapes on both sides."};
  for (const int64_t choice :
       {0, +kStoreTransposes, +kShareB, +kShareA, +kStoreBroadcasts, +kInlineProducts}) {
    const Plan* rival = std::get_if<Plan>(&best);
    std::optional<Plan> candidate =
        build_plan(body, flow, choice | (rival != nullptr ? rival->schedule[1] : 0), target, search);
    if (!candidate || (rival != nullptr && rival->cycles <= candidate->cycles)) continue;
    if (!is_too_long(*candidate, body, flow)) {
      best = *std::move(candidate);
    } else if (rival == nullptr) {
      best = Refusal{Reason::TooLarge, "The kernel's code would be too long."};
    }
  }
  return best;
}

std::vector<std::vector<int64_t>> rank_schedules(const Graph& body, const Target& target, size_t most,
                                                 const Needs& needs) {
  const Dataflow flow = lower_for(needs, body, target, {});
  std::multimap<double, std::vector<int64_t>> ranked;
  for (int64_t choices = 0; choices <= kAllChoices; ++choices) {
    // The search runs once for each group of roots. Every rank visits the same groups in the same order, and
    // reuses the results.
    std::vector<std::vector<Shape>> searched;
    for (size_t rank = 0; rank < most; ++rank) {
      size_t group = 0;
      const SizeSource pick = [&](const Tiling& tiling) -> std::vector<Shape> {
        if (group == searched.size()) searched.push_back(tiling.search(most));
        const std::vector<Shape>& sizes = searched[group++];
        return {rank < sizes.size() ? sizes[rank] : tiling.axes()};
      };
      const std::optional<Plan> plan = build_plan(body, flow, choices, target, pick);
      if (plan && !is_too_long(*plan, body, flow)) ranked.emplace(plan->cycles, plan->schedule);
    }
  }
  std::vector<std::vector<int64_t>> schedules;
  for (const auto& [cycles, schedule] : ranked) {
    if (schedules.size() < most && std::ranges::find(schedules, schedule) == schedules.end())
      schedules.push_back(schedule);
  }
  return schedules;
}

/// Builds the plan that the front of `schedule` describes, and removes those numbers from it.
std::optional<Plan> follow_schedule(const Graph& body, const Target& target,
                                    std::span<const int64_t>& schedule, std::span<const View> layouts,
                                    const Needs& needs) {
  if (schedule.size() < 2 || schedule[0] != target.schedule_tag()) return std::nullopt;
  const int64_t choices = schedule[1];
  if (choices < 0 || choices > kAllChoices) return std::nullopt;
  schedule = schedule.subspan(2);
  const SizeSource take = [&](const Tiling& tiling) -> std::vector<Shape> {
    const Shape& axes = tiling.axes();
    if (schedule.size() < axes.size()) return {};
    const Shape sizes(schedule.begin(), schedule.begin() + std::ssize(axes));
    schedule = schedule.subspan(axes.size());
    const auto fits = [](int64_t size, int64_t extent) { return size >= 1 && size <= extent; };
    if (!std::ranges::equal(sizes, axes, fits)) return {};
    return {sizes};
  };
  const Dataflow flow = lower_for(needs, body, target, layouts);
  std::optional<Plan> result = build_plan(body, flow, choices, target, take);
  if (!result || is_too_long(*result, body, flow)) return std::nullopt;
  return result;
}

}  // namespace

Decision plan(const Graph& body, const Target& target, std::span<const View> layouts, const Needs& needs) {
  poll_interrupt();
  if (auto refusal = check_size(body, target)) return *std::move(refusal);
  if (has_ordered_command(body)) return plan_ordered(body, target, layouts, needs.is_in_place);
  const std::optional<Branches> branches = unswitch(body);
  if (!branches) return search_plans(body, target, layouts, needs);
  Decision if_true = search_plans(branches->if_true, target, layouts, needs);
  if (std::holds_alternative<Refusal>(if_true)) return if_true;
  Decision if_false = search_plans(branches->if_false, target, layouts, needs);
  if (std::holds_alternative<Refusal>(if_false)) return if_false;
  return join_branches(body, branches->condition, std::get<Plan>(std::move(if_true)),
                       std::get<Plan>(std::move(if_false)));
}

std::vector<std::vector<int64_t>> promising_schedules(const Graph& body, const Target& target, size_t most,
                                                      const Needs& needs) {
  if (check_size(body, target) || has_ordered_command(body)) return {};
  const std::optional<Branches> branches = unswitch(body);
  if (!branches) return rank_schedules(body, target, most, needs);
  const Decision if_false = search_plans(branches->if_false, target, {}, needs);
  const auto* rare = std::get_if<Plan>(&if_false);
  if (rare == nullptr) return {};
  std::vector<std::vector<int64_t>> schedules = rank_schedules(branches->if_true, target, most, needs);
  for (std::vector<int64_t>& schedule : schedules)
    schedule.insert(schedule.end(), rare->schedule.begin(), rare->schedule.end());
  return schedules;
}

std::optional<Plan> plan_as_scheduled(const Graph& body, const Target& target,
                                      std::span<const int64_t> schedule, std::span<const View> layouts,
                                      const Needs& needs) {
  if (check_size(body, target) || has_ordered_command(body)) return std::nullopt;
  const std::optional<Branches> branches = unswitch(body);
  std::optional<Plan> result =
      follow_schedule(branches ? branches->if_true : body, target, schedule, layouts, needs);
  if (result && branches) {
    std::optional<Plan> if_false = follow_schedule(branches->if_false, target, schedule, layouts, needs);
    if (!if_false) return std::nullopt;
    result = join_branches(body, branches->condition, *std::move(result), *std::move(if_false));
  }
  if (!schedule.empty()) return std::nullopt;
  return result;
}

}  // namespace fg::planner
