#include "kernel/hoist.h"

#include <algorithm>

namespace fg::kernel {
namespace {

/// Returns how many of `axes` there are up to and including the innermost one that `index` uses.
size_t depth_of(const Affine& index, std::span<const Axis> axes) {
  size_t depth = axes.size();
  while (depth > 0 && index.stride(axes[depth - 1].id) == 0) --depth;
  return depth;
}

bool loads_what_is_stored(const Expression& expression, const Nest& nest) {
  const auto* load = std::get_if<Load>(&expression.form);
  return load != nullptr && std::ranges::any_of(nest.stores, [&](const Store& store) {
           return store.address.buffer == load->address.buffer;
         });
}

}  // namespace

std::vector<size_t> hoisted_depths(const Nest& nest) {
  const std::vector<Axis> axes = all_axes(nest);
  std::vector<size_t> depths;
  for (const Expression& expression : nest.expressions) {
    const Affine* index = index_used_by(expression);
    size_t depth = index != nullptr ? depth_of(*index, axes) : 0;
    for (const ExpressionId operand : expression.operands) depth = std::max(depth, depths[index_of(operand)]);
    if (std::holds_alternative<Total>(expression.form)) depth = nest.loops.size();
    depths.push_back(loads_what_is_stored(expression, nest) ? axes.size() : depth);
  }
  return depths;
}

}  // namespace fg::kernel
