#include "graph/function.h"

#include <algorithm>
#include <array>

namespace fg {
namespace {

/// The cost of a function that runs one lane at a time.
constexpr int kPerLane = 200;
/// A call to a library of vector functions.
constexpr int kVectorCall = 60;

constexpr auto kFunctions = std::to_array<FunctionInfo>({
    {Function::Cast, "cast", 1, Accepts::Any, false, 1},
    {Function::Reinterpret, "reinterpret", 1, Accepts::Words, false, 1},
    {Function::Neg, "neg", 1, Accepts::Numbers, false, 1},
    {Function::Abs, "abs", 1, Accepts::Numbers, false, 1},
    {Function::Sign, "sign", 1, Accepts::Numbers, false, 4},
    {Function::Not, "not", 1, Accepts::Bits, false, 1},
    {Function::IsNan, "is_nan", 1, Accepts::Floats, true, 1},
    {Function::Floor, "floor", 1, Accepts::Floats, false, 1},
    {Function::Ceil, "ceil", 1, Accepts::Floats, false, 1},
    {Function::Round, "round", 1, Accepts::Floats, false, 1},
    {Function::Sqrt, "sqrt", 1, Accepts::Floats, false, 10},
    {Function::Exp, "exp", 1, Accepts::Floats, false, 14},
    {Function::Expm1, "expm1", 1, Accepts::Floats, false, kVectorCall},
    {Function::Log, "log", 1, Accepts::Floats, false, 24},
    {Function::Log1p, "log1p", 1, Accepts::Floats, false, kVectorCall},
    {Function::Tanh, "tanh", 1, Accepts::Floats, false, 22},
    {Function::Erf, "erf", 1, Accepts::Floats, false, 22},
    {Function::Sigmoid, "sigmoid", 1, Accepts::Floats, false, 22},
    {Function::Sin, "sin", 1, Accepts::Floats, false, 70},
    {Function::Cos, "cos", 1, Accepts::Floats, false, 70},
    {Function::Tan, "tan", 1, Accepts::Floats, false, kVectorCall},
    {Function::Asin, "asin", 1, Accepts::Floats, false, kVectorCall},
    {Function::Acos, "acos", 1, Accepts::Floats, false, kVectorCall},
    {Function::Atan, "atan", 1, Accepts::Floats, false, kVectorCall},
    {Function::Sinh, "sinh", 1, Accepts::Floats, false, kVectorCall},
    {Function::Cosh, "cosh", 1, Accepts::Floats, false, kVectorCall},
    {Function::Asinh, "asinh", 1, Accepts::Floats, false, kVectorCall},
    {Function::Acosh, "acosh", 1, Accepts::Floats, false, kVectorCall},
    {Function::Atanh, "atanh", 1, Accepts::Floats, false, kVectorCall},
    {Function::Add, "add", 2, Accepts::Numbers, false, 1},
    {Function::Sub, "sub", 2, Accepts::Numbers, false, 1},
    {Function::Mul, "mul", 2, Accepts::Numbers, false, 1},
    {Function::Div, "div", 2, Accepts::Numbers, false, 8},
    {Function::Rem, "rem", 2, Accepts::Numbers, false, kPerLane},
    {Function::Mod, "mod", 2, Accepts::Integers, false, kPerLane},
    {Function::Pow, "pow", 2, Accepts::Floats, false, kVectorCall},
    {Function::Max, "max", 2, Accepts::Numbers, false, 1},
    {Function::Min, "min", 2, Accepts::Numbers, false, 1},
    {Function::And, "and", 2, Accepts::Bits, false, 1},
    {Function::Or, "or", 2, Accepts::Bits, false, 1},
    {Function::Xor, "xor", 2, Accepts::Bits, false, 1},
    {Function::ShiftLeft, "shift_left", 2, Accepts::Unsigned, false, 2},
    {Function::ShiftRight, "shift_right", 2, Accepts::Unsigned, false, 2},
    {Function::Equal, "equal", 2, Accepts::Any, true, 1},
    {Function::Less, "less", 2, Accepts::Numbers, true, 1},
    {Function::LessEqual, "less_equal", 2, Accepts::Numbers, true, 1},
    {Function::Select, "select", 3, Accepts::Any, false, 1},
});
static_assert(kFunctions.size() == static_cast<size_t>(Function::Select) + 1);
static_assert(std::ranges::is_sorted(kFunctions, {}, &FunctionInfo::function));

}  // namespace

bool takes(Accepts accepts, DType dtype) {
  switch (accepts) {
    case Accepts::Any: return true;
    case Accepts::Numbers: return dtype != DType::Bool;
    case Accepts::Floats: return is_float(dtype);
    case Accepts::Integers: return is_integer(dtype);
    case Accepts::Unsigned: return is_integer(dtype) && !is_signed_integer(dtype);
    case Accepts::Words: return size_of(dtype) >= 4 && !is_signed_integer(dtype);
    case Accepts::Bits: break;
  }
  return !is_float(dtype);
}

const FunctionInfo& info(Function function) { return kFunctions.at(static_cast<size_t>(function)); }

DType result_dtype(Function function, DType operands) {
  if (function != Function::Reinterpret) return info(function).gives_bool ? DType::Bool : operands;
  if (size_of(operands) == 4) return is_float(operands) ? DType::U32 : DType::F32;
  return is_float(operands) ? DType::U64 : DType::F64;
}

bool keeps_bits(Function function, DType from, DType to) {
  return function == Function::Reinterpret ||
         (function == Function::Cast && is_integer(from) && is_integer(to) && size_of(from) == size_of(to));
}

std::optional<Function> parse_function(std::string_view name) {
  const auto* found = std::ranges::find(kFunctions, name, &FunctionInfo::name);
  if (found == kFunctions.end()) return std::nullopt;
  return found->function;
}

}  // namespace fg
