// Integers that stand for the real numbers `(integer - zero point) · scale`.
#pragma once

#include "import/onnx/node.h"

namespace fg::importer::onnx {

/// Each part is shaped to broadcast against the integers.
struct Quantization {
  Term scale;
  std::optional<Term> zero;
};

struct Quantized {
  Term integers;
  Quantization quantization;
};

// The passes know a quantized product by the commands that these append, so each has one spelling.

/// The integers less their zero point, as i32.
Term centred(Term integers, std::optional<Term> zero);
/// In f32, where the scale is of half precision.
Term dequantize(const Quantized& x);
/// Rounds a number of steps, ties to even, moves it by the zero point, and saturates it to `dtype`.
Term round_to(Term steps, std::optional<Term> zero, DType dtype);
Term quantize(Term x, const Quantization& quantization, DType dtype);
/// To u8, over the range of `x` and 0.
Quantized quantize_dynamically(Term x);

// Each of these throws an Error that calls the tensor by its `role`, as in "the input".

void expect_dtype(Term x, std::initializer_list<DType> choices, std::string_view role);
/// An input of integers. Those of 4 bits are widened to 8.
Term read_codes(Node& node, size_t place);
/// An input of 8-bit integers.
Term read_bytes(Node& node, size_t place, std::string_view role);
Term read_scale(Node& node, size_t place, std::string_view role);
/// It must have the dtype of the integers that it is for.
std::optional<Term> read_zero(Node& node, size_t place, DType dtype, std::string_view role);
/// One scale at `place`, and one zero point after it.
Quantization read_per_tensor(Node& node, size_t place, DType dtype, std::string_view role);

/// Shapes scales or zero points to broadcast against `x`. They are one number, or one for each place on
/// `axis`.
Term per_axis(Term numbers, Term x, int64_t axis, std::string_view role);

}  // namespace fg::importer::onnx
