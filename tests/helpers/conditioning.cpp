#include "test_helpers/conditioning.h"

#include <algorithm>
#include <cmath>

#include "graph/random.h"
#include "reference/compare.h"
#include "reference/reference.h"

namespace fg::test {
namespace {

/// The relative size of a perturbation, which is four times the largest rounding error of float32.
constexpr double kShake = 0x1p-22;
/// The twin is only one random sample of the possible errors, so it must pass by a margin.
constexpr reference::Tolerance kTwinTolerance{reference::kKernelTolerance.of_element / 8,
                                              reference::kKernelTolerance.of_largest / 8};
/// Keeps rounded results far from overflow, where a fused multiply-add would make a difference.
constexpr double kLargestInexact = 1e6;

/// How a command treats the error in its operands.
enum class Kind : uint8_t { Keeps, Arithmetic, Approximates, Accumulates, Jumps, JumpsUnguarded, Ignores };

Kind kind_of(Function function, DType result) {
  using enum Function;
  switch (function) {
    case IsNan: return Kind::Ignores;
    case Sign:
    case Reinterpret: return Kind::JumpsUnguarded;
    case Floor:
    case Ceil:
    case Round:
    case Rem:
    case Equal:
    case Less:
    case LessEqual: return Kind::Jumps;
    case Cast: return is_float(result) ? Kind::Keeps : Kind::Jumps;
    case Neg:
    case Abs:
    case Sqrt:
    case Max:
    case Min:
    case Select: return Kind::Keeps;
    case Add:
    case Sub:
    case Mul: return is_half(result) ? Kind::Keeps : Kind::Arithmetic;
    case Div: return Kind::Arithmetic;
    default: return Kind::Approximates;
  }
}

Kind kind_of(Reducer reducer) {
  if (reducer == Reducer::ArgMax || reducer == Reducer::ArgMin) return Kind::JumpsUnguarded;
  // Which of two zeros is the maximum depends on the order.
  return reducer == Reducer::Max || reducer == Reducer::Min ? Kind::Approximates : Kind::Accumulates;
}

Kind kind_of(const Command& command, DType result) {
  if (const auto* elementwise = command.as<Elementwise>()) return kind_of(elementwise->function, result);
  if (const auto* reduce = command.as<Reduce>()) return kind_of(reduce->reducer);
  if (const auto* pool = command.as<Pool>()) return kind_of(pool->reducer);
  if (command.as<Sort>()) return Kind::JumpsUnguarded;
  // A scatter and a scan take their steps in one order, and round as the reference does.
  return command.as<Matmul>() || command.as<Conv>() ? Kind::Accumulates : Kind::Keeps;
}

std::optional<Precision> precision_of(const Command& command, Kind kind, DType result, Precision operands) {
  if (operands == Precision::Coarse && !command.as<Raster>()) return std::nullopt;
  if (kind == Kind::Jumps && operands > Precision::Chain) return std::nullopt;
  if (kind == Kind::JumpsUnguarded && operands > Precision::Exact) return std::nullopt;
  if (kind >= Kind::Jumps || !is_float(result)) return Precision::Exact;
  const Precision own = kind == Kind::Keeps        ? Precision::Exact
                        : kind == Kind::Arithmetic ? Precision::Chain
                                                   : Precision::Inexact;
  const Precision precision = std::max(own, operands);
  if (precision == Precision::Exact) return precision;
  if (is_half(result)) return Precision::Coarse;
  return command.as<Elementwise>() ? precision : Precision::Inexact;
}

Tensor magnitudes(const Tensor& tensor) {
  std::vector<double> numbers = tensor.to_doubles();
  for (double& number : numbers) number = std::abs(number);
  return Tensor::from_doubles(tensor.type(), numbers);
}

/// Moves each element by between half and all of `kShake · max(|scale|, least_scale)`, either way.
Tensor shaken(const Tensor& tensor, const Tensor& scale, double least_scale, uint64_t seed) {
  std::vector<double> numbers = tensor.to_doubles();
  const std::vector<double> scales = scale.to_doubles();
  for (size_t position = 0; position < numbers.size(); ++position) {
    if (!std::isfinite(scales[position])) continue;
    const uint64_t bits = random_bits(seed, position);
    const double draw = (bits % 2 == 0 ? 1 : -1) * (0.5 + static_cast<double>(bits >> 48) * 0x1p-17);
    numbers[position] += draw * kShake * std::max(std::abs(scales[position]), least_scale);
  }
  return Tensor::from_doubles(tensor.type(), numbers);
}

Tensor twin_of(const Graph& graph, const Command& command, Kind kind, std::vector<Tensor> twins,
               uint64_t seed) {
  Tensor twin = reference::evaluate(graph, command, twins).front();
  if (kind == Kind::Arithmetic) return shaken(twin, twin, 0, seed);
  if (kind == Kind::Approximates) return shaken(twin, twin, 0.25, seed);
  if (kind != Kind::Accumulates) return twin;
  // The error of a sum grows with its terms, however much they cancel.
  std::ranges::transform(twins, twins.begin(), magnitudes);
  return shaken(twin, reference::evaluate(graph, command, twins).front(), 0, seed);
}

}  // namespace

std::optional<Observation> observe(const Graph& graph, const Command& command,
                                   std::span<const Observation> operands, uint64_t seed) {
  std::vector<Tensor> tensors;
  std::vector<Tensor> twins;
  Precision worst = Precision::Exact;
  for (const Observation& operand : operands) {
    tensors.push_back(operand.tensor);
    twins.push_back(operand.twin);
    worst = std::max(worst, operand.precision);
  }
  const DType dtype = graph.type(command.output()).dtype;
  const Kind kind = kind_of(command, dtype);
  const std::optional<Precision> precision = precision_of(command, kind, dtype, worst);
  if (!precision) return std::nullopt;

  const Tensor tensor = reference::evaluate(graph, command, tensors).front();
  if (precision == Precision::Exact) return Observation{tensor, tensor};
  const auto is_too_large = [](double x) { return std::isfinite(x) && std::abs(x) > kLargestInexact; };
  if (std::ranges::any_of(tensor.to_doubles(), is_too_large)) return std::nullopt;
  const Tensor twin = twin_of(graph, command, kind, std::move(twins), seed);
  if (!reference::compare(twin, tensor, kTwinTolerance).passed()) return std::nullopt;
  return Observation{tensor, twin, *precision};
}

}  // namespace fg::test
