// An inexact command is computed in float64, disturbed, and only then rounded to its type. Every other
// command runs as usual. So whatever follows from a rounding error needs no rule of its own: a norm magnifies
// the noise, a near tie flips, and a value beside a step of float16 or of an 8-bit code crosses that step.
#include "inspect/rounding_noise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "graph/random.h"
#include "graph/size_checks.h"
#include "graph/subgraphs.h"
#include "inspect/narrow_operands.h"
#include "passes/discontinuities.h"
#include "passes/precision/use_bf16.h"
#include "passes/precision/widening.h"
#include "reference/compare.h"
#include "reference/reference.h"

namespace fg::inspect {
namespace {

// The next three count unit roundoffs, which are 2^-24 in float32.

/// The least accurate elementary function is off by 6.1 units in the last place, or 12.2 roundoffs.
constexpr double kFunctionRoundoffs = 16;
/// A reciprocal or a merged scale rounds two or three times where the reference rounds once.
constexpr double kScalingRoundoffs = 4;
/// The error of a sum, relative to the sum of its terms' magnitudes. With terms of random signs it is about
/// 0.4.
constexpr double kSumRoundoffs = 4;

/// Kernels add longer sums hierarchically, so the error does not grow beyond this length.
constexpr int64_t kLongestRunningSum = 16384;
/// A little more than the mean relative error of rounding to bf16.
constexpr double kBf16Error = 0x1p-9;

/// Winograd's convolution mixes neighbouring outputs, so its error is proportional to the largest sum of term
/// magnitudes among them.
constexpr double kWinogradOfLargest = 0x1p-20;
/// Even so, its error in each output must stay within these fractions of that output's own term magnitudes
/// and of the median output.
constexpr double kWinogradOfOwnTerms = 1e-3;
constexpr double kWinogradOfMedian = 1e-5;

bool has_widening_product(const Graph& graph, DType result) {
  return std::ranges::any_of(graph.commands, [&](const Command& command) {
    if (const auto* plugin = command.as<Plugin>()) return has_widening_product(*plugin->body, result);
    for (const auto& subgraph : subgraphs_of(command.op)) {
      if (has_widening_product(*subgraph, result)) return true;
    }
    return command.widens() && graph.type(command.output()).dtype == result;
  });
}

bool is_elementary(Function function) {
  return (function >= Function::Exp && function <= Function::Atanh) || function == Function::Pow;
}

/// How many terms each element of the result sums or multiplies, or 0 if the command does neither. A scan and
/// a scatter take their steps in the reference's order, so they are exact.
int64_t accumulated_terms(const Graph& graph, const Command& command) {
  if (command.is_product()) return terms_of(graph, command);
  if (const auto* pool = command.as<Pool>()) {
    return pool->reducer == Reducer::Sum ? element_count(pool->window.size) : 0;
  }
  const auto* reduce = command.as<Reduce>();
  if (reduce == nullptr || (reduce->reducer != Reducer::Sum && reduce->reducer != Reducer::Product)) return 0;
  return graph.type(command.inputs.front()).elements() / graph.type(command.output()).elements();
}

bool may_be_winograd(const Command& command) {
  const auto* conv = command.as<Conv>();
  return conv != nullptr && conv->groups == 1 && conv->window.size == Shape{3, 3} &&
         conv->window.strides == Shape{1, 1};
}

std::vector<double> finite_magnitudes(const Tensor& tensor) {
  std::vector<double> numbers = tensor.to_doubles();
  for (double& number : numbers) number = std::isfinite(number) ? std::abs(number) : 0;
  return numbers;
}

/// For each element of a sum, the sum of its terms' magnitudes.
std::vector<double> sizes_of_terms(const Command& command, std::span<const Tensor> operands,
                                   const TensorType& type) {
  const Command absolute{.op = Elementwise{Function::Abs}};
  std::vector<Tensor> magnitudes;
  for (const Tensor& operand : operands) {
    magnitudes.push_back(reference::evaluate_as(operand.type(), absolute, {&operand, 1}));
  }
  return finite_magnitudes(reference::evaluate_as(type, command, magnitudes));
}

void add_winograd_errors(std::vector<double> results, std::span<const double> sizes,
                         std::span<double> errors) {
  const auto median = results.begin() + std::ssize(results) / 2;
  std::ranges::nth_element(results, median);
  const double usual = kWinogradOfLargest * std::ranges::max(sizes);
  for (size_t position = 0; position < errors.size(); ++position) {
    const double promised = kWinogradOfOwnTerms * sizes[position] + kWinogradOfMedian * *median;
    errors[position] += std::min(usual, promised / kOutlierMargin);
  }
}

class NoisyEvaluator {
 public:
  NoisyEvaluator(const Graph& graph, Freedom freedom, Noise noise) : freedom_(freedom), noise_(noise) {
    visit_graphs(graph, [&](const Graph& part) { feeds_step_[&part] = passes::feeds_discontinuity(part); });
  }

