// Operators that sum along axes: reductions, normalizations and matrix products.
#include <algorithm>
#include <array>

#include "import/formulas.h"
#include "import/mnn/operators.h"

namespace fg::importer::mnn {
namespace {

Term reduce_by(wire::Reduction reduction, Term x, const Axes& axes) {
  using Kind = wire::Reduction;
  switch (reduction) {
    case Kind::sum: return sum(x, axes);
    case Kind::mean: return mean(x, axes);
    case Kind::maximum: return reduce(Reducer::Max, x, axes);
    case Kind::minimum: return reduce(Reducer::Min, x, axes);
    case Kind::product: return reduce(Reducer::Product, x, axes);
    case Kind::any: return reduce(Reducer::Max, from_bool(is_true(x)), axes);
    case Kind::all: return reduce(Reducer::Min, from_bool(is_true(x)), axes);
    default: fail("the reduction {} is not supported", spelled(reduction, wire::EnumNameReduction));
  }
}

Outputs lower_reduction(Node& node) {
  const Term x = node.input(0);
  const auto& parameters = node.parameters<wire::Reduce>();
  Axes axes = axis_range(0, x.rank());
  if (parameters.axes() != nullptr || node.input_count() > 1) {
    axes = resolve_axes(parameters.axes() != nullptr ? node.list(parameters.axes()) : node.known_integers(1),
                        x.rank());
    if (axes.empty()) fail("its list of axes is empty");
  }
  const Term reduced = reduce_by(parameters.reduction(), x, axes);
  if (parameters.keeps_axes()) return {reduced};
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.size(axis));
  }
  return {reshape(reduced, shape)};
}

Outputs lower_softmax(Node& node) { return {softmax(node.input(0), {node.parameters<wire::Axis>().axis()})}; }

Term normalize(Term x, const Axes& axes, const wire::LayerNorm& parameters) {
  const double epsilon = parameters.epsilon();
  if (parameters.is_uncentred()) return x / sqrt(mean(x * x, axes) + epsilon);
  const Moments taken = moments(x, axes);
  return taken.centred / sqrt(taken.variance + epsilon);
}

/// MNN normalizes the last axes, and heeds only how many the list names.
Outputs lower_layer_norm(Node& node) {
  const auto& parameters = node.parameters<wire::LayerNorm>();
  Term x = node.input(0);
  int64_t count = std::ssize(node.list(parameters.axes()));
  if (node.layout(0) == Layout::NC4HW4) fail("an input in NC4HW4 is not supported");
  if (parameters.groups() > 1) {
    const int64_t length = element_count(sizes(x, 1, x.rank())) / parameters.groups();
    x = reshape(x, {x.size(0), parameters.groups(), length});
    count = 1;
  }
  if (count > x.rank()) fail("it normalizes {} axes of {}", count, x.rank());
  const Shape row = sizes(x, x.rank() - count, x.rank());
  Term y = normalize(x, axis_range(x.rank() - count, x.rank()), parameters);

  const auto has = [](const auto* list) { return list != nullptr && list->size() > 0; };
  if ((has(parameters.scales()) && has(parameters.bias())) || has(parameters.external())) {
    const auto [scales, bias] = node.weights().scales(parameters.scales(), parameters.bias(),
                                                      parameters.external(), element_count(row), {1, 0.1});
    y = y * constant(node.builder(), scales.reshaped(row));
    if (bias) y = y + constant(node.builder(), bias->reshaped(row));
  }
  return {reshape(y, node.input(0).shape())};
}

/// A vector is a row on the left and a column on the right, and that axis is not in the result.
template <typename Parameters>
Outputs lower_matmul(Node& node) {
  const auto& parameters = node.parameters<Parameters>();
  const Term a = node.input(0);
  const Term b = node.input(1);
  const Matmul form{parameters.transposes_a() && a.rank() > 1, parameters.transposes_b() && b.rank() > 1};
  Term product = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b, form);
  if (node.input_count() > 2) product = product + reshape(node.input(2), {product.size(-1)});
  Shape shape = sizes(product, 0, product.rank() - 2);
  if (a.rank() > 1) shape.push_back(product.size(-2));
  if (b.rank() > 1 || shape.empty()) shape.push_back(product.size(-1));
  return {reshape(product, shape)};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BatchMatMul", 3, lower_matmul<wire::BatchMatmul>},
    {"LayerNorm", 1, lower_layer_norm, "Also its grouped and root-mean-square forms. Not in NC4HW4."},
    {"MatMul", 3, lower_matmul<wire::Matmul>},
    {"Reduction", 2, lower_reduction, "Sum, mean, maximum, minimum, product, any and all. Static axes."},
    {"Softmax", 1, lower_softmax},
});

}  // namespace

std::span<const Operator> reduction_operators() { return kOperators; }

}  // namespace fg::importer::mnn
