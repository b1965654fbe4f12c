#include "import/mnn/decode.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "graph/scalar.h"
#include "import/term.h"

namespace fg::importer::mnn {
namespace {

/// Takes `size` bytes off the front.
Bytes take_bytes(Bytes& bytes, size_t size) {
  if (size > bytes.size()) fail("its quantized weights are cut short");
  const Bytes front = bytes.first(size);
  bytes = bytes.subspan(size);
  return front;
}

template <typename T>
T take_number(Bytes& bytes) {
  T number{};
  std::memcpy(&number, take_bytes(bytes, sizeof(T)).data(), sizeof(T));
  return number;
}

std::vector<int8_t> as_codes(Bytes bytes) {
  std::vector<int8_t> codes(bytes.size());
  std::ranges::transform(bytes, codes.begin(), std::to_integer<int8_t>);
  return codes;
}

void expect_count(int64_t stored, int64_t count) {
  if (stored != count) fail("it needs {} weights, but the file has {}", count, stored);
}

/// A shape, a table of the codes that occur, and then each weight's place in the sorted table. Places take as
/// few bits as they can, the highest first.
std::vector<int8_t> read_indexed_codes(Bytes bytes, bool has_wide_shape, int64_t count) {
  Shape shape(take_number<uint8_t>(bytes));
  for (int64_t& size : shape)
    size = has_wide_shape ? take_number<uint32_t>(bytes) : take_number<uint16_t>(bytes);
  expect_count(checked_product(shape), count);
  const size_t stated = take_number<uint8_t>(bytes);
  std::vector<int8_t> table = as_codes(take_bytes(bytes, stated == 0 ? 256 : stated));
  std::ranges::sort(table);

  const auto width = std::max<int64_t>(std::bit_width(table.size() - 1), 1);
  Bytes places = take_bytes(bytes, divide_up(count * width, 8));
  std::vector<int8_t> codes(count);
  uint32_t pending = 0;
  int64_t pending_width = 0;
  for (int8_t& code : codes) {
    if (pending_width < width) {
      pending = pending << 8 | take_number<uint8_t>(places);
      pending_width += 8;
    }
    pending_width -= width;
    const size_t place = pending >> pending_width & ((1U << width) - 1);
    if (place >= table.size()) fail("a quantized weight lies outside its table");
    code = table[place];
  }
  return codes;
}

std::vector<float> read_scales(Bytes bytes, bool are_halves) {
  std::vector<float> scales;
  while (!bytes.empty()) {
    scales.push_back(are_halves ? Float16{take_number<uint16_t>(bytes)}.to_float()
                                : take_number<float>(bytes));
  }
  return scales;
}

/// The weights are equal blocks, each `code · scale + shift`.
Tensor dequantize(const wire::EncodedWeights& encoded, const std::vector<int8_t>& codes,
                  const std::vector<float>& scales, const Shape& shape) {
  // The first files of plain 8-bit codes have pairs without saying so, and no factor.
  const bool is_early = encoded.encoding() == wire::Encoding::int8 && encoded.least_code() == 0 &&
                        std::abs(encoded.factor()) < 1e-6F;
  const size_t per_block = is_early || encoded.has_pairs() != 0 ? 2 : 1;
  const size_t blocks = scales.size() / per_block;
  if (blocks == 0 || scales.size() % per_block != 0 || codes.size() % blocks != 0) {
    fail("{} scales do not suit {} weights", scales.size(), codes.size());
  }
  const float factor = is_early ? 1 : encoded.factor();
  const auto least_code =
      static_cast<float>(encoded.least_code() == 0 ? -128 : std::min(encoded.least_code(), 0));

  Tensor weights({DType::F32, shape});
  const std::span<float> numbers = weights.writable<float>();
  const size_t length = codes.size() / blocks;
  for (size_t block = 0; block < blocks; ++block) {
    const float scale = scales[(block + 1) * per_block - 1];
    const float shift = per_block == 2 ? scales[block * 2] - least_code * scale : 0;
    for (size_t i = block * length; i < (block + 1) * length; ++i) {
      numbers[i] = static_cast<float>(codes[i]) * (scale * factor) + shift * factor;
    }
  }
  return weights;
}

}  // namespace

Tensor decode_halves(Bytes bytes, const Shape& shape) {
  expect_count(std::ssize(bytes) / 2, element_count(shape));
  Tensor tensor({DType::F32, shape});
  for (float& number : tensor.writable<float>()) number = Float16{take_number<uint16_t>(bytes)}.to_float();
  return tensor;
}

Tensor decode_weights(const wire::EncodedWeights& encoded, Bytes codes, Bytes scales, const Shape& shape) {
  using enum wire::Encoding;
  const wire::Encoding encoding = encoded.encoding();
  if (encoding == float16) return decode_halves(codes, shape);
  if (encoding != indexed && encoding != int8) {
    fail("weights in the encoding {} are not supported", spelled(encoding, wire::EnumNameEncoding));
  }
  if (encoded.is_for_integer_arithmetic()) fail("integer arithmetic is not supported");
  if (encoded.bits() > 0 && encoded.bits() < 8) fail("{}-bit weights are not supported", encoded.bits());
  const int64_t count = element_count(shape);
  if (encoding == int8) expect_count(std::ssize(codes), count);
  return dequantize(
      encoded,
      encoding == int8 ? as_codes(codes) : read_indexed_codes(codes, encoded.has_wide_shape(), count),
      read_scales(scales, encoded.has_half_scales()), shape);
}

}  // namespace fg::importer::mnn
