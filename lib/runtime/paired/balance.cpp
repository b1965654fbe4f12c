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
#include <random>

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

enum class Measure : uint8_t { Magnitude, Square, IsTiny };

/// The weights as the factors that have been chosen so far scale them.
struct ScaledWeights {
  const float* b;
  std::span<const Slice> slices;
  GemmLoop panels;
  const Balance* balance;

  int64_t depth() const { return std::ssize(slices) * kLanes; }

  FG_AVX512 __m512 magnitudes(int64_t panel, int64_t step, int64_t vector) const {
    const float* row = b + panel * panels.b + slices[step / kLanes].b + step % kLanes * kColumns;
    const __m512 factors = _mm512_loadu_ps(&balance->column_factors[panel * kColumns + vector * kLanes]);
    return _mm512_abs_ps(_mm512_loadu_ps(row + vector * kLanes) * factors * balance->b_factors[step]);
  }

  template <Measure kMeasure>
  FG_AVX512 std::vector<float> column_sums() const {
    std::vector<float> sums(panels.extent * kColumns);
    for (int64_t panel = 0; panel < panels.extent; ++panel) {
      __m512 totals[kPanelVectors]{};
      for (int64_t step = 0; step < depth(); ++step) {
        for (int64_t vector = 0; vector < kPanelVectors; ++vector) {
          __m512 term = magnitudes(panel, step, vector);
          if (kMeasure == Measure::Square) term *= term;
          if (kMeasure == Measure::IsTiny)
            term = _mm512_maskz_mov_ps(_mm512_cmplt_ps_mask(term, _mm512_set1_ps(kTiny)), _mm512_set1_ps(1));
          totals[vector] += term;
        }
      }
      for (int64_t vector = 0; vector < kPanelVectors; ++vector)
        _mm512_storeu_ps(&sums[panel * kColumns + vector * kLanes], totals[vector]);
    }
    return sums;
  }

  FG_AVX512 float row_mean(int64_t step) const {
    __m512 total{};
    for (int64_t panel = 0; panel < panels.extent; ++panel) {
      for (int64_t vector = 0; vector < kPanelVectors; ++vector) total += magnitudes(panel, step, vector);
    }
    return _mm512_reduce_add_ps(total) / static_cast<float>(panels.extent * kColumns);
  }
};

}  // namespace

std::optional<Balance> balance_weights(const float* b, std::span<const Slice> slices, GemmLoop panels) {
  Balance balance;
  const ScaledWeights weights{b, slices, panels, &balance};
  const auto depth = static_cast<float>(weights.depth());
  balance.b_factors.assign(weights.depth(), 1);
  balance.column_factors.assign(panels.extent * kColumns, 1);

  // The columns are evened out first, so that no one of them decides the size of a row.
  balance.column_factors = weights.column_sums<Measure::Magnitude>();
  for (float& factor : balance.column_factors) {
    if (factor == 0) continue;
    factor = depth / factor;
    if (!(factor < kMostColumnFactor && factor > 1 / kMostColumnFactor)) return std::nullopt;
  }

  std::mt19937 signs;
  for (int64_t step = 0; step < weights.depth(); ++step) {
    const float size = nearest_power_of_two(std::max(weights.row_mean(step), kLeastRowSize));
    balance.a_factors.push_back(signs() % 2 == 0 ? size : -size);
    balance.b_factors[step] = 1 / balance.a_factors.back();
  }

  const std::vector<float> squares = weights.column_sums<Measure::Square>();
  for (size_t column = 0; column < squares.size(); ++column) {
    float& factor = balance.column_factors[column];
    if (factor != 0) factor = nearest_power_of_two(factor / std::sqrt(squares[column] / depth));
    balance.c_factors.push_back(factor != 0 ? 1 / factor : 0);
  }

  const std::vector<float> tiny = weights.column_sums<Measure::IsTiny>();
  float most_tiny = 0;
  for (size_t column = 0; column < tiny.size(); ++column) {
    if (balance.c_factors[column] != 0) most_tiny = std::max(most_tiny, tiny[column]);
  }
  balance.least_spread = std::sqrt(most_tiny) + kSpreadMargin * std::sqrt(depth);
  if (balance.least_spread > kMostUsefulSpread * std::sqrt(depth)) return std::nullopt;
  return balance;
}

}  // namespace fg::runtime::paired
