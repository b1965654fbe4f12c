#include "import/onnx/nibbles.h"

namespace fg::importer::onnx {
namespace {

template <int kBits>
void unpack(std::span<const uint8_t> bytes, std::span<uint8_t> codes) {
  constexpr size_t kPerByte = 8 / kBits;
  for (size_t byte = 0; byte < bytes.size(); ++byte) {
    for (size_t part = 0; part < kPerByte; ++part)
      codes[byte * kPerByte + part] = (bytes[byte] >> (part * kBits)) & ((1 << kBits) - 1);
  }
}

}  // namespace

Tensor Nibbles::widened() const {
  const Tensor all = unpack_codes(bytes, 4);
  Tensor result({is_signed ? DType::I8 : DType::U8, shape});
  const int sign = is_signed ? 8 : 0;
  for (size_t index = 0; uint8_t& code : result.writable<uint8_t>())
    code = static_cast<uint8_t>((all.as<uint8_t>()[index++] ^ sign) - sign);
  return result;
}

Tensor unpack_codes(const Tensor& bytes, int64_t bits) {
  if (bits == 8) return bytes;
  TensorType type = bytes.type();
  type.shape.back() *= 8 / bits;
  Tensor codes(type);
  (bits == 4 ? unpack<4> : unpack<2>)(bytes.as<uint8_t>(), codes.writable<uint8_t>());
  return codes;
}

}  // namespace fg::importer::onnx
