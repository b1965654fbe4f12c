#include "planner/lower/fills.h"

namespace fg::planner {

Fills::Fills(const Dataflow& flow) : flow_(&flow) {
  for (const Node& node : flow.nodes) fills_.push_back(of(node));
}

std::vector<Fill> Fills::through(const Edge& edge) const {
  std::vector<Fill> fills;
  for (const auto& [outside, value] : fills_[index_of(edge.node)]) {
    if (const auto exit = Access(edge.view).exit_from(outside))
      fills.push_back({{exit->digit.place * exit->digit.extent, exit->step * exit->digit.place}, value});
  }
  return fills;
}

std::vector<Fill> Fills::zeros_through(const Edge& edge) const {
  std::vector<Fill> fills = through(edge);
  std::erase_if(fills, [](const Fill& fill) { return fill.value != Literal{}; });
  return fills;
}

std::vector<Fill> Fills::of(const Node& node) const {
  if (node.type.elements() == 0) return {};
  if (const auto* size = node.as<OpenSize>(); size != nullptr && node.type.dtype == DType::Bool)
    return {{{node.type.elements(), size->size}, Literal{}}};
  if (node.as<Copy>() != nullptr) return through(node.operands[0]);
  if (node.is(Function::Cast)) return zeros_through(node.operands[0]);
  const Literal* otherwise =
      node.is(Function::Select) ? (*flow_)[node.operands[2].node].as<Literal>() : nullptr;
  if (otherwise == nullptr) return {};
  std::vector<Fill> fills = through(node.operands[1]);
  std::erase_if(fills, [&](const Fill& fill) { return fill.value != *otherwise; });
  for (const Fill& mask : zeros_through(node.operands[0])) fills.push_back({mask.outside, *otherwise});
  return fills;
}

std::optional<Size> Fills::live_terms(Reducer reducer, const Shape& extents, std::span<const Edge> operands,
                                      size_t axis) const {
  const auto first_idle_step = [&](const Edge& edge) -> std::optional<Size> {
    for (const auto& [outside, value] : fills_[index_of(edge.node)]) {
      if (value != identity_of(reducer, (*flow_)[edge.node].type.dtype)) continue;
      const auto exit = Access(edge.view, extents, edge.inner).exit_from(outside);
      if (exit && exit->inner_axis == axis) return exit->step;
    }
    return std::nullopt;
  };
  // A product is idle only where both factors are 0, since the other could be infinite.
  std::optional<Size> count = first_idle_step(operands.front());
  if (count && (count->as_constant() || count != first_idle_step(operands.back()))) count.reset();
  return count;
}

}  // namespace fg::planner
