// The random operators. Each element is a hash of the run's seed, the node, the steps of the loops around it,
// and its own position. So no state passes between threads, and the numbers depend on neither tiles nor
// capacities.
#include <bit>
#include <cmath>
#include <numbers>

#include "graph/random.h"
#include "import/formulas.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

Term word(Tracer& tracer, uint64_t bits) {
  Tensor tensor({DType::U64, {}});
  tensor.writable<uint64_t>().front() = bits;
  return constant(tracer, std::move(tensor));
}

Term shifted_down(Term bits, double count) { return apply(Function::ShiftRight, {bits, count}); }

/// Output number `position` of SplitMix64, by Steele, Lea and Flood, from the state `seed`.
Term split_mix(Term seed, Term position) {
  Tracer& tracer = *seed.builder;
  const auto stirred = [](Term bits, double count) {
    return apply(Function::Xor, {bits, shifted_down(bits, count)});
  };
  Term bits = seed + (cast(position, DType::U64) + 1.0) * word(tracer, 0x9e3779b97f4a7c15);
  bits = stirred(bits, 30) * word(tracer, 0xbf58476d1ce4e5b9);
  bits = stirred(bits, 27) * word(tracer, 0x94d049bb133111eb);
  return stirred(bits, 31);
}

/// 64 random bits for each element of that shape.
Term random_words(Node& node, const Sizes& shape) {
  Tracer& tracer = node.builder();
  uint64_t key = 0;
  for (const char letter : tracer.unique_name()) key = random_bits(key, static_cast<uint8_t>(letter));
  Term run = number(tracer, tracer.seed());
  if (const std::optional<float> own = node.find<float>("seed")) {
    key = random_bits(key, std::bit_cast<uint32_t>(*own));
    run = cast(run, DType::U32);
  }
  Term state = split_mix(word(tracer, key), run);
  for (const ValueId index : std::vector(tracer.scope().loop_indices))
    state = split_mix(state, {&tracer, index});
  Term position = number(tracer, 0);
  for (const Size& size : shape) {
    if (tracer.is_less(size, 0)) fail("the shape has a negative size");
    position = unsqueeze(position * number(tracer, size), -1) + iota(tracer, size);
  }
  return split_mix(state, position);
}

/// From 0 up to 1, from as many of the highest bits as the type holds exactly.
Term fraction(Term words, DType dtype) {
  const int digits = dtype == DType::F64 ? 53 : dtype == DType::F32 ? 24 : dtype == DType::F16 ? 11 : 8;
  const Term whole = cast(shifted_down(words, 64 - digits), dtype == DType::F64 ? DType::I64 : DType::I32);
  return cast(whole, dtype) * std::ldexp(1.0, -digits);
}

Term uniform(Node& node, const Sizes& shape, DType dtype) {
  const double low = node.real("low", 0);
  return fraction(random_words(node, shape), dtype) * (node.real("high", 1) - low) + low;
}

/// By the transform of Box and Muller.
Term normal(Node& node, const Sizes& shape, DType dtype) {
  const DType wide = dtype == DType::F64 ? dtype : DType::F32;
  const Term words = random_words(node, shape);
  const Term others =
      dtype == DType::F64 ? random_words(node, shape) : apply(Function::ShiftLeft, {words, 32.0});
  const Term radius = sqrt(log(1.0 - fraction(words, wide)) * -2.0);
  const Term standard = radius * apply(Function::Cos, {fraction(others, wide) * (2 * std::numbers::pi)});
  return cast(standard * node.real("scale", 1) + node.real("mean", 0), dtype);
}

using Distribution = Term (*)(Node&, const Sizes&, DType);

DType float_dtype(Node& node, DType fallback) {
  const DType dtype = node.dtype("dtype").value_or(fallback);
  if (!is_float(dtype)) fail("it gives floats, not {}", name_of(dtype));
  return dtype;
}

template <Distribution draw>
Outputs lower_random(Node& node) {
  return {draw(node, node.required<Shape>("shape"), float_dtype(node, DType::F32))};
}

template <Distribution draw>
Outputs lower_random_like(Node& node) {
  return {draw(node, node.input(0).lengths(), float_dtype(node, node.input(0).dtype()))};
}

Outputs lower_bernoulli(Node& node) {
  expect_floats(node.input(0));
  const Term chances = widen(node.input(0));
  const Term draws = fraction(random_words(node, chances.lengths()), chances.dtype());
  return {cast(draws < chances, node.dtype("dtype").value_or(node.input(0).dtype()))};
}

/// A draw falls in the first class whose running total of weights is above it.
Outputs lower_multinomial(Node& node) {
  expect_floats(node.input(0));
  expect_rank(node.input(0), 2, "the input");
  const Term logits = widen(node.input(0));
  const DType dtype = node.dtype("dtype").value_or(DType::I32);
  if (dtype != DType::I32 && dtype != DType::I64) fail("it gives i32 or i64, not {}", name_of(dtype));
  const Term totals = unsqueeze(scan(exp(logits - reduce(Reducer::Max, logits, {1})), {Reducer::Sum, 1}), 1);
  const Sizes shape{logits.length(0), node.integer("sample_size", 1)};
  const Term draws =
      unsqueeze(fraction(random_words(node, shape), logits.dtype()), 2) * reduce(Reducer::Max, totals, {2});
  const Term classes = reshape(sum(cast(totals <= draws, dtype), {2}), shape);
  return {min(classes, cast(number(node.builder(), logits.length(1) - 1), dtype))};
}

constexpr Operator kOperators[] = {
    {"Bernoulli", 15, lower_bernoulli},          {"Multinomial", 7, lower_multinomial},
    {"RandomNormal", 1, lower_random<normal>},   {"RandomNormalLike", 1, lower_random_like<normal>},
    {"RandomUniform", 1, lower_random<uniform>}, {"RandomUniformLike", 1, lower_random_like<uniform>},
};

}  // namespace

std::span<const Operator> random_operators() { return kOperators; }

}  // namespace fg::importer::onnx
