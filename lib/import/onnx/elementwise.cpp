#include "import/formulas.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

template <Function Kind>
Outputs unary(Node& node) {
  return {apply(Kind, {node.input(0)})};
}

template <Function Kind>
Outputs binary(Node& node) {
  return {apply(Kind, {node.input(0), node.input(1)})};
}

template <Function Kind>
Outputs swapped(Node& node) {
  return {apply(Kind, {node.input(1), node.input(0)})};
}

Term fold(Function function, const std::vector<Term>& terms) {
  Term result = terms.front();
  for (size_t place = 1; place < terms.size(); ++place) result = apply(function, {result, terms[place]});
  return result;
}

template <Function Kind>
Outputs variadic(Node& node) {
  return {fold(Kind, node.inputs())};
}

Outputs lower_mean(Node& node) {
  const std::vector<Term> terms = node.inputs();
  expect_floats(terms.front());
  return {fold(Function::Add, terms) / static_cast<double>(terms.size())};
}

Outputs lower_reciprocal(Node& node) { return {1.0 / node.input(0)}; }

/// The remainder of floats that takes the divisor's sign, even where it is zero.
Term float_modulo(Term a, Term b) {
  const Term remainder = apply(Function::Rem, {a, b});
  const Term sign = apply(Function::Sign, {b});
  const Term moved = select(remainder * sign < 0.0, remainder + b, remainder);
  return select(equal(remainder, 0.0), sign * 0.0, moved);
}

Outputs lower_mod(Node& node) {
  const Term a = node.input(0);
  const Term b = node.input(1);
  if (node.flag("fmod")) return {apply(Function::Rem, {a, b})};
  return {is_float(a.dtype()) ? float_modulo(a, b) : apply(Function::Mod, {a, b})};
}

/// The exponent's value, if the file spells it out and it leaves the base's shape as it is.
std::optional<double> literal_exponent(Term base, Term exponent) {
  const std::optional<Tensor>& tensor = exponent.builder->graph()[exponent.id].constant;
  if (!tensor || exponent.elements() != 1 || exponent.rank() > base.rank()) return std::nullopt;
  return tensor->to_doubles().front();
}

/// Multiplies the repeated squares of `base` that the bits of the exponent select. The exponent is an i64
/// from 0 to 63, which covers every power that fits in 64 bits but those of -1, 0 and 1.
Term power_by_squaring(Term base, Term exponent) {
  Term power = scalar(base, 1);
  for (int bit = 1; bit < 64; bit *= 2) {
    const Term is_clear = equal(exponent & scalar(exponent, bit), 0.0);
    power = select(is_clear, power, power * base);
    base = base * base;
  }
  return power;
}

Outputs lower_pow(Node& node) {
  const Term base = node.input(0);
  const Term exponent = node.input(1);
  const std::optional<double> literal = literal_exponent(base, exponent);
  if (literal == 2.0) return {base * base};
  if (literal == 3.0) return {base * base * base};
  // Where the types differ, f64 holds both, and so keeps a large integer exponent odd or even.
  const bool alike = is_float(base.dtype()) && widen(base).dtype() == widen(exponent).dtype();
  const DType dtype = alike ? base.dtype() : DType::F64;
  const Term power = cast(apply(Function::Pow, {cast(base, dtype), cast(exponent, dtype)}), base.dtype());
  if (is_float(base.dtype()) || size_of(base.dtype()) < 8) return {power};
  // An f64 does not hold every 64-bit integer.
  const Term count = clamp(cast(exponent, DType::I64), 0.0, 63.0);
  const Term is_count = equal(cast(count, dtype), cast(exponent, dtype));
  return {select(is_count, power_by_squaring(base, count), power)};
}

/// The bits of a signed integer, as an unsigned one. Anything else is left as it is.
Term as_unsigned(Term x) {
  switch (x.dtype()) {
    case DType::I8: return cast(x, DType::U8);
    case DType::I16: return cast(x, DType::U16);
    case DType::I32: return cast(x, DType::U32);
    case DType::I64: return cast(x, DType::U64);
    default: return x;
  }
}

