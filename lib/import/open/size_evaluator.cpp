#include "import/open/size_evaluator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "reference/reference.h"
#include "support/error.h"

namespace fg::importer {
namespace {

/// Shapes are a few numbers, made in a few steps.
constexpr int64_t kMostElements = 256;
constexpr int kMostDepth = 500;
/// Below this, float32 holds every fraction that is followed exactly enough to round it the same way.
constexpr int64_t kLargestExactFloat = int64_t{1} << 23;
constexpr int64_t kFinestFraction = 1024;

/// Thrown for a float that is no simple fraction. It is no Error.
struct Inexact {};

/// Whether every value of the size is one that the type holds exactly.
bool fits(Interval range, DType dtype) {
  const int64_t most = dtype == DType::I64 ? INT64_MAX : dtype == DType::I32 ? INT32_MAX : kLargestExactFloat;
  const bool is_followed =
      dtype == DType::I64 || dtype == DType::I32 || dtype == DType::F32 || dtype == DType::F64;
  return dtype == DType::Bool || (is_followed && range.low >= -most && range.high <= most);
}

Tensor numbered(const Shape& shape, int64_t first) {
  std::vector<int64_t> numbers(element_count(shape));
  std::iota(numbers.begin(), numbers.end(), first);
  return Tensor::from_integers({DType::I64, shape}, numbers);
}

}  // namespace

Sizes SizeEvaluator::evaluate(ValueId value) {
  const Evaluator::Origins origins = evaluator_->origins(value);
  if (!origins.data && !origins.sizes) return evaluator_->evaluate(value).to_integers();
  Sizes sizes;
  if (origins.data) {
    const int64_t count = tracer_->type(value).elements();
    if (count > kMostElements)
      fail("it has {} entries, which is more than the limit of {}", count, kMostElements);
    for (int64_t index = 0; index < count; ++index) sizes.push_back(element(value, index));
    return sizes;
  }
  for (const Fraction& element : fractions(value, 0)) sizes.push_back(element.numerator);
  return sizes;
}

/// Looks through the commands that only move or widen an element of the data, so that one number is one
/// symbol wherever it goes, and a constant beside it in a list stays a constant.
SizeEvaluator::Element SizeEvaluator::source_of(Element element) {
  const Graph& graph = tracer_->graph();
  const auto is_small = [&](ValueId operand) {
    return graph.type(operand).elements() <= kMostElements && !tracer_->is_open(operand);
  };
  while (evaluator_->origins(element.first).data) {
    const Command* command = evaluator_->writer(element.first);
    if (command == nullptr || !std::ranges::all_of(command->inputs, is_small) || !is_small(element.first))
      break;
    if (command->op == Op(Elementwise{Function::Cast}) &&
        graph.type(command->inputs[0]).dtype == DType::I32 && graph.type(element.first).dtype == DType::I64) {
      element.first = command->inputs[0];
    } else if (command->as<Raster>() != nullptr ||
               (command->as<Gather>() != nullptr && graph[command->inputs[1]].constant)) {
      element = sources_of(*command).at(element.second);
    } else {
      break;
    }
  }
  return element;
}

ValueId SizeEvaluator::entry(ValueId value, int64_t index) {
  const auto [source, position] = source_of({value, index});
  const int64_t count = tracer_->type(source).elements();
  return count == 1 ? source : tracer_->slice(tracer_->reshape(source, {count}), 0, position, 1);
}

Size SizeEvaluator::element(ValueId value, int64_t index, std::optional<int64_t> capacity) {
  const auto [source, position] = source_of({value, index});
  if (!evaluator_->origins(source).data) return evaluate(source).at(position);
  const bool is_in_list = tracer_->type(source).elements() > 1;
  return tracer_->measured_once(fmt::format("{}[{}]", index_of(source), position), [&] {
    return measure(entry(value, index),
                   {.kind = is_in_list ? Guess::Kind::Entry : Guess::Kind::Length, .capacity = capacity});
  });
}

Size SizeEvaluator::measure(ValueId value, const Guess& guess) {
  const Evaluator::Origins origins = evaluator_->origins(value);
  if (origins.is_constant()) return evaluator_->evaluate(value).to_integers().front();
  return tracer_->measure(tracer_->cast(tracer_->reshape(value, {}), DType::I64), tracer_->propose(guess));
}

void SizeEvaluator::forget() {
  known_.clear();
  evaluator_->forget_sizes();
}

std::optional<Size> SizeEvaluator::whole_number(ValueId value) {
  if (evaluator_->origins(value).inputs) return std::nullopt;
  try {
    const Fraction& number = fractions(value, 0).front();
    return divide_exactly(number.numerator, number.denominator);
  } catch (const Inexact&) {
    return std::nullopt;
  }
}

std::optional<Size> SizeEvaluator::distance(ValueId from, ValueId to) {
  const ValueId end = source_of({to, 0}).first;
  const Command* sum = evaluator_->writer(end);
  if (!evaluator_->origins(from).data || sum == nullptr || sum->op != Op(Elementwise{Function::Add}) ||
      tracer_->type(end).elements() != 1)
    return std::nullopt;
  for (const size_t side : {0, 1}) {
    const ValueId other = sum->inputs[1 - side];
    if (source_of({sum->inputs[side], 0}) == source_of({from, 0}) && !evaluator_->origins(other).inputs)
      return evaluate(other).front();
  }
  return std::nullopt;
}

const SizeEvaluator::Fractions& SizeEvaluator::fractions(ValueId value, int depth) {
  if (known_.contains(value)) return known_.at(value);
  const Value& entry = tracer_->graph()[value];
  if (entry.size && entry.type.dtype == DType::I64) return known_[value] = {{*entry.size}};
  const Command* command = evaluator_->writer(value);
  if (command != nullptr && depth < kMostDepth && evaluator_->origins(value).sizes) {
    if (std::optional<Fractions> followed = follow(*command, depth + 1))
      return known_[value] = *std::move(followed);
  }
  const Tensor tensor = evaluator_->evaluate(value);
  Fractions elements;
  if (!is_float(tensor.type().dtype)) {
    for (const int64_t number : tensor.to_integers()) elements.push_back({number});
    return known_[value] = std::move(elements);
  }
  for (const double number : tensor.to_doubles()) {
    const double scaled = number * kFinestFraction;
    if (scaled != std::trunc(scaled) || std::abs(number) > kLargestExactFloat) throw Inexact{};
    const int64_t common = std::gcd(static_cast<int64_t>(scaled), kFinestFraction);
    elements.push_back({static_cast<int64_t>(scaled) / common, kFinestFraction / common});
  }
  return known_[value] = std::move(elements);
}

std::optional<SizeEvaluator::Fractions> SizeEvaluator::follow(const Command& command, int depth) {
  const Graph& graph = tracer_->graph();
  const auto is_small = [&](ValueId value) {
    return graph.type(value).elements() <= kMostElements && !tracer_->is_open(value);
  };
  if (!std::ranges::all_of(command.inputs, is_small) || !is_small(command.output())) return std::nullopt;
  try {
    if (command.as<Raster>() != nullptr || command.as<Gather>() != nullptr) return rearrange(command, depth);
    if (command.as<Elementwise>() != nullptr) return map_elements(command, depth);
  } catch (const Inexact&) {
    return std::nullopt;
  }
  return reduce(command);
}

std::optional<SizeEvaluator::Fractions> SizeEvaluator::reduce(const Command& command) {
  const auto* form = command.as<Reduce>();
  const TensorType type = tracer_->type(command.output());
  if (form == nullptr || form->reducer > Reducer::Min || !is_signed_integer(type.dtype) ||
      type.elements() != 1)
    return std::nullopt;
  const Sizes terms = evaluate(command.inputs.front());
  if (terms.empty()) return std::nullopt;
  const Size result =
      std::accumulate(terms.begin() + 1, terms.end(), terms.front(), [&](const Size& a, const Size& b) {
        if (form->reducer == Reducer::Sum || form->reducer == Reducer::Product)
          return form->reducer == Reducer::Sum ? a + b : a * b;
        return form->reducer == Reducer::Max ? tracer_->larger(a, b) : tracer_->smaller(a, b);
      });
  return fits(tracer_->range(result), type.dtype) ? std::optional(Fractions{{result}}) : std::nullopt;
}

/// Evaluates the command on the numbers of its operands' elements, to learn where each one goes.
std::vector<SizeEvaluator::Element> SizeEvaluator::sources_of(const Command& command) {
  std::vector<Element> pool;
  std::vector<Tensor> operands;
  for (const ValueId input : command.inputs) {
    if (command.as<Gather>() != nullptr && !operands.empty()) {
      operands.push_back(evaluator_->evaluate(input));
      continue;
    }
    operands.push_back(numbered(tracer_->shape(input), std::ssize(pool)));
    for (int64_t index = 0; index < operands.back().type().elements(); ++index)
      pool.emplace_back(input, index);
  }
  std::vector<Element> sources;
  const TensorType type{DType::I64, tracer_->shape(command.output())};
  for (const int64_t source : reference::evaluate_as(type, command, operands).to_integers())
    sources.push_back(pool[source]);
  return sources;
}

SizeEvaluator::Fractions SizeEvaluator::rearrange(const Command& command, int depth) {
  Fractions result;
  for (const auto& [operand, index] : sources_of(command)) result.push_back(fractions(operand, depth)[index]);
  return result;
}

std::optional<SizeEvaluator::Fractions> SizeEvaluator::map_elements(const Command& command, int depth) {
  const TensorType type = tracer_->type(command.output());
  std::vector<Fractions> operands(type.elements());
  for (const ValueId input : command.inputs) {
    const Command stretch{
        view_raster(broadcast_view(tracer_->shape(input), type.shape)), {input}, command.outputs};
    const Fractions stretched = rearrange(stretch, depth);
    for (size_t index = 0; index < operands.size(); ++index) operands[index].push_back(stretched[index]);
  }
  Fractions result;
  for (const Fractions& element : operands) {
    const std::optional<Fraction> one = apply(command.as<Elementwise>()->function, element, type.dtype);
    if (!one || !fits(tracer_->range(one->numerator), type.dtype)) return std::nullopt;
    result.push_back(*one);
  }
  return result;
}

Size SizeEvaluator::truncate(const Size& dividend, const Size& divisor) {
  if (const std::optional<Size> exact = divide_exactly(dividend, divisor)) return *exact;
  return tracer_->is_less(dividend, 0) ? 0 - divide_down(0 - dividend, divisor)
                                       : divide_down(dividend, divisor);
}

std::optional<SizeEvaluator::Fraction> SizeEvaluator::apply(Function function, const Fractions& operands,
                                                            DType result) {
  using enum Function;
  if (function == Select) return operands[operands[0].numerator == 0 ? 2 : 1];
  const auto& [a, a_below] = operands.front();
  const auto& [b, b_below] = operands.back();
  switch (function) {
    case Floor: return Fraction{divide_down(a, a_below)};
    case Ceil: return Fraction{divide_up(a, a_below)};
    case Neg: return Fraction{0 - a, a_below};
    case Cast:
      if (result == DType::Bool) return Fraction{tracer_->is_equal(a, 0) ? 0 : 1};
      return is_float(result) ? operands.front() : Fraction{truncate(a, a_below)};
    default: break;
  }
  // A float quotient such as a third is rounded, so only rounding it to a whole number can be followed.
  const auto is_exact = [](int64_t below) {
    return std::has_single_bit<uint64_t>(below) && below <= kFinestFraction;
  };
  if (!is_exact(a_below) || !is_exact(b_below)) return std::nullopt;
  if (function == Mul) return Fraction{a * b, a_below * b_below};
  if (function == Div && is_float(result)) {
    const std::optional<int64_t> divisor = b.as_constant();
    if (!divisor || *divisor < 1) return std::nullopt;
    return Fraction{a * b_below, a_below * *divisor};
  }
  const int64_t below = std::max(a_below, b_below);
  std::optional<Fraction> whole = apply_to_integers(function, a * (below / a_below), b * (below / b_below));
  if (whole && result != DType::Bool) whole->denominator = below;
  if (function == Not && result != DType::Bool) return std::nullopt;
  return whole;
}

std::optional<SizeEvaluator::Fraction> SizeEvaluator::apply_to_integers(Function function, const Size& a,
                                                                        const Size& b) {
  using enum Function;
  const auto truth = [](bool holds) { return Fraction{holds ? 1 : 0}; };
  const auto is_flag = [](const Size& size) { return size == 0 || size == 1; };
  if ((function == Div || function == Rem || function == Mod) && tracer_->is_less(b, 1)) return std::nullopt;
  if ((function == And || function == Or) && !(is_flag(a) && is_flag(b))) return std::nullopt;
  switch (function) {
    case Add: return Fraction{a + b};
    case Sub: return Fraction{a - b};
    case Div: return Fraction{truncate(a, b)};
    case Rem: return Fraction{a - truncate(a, b) * b};
    case Mod: return Fraction{a - divide_down(a, b) * b};
    case Abs: return Fraction{tracer_->is_less(a, 0) ? 0 - a : a};
    case Max: return Fraction{tracer_->larger(a, b)};
    case Min: return Fraction{tracer_->smaller(a, b)};
    case Equal: return truth(tracer_->is_equal(a, b));
    case Less: return truth(tracer_->is_less(a, b));
    case LessEqual: return truth(!tracer_->is_less(b, a));
    case Not: return truth(a == 0);
    case And: return truth(a == 1 && b == 1);
    case Or: return truth(a == 1 || b == 1);
    default: return std::nullopt;
  }
}

}  // namespace fg::importer
