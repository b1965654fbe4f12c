#include "import/block_quantization.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "graph/raster.h"
#include "graph/scalar.h"
#include "graph/weight_blocks.h"
#include "reference/reference.h"
#include "support/interrupt.h"

namespace fg::importer {
namespace {

/// A block's largest weight is tried at the lowest code, and at these fractions of a step from there.
constexpr std::array kOvershoots{0.0F, -0.5F, -1.0F, 0.5F, 1.0F};
/// Sums are taken in this many lanes, so that the compiler can vectorize them.
constexpr size_t kLanes = 8;
/// Beyond this, the lowest code times a rounded scale could overflow.
constexpr float kLargestWeight = std::numeric_limits<float>::max() / 2;

/// A short block ends with zeros.
using Block = std::array<float, kScaleBlock>;

float dot(const Block& a, const Block& b) {
  std::array<float, kLanes> sums{};
  for (size_t first = 0; first < kScaleBlock; first += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[first + lane] * b[first + lane];
  }
  return std::reduce(sums.begin(), sums.end());
}

/// The codes from `-middle` to `middle - 1` that are nearest to the numbers times the factor.
Block nearest_codes(const Block& numbers, float factor, float middle) {
  Block codes;
  for (size_t index = 0; index < kScaleBlock; ++index) {
    const float code = std::min(std::max(numbers[index] * factor + middle, 0.0F), 2 * middle - 1);
    codes[index] = static_cast<float>(static_cast<int32_t>(code + 0.5F)) - middle;  // NOLINT(*-roundings)
  }
  return codes;
}

/// Searches for the scale with the least squared error, and replaces the weights by their codes. The scale
/// may be negative, so that the largest weight can take the lowest code, which has no opposite.
BFloat16 quantize_block(Block& weights, float middle) {
  const float largest = std::ranges::max(weights, {}, [](float weight) { return std::abs(weight); });
  if (std::abs(largest) < 2 * middle * std::numeric_limits<float>::min()) {
    weights.fill(0);
    return {};
  }
  Block ratios;
  std::ranges::transform(weights, ratios.begin(), [&](float weight) { return weight / largest; });
  BFloat16 best;
  float least_error = std::numeric_limits<float>::infinity();
  for (const float overshoot : kOvershoots) {
    const Block first = nearest_codes(ratios, -middle - overshoot, middle);
    const BFloat16 scale = BFloat16::from_float(largest * (dot(ratios, first) / dot(first, first)));
    const float step = scale.to_float() / largest;
    const Block codes = nearest_codes(ratios, 1 / step, middle);
    Block errors;
    for (size_t index = 0; index < kScaleBlock; ++index) errors[index] = codes[index] * step - ratios[index];
    if (const float error = dot(errors, errors); error < least_error) {
      least_error = error;
      best = scale;
      weights = codes;
    }
  }
  return best;
}

}  // namespace

std::optional<BlockQuantized> quantize_blocks(const Tensor& matrix, bool is_transposed, int bits) {
  Tensor floats = matrix;
  if (is_transposed) {
    const Raster swap = transpose_raster(matrix.type().shape, Shape{1, 0});
    floats = reference::evaluate_as({matrix.type().dtype, swap.frame}, {swap}, {&floats, 1});
  }
  const Shape shape = floats.type().shape;
  if (floats.type().dtype != DType::F32)
    floats = reference::evaluate_as({DType::F32, shape}, {Elementwise{Function::Cast}}, {&floats, 1});
  const std::span<const float> numbers = floats.as<float>();
  const int64_t block = scale_block_for(shape[1]);
  const auto is_in_range = [](float weight) { return std::abs(weight) <= kLargestWeight; };
  if (shape[1] % block != 0 || !std::ranges::all_of(numbers, is_in_range)) return std::nullopt;

  BlockQuantized result{Tensor({DType::U8, {shape[0], shape[1] * bits / 8}}),
                        Tensor({DType::BF16, {shape[0], shape[1] / block}}), block};
  const auto middle = static_cast<float>(1 << (bits - 1));
  uint8_t* bytes = result.codes.writable<uint8_t>().data();
  const float* next = numbers.data();
  poll_interrupt();
  for (BFloat16& scale : result.scales.writable<BFloat16>()) {
    Block codes{};
    std::copy_n(std::exchange(next, next + block), block, codes.begin());
    scale = quantize_block(codes, middle);
    const auto stored = [&](int64_t index) { return static_cast<unsigned>(codes[index] + middle); };
    for (int64_t index = 0; index < block * bits / 8; ++index)
      *bytes++ = bits == 8 ? stored(index) : stored(2 * index) | stored(2 * index + 1) << 4;
  }
  return result;
}

}  // namespace fg::importer
