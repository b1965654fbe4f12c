// The operators that go between real numbers and quantized ones.
#include <algorithm>

#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"

namespace fg::importer::onnx {
namespace {

/// Repeats each of the numbers over its block of `x`. The last block may be short.
Term per_block(Term numbers, Term x, int64_t axis, int64_t block, std::string_view role) {
  const int64_t length = x.size(axis);
  block = std::min(block, std::max<int64_t>(length, 1));
  Shape shape = x.shape();
  shape[axis] = divide_up(length, block);
  expect_shape(numbers, shape, role);
  View repeated = dense_view(shape);
  repeated.shape.insert(repeated.shape.begin() + axis + 1, block);
  repeated.strides.insert(repeated.strides.begin() + axis + 1, 0);
  shape[axis] *= block;
  return slice(read_view(numbers, std::move(repeated), shape), axis, 0, length);
}

/// The scale in input 1 and the zero point, for all of `x`, for each place on an axis, or for each block.
Quantization read_quantization(Node& node, Term x, std::optional<Term> zero, std::string_view role) {
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  if (block < 0) fail("attribute block_size is {}", block);
  const auto spread = [&](Term numbers, std::string_view part) {
    if (block == 0 || numbers.elements() == 1) return per_axis(numbers, x, axis, part);
    return per_block(numbers, x, resolve_axis(axis, x.rank()), block, part);
  };
  const Term scale = spread(read_scale(node, 1, role), "the scale");
  return {scale, zero ? std::optional(spread(*zero, "the zero point")) : std::nullopt};
}

/// An attribute that names a data type, or is 0 to leave the choice to the inputs.
std::optional<DType> read_chosen_dtype(Node& node, std::string_view name) {
  return node.integer(name, 0) == 0 ? std::nullopt : node.dtype(name);
}

DType read_float_dtype(Node& node, std::string_view name, DType fallback) {
  const DType dtype = read_chosen_dtype(node, name).value_or(fallback);
  if (!is_float(dtype)) fail("attribute {} must name a float type, not {}", name, name_of(dtype));
  return dtype;
}

Outputs lower_quantize_linear(Node& node) {
  const Term x = node.input(0);
  expect_dtype(x, {DType::F32, DType::F16, DType::BF16, DType::I32}, "the input");
  const std::optional<Term> zero = node.optional_input(2);
  const DType dtype = read_chosen_dtype(node, "output_dtype").value_or(zero ? zero->dtype() : DType::U8);
  if (!is_integer(dtype) || size_of(dtype) > 2) {
    fail("the output must be integers of 8 or 16 bits, not {}", name_of(dtype));
  }
  node.ignore("saturate");  // It is for float8. Integers always saturate.
  const Quantization quantization =
      read_quantization(node, x, read_zero(node, 2, dtype, "the output"), "the output");
  const DType precision = read_float_dtype(node, "precision", quantization.scale.dtype());
  return {quantize(cast(x, precision), quantization, dtype)};
}

Outputs lower_dequantize_linear(Node& node) {
  const Term x = read_codes(node, 0);
  expect_dtype(x, {DType::I8, DType::U8, DType::I16, DType::U16, DType::I32}, "the input");
  const std::optional<Term> zero = node.has_input(2) ? std::optional(read_codes(node, 2)) : std::nullopt;
  if (zero) expect_dtype(*zero, {x.dtype()}, "the zero point of the input");
  const Quantization quantization = read_quantization(node, x, zero, "the input");
  const DType dtype = read_float_dtype(node, "output_dtype", quantization.scale.dtype());
  return {cast(dequantize({x, quantization}), dtype)};
}

Outputs lower_dynamic_quantize_linear(Node& node) {
  expect_dtype(node.input(0), {DType::F32}, "the input");
  const auto [integers, quantization] = quantize_dynamically(node.input(0));
  return {integers, quantization.scale, quantization.zero.value()};
}

constexpr Operator kOperators[] = {
    {"DequantizeLinear", 10, lower_dequantize_linear,
     "From integers of 8, 16 or 32 bits, or from an initializer of 4."},
    {"DynamicQuantizeLinear", 11, lower_dynamic_quantize_linear, "An input of all zeros gets a scale of 1."},
    {"QuantizeLinear", 10, lower_quantize_linear, "To integers of 8 or 16 bits. NaN gives 0."},
    microsoft("DequantizeLinear", lower_dequantize_linear),
    microsoft("QuantizeLinear", lower_quantize_linear),
};

}  // namespace

std::span<const Operator> quantization_operators() { return kOperators; }

}  // namespace fg::importer::onnx
