// The error of a paired sum is proportional to ‖a‖·‖b‖, the Euclidean norms of a scaled row and column. The
// contract allows 1e-3 of Σ|a|·|b|, so pairing is safe if that sum is not much smaller than ‖a‖·‖b‖.
//
// Let a column have K weights of unit size, of which at most Z are below τ. Those Z meet at most √Z·‖a‖ of
// the row's 1-norm, and all the rest of it meets weights of τ or more:
//
//     Σ|a|·|b|  ≥  τ · (Σ|a| − √Z·‖a‖)
//
// So a row is safe against every column once Σ|a| / ‖a‖ exceeds √Z by a small share of √K.
#include "runtime/paired/balance.h"

#include <algorithm>
#include <cmath>

namespace fg::runtime::paired {
namespace {

/// This is τ.
constexpr float kTiny = 1.0F / 256;
/// With this share of √K, an error of four roundings of ‖a‖·‖b‖ is within the contract. Usual errors are
/// twenty times smaller.
constexpr float kSpreadMargin = 0.06F;
/// Normally distributed rows have 0.8·√K. Few real rows would reach a bound above this share.
constexpr float kMostUsefulSpread = 0.6F;
/// Within these limits, no scaled operand or sum overflows, or loses digits that matter.
constexpr float kLeastRowSize = 0x1p-40F;
constexpr float kMostColumnFactor = 0x1p100F;

/// Weights are even if no row or column is more than this many times larger or smaller than the middle of
/// their range. Leaving them unscaled then at most doubles the error, so they get twice the margin.
constexpr float kMostUnevenness = 2.5F;
constexpr float kLeastEvenSize = 0x1p-30F;
constexpr float kMostEvenSize = 0x1p30F;

enum class Measure : uint8_t { Magnitude, Square, IsTiny, Correction };

/// The weights as the factors that have been chosen so far scale them.
struct ScaledWeights {
  const float* b;
  int64_t depth;
  GemmLoop panels;
  const Balance* balance;

  FG_AVX512 __m512 at(int64_t panel, int64_t step, int64_t vector) const {
    const __m512 factors = _mm512_loadu_ps(&balance->column_factors[panel * kColumns + vector * kLanes]);
    return _mm512_loadu_ps(b + panel * panels.b + step * kColumns + vector * kLanes) * factors *
           balance->b_factors[step];
  }

  template <Measure kMeasure>
  FG_AVX512 __m512 term(int64_t panel, int64_t step, int64_t vector) const {
    const __m512 weights = at(panel, step, vector);
    if (kMeasure == Measure::Magnitude) return _mm512_abs_ps(weights);
    if (kMeasure == Measure::Square) return weights * weights;
    if (kMeasure == Measure::IsTiny) {
      return _mm512_maskz_mov_ps(_mm512_cmplt_ps_mask(_mm512_abs_ps(weights), _mm512_set1_ps(kTiny)),
                                 _mm512_set1_ps(1));
    }
    const bool starts_pair = step / kLanes % 3 == 0 && step + 2 * kLanes < depth;
    return starts_pair ? weights * at(panel, step + kLanes, vector) * sign_of(step) : __m512{};
  }

  template <Measure kMeasure>
  FG_AVX512 std::vector<float> column_sums() const {
    std::vector<float> sums(panels.extent * kColumns);
    for (int64_t panel = 0; panel < panels.extent; ++panel) {
      __m512 totals[kPanelVectors]{};
      for (int64_t step = 0; step < depth; ++step) {
        for (int64_t vector = 0; vector < kPanelVectors; ++vector)
          totals[vector] += term<kMeasure>(panel, step, vector);
      }
      for (int64_t vector = 0; vector < kPanelVectors; ++vector)
        _mm512_storeu_ps(&sums[panel * kColumns + vector * kLanes], totals[vector]);
    }
    return sums;
  }

  /// The root mean square of each column.
  std::vector<float> column_sizes() const {
    std::vector<float> sizes = column_sums<Measure::Square>();
    for (float& size : sizes) size = std::sqrt(size / static_cast<float>(depth));
    return sizes;
  }

  /// The mean magnitude of a row.
  FG_AVX512 float row_size(int64_t step) const {
    __m512 total{};
    for (int64_t panel = 0; panel < panels.extent; ++panel) {
      for (int64_t vector = 0; vector < kPanelVectors; ++vector)
        total += term<Measure::Magnitude>(panel, step, vector);
    }
    return _mm512_reduce_add_ps(total) / static_cast<float>(panels.extent * kColumns);
  }
};

/// The middle of the range of the sizes, if they are even.
std::optional<float> even_size(std::span<const float> sizes) {
  const auto [least, most] = std::ranges::minmax(sizes);
  const bool is_even =
      least > kLeastEvenSize && most < kMostEvenSize && most <= kMostUnevenness * kMostUnevenness * least;
  return is_even ? std::optional(std::sqrt(least * most)) : std::nullopt;
}

}  // namespace

std::optional<Balance> balance_weights(const float* b, int64_t depth, GemmLoop panels) {
  Balance balance{.b_factors = std::vector<float>(depth, 1),
                  .column_factors = std::vector<float>(panels.extent * kColumns, 1)};
  const ScaledWeights weights{b, depth, panels, &balance};
  std::vector<float>& factors = balance.column_factors;

  // The columns are evened out first, so that no one of them decides the size of a row.
  factors = weights.column_sums<Measure::Magnitude>();
  for (float& factor : factors) {
    if (factor == 0) continue;
    factor = static_cast<float>(depth) / factor;
    if (!(factor < kMostColumnFactor && factor > 1 / kMostColumnFactor)) return std::nullopt;
  }

  for (int64_t step = 0; step < depth; ++step)
    balance.a_factors.push_back(std::max(weights.row_size(step), kLeastRowSize));
  const bool has_even_rows = even_size(balance.a_factors).has_value();
  for (int64_t step = 0; step < depth; ++step) {
    balance.a_factors[step] = has_even_rows ? 1 : nearest_power_of_two(balance.a_factors[step]);
    balance.b_factors[step] = 1 / balance.a_factors[step];
  }

  const std::vector<float> sizes = weights.column_sizes();
  std::vector<float> unscaled_sizes;
  for (size_t column = 0; column < sizes.size(); ++column) {
    float& factor = factors[column];
    if (factor != 0) unscaled_sizes.push_back(sizes[column] / factor);
    if (factor != 0) factor = nearest_power_of_two(factor / sizes[column]);
    balance.c_factors.push_back(factor != 0 ? 1 / factor : 0);
  }
  if (unscaled_sizes.empty()) return std::nullopt;

  const std::vector<float> tiny = weights.column_sums<Measure::IsTiny>();
  float most_tiny = 0;
  for (size_t column = 0; column < tiny.size(); ++column) {
    if (factors[column] != 0) most_tiny = std::max(most_tiny, tiny[column]);
  }
  if (const std::optional<float> size = has_even_rows ? even_size(unscaled_sizes) : std::nullopt) {
    balance.is_even = true;
    balance.size = *size;
    for (float& factor : factors) factor = factor != 0 ? 1 : 0;
    balance.c_factors = factors;
  }
  const float root = std::sqrt(static_cast<float>(depth));
  balance.least_spread = std::sqrt(most_tiny) + (balance.is_even ? 2 : 1) * kSpreadMargin * root;
  if (balance.least_spread > kMostUsefulSpread * root) return std::nullopt;
  balance.corrections = weights.column_sums<Measure::Correction>();
  return balance;
}

}  // namespace fg::runtime::paired
