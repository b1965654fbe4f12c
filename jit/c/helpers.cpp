// The operands of every helper are `a`, `b` and `c`.
#include "jit/c/helpers.h"

#include <fmt/format.h>

#include <cmath>

#include "jit/c/syntax.h"
#include "support/error.h"

namespace fg::jit::c {
namespace {

constexpr std::string_view kFromF16 = R"(const uint32_t exponent = (a >> 10) & 31u, fraction = a & 1023u;
  const uint32_t bits = ((exponent == 31 ? 255 : exponent + 112) << 23) | (fraction << 13);
  float size;
  memcpy(&size, &bits, sizeof size);
  if (exponent == 0) size = (float)fraction * 0x1p-24f;
  return a >> 15 ? -size : size;)";

constexpr std::string_view kFromBF16 = R"(const uint32_t bits = (uint32_t)a << 16;
  float result;
  memcpy(&result, &bits, sizeof result);
  return result;)";

/// The limits are infinity, half-way past the largest f16, half of its smallest, and its smallest normal.
constexpr std::string_view kToF16 = R"(uint32_t bits;
  memcpy(&bits, &a, sizeof bits);
  const uint32_t sign = (bits >> 16) & 0x8000u, size = bits & 0x7fffffffu;
  if (size > 0x7f800000u) return (uint16_t)(sign | 0x7e00u);
  if (size >= 0x477ff000u) return (uint16_t)(sign | 0x7c00u);
  if (size < 0x33000000u) return (uint16_t)sign;
  const int is_normal = size >= 0x38800000u;
  const uint32_t exact = is_normal ? size - 0x38000000u : (size & 0x7fffffu) | 0x800000u;
  const uint32_t shift = is_normal ? 13 : 126 - (size >> 23);
  const uint32_t bias = (UINT32_C(1) << (shift - 1)) - 1 + ((exact >> shift) & 1);
  return (uint16_t)(sign | ((exact + bias) >> shift));)";

/// A NaN has its quiet bit set, because rounding could otherwise turn it into an infinity.
constexpr std::string_view kToBF16 = R"(uint32_t bits;
  memcpy(&bits, &a, sizeof bits);
  return (uint16_t)((isnan(a) ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1)) >> 16);)";

std::string giving(DType dtype, std::string_view expression) {
  return fmt::format("return ({})({});", type_name(dtype), expression);
}

std::string saturating_cast(DType from, DType to) {
  const bool is_signed = is_signed_integer(to);
  const int bits = 8 * static_cast<int>(size_of(to));
  const double past = std::ldexp(1, bits - (is_signed ? 1 : 0));
  const char* suffix = from == DType::F32 ? "f" : "";
  return fmt::format(
      "if (isnan(a)) return 0;\n  if (a <= {:a}{}) return {};\n  if (a >= {:a}{}) return {}INT{}_MAX;\n  {}",
      is_signed ? -past : 0.0, suffix, is_signed ? fmt::format("INT{}_MIN", bits) : "0", past, suffix,
      is_signed ? "" : "U", bits, giving(to, "a"));
}

std::string cast_body(DType from, DType to) {
  if (from == to) return "return a;";
  if (is_half(from) || is_half(to)) {
    ensure(from == DType::F32 || to == DType::F32, "halves convert through f32");
    if (is_half(from)) return std::string(from == DType::F16 ? kFromF16 : kFromBF16);
    return std::string(to == DType::F16 ? kToF16 : kToBF16);
  }
  if (to == DType::Bool) return giving(to, "a != 0");
  return is_float(from) && !is_float(to) ? saturating_cast(from, to) : giving(to, "a");
}

/// Integers compute as `uint64_t`, which neither overflows nor is promoted to a signed type.
std::string operand(std::string_view name, DType dtype) {
  return fmt::format("{}{}", is_float(dtype) ? "" : "(uint64_t)", name);
}

std::string library_call(std::string_view name, DType dtype, std::string_view arguments) {
  return fmt::format("{}{}({})", name, dtype == DType::F32 ? "f" : "", arguments);
}

/// Division would trap on a divisor of 0, and on the smallest integer divided by -1.
std::string integer_division(Function function, DType dtype) {
  const bool is_quotient = function == Function::Div;
  if (!is_signed_integer(dtype))
    return giving(dtype, is_quotient ? "b == 0 ? 0 : a / b" : "b == 0 ? 0 : a % b");
  if (is_quotient)
    return fmt::format("if (b == -1) {}\n  {}", giving(dtype, "0 - (uint64_t)a"),
                       giving(dtype, "b == 0 ? 0 : a / b"));
  return "if (b == 0 || b == -1) return 0;\n  " +
         giving(dtype,
                function == Function::Rem ? "a % b" : "a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b");
}

std::string parameters_of(int count, DType first, DType others) {
  std::string text = fmt::format("{} a", type_name(first));
  for (int index = 1; index < count; ++index)
    text += fmt::format(", {} {:c}", type_name(others), 'a' + index);
  return text;
}

}  // namespace

