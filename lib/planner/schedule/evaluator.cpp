#include "planner/schedule/evaluator.h"

#include <array>
#include <limits>

#include "planner/schedule/domain.h"
#include "support/overloaded.h"

namespace fg::planner {
namespace {

/// A longer unrolled reduction would wait on each of its steps, so it is cut into short chains that overlap.
constexpr int64_t kLongestChain = 16;
constexpr int64_t kShortChain = 4;

}  // namespace

ExpressionId Evaluator::compute(NodeId id, const Affine& element) {
  const Node& node = (*flow_)[id];
  const DType dtype = node.type.dtype;
  return std::visit(Overloaded{
                        [&](const Argument&) { return read(id, element); },
                        [&](const Literal& literal) { return add(literal, dtype); },
                        [&](const OpenSize& open) { return open_size(node, open.size, element); },
                        [&](const Iota&) { return add(Position{element}, dtype, binds_of(element)); },
                        [&](const Copy&) { return follow(node.operands.front(), element); },
                        [&](const Patchwork& patchwork) {
                          const BoxTree::Location location = patchwork.tree->locate(solver_, element);
                          return read(node.operands[patchwork.raster->boxes[location.box].input].node,
                                      location.index);
                        },
                        [&](Function function) {
                          std::vector<ExpressionId> operands;
                          operands.reserve(node.operands.size());
                          for (const Edge& edge : node.operands) operands.push_back(follow(edge, element));
                          return add(function, dtype, std::move(operands));
                        },
                        [&](const Accumulation& accumulation) {
                          return accumulation.method == Accumulation::Method::InnerLoop
                                     ? inner_loop(node, element)
                                     : unroll(node, accumulation, element);
                        },
                        [&](const Lookup& lookup) { return look_up(node, lookup, element); },
                    },
                    node.form);
}

ExpressionId Evaluator::follow(const Edge& edge, const Affine& element, std::span<const Affine> point) {
  Affine index = solver_.apply(edge.view, element);
  for (size_t axis = 0; axis < point.size(); ++axis) index.add(point[axis], edge.inner[axis]);
  return read(edge.node, index);
}

ExpressionId Evaluator::total(const Node& node, const Affine& element, std::span<const Affine> point) {
  const Accumulation& accumulation = *node.as<Accumulation>();
  reductions_.push_back({.reducer = accumulation.reducer,
                         .axes = local_axes(point),
                         .sums_products = node.operands.size() == 2 && !accumulation.of_bytes});
  return add(Total{}, node.type.dtype, {term(node, element, point)});
}

ExpressionId Evaluator::inner_loop(const Node& node, const Affine& element) {
  std::vector<Affine> point;
  for (const int64_t extent : node.as<Accumulation>()->extents)
    point.emplace_back(Axis{loop_id(first_free_loop_++), extent});
  return total(node, element, point);
}

ExpressionId Evaluator::term(const Node& accumulation, const Affine& element, std::span<const Affine> point) {
  const ExpressionId first = factor(accumulation, accumulation.operands.front(), element, point);
  if (accumulation.operands.size() == 1) return first;
  const DType dtype = accumulation.type.dtype;
  const ExpressionId second = factor(accumulation, accumulation.operands.back(), element, point);
  if (!accumulation.as<Accumulation>()->of_bytes) return add(Function::Mul, dtype, {first, second});
  return add(MultiplyAdd{.of_bytes = true}, dtype, {first, second, add(Literal{}, dtype)});
}

Address Evaluator::address(NodeId id, const Affine& element) {
  const Node& node = (*flow_)[id];
  if (node.placement != Placement::Tile) return {node.buffer, solver_.apply(node.layout, element)};
  // Scratch will hold a rectangle of the node, so each coordinate must be affine.
  solver_.coordinates(node.type.shape, element);
  return {{static_cast<UnassignedScratch>(id), node.type.dtype}, element};
}

std::vector<Limit> Evaluator::limits(std::span<const NodeId> nodes, const Affine& element) {
  const Node& first = (*flow_)[nodes.front()];
  Demand demand = first.demand;
  for (const NodeId id : nodes.subspan(1)) demand = either(demand, (*flow_)[id].demand, flow_->ranges);
  std::vector<Limit> limits;
  for (const auto& [period, length] : demand) {
    if (length.as_constant()) continue;
    limits.push_back(
        {solver_.coordinates(std::array{first.type.elements() / period, period}, element).back(), length});
  }
  return limits;
}

ExpressionId Evaluator::read(NodeId id, const Affine& element) {
  if (needed()) return {};
  for (const auto& [known_element, expression] : known_[index_of(id)]) {
    if (known_element == element) return expression;
  }
  const Node& node = (*flow_)[id];
  ExpressionId result{};
  if (node.placement == Placement::Inline && node.as<Argument>() == nullptr) {
    result = compute(id, element);
  } else {
    Address source = address(id, element);
    std::vector<ExpressionId> binds = binds_of(source.index);
    result = add(Load{std::move(source)}, node.type.dtype, std::move(binds));
  }
  known_[index_of(id)].emplace_back(element, result);
  return result;
}

ExpressionId Evaluator::factor(const Node& accumulation, const Edge& edge, const Affine& element,
                               std::span<const Affine> point) {
  const ExpressionId operand = follow(edge, element, point);
  if ((*flow_)[edge.node].type.dtype == accumulation.type.dtype || accumulation.as<Accumulation>()->of_bytes)
    return operand;
  return add(Function::Cast, accumulation.type.dtype, {operand});
}

ExpressionId Evaluator::unroll(const Node& node, const Accumulation& accumulation, const Affine& element) {
  const DType dtype = node.type.dtype;
  // A sum starts from +0, so that a sum of negative zeros is +0.
  std::optional<ExpressionId> result;
  if (accumulation.reducer == Reducer::Sum) result = add(Literal{}, dtype);
  const int64_t terms = element_count(accumulation.extents);
  const auto join = [&](std::optional<ExpressionId>& total, ExpressionId term) {
    total = total ? add(combiner_of(accumulation.reducer), dtype, {*total, term}) : term;
  };
  std::optional<ExpressionId> chain;
  for (int64_t step = 0; step < terms && !needed(); ++step) {
    const std::vector<Affine> point = solver_.coordinates(accumulation.extents, Affine(step));
    const ExpressionId first = factor(node, node.operands.front(), element, point);
    if (node.operands.size() == 2) {
      result = add(MultiplyAdd{accumulation.of_bytes}, dtype,
                   {first, factor(node, node.operands.back(), element, point), result.value()});
      continue;
    }
    join(chain, first);
    if (terms <= kLongestChain || (step + 1) % kShortChain == 0 || step + 1 == terms)
      join(result, std::exchange(chain, std::nullopt).value());
  }
  return result.value_or(ExpressionId{});
}

ExpressionId Evaluator::open_size(const Node& node, const Size& size, const Affine& element) {
  if (node.type.dtype != DType::Bool) return add(OpenSize{size}, DType::I64);
  const int64_t length = node.type.elements();
  std::vector operands{add(Position{element}, DType::I64, binds_of(element)),
                       add(OpenSize{max(min(size, length), 0)}, DType::I64)};
  // Narrow lanes halve the comparisons.
  if (length <= std::numeric_limits<int32_t>::max()) {
    for (ExpressionId& operand : operands) operand = add(Function::Cast, DType::I32, {operand});
  }
  return add(Function::Less, DType::Bool, std::move(operands));
}

ExpressionId Evaluator::look_up(const Node& node, const Lookup& lookup, const Affine& element) {
  const ExpressionId position = follow(node.operands[1], element);
  const Axis axis{bound_id(static_cast<ExpressionId>(expressions_.size())), lookup.extent};
  add(Bind{axis, lookup.fault}, DType::I64, {position});
  if (lookup.extent == 0) return add(Literal{}, node.type.dtype);
  const Affine point(axis);
  return follow(node.operands[0], element, {&point, 1});
}

ExpressionId Evaluator::add(Expression::Form form, DType dtype, std::vector<ExpressionId> operands) {
  expressions_.push_back({std::move(form), dtype, std::move(operands)});
  return static_cast<ExpressionId>(expressions_.size() - 1);
}

}  // namespace fg::planner
