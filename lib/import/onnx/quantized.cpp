#include "import/onnx/quantized.h"

#include <fmt/format.h>

#include <algorithm>

namespace fg::importer::onnx {

Term centred(Term integers, std::optional<Term> zero) {
  const Term wide = cast(integers, DType::I32);
  return zero ? wide - cast(*zero, DType::I32) : wide;
}

Term dequantize(const Quantized& x) {
  const Term scale = widen(x.quantization.scale);
  return cast(centred(x.integers, x.quantization.zero), scale.dtype()) * scale;
}

Term round_to(Term steps, std::optional<Term> zero, DType dtype) {
  const Term whole = apply(Function::Round, {steps});
  return cast(zero ? whole + cast(*zero, whole.dtype()) : whole, dtype);
}

Term quantize(Term x, const Quantization& quantization, DType dtype) {
  return round_to(x / cast(quantization.scale, x.dtype()), quantization.zero, dtype);
}

Quantized quantize_dynamically(Term x) {
  const auto extreme = [&](Reducer reducer) {
    return reshape(reduce(reducer, x, axis_range(0, x.rank())), {});
  };
  const Term low = min(extreme(Reducer::Min), 0.0);
  const Term high = max(extreme(Reducer::Max), 0.0);
  // The specification divides 0 by 0 where all of `x` is 0. ONNX Runtime takes a scale of 1.
  const Term scale = select(equal(high, low), 1.0, (high - low) / 255.0);
  const Quantization quantization{scale, round_to(-low / scale, std::nullopt, DType::U8)};
  return {quantize(x, quantization, DType::U8), quantization};
}

void expect_dtype(Term x, std::initializer_list<DType> choices, std::string_view role) {
  if (std::ranges::count(choices, x.dtype()) > 0) return;
  std::vector<std::string_view> names;
  for (const DType choice : choices) names.push_back(name_of(choice));
  fail("{} must be {}, not {}", role, fmt::join(names, " or "), name_of(x.dtype()));
}

Term read_codes(Node& node, size_t place) {
  const auto* nibbles = std::get_if<Nibbles>(&node.value(place));
  return nibbles != nullptr ? constant(node.builder(), nibbles->widened(), node.input_name(place))
                            : node.input(place);
}

Term read_bytes(Node& node, size_t place, std::string_view role) {
  const Term x = node.input(place);
  expect_dtype(x, {DType::I8, DType::U8}, role);
  return x;
}

Term read_scale(Node& node, size_t place, std::string_view role) {
  const Term scale = node.input(place);
  expect_dtype(scale, {DType::F32, DType::F16, DType::BF16}, fmt::format("the scale of {}", role));
  return scale;
}

std::optional<Term> read_zero(Node& node, size_t place, DType dtype, std::string_view role) {
  const std::optional<Term> zero = node.optional_input(place);
  if (zero) expect_dtype(*zero, {dtype}, fmt::format("the zero point of {}", role));
  return zero;
}

Quantization read_per_tensor(Node& node, size_t place, DType dtype, std::string_view role) {
  const Term scale = as_scalar(read_scale(node, place, role), fmt::format("the scale of {}", role));
  std::optional<Term> zero = read_zero(node, place + 1, dtype, role);
  if (zero) zero = as_scalar(*zero, fmt::format("the zero point of {}", role));
  return {scale, zero};
}

Term per_axis(Term numbers, Term x, int64_t axis, std::string_view role) {
  if (numbers.elements() == 1) return reshape(numbers, {});
  expect_shape(numbers, {x.size(axis)}, role);
  return along(numbers, axis, x.rank());
}

}  // namespace fg::importer::onnx
