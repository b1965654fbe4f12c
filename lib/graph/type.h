#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fg {

/// A Bool takes one byte, which is 0 or 1.
enum class DType : uint8_t { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64 };

int64_t size_of(DType dtype);
std::string_view name_of(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
constexpr bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }
constexpr bool is_signed_integer(DType dtype) {
  return dtype == DType::I8 || dtype == DType::I16 || dtype == DType::I32 || dtype == DType::I64;
}

using Shape = std::vector<int64_t>;
/// In elements. A stride may be zero or negative.
using Strides = std::vector<int64_t>;

int64_t element_count(std::span<const int64_t> shape);
/// Row-major.
Strides dense_strides(std::span<const int64_t> shape);
/// NumPy's rule: shapes align at their last axis, and an axis of size 1 stretches.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;

  int64_t rank() const { return std::ssize(shape); }
  int64_t elements() const { return element_count(shape); }
  int64_t bytes() const { return elements() * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

/// "[1,3,224,224]"
std::string to_string(std::span<const int64_t> numbers);
/// "f32[1,3,224,224]"
std::string to_string(const TensorType& type);

constexpr int64_t divide_up(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t count, int64_t multiple) { return divide_up(count, multiple) * multiple; }

}  // namespace fg
