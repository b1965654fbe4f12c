#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include "support/dtype.h"

namespace fg {

/// What an elementwise command computes. Each operation rounds to its type; f16 and bf16 compute in, and
/// convert through, f32. Integers wrap.
enum class Function : uint8_t {
  Cast,  ///< To the output's type. Float to integer truncates and saturates, NaN giving 0. To bool is `x !=
         ///< 0`.
  Reinterpret,  ///< The same bits, between f32 and u32 or between f64 and u64.
  Neg,
  Abs,
  Sign,  ///< -1 or 1; zeros and NaN pass through.
  Not,   ///< Logical on bool, bitwise on integers, as are And, Or and Xor.
  IsNan,
  Floor,
  Ceil,
  Round,  ///< Ties go to even.
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Tanh,
  Erf,
  Sigmoid,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Add,
  Sub,
  Mul,
  Div,  ///< Integers truncate toward zero. An integer Div, Rem or Mod by zero gives 0.
  Rem,  ///< Takes the dividend's sign.
  Mod,  ///< Takes the divisor's sign. Integers only.
  Pow,  ///< Floats only.
  Max,  ///< `a < b || isnan(b) ? b : a`, so NaN passes from either side.
  Min,  ///< `b < a || isnan(b) ? b : a`
  And,
  Or,
  Xor,
  ShiftLeft,   ///< Unsigned integers only. A count of the type's width or more gives 0.
  ShiftRight,  ///< Likewise.
  Equal,
  Less,
  LessEqual,
  Select,  ///< (bool condition, if true, if false)
};

/// The operand types that a function takes. All operands have one type, but for Select's condition.
enum class Accepts : uint8_t { Any, Numbers, Floats, Integers, Unsigned, Words, Bits };

bool takes(Accepts accepts, DType dtype);

struct FunctionInfo {
  Function function;
  std::string_view name;
  int arity;
  Accepts accepts;
  bool gives_bool;
  /// Roughly the vector instructions that it takes in float32.
  int cost;
};

const FunctionInfo& info(Function function);
/// For any function but a cast.
DType result_dtype(Function function, DType operands);
/// Whether the function only gives its operand another type, and so takes no instruction.
bool keeps_bits(Function function, DType from, DType to);
std::optional<Function> parse_function(std::string_view name);

}  // namespace fg