Outputs lower_bit_shift(Node& node) {
  node.required<std::string>("direction");
  const Term x = node.input(0);
  // A negative count becomes a large one, which shifts every bit out.
  const auto shift = [&](Function function, Term bits) {
    return cast(apply(function, {as_unsigned(bits), as_unsigned(node.input(1))}), x.dtype());
  };
  if (node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT") return {shift(Function::ShiftLeft, x)};
  if (!is_signed_integer(x.dtype())) return {shift(Function::ShiftRight, x)};
  // Inverting a negative number before and after turns the zeros that are shifted in into ones.
  const Term sign_bits = -cast(x < 0.0, x.dtype());
  return {
      apply(Function::Xor, {shift(Function::ShiftRight, apply(Function::Xor, {x, sign_bits})), sign_bits})};
}

Outputs lower_is_inf(Node& node) {
  const Term x = node.input(0);
  const bool negative = node.is_nonzero("detect_negative", true);
  const bool positive = node.is_nonzero("detect_positive", true);
  expect_floats(x);
  if (negative && positive) return {equal(abs(x), kInfinity)};
  if (negative || positive) return {equal(x, positive ? kInfinity : -kInfinity)};
  return {kInfinity < x};
}

Outputs lower_where(Node& node) { return {select(node.input(0), node.input(1), node.input(2))}; }

Outputs lower_clip(Node& node) {
  Term x = node.input(0);
  if (node.opset() < 11) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return {clamp(x, node.real("min", -kLargest), node.real("max", kLargest))};
  }
  if (const auto low = node.optional_input(1)) x = max(x, as_scalar(*low, "the minimum"));
  if (const auto high = node.optional_input(2)) x = min(x, as_scalar(*high, "the maximum"));
  return {x};
}

Term convert(Node& node, DType dtype) {
  // Both concern 8-bit floats alone.
  node.is_nonzero("saturate");
  node.choice("round_mode", {"up", "down", "nearest"});
  const Term x = node.input(0);
  return x.dtype() == dtype ? x : rounded(cast(x, dtype));
}

Outputs lower_cast(Node& node) {
  const std::optional<DType> dtype = node.dtype("to");
  if (!dtype) fail("attribute to is missing");
  return {convert(node, *dtype)};
}

/// An f16 is an f32 that has been scaled by 2^-112 and shifted down 13 bits, unless it is not finite.
Term half_to_bits(Term x) {
  const Term bits = apply(Function::Reinterpret, {widen(rounded(x))});
  const Term upper = apply(Function::ShiftRight, {bits, 16.0});
  if (x.dtype() == DType::BF16) return upper;
  const Term magnitude = abs(widen(rounded(x)));
  const Term scaled = apply(Function::Reinterpret, {magnitude * 0x1p-112});
  const Term rest = apply(Function::And, {apply(Function::ShiftRight, {scaled, 13.0}), double{0x7fff}});
  return rest + apply(Function::And, {upper, double{0x8000}});
}

Term bits_to_half(Term bits, DType dtype) {
  const auto as_float = [](Term word, double shift) {
    return apply(Function::Reinterpret, {apply(Function::ShiftLeft, {word, shift})});
  };
  if (dtype == DType::BF16) return cast(as_float(bits, 16), dtype);
  const Term rest = apply(Function::And, {bits, double{0x7fff}});
  const Term magnitude =
      select(rest < double{0x7c00}, as_float(rest, 13) * 0x1p112, as_float(rest + double{0x38000}, 13));
  return cast(select(bits < double{0x8000}, magnitude, -magnitude), dtype);
}

/// Integers of one width keep their bits in a cast.
Outputs lower_bit_cast(Node& node) {
  const Term x = node.input(0);
  const std::optional<DType> dtype = node.dtype("to");
  if (!dtype) fail("attribute to is missing");
  if (size_of(*dtype) != size_of(x.dtype()))
    fail("{} and {} differ in width", name_of(x.dtype()), name_of(*dtype));
  if (*dtype == x.dtype()) return {x};
  const Term bits = is_half(x.dtype())    ? half_to_bits(x)
                    : is_float(x.dtype()) ? apply(Function::Reinterpret, {x})
                                          : x;
  if (is_half(*dtype)) return {bits_to_half(cast(cast(bits, DType::U16), DType::U32), *dtype)};
  if (!is_float(*dtype)) return {cast(bits, *dtype)};
  return {apply(Function::Reinterpret, {cast(bits, result_dtype(Function::Reinterpret, *dtype))})};
}

