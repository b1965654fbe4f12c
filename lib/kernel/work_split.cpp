#include "kernel/work_split.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace fg::kernel {
namespace {

/// A member of a team should have this many steps, to be worth its barrier.
constexpr int64_t kLeastStepsOfMember = 2;
constexpr int64_t kLeastTeam = 4;

bool is_among(Axis axis, const std::vector<Axis>& axes) {
  return std::ranges::find(axes, axis) != axes.end();
}

/// Lanes cannot have addresses of their own that come from the data, or pass the last term of a sum.
bool can_take_vectors(const Nest& nest, Axis lanes) {
  const std::vector<bool> varies = varies_along(nest, lanes);
  for (size_t id = 0; id < varies.size(); ++id) {
    if (varies[id] && std::holds_alternative<Bind>(nest.expressions[id].form)) return false;
  }
  const auto stops_lanes = [&](const Limit& limit) { return limit.index.stride(lanes.id) != 0; };
  return is_among(lanes, nest.loops) || std::ranges::none_of(nest.limits, stops_lanes);
}

void form_teams(WorkSplit& split, const Reduction& reduction, int64_t items) {
  if (reduction.axes.empty() || split.unroll > 1) return;
  const auto steps_of = [&](Axis axis) { return axis.extent / split.step_of(axis); };
  split.shared = std::ranges::max(reduction.axes, {}, steps_of);
  const int64_t most = std::min(items / split.blocks, steps_of(split.shared) / kLeastStepsOfMember);
  if (most >= kLeastTeam) split.team = static_cast<int64_t>(std::bit_floor<uint64_t>(most));
}

}  // namespace

WorkSplit split_work(const Nest& nest, const WorkGroups& groups) {
  WorkSplit split;
  for (const Axis axis : nest.loops) {
    const auto moves = [&](const Store& store) { return store.address.index.stride(axis.id) != 0; };
    if (axis.extent > 1)
      (std::ranges::all_of(nest.stores, moves) ? split.parallel : split.ordered).push_back(axis);
  }
  if (const auto lanes = lane_axis(nest);
      lanes && !is_among(*lanes, split.ordered) && can_take_vectors(nest, *lanes)) {
    split.lanes = *lanes;
    split.width = std::gcd(lanes->extent, groups.width);
  }
  if (nest.unroll > 1 && is_among(nest.loops.end()[-2], split.parallel)) {
    split.rows = nest.loops.end()[-2];
    split.unroll = std::gcd(split.rows.extent, nest.unroll);
  }
  for (const Axis axis : split.parallel) split.blocks *= axis.extent / split.step_of(axis);
  if (nest.reduction && split.ordered.empty()) form_teams(split, *nest.reduction, groups.items);
  return split;
}

std::vector<bool> varies_along(const Nest& nest, Axis axis) {
  std::vector<bool> varies;
  for (const Expression& expression : nest.expressions) {
    const Affine* index = index_used_by(expression);
    const auto is_varying = [&](ExpressionId operand) -> bool { return varies[index_of(operand)]; };
    varies.push_back(axis.extent > 1 && (std::holds_alternative<Total>(expression.form)
                                             ? is_among(axis, nest.loops)
                                             : (index != nullptr && index->stride(axis.id) != 0) ||
                                                   std::ranges::any_of(expression.operands, is_varying)));
  }
  return varies;
}

}  // namespace fg::kernel
