#include "planner/schedule/domain.h"

#include <algorithm>

namespace fg::planner {
namespace {

Domain substituted(Domain domain, AxisId axis, const Affine& value) {
  for (Affine& index : domain) index = index.substituted(axis, value);
  return domain;
}

}  // namespace

AxisId unused_id(const Domain& domain, AxisRole role) {
  int32_t highest = -1;
  for (const Affine& index : domain) {
    for (const Affine::Term& term : index.terms()) {
      if (term.axis.id.role == role) highest = std::max(highest, term.axis.id.number);
    }
  }
  return {role, highest + 1};
}

std::vector<Axis> local_axes(std::span<const Affine> indices) {
  std::vector<Axis> axes;
  for (const Affine& index : indices) {
    for (const Affine::Term& term : index.terms()) {
      if (!is_tile_axis(term.axis)) axes.push_back(term.axis);
    }
  }
  return axes;
}

void refine_last(std::vector<Domain>& pending, const Refinement& refinement) {
  const Domain domain = std::move(pending.back());
  const auto [kind, axis, at] = refinement;
  if (kind == Refinement::Kind::Split) {
    const Axis inner{unused_id(domain, axis.id.role), at};
    pending.back() = substituted(domain, axis.id, Affine({axis.id, axis.extent / at}, at).add(inner, 1));
  } else {
    pending.back() = substituted(domain, axis.id, Affine({axis.id, axis.extent - at}).add(at));
    pending.push_back(substituted(domain, axis.id, Affine({axis.id, at})));
  }
}

}  // namespace fg::planner
