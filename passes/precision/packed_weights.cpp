#include "passes/precision/packed_weights.h"

#include <algorithm>
#include <cmath>

#include "passes/layout/pack_weights.h"
#include "reference/reference.h"

namespace fg::passes {
namespace {

/// The codes plus `shift`, in words, if they then all fit in that many unsigned bits. Each word holds codes
/// that are `stride` apart, the first in its low bits. The words are in the order of the codes.
template <int kBits>
std::optional<Tensor> words_of(const Tensor& codes, int shift, int64_t stride) {
  constexpr int64_t kParts = 32 / kBits;
  Tensor words({DType::U32, {codes.type().elements() / kParts}});
  const int sign = codes.type().dtype == DType::I8 ? 128 : 0;
  uint32_t all_bits = 0;
  const auto word_at = [&](const uint8_t* first, int64_t step) {
    uint32_t word = 0;
    for (int64_t part = 0; part < kParts; ++part) {
      const auto code = static_cast<uint32_t>((first[part * step] ^ sign) - sign + shift);
      all_bits |= code;
      word |= code << (kBits * part);
    }
    return word;
  };
  const uint8_t* group = codes.as<uint8_t>().data();
  for (std::span<uint32_t> rest = words.writable<uint32_t>(); !rest.empty(); rest = rest.subspan(stride)) {
    for (int64_t index = 0; index < stride; ++index) rest[index] = word_at(group + index, stride);
    if (all_bits >> kBits != 0) return std::nullopt;
    group += kParts * stride;
  }
  return words;
}

Tensor cast_to(const Tensor& tensor, DType dtype) {
  return reference::evaluate_as({dtype, tensor.type().shape}, {Elementwise{Function::Cast}}, {&tensor, 1});
}

/// The numbers in a 16-bit type, if one holds them all.
Tensor narrowest(const Tensor& numbers) {
  for (const DType dtype : {DType::BF16, DType::F16}) {
    Tensor narrow = cast_to(numbers, dtype);
    if (std::ranges::equal(cast_to(narrow, DType::F32).as<uint32_t>(), numbers.as<uint32_t>())) return narrow;
  }
  return numbers;
}

}  // namespace

PackedWeights::PackedWeights(Builder& builder, const kernel::Target& target, Encoding encoding)
    : builder_(builder), target_(target), encoding_(std::move(encoding)) {
  if (is_integer(encoding_.codes.type().dtype) && !store_in_words(4)) store_in_words(8);
}

/// A whole zero that all codes share goes to the middle of the range if it can, and is then just the offset.
bool PackedWeights::store_in_words(int bits) {
  if (block() % (32 / bits) != 0) return false;
  const int middle = 1 << (bits - 1);
  const auto try_shift = [&](int shift) {
    const std::optional<Tensor> words =
        (bits == 4 ? words_of<4> : words_of<8>)(encoding_.codes, shift, encoding_.matrix.strides[0]);
    if (!words) return false;
    encoding_.codes = *words;
    bits_ = bits;
    offset_ = shift;
    return true;
  };
  if (encoding_.zeros && encoding_.zeros->type().elements() == 1) {
    const double zero = encoding_.zeros->to_doubles().front();
    if (zero == std::trunc(zero) && std::abs(zero) <= UINT8_MAX &&
        try_shift(middle - static_cast<int>(zero))) {
      encoding_.zeros.reset();
      offset_ = middle;
      return true;
    }
  }
  return try_shift(encoding_.codes.type().dtype == DType::I8 ? middle : 0);
}

size_t PackedWeights::runs() const {
  return panel_views({{1, 1, columns()}, {0, 0, 1}}, 1, target_.gemm_blocking()).size();
}

ValueId PackedWeights::codes(size_t run) {
  View view = encoding_.matrix;
  if (bits_ > 0) {
    view.shape[0] /= 32 / bits_;
    if (view.strides[0] == 1) view.strides[1] /= 32 / bits_;
  }
  return builder_.constant(packed(encoding_.codes, view, run));
}

Tensor PackedWeights::packed(const Tensor& tensor, const View& matrix, size_t run) const {
  const View batch{{1, matrix.shape[0], matrix.shape[1]}, {0, matrix.strides[0], matrix.strides[1]}};
  const View view = panel_views(batch, 1, target_.gemm_blocking())[run];
  return read_through(tensor, view, {view.shape[0], blocks(), matrix.shape[0] / blocks(), view.shape[3]});
}

ValueId PackedWeights::of_blocks(const Tensor& numbers, size_t run) {
  if (numbers.type().elements() == 1) return builder_.constant(numbers.reshaped({}));
  return builder_.cast(builder_.constant(narrowest(packed(numbers, dense_view(numbers.type().shape), run))),
                       DType::F32);
}

}  // namespace fg::passes
