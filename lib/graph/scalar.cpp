#include "graph/scalar.h"

namespace fg {
namespace {

constexpr uint32_t kFloatInfinity = 0x7f800000;
constexpr uint32_t kHalfInfinity = 0x7c00;
/// A float has this many more fraction bits than a Float16.
constexpr int kExtraBits = 13;
/// The difference of the two exponent biases, in a float's exponent field.
constexpr uint32_t kRebias = (127 - 15) << 23;

/// `bits >> count`, to nearest with ties to even. A carry out of the fraction rightly raises the exponent.
uint32_t shift_rounding(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

uint32_t half_magnitude(float magnitude) {
  const auto bits = std::bit_cast<uint32_t>(magnitude);
  if (std::isnan(magnitude)) return kHalfInfinity | 0x200 | ((bits >> kExtraBits) & 0x3ff);
  if (magnitude >= 0x1p16F) return kHalfInfinity;
  if (magnitude < 0x1p-14F) return static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  return shift_rounding(bits - kRebias, kExtraBits);
}

float float_magnitude(uint32_t bits) {
  if (bits >= kHalfInfinity) return std::bit_cast<float>(kFloatInfinity | (bits << kExtraBits));
  if (bits < 0x400) return static_cast<float>(bits) * 0x1p-24F;
  return std::bit_cast<float>((bits << kExtraBits) + kRebias);
}

}  // namespace

Float16 Float16::from_float(float number) {
  return {static_cast<uint16_t>((std::signbit(number) ? 0x8000 : 0) | half_magnitude(std::fabs(number)))};
}

float Float16::to_float() const {
  return std::copysign(float_magnitude(bits & 0x7fffU), (bits & 0x8000) != 0 ? -1.0F : 1.0F);
}

BFloat16 BFloat16::from_float(float number) {
  const auto wide = std::bit_cast<uint32_t>(number);
  // Setting the quiet bit keeps a NaN whose payload is all in the lower half from becoming infinity.
  return {static_cast<uint16_t>(std::isnan(number) ? (wide >> 16) | 0x40 : shift_rounding(wide, 16))};
}

}  // namespace fg
