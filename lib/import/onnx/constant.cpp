// Operators whose values follow from constants and shapes.
#include <algorithm>
#include <cmath>

#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

Tensor constant_value(Node& node) {
  for (const std::string_view name : {"value_string", "value_strings"}) {
    if (node.has_attribute(name)) fail("attribute {} is not supported", name);
  }
  if (const auto number = node.find<float>("value_float")) return Tensor::scalar(DType::F32, *number);
  if (const auto number = node.find<int64_t>("value_int")) {
    return Tensor::from_integers({DType::I64, {}}, std::vector{*number});
  }
  if (const auto numbers = node.find<std::vector<float>>("value_floats")) {
    return Tensor::from_doubles({DType::F32, {std::ssize(*numbers)}},
                                std::vector<double>(numbers->begin(), numbers->end()));
  }
  if (const auto numbers = node.find<std::vector<int64_t>>("value_ints")) {
    return Tensor::from_integers({DType::I64, {std::ssize(*numbers)}}, *numbers);
  }
  return node.required<Tensor>(node.has_attribute("sparse_value") ? "sparse_value" : "value");
}

Outputs lower_constant(Node& node) { return {constant(node.builder(), constant_value(node))}; }

Outputs lower_constant_of_shape(Node& node) {
  const Tensor value = node.find<Tensor>("value").value_or(Tensor::scalar(DType::F32, 0));
  return {broadcast(as_scalar(constant(node.builder(), value), "the value"), node.known_sizes(0))};
}

Outputs lower_shape(Node& node) {
  const Term x = node.input(0);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  return {numbers(node.builder(),
                  lengths(x, bound(node.integer("start", 0)), bound(node.integer("end", x.rank()))))};
}

Outputs lower_size(Node& node) { return {number(node.builder(), product(node.input(0).lengths()))}; }

int64_t integer_range_length(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : start <= limit) return 0;
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  return static_cast<int64_t>((distance(start, limit) - 1) / distance(delta, 0) + 1);
}

/// A range whose length only a run can tell. It is 0 if the step is.
Size measured_range_length(Node& node) {
  const bool is_whole = is_integer(node.input(0).dtype());
  const auto operand = [&](size_t place) {
    return cast(reshape(node.input(place), {}), is_whole ? DType::I64 : DType::F64);
  };
  const Term step = operand(2);
  const Term distance = operand(1) - operand(0);
  const Term steps = is_whole ? (distance + step - apply(Function::Sign, {step})) / step
                              : cast(apply(Function::Ceil, {distance / step}), DType::I64);
  return node.sizes().measure(select(equal(step, 0.0), scalar(steps, 0), max(steps, 0.0)).id, {});
}

Size range_length(Node& node) {
  const bool has_data_bounds =
      node.is_data(node.input(0)) || (node.is_data(node.input(1)) && is_float(node.input(1).dtype()));
  if (has_data_bounds || node.is_data(node.input(2))) {
    const std::optional<Size> distance = node.sizes().distance(node.input(0).id, node.input(1).id);
    const bool is_known = distance && is_integer(node.input(0).dtype()) && !node.is_data(node.input(2)) &&
                          node.known_integer(2) == 1;
    return is_known ? node.builder().larger(*distance, 0) : measured_range_length(node);
  }
  const auto number = [&](size_t place) { return node.known(place).to_doubles().front(); };
  if (number(2) == 0) fail("the step is 0");
  if (is_integer(node.input(0).dtype())) {
    const Size start = node.known_sizes(0).front();
    const Size limit = node.known_sizes(1).front();
    const int64_t delta = node.known_integer(2);
    if (start.as_constant() && limit.as_constant())
      return integer_range_length(*start.as_constant(), *limit.as_constant(), delta);
    const Size distance = delta > 0 ? limit - start : start - limit;
    return divide_up(node.builder().larger(distance, 0), Size(delta) * (delta > 0 ? 1 : -1));
  }
  if (const std::optional<Size> distance = node.known_whole_distance(0, 1); distance && number(2) == 1)
    return node.builder().larger(*distance, 0);
  const double steps = (number(1) - number(0)) / number(2);
  if (std::isnan(steps)) fail("the length is not a number");
  return Tensor::scalar(DType::I64, std::max(std::ceil(steps), 0.0)).to_integers().front();
}

Outputs lower_range(Node& node) {
  const Term start = as_scalar(node.input(0), "the start");
  as_scalar(node.input(1), "the limit");
  const Term delta = as_scalar(node.input(2), "the step");
  const bool asks_for_f64 = node.dtype("stash_type") == DType::F64;
  const DType dtype = is_half(start.dtype()) && asks_for_f64 ? DType::F64 : start.dtype();
  const Term steps = cast(iota(node.builder(), range_length(node)), dtype);
  const Term offsets = steps * cast(delta, dtype);
  return {cast(offsets + cast(start, dtype), start.dtype())};
}

Outputs lower_eye_like(Node& node) {
  const Term x = node.input(0);
  expect_rank(x, 2, "the input");
  const Term rows = along(iota(node.builder(), x.size(0)), 0, 2);
  const Term diagonal = rows + static_cast<double>(std::clamp(node.integer("k", 0), -x.size(0), x.size(1)));
  return {cast(equal(diagonal, iota(node.builder(), x.size(1))), node.dtype("dtype").value_or(x.dtype()))};
}

constexpr Operator kOperators[] = {
    {"Constant", 1, lower_constant, "No strings."},
    {"ConstantOfShape", 9, lower_constant_of_shape},
    {"EyeLike", 9, lower_eye_like},
    {"Range", 11, lower_range, "The length is worked out in float64."},
    {"Shape", 1, lower_shape},
    {"Size", 1, lower_size},
};

}  // namespace

std::span<const Operator> constant_operators() { return kOperators; }

}  // namespace fg::importer::onnx