  Tensor operator()(const Graph& graph, const Command& command, std::span<const Tensor> operands) {
    graph_ = &graph;
    const TensorType& type = graph.type(command.output());
    if (freedom_.weight_bits < 32 && command.as<Gather>() != nullptr &&
        is_float_table(graph, command.inputs[0])) {
      const Tensor rows = reference::evaluate_as(type, command, with_indices_in_range(command, operands));
      return rounded_in_blocks(rows, false, freedom_.weight_bits);
    }
    if (command.as<Gather>() != nullptr || command.as<Scatter>() != nullptr)
      return reference::evaluate_as(type, command, with_indices_in_range(command, operands));
    if (is_float(type.dtype) && type.elements() > 0) {
      if (may_be_bf16(command)) return product_in_bf16(command, operands);
      if (accumulated_terms(graph, command) > 1) return accumulation(command, narrowed(command, operands));
      if (const double roundoffs = roundoffs_of(command); roundoffs > 0) {
        const Tensor exact = reference::evaluate_as({DType::F64, type.shape}, command, operands);
        return disturbed_in_proportion(exact, roundoffs * unit_roundoff(type.dtype), type.dtype);
      }
    }
    return reference::evaluate_as(type, command, operands);
  }

 private:
  /// Halves are computed in float32.
  static double unit_roundoff(DType dtype) { return dtype == DType::F64 ? 0x1p-53 : 0x1p-24; }

  /// Noise may push a computed index past the end, which must not stop the run.
  static std::vector<Tensor> with_indices_in_range(const Command& command, std::span<const Tensor> operands) {
    const int64_t axis =
        command.as<Gather>() != nullptr ? command.as<Gather>()->axis : command.as<Scatter>()->axis;
    const int64_t extent = operands[0].type().shape[axis];
    std::vector<int64_t> indices = operands[1].to_integers();
    for (int64_t& index : indices) index = std::min(std::max(index, -extent), extent - 1);
    std::vector<Tensor> result(operands.begin(), operands.end());
    result[1] = Tensor::from_integers(operands[1].type(), indices);
    return result;
  }

  bool may_be_bf16(const Command& command) const {
    return freedom_.uses_bf16 && (command.widens() || passes::suits_bf16(*graph_, command));
  }

  /// The relative error of a command that accumulates nothing, or 0 if every compiler gives the same bits.
  double roundoffs_of(const Command& command) const {
    if (command.is_product()) return kScalingRoundoffs;
    const auto* elementwise = command.as<Elementwise>();
    if (elementwise == nullptr) return 0;
    if (is_elementary(elementwise->function)) return kFunctionRoundoffs;
    const bool scales = elementwise->function == Function::Mul || elementwise->function == Function::Div;
    const bool is_kept_exact = feeds_step_.at(graph_)[index_of(command.output())] && !freedom_.requantizes;
    return scales && freedom_.rewrites && !is_kept_exact ? kScalingRoundoffs : 0;
  }

  /// The operands of a matmul with large weights, as they may have been narrowed.
  std::vector<Tensor> narrowed(const Command& command, std::span<const Tensor> operands) {
    std::vector<Tensor> result(operands.begin(), operands.end());
    const auto* matmul = command.as<Matmul>();
    if (matmul == nullptr || !is_large_matrix(operands[1].type())) return result;
    if (freedom_.quantizes_rows && !matmul->transpose_a) result[0] = rounded_in_blocks(operands[0], false, 8);
    if (freedom_.weight_bits < 32 && is_float_table(*graph_, command.inputs[1]))
      result[1] = rounded_in_blocks(operands[1], !matmul->transpose_b, freedom_.weight_bits);
    return result;
  }

  Tensor rounded_in_blocks(const Tensor& tensor, bool along_columns, int bits) {
    const std::vector<double> errors = narrowing_errors(tensor, along_columns, bits);
    return disturbed(tensor, tensor.type().dtype,
                     [&](size_t position, double /*number*/) { return errors[position]; });
  }

