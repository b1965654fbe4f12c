#include "kernel/kernel.h"

#include <algorithm>
#include <cstring>

#include "graph/identities.h"

namespace fg::kernel {

std::vector<ExpressionId> binds_of(const Affine& index) {
  std::vector<ExpressionId> binds;
  for (const Affine::Term& term : index.terms()) {
    if (is_bound_axis(term.axis)) binds.push_back(static_cast<ExpressionId>(term.axis.id.number));
  }
  return binds;
}

const Affine* index_used_by(const Expression& expression) {
  if (const auto* load = std::get_if<Load>(&expression.form)) return &load->address.index;
  if (const auto* position = std::get_if<Position>(&expression.form)) return &position->index;
  return nullptr;
}

Function combiner_of(Reducer reducer) {
  if (reducer == Reducer::Sum) return Function::Add;
  if (reducer == Reducer::Product) return Function::Mul;
  return reducer == Reducer::Max ? Function::Max : Function::Min;
}

Literal identity_of(Reducer reducer, DType dtype) {
  return literal_of(Tensor::scalar(dtype, identity_number(reducer)));
}

Literal literal_of(const Tensor& scalar) {
  Literal literal;
  std::memcpy(&literal.bits, scalar.bytes().data(), scalar.bytes().size());
  return literal;
}

bool multiplies_bytes(const Nest& nest) {
  return std::ranges::count(nest.expressions, Expression::Form(MultiplyAdd{.of_bytes = true}),
                            &Expression::form) > 0;
}

bool is_product(const Nest& nest) {
  return nest.reduction && (nest.reduction->sums_products || multiplies_bytes(nest));
}

const Expression& total_of(const Nest& nest) {
  return *std::ranges::find(nest.expressions, Expression::Form(Total{}), &Expression::form);
}

std::vector<bool> find_reduced(const Nest& nest) {
  std::vector<bool> is_reduced(nest.expressions.size());
  for (size_t id = is_reduced.size(); id-- > 0;) {
    if (!is_reduced[id] && !std::holds_alternative<Total>(nest.expressions[id].form)) continue;
    is_reduced[id] = true;
    for (const ExpressionId operand : nest.expressions[id].operands) is_reduced[index_of(operand)] = true;
  }
  return is_reduced;
}

std::optional<Axis> lane_axis(const Nest& nest) {
  if (nest.reduction && nest.reduction->across_lanes) return nest.reduction->axes.back();
  if (nest.loops.empty()) return std::nullopt;
  return nest.loops.back();
}

std::vector<Axis> all_axes(const Nest& nest) {
  std::vector<Axis> axes = nest.loops;
  if (nest.reduction) axes.insert(axes.end(), nest.reduction->axes.begin(), nest.reduction->axes.end());
  return axes;
}

const std::vector<Limit>& limits_of(const Stage& stage) {
  return std::visit([](const auto& form) -> const std::vector<Limit>& { return form.limits; }, stage);
}

std::vector<StridedLoop> matrix_loops(const Stage& stage, const Address& address) {
  const auto* gemm = std::get_if<Gemm>(&stage);
  if (gemm == nullptr) return {};
  const GemmShape& shape = gemm->shape;
  const auto matrix = &address == &gemm->a   ? &GemmLoop::a
                      : &address == &gemm->b ? &GemmLoop::b
                                             : &GemmLoop::c;
  std::vector<StridedLoop> loops;
  for (const GemmLoop& loop : {shape.rows, shape.depth, shape.column_loop(), shape.word_loop(), shape.panels})
    loops.push_back({loop.*matrix, loop.extent});
  for (const GemmLoop& loop : shape.batches) loops.push_back({loop.*matrix, loop.extent});
  for (const GemmLoop& loop : shape.repeats) loops.push_back({loop.*matrix, loop.extent});
  return loops;
}

int64_t Region::tiles() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

int64_t Phase::tiles() const {
  int64_t count = 0;
  for (const Region& region : regions) count += region.tiles();
  return count;
}

}  // namespace fg::kernel