Outputs lower_cast_like(Node& node) { return {convert(node, node.input(1).dtype())}; }

Outputs lower_identity(Node& node) { return {node.value(0)}; }

Outputs lower_dropout(Node& node) {
  const Term x = node.input(0);
  node.ignore(node.opset() < 12 ? "ratio" : "seed");
  if (node.opset() >= 12) {
    const bool has_ratio = node.optional_input(1).has_value();
    const bool trains = node.optional_input(2) && node.known_integer(2) != 0;
    if (trains && (!has_ratio || node.known(1).to_doubles() != std::vector{0.0})) {
      fail("training is not supported");
    }
  }
  const DType mask = node.opset() < 10 ? x.dtype() : DType::Bool;
  return {x, broadcast(constant(node.builder(), Tensor::scalar(mask, 1)), x.lengths())};
}

constexpr Operator kOperators[] = {
    {"Abs", 6, unary<Function::Abs>},
    {"Acos", 7, unary<Function::Acos>},
    {"Acosh", 9, unary<Function::Acosh>},
    {"Add", 7, binary<Function::Add>},
    {"And", 7, binary<Function::And>},
    {"Asin", 7, unary<Function::Asin>},
    {"Asinh", 9, unary<Function::Asinh>},
    {"Atan", 7, unary<Function::Atan>},
    {"Atanh", 9, unary<Function::Atanh>},
    {"BitShift", 11, lower_bit_shift},
    {"BitwiseAnd", 18, binary<Function::And>},
    {"BitwiseNot", 18, unary<Function::Not>},
    {"BitwiseOr", 18, binary<Function::Or>},
    {"BitwiseXor", 18, binary<Function::Xor>},
    {"BitCast", 26, lower_bit_cast, "A half-precision NaN may change its payload."},
    {"Cast", 6, lower_cast, "A float becomes an integer by truncating and saturating; NaN gives 0."},
    {"CastLike", 15, lower_cast_like},
    {"Ceil", 6, unary<Function::Ceil>},
    {"Clip", 6, lower_clip, "From opset 11, a bound that is left out lets infinity through."},
    {"Cos", 7, unary<Function::Cos>},
    {"Cosh", 9, unary<Function::Cosh>},
    {"Div", 7, binary<Function::Div>},
    {"Dropout", 7, lower_dropout, "Training is taken only with a `ratio` of 0. Static: `training_mode`."},
    {"Equal", 7, binary<Function::Equal>},
    {"Erf", 9, unary<Function::Erf>, "Floats only."},
    {"Exp", 6, unary<Function::Exp>},
    {"Expm1", 29, unary<Function::Expm1>},
    {"Floor", 6, unary<Function::Floor>},
    {"Greater", 7, swapped<Function::Less>},
    {"GreaterOrEqual", 12, swapped<Function::LessEqual>},
    {"Identity", 1, lower_identity},
    {"IsInf", 10, lower_is_inf},
    {"IsNaN", 9, unary<Function::IsNan>},
    {"Less", 7, binary<Function::Less>},
    {"LessOrEqual", 12, binary<Function::LessEqual>},
    {"Log", 6, unary<Function::Log>},
    {"Log1p", 29, unary<Function::Log1p>},
    {"Max", 6, variadic<Function::Max>},
    {"Mean", 6, lower_mean},
    {"Min", 6, variadic<Function::Min>},
    {"Mod", 10, lower_mod},
    {"Mul", 7, binary<Function::Mul>},
    {"Neg", 6, unary<Function::Neg>},
    {"Not", 1, unary<Function::Not>},
    {"Or", 7, binary<Function::Or>},
    {"Pow", 7, lower_pow},
    {"Reciprocal", 6, lower_reciprocal},
    {"Round", 11, unary<Function::Round>},
    {"Sign", 9, unary<Function::Sign>},
    {"Sin", 7, unary<Function::Sin>},
    {"Sinh", 9, unary<Function::Sinh>},
    {"Sqrt", 6, unary<Function::Sqrt>},
    {"Sub", 7, binary<Function::Sub>},
    {"Sum", 6, variadic<Function::Add>},
    {"Tan", 7, unary<Function::Tan>},
    {"Where", 9, lower_where},
    {"Xor", 7, binary<Function::Xor>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kOperators; }

}  // namespace fg::importer::onnx
