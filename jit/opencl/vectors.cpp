#include "jit/opencl/vectors.h"

#include <fmt/format.h>

#include <array>

#include "jit/c/syntax.h"

namespace fg::jit::opencl {
namespace {

/// Gives OpenCL C the parts of C99 that the helpers use.
constexpr std::string_view kPrelude = R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define int8_t char
#define uint8_t uchar
#define int16_t short
#define uint16_t ushort
#define int32_t int
#define uint32_t uint
#define int64_t long
#define uint64_t ulong
#define INT8_MIN CHAR_MIN
#define INT8_MAX CHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LONG_MIN
#define INT64_MAX LONG_MAX
#define UINT64_MAX ULONG_MAX
#define UINT32_C(number) number##u
#define nearbyint rint
#define memcpy(to, from, bytes) for (size_t at = 0; at < bytes; ++at) ((uchar*)(to))[at] = ((const uchar*)(from))[at]
)";

/// C calls these with the suffix f for a float. OpenCL overloads them.
constexpr auto kOverloaded = std::to_array<std::string_view>(
    {"acos", "acosh", "asin", "asinh", "atan",  "atanh",     "ceil", "cos",  "cosh", "erf", "exp", "expm1",
     "fabs", "floor", "fmod", "log",   "log1p", "nearbyint", "sin",  "sinh", "sqrt", "tan", "tanh"});

/// A device's pow may be 16 ulp off, but a whole result must be exact, since a cast may truncate it. Squaring
/// is exact as long as the result is small enough for its type to hold every whole number up to it.
constexpr std::string_view kPow = R"(const $type rough = pow(a, b);
  if (!(a == rint(a) && b == rint(b) && b >= 0 && b <= 64 && fabs(rough) <= $limit)) return rough;
  $type exact = 1;
  for (int bits = (int)b; bits > 0; bits >>= 1, a *= a) exact *= bits & 1 ? a : 1;
  return exact;)";

/// Whether the helper's own text is valid for vectors of floats.
bool suits_vectors(Function function, DType from, DType to) {
  using enum Function;
  return is_float(from) && from == to && function != Sign && function != Pow && function != Select &&
         function != Cast;
}

}  // namespace

std::string vector_type(DType dtype, int64_t width) {
  constexpr auto kIntegers =
      std::to_array<std::string_view>({"", "char", "short", "", "int", "", "", "", "long"});
  const std::string scalar =
      dtype == DType::F32 || dtype == DType::F64
          ? std::string(c::type_name(dtype))
          : fmt::format("{}{}", is_signed_integer(dtype) ? "" : "u", kIntegers.at(size_of(dtype)));
  return width == 1 ? scalar : scalar + std::to_string(width);
}

std::string VectorHelpers::function(Function function, std::span<const DType> operands, DType result,
                                    int64_t width) {
  const DType from = operands.back();
  std::string body;
  if (suits_vectors(function, from, result))
    body = c::function_body(function, from, result, vector_type(result, width));
  if (function == Function::Select) {
    const DType mask = size_of(result) == 8   ? DType::I64
                       : size_of(result) == 4 ? DType::I32
                       : size_of(result) == 2 ? DType::I16
                                              : DType::I8;
    body = fmt::format("return select(c, b, -convert_{}(a));", vector_type(mask, width));
  }
  return define(scalar_function(function, from, result), operands, result, width, body);
}

std::string VectorHelpers::scalar_function(Function function, DType from, DType to) {
  if (function != Function::Pow) return helpers_.function(function, from, to);
  const std::string type = vector_type(to, 1);
  return helpers_.define(
      type, fmt::format("pow_{}", name_of(to)), fmt::format("{0} a, {0} b", type),
      c::filled(kPow, {{"$type", type}, {"$limit", to == DType::F32 ? "0x1.001p24f" : "0x1.001p53"}}));
}

std::string VectorHelpers::multiply_add(DType dtype, int64_t width) {
  return is_float(dtype)
             ? "fma"
             : define(helpers_.multiply_add(dtype), std::array{dtype, dtype, dtype}, dtype, width);
}

std::string VectorHelpers::dot_bytes(int64_t width) {
  return define(helpers_.dot_bytes(), std::array{DType::I32, DType::U32, DType::I32}, DType::I32, width);
}

/// Without a body, the function calls the scalar one for each lane.
std::string VectorHelpers::define(const std::string& scalar, std::span<const DType> operands, DType result,
                                  int64_t width, std::string body) {
  if (width == 1) return scalar;
  const auto for_each_operand = [&](const auto& text_of) {
    std::vector<std::string> texts;
    for (const DType dtype : operands) texts.push_back(text_of(dtype, static_cast<char>('a' + texts.size())));
    return fmt::format("{}", fmt::join(texts, ", "));
  };
  if (body.empty()) {
    std::vector<std::string> calls;
    while (std::ssize(calls) < width) {
      const auto lane = [&](DType, char name) { return fmt::format("{}.s{:x}", name, calls.size()); };
      calls.push_back(fmt::format("{}({})", scalar, for_each_operand(lane)));
    }
    body = fmt::format("return ({})({});", vector_type(result, width), fmt::join(calls, ", "));
  }
  const auto parameter = [&](DType dtype, char name) {
    return fmt::format("{} {}", vector_type(dtype, width), name);
  };
  return helpers_.define(vector_type(result, width), fmt::format("{}_x{}", scalar, width),
                         for_each_operand(parameter), body);
}

std::string VectorHelpers::definitions() const {
  std::string text(kPrelude);
  for (const std::string_view name : kOverloaded) text += fmt::format("#define {0}f {0}\n", name);
  return text + std::string(c::kSizeFunctions) + helpers_.definitions();
}

}  // namespace fg::jit::opencl
