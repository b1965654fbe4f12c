#include "passes/simplify/simplify_algebra.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "graph/identities.h"
#include "passes/rewrite.h"
#include "passes/simplify/tighten_window.h"

namespace fg::passes {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kMostWholeExponent = 64;

ValueId fill(Rewriter& rewriter, const TensorType& type, double number) {
  return rewriter.broadcast(rewriter.scalar(type.dtype, number), type.shape);
}

/// Convolves an empty image. The result is not simply zero, since the padding may meet infinite weights.
ValueId convolve_padding(Rewriter& rewriter, const Command& command, Conv conv) {
  TensorType padded = rewriter.type(command.inputs[0]);
  for (size_t axis = 0; axis < conv.window.size.size(); ++axis) {
    padded.shape[axis + 1] +=
        std::exchange(conv.window.pad_before[axis], 0) + std::exchange(conv.window.pad_after[axis], 0);
  }
  return rewriter.add(std::move(conv), {fill(rewriter, padded, 0), command.inputs[1]});
}

/// Simplifies a command whose first operand is empty but whose result is not.
std::optional<ValueId> over_nothing(Rewriter& rewriter, const Command& command, const TensorType& type) {
  if (const auto* reduce = command.as<Reduce>())
    return fill(rewriter, type, identity_number(reduce->reducer));
  if (const auto* pool = command.as<Pool>()) return fill(rewriter, type, identity_number(pool->reducer));
  if (const auto* conv = command.as<Conv>();
      conv != nullptr && rewriter.type(command.inputs[1]).elements() > 0) {
    return convolve_padding(rewriter, command, *conv);
  }
  if (command.is_product()) return fill(rewriter, type, 0);
  return std::nullopt;
}

ValueId reduce_one_element(Rewriter& rewriter, Reducer reducer, ValueId x, const TensorType& type) {
  if (reducer == Reducer::ArgMax || reducer == Reducer::ArgMin) return fill(rewriter, type, 0);
  if (reducer != Reducer::Sum || !is_float(type.dtype)) return x;
  // A sum starts from +0, so the sum of a single -0 is +0.
  return rewriter.apply(Function::Add, {x, rewriter.scalar(type.dtype, 0)});
}

/// Raises a float by repeated squaring. That is done in float64, so that the result is rounded only once.
ValueId whole_power(Rewriter& rewriter, ValueId x, int64_t exponent) {
  using enum Function;
  const ValueId base = rewriter.cast(x, DType::F64);
  const auto bits = static_cast<uint64_t>(std::abs(exponent));
  ValueId result = base;
  for (uint64_t bit = std::bit_floor(bits) / 2; bit > 0; bit /= 2) {
    result = rewriter.apply(Mul, {result, result});
    if ((bits & bit) != 0) result = rewriter.apply(Mul, {result, base});
  }
  if (exponent < 0) result = rewriter.apply(Div, {rewriter.scalar(DType::F64, 1), result});
  return rewriter.cast(result, DType::F32);
}

std::optional<ValueId> power(Rewriter& rewriter, ValueId x, double exponent) {
  using enum Function;
  const DType dtype = rewriter.dtype(x);
  if (exponent == 1) return x;
  if (exponent == 2) return rewriter.apply(Mul, {x, x});
  // In f16 or bf16, rounding the square would cost a whole step of the result.
  if (exponent == 3 && !is_half(dtype)) return rewriter.apply(Mul, {rewriter.apply(Mul, {x, x}), x});
  if (exponent == -1) return rewriter.apply(Div, {rewriter.scalar(dtype, 1), x});
  if (dtype == DType::F32 && exponent != 0 && std::abs(exponent) <= kMostWholeExponent &&
      exponent == std::trunc(exponent))
    return whole_power(rewriter, x, static_cast<int64_t>(exponent));
  // Halves and quarters are small powers of a root. In f16 or bf16, that root would be rounded too coarsely.
  const bool has_root = std::abs(exponent) < 2 && 4 * exponent == std::trunc(4 * exponent) && exponent != 0;
  if (exponent != 0.5 && (!has_root || dtype != DType::F32)) return std::nullopt;
  // The power is +0 at -0 and infinite at minus infinity, where the square root is -0 and NaN.
  const ValueId root = rewriter.apply(Abs, {rewriter.apply(Sqrt, {x})});
  const ValueId is_lowest = rewriter.apply(Equal, {x, rewriter.scalar(dtype, -kInfinity)});
  return power(rewriter, rewriter.apply(Select, {is_lowest, rewriter.scalar(dtype, kInfinity), root}),
               2 * exponent);
}

/// Whether `x function operand` is `x` for every x. Of the float zeros, that holds for adding -0 and for
/// subtracting +0.
bool is_neutral(const Rewriter& rewriter, Function function, ValueId operand) {
  const std::optional<double> number = rewriter.uniform(operand);
  if (function == Function::Mul || function == Function::Div) return number == 1.0;
  if (function == Function::And) return number == 1.0 && rewriter.dtype(operand) == DType::Bool;
  if (number != 0.0) return false;
  return !is_float(rewriter.dtype(operand)) || std::signbit(*number) == (function == Function::Add);
}

/// Applies the algebraic identities of one function. The caller must broadcast the result to its shape.
std::optional<ValueId> simplify_function(Rewriter& rewriter, Function function,
                                         const std::vector<ValueId>& operands, DType dtype) {
  const ValueId first = operands.front();
  const auto is_zero = [&](ValueId operand) { return rewriter.uniform(operand) == 0.0; };
  if (function == Function::Mul && !is_float(dtype) && std::ranges::any_of(operands, is_zero))
    return rewriter.scalar(dtype, 0);
  switch (function) {
    case Function::Cast:
      if (rewriter.dtype(first) == dtype) return first;
      break;
    case Function::Add:
    case Function::Mul:
    case Function::And:
    case Function::Or:
      if (is_neutral(rewriter, function, first)) return operands[1];
      [[fallthrough]];
    case Function::Sub:
    case Function::Div:
      if (is_neutral(rewriter, function, operands[1])) return first;
      break;
    case Function::Pow:
      if (const std::optional<double> exponent = rewriter.uniform(operands[1]))
        return power(rewriter, first, *exponent);
      break;
    case Function::Select:
      if (const std::optional<double> condition = rewriter.uniform(first))
        return operands[*condition != 0 ? 1 : 2];
      break;
    default: break;
  }
  return std::nullopt;
}

std::optional<ValueId> simplify(Rewriter& rewriter, const Command& command) {
  if (command.as<Plugin>()) return std::nullopt;
  const TensorType type = rewriter.type(command.output());
  if (type.elements() == 0) return rewriter.constant(Tensor(type));
  const ValueId first = command.inputs.front();
  const int64_t first_elements = rewriter.graph().type(first).elements();
  if (first_elements == 0) return over_nothing(rewriter, command, type);
  if (const auto* reduce = command.as<Reduce>(); reduce != nullptr && first_elements == type.elements()) {
    return reduce_one_element(rewriter, reduce->reducer, first, type);
  }
  if (const auto* elementwise = command.as<Elementwise>()) {
    const std::optional<ValueId> result =
        simplify_function(rewriter, elementwise->function, command.inputs, type.dtype);
    if (result) return rewriter.broadcast(*result, type.shape);
  }
  return tighten_window(rewriter, command);
}

}  // namespace

Graph simplify_algebra(Graph graph) { return rewrite(std::move(graph), simplify); }

}  // namespace fg::passes