std::string function_body(Function function, DType from, DType to, std::string_view result_type) {
  const bool floats = is_float(from);
  const auto result = [&](std::string_view expression) {
    return fmt::format("return ({})({});", result_type, expression);
  };
  const auto call = [&](std::string_view name) {
    return result(library_call(name, from, info(function).arity == 1 ? "a" : "a, b"));
  };
  const auto infix = [&](std::string_view symbol) {
    return result(fmt::format("{} {} {}", operand("a", from), symbol, operand("b", from)));
  };
  const auto shift = [&](std::string_view symbol) {
    return result(fmt::format("b < {} ? (uint64_t)a {} b : 0", 8 * size_of(from), symbol));
  };
  switch (function) {
    case Function::Cast: return cast_body(from, to);
    case Function::Reinterpret:
      return fmt::format("{} bits;\n  memcpy(&bits, &a, sizeof bits);\n  return bits;", type_name(to));
    case Function::Neg: return result(floats ? "-a" : "0 - (uint64_t)a");
    case Function::Abs:
      return floats ? call("fabs")
                    : result(is_signed_integer(from) ? "a < 0 ? 0 - (uint64_t)a : (uint64_t)a" : "a");
    case Function::Sign:
      return result(floats || is_signed_integer(from) ? "a > 0 ? 1 : a < 0 ? -1 : a" : "a > 0");
    case Function::Not: return result(from == DType::Bool ? "!a" : "~(uint64_t)a");
    case Function::IsNan: return result("isnan(a) != 0");
    case Function::Round: return call("nearbyint");
    case Function::Sigmoid: return result(fmt::format("1 / (1 + {})", library_call("exp", from, "-a")));
    case Function::Floor:
    case Function::Ceil:
    case Function::Sqrt:
    case Function::Exp:
    case Function::Expm1:
    case Function::Log:
    case Function::Log1p:
    case Function::Tanh:
    case Function::Erf:
    case Function::Sin:
    case Function::Cos:
    case Function::Tan:
    case Function::Asin:
    case Function::Acos:
    case Function::Atan:
    case Function::Sinh:
    case Function::Cosh:
    case Function::Asinh:
    case Function::Acosh:
    case Function::Atanh:
    case Function::Pow: return call(info(function).name);
    case Function::Add: return infix("+");
    case Function::Sub: return infix("-");
    case Function::Mul: return infix("*");
    case Function::Div: return floats ? infix("/") : integer_division(function, from);
    case Function::Rem: return floats ? call("fmod") : integer_division(function, from);
    case Function::Mod: return integer_division(function, from);
    case Function::Max: return result(floats ? "a < b || isnan(b) ? b : a" : "a < b ? b : a");
    case Function::Min: return result(floats ? "b < a || isnan(b) ? b : a" : "b < a ? b : a");
    case Function::And: return infix("&");
    case Function::Or: return infix("|");
    case Function::Xor: return infix("^");
    case Function::ShiftLeft: return shift("<<");
    case Function::ShiftRight: return shift(">>");
    case Function::Equal: return result("a == b");
    case Function::Less: return result("a < b");
    case Function::LessEqual: return result("a <= b");
    case Function::Select: return result("a ? b : c");
  }
  throw InternalError("unknown function");
}

std::string Helpers::function(Function function, DType from, DType to) {
  std::string name = fmt::format("{}_{}", info(function).name, name_of(from));
  if (function == Function::Cast) name += fmt::format("_to_{}", name_of(to));
  return define(type_name(to), std::move(name),
                parameters_of(info(function).arity, function == Function::Select ? DType::Bool : from, from),
                function_body(function, from, to, type_name(to)));
}

std::string Helpers::multiply_add(DType dtype) {
  std::string body = giving(
      dtype, fmt::format("{} * {} + {}", operand("a", dtype), operand("b", dtype), operand("c", dtype)));
  // Without an FMA instruction, a fused multiply-add is emulated and many times slower, so the helper then
  // rounds twice.
  if (is_float(dtype)) {
    body =
        fmt::format("#if defined(FP_FAST_FMA{}) || defined(__FMA__)\n  return {};\n  #else\n  {}\n  #endif",
                    dtype == DType::F32 ? "F" : "", library_call("fma", dtype, "a, b, c"), body);
  }
  return define(type_name(dtype), fmt::format("multiply_add_{}", name_of(dtype)),
                parameters_of(3, dtype, dtype), body);
}

std::string Helpers::dot_bytes() {
  return define("int32_t", "dot_bytes", "int32_t a, uint32_t b, int32_t c",
                "uint32_t sum = (uint32_t)c;\n"
                "  for (int shift = 0; shift < 32; shift += 8)\n"
                "    sum += ((((uint32_t)a >> shift & 255) ^ 128) - 128) * (b >> shift & 255);\n  " +
                    giving(DType::I32, "sum"));
}

// The same bytes serve for one type after another, so every access is a memcpy, which may alias anything and
// needs no alignment.

std::string Helpers::load(DType dtype) {
  return define(
      type_name(dtype), fmt::format("load_{}", name_of(dtype)), "const unsigned char* buffer, int64_t index",
      fmt::format("{} value;\n  memcpy(&value, buffer + index * {}, sizeof value);\n  return value{};",
                  type_name(dtype), size_of(dtype), dtype == DType::Bool ? " != 0" : ""));
}

std::string Helpers::store(DType dtype) {
  return define("void", fmt::format("store_{}", name_of(dtype)),
                fmt::format("unsigned char* buffer, int64_t index, {} value", type_name(dtype)),
                fmt::format("memcpy(buffer + index * {}, &value, sizeof value);", size_of(dtype)));
}

std::string Helpers::define(std::string_view result, std::string name, std::string_view parameters,
                            std::string_view body) {
  if (names_.insert(name).second)
    definitions_ += fmt::format("\nstatic inline {} {}({}) {{\n  {}\n}}\n", result, name, parameters, body);
  return name;
}

}  // namespace fg::jit::c