  /// The rounding error of the sum is negligible compared with that of the operands.
  Tensor product_in_bf16(const Command& command, std::span<const Tensor> operands) {
    std::vector<Tensor> rounded;
    for (const Tensor& operand : operands) {
      rounded.push_back(disturbed_in_proportion(operand, kBf16Error, DType::F32));
    }
    return reference::evaluate_as(graph_->type(command.output()), command, rounded);
  }

  /// The error of a sum follows its terms, however much they cancel. Where they do not, it also grows with
  /// the square root of their number.
  Tensor accumulation(const Command& command, std::span<const Tensor> operands) {
    const TensorType& type = graph_->type(command.output());
    const Tensor exact = reference::evaluate_as({DType::F64, type.shape}, command, operands);
    const std::vector<double> results = finite_magnitudes(exact);
    const std::vector<double> sizes = sizes_of_terms(command, operands, exact.type());
    const double growth = 2 * std::sqrt(std::min(accumulated_terms(*graph_, command), kLongestRunningSum));
    std::vector<double> errors(results.size());
    for (size_t position = 0; position < errors.size(); ++position) {
      errors[position] =
          unit_roundoff(type.dtype) * (kSumRoundoffs * sizes[position] + growth * results[position]);
    }
    if (freedom_.rewrites && may_be_winograd(command)) add_winograd_errors(results, sizes, errors);
    return disturbed(exact, type.dtype, [&](size_t position, double /*number*/) { return errors[position]; });
  }

  Tensor disturbed_in_proportion(const Tensor& tensor, double error, DType dtype) {
    return disturbed(tensor, dtype, [&](size_t /*position*/, double number) {
      // The denormals of float32 are all as far apart as its smallest normal numbers.
      using Limits = std::numeric_limits<float>;
      const double size = std::abs(number);
      const bool is_denormal = dtype != DType::F64 && size < Limits::min() && 4 * size > Limits::denorm_min();
      return error * (is_denormal ? Limits::min() : size);
    });
  }

  /// Moves each finite element up or down by 1 to 1.5 times its error, and rounds it to `dtype`.
  template <typename ErrorOf>
  Tensor disturbed(const Tensor& tensor, DType dtype, ErrorOf error_of) {
    const uint64_t seed = random_bits(noise_.seed, tensors_disturbed_++);
    const double largest =
        dtype == DType::F64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    // In a 16-bit network, once a few values round to a different neighbour, all later values soon round
    // independently of the reference.
    const double of_step = freedom_.rewrites ? 0.25 : 0;
    std::vector<double> numbers = tensor.to_doubles();
    for (size_t position = 0; position < numbers.size(); ++position) {
      double& number = numbers[position];
      const uint64_t bits =
          random_bits(seed, noise_.follows_values ? std::bit_cast<uint64_t>(number) : position);
      const double draw = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-64;
      const double error = error_of(position, number) + of_step * reference::rounding_step(dtype, number);
      const double moved = number + noise_.gain * (draw + std::copysign(1.0, draw)) * error;
      // A mask of the lowest float must not become an infinity, nor a zero change its sign.
      if (std::abs(moved) <= largest && moved != number) number = moved;
    }
    return Tensor::from_doubles({dtype, tensor.type().shape}, numbers);
  }

  /// The graph or subgraph of the command in hand.
  const Graph* graph_ = nullptr;
  Freedom freedom_;
  Noise noise_;
  std::map<const Graph*, std::vector<bool>> feeds_step_;
  uint64_t tensors_disturbed_ = 0;
};

}  // namespace

Freedom freedom_between(const Graph& compiled, const Graph& baseline, bool is_original) {
  const auto either_has = [&](DType result) {
    return has_widening_product(compiled, result) || has_widening_product(baseline, result);
  };
  return {.rewrites = true,
          .requantizes = either_has(DType::I32),
          .uses_bf16 = either_has(DType::F32),
          .quantizes_rows = quantizes_rows(compiled),
          .weight_bits = is_original ? narrowest_weight_bits(compiled) : 32};
}

std::vector<Tensor> run_with_noise(const Graph& graph, std::span<const Tensor> inputs, Freedom freedom,
                                   Noise noise) {
  try {
    return reference::run_with(graph, inputs, NoisyEvaluator(graph, freedom, noise));
  } catch (const UnmetSizes&) {
    return {};
  }
}

}  // namespace fg::inspect
