#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/paired/slices.h"

namespace fg::runtime::paired {

/// Scales that bring every row and column of B to about unit size, so that weights can be added to
/// activations. They are powers of two, so applying and undoing them is exact.
struct Balance {
  /// For each step of the depth, the factor of A's column, and its reciprocal for B's row. A fixed, random
  /// half of them are negative, which keeps sums such as `Σ a0·a1` near zero.
  std::vector<float> a_factors;
  std::vector<float> b_factors;
  /// For each column of each panel, the factor of B, and the one that restores C. Both are 0 for a column of
  /// zeros.
  std::vector<float> column_factors;
  std::vector<float> c_factors;
  /// A scaled row of A may be paired if its 1-norm is at least this many times its Euclidean norm.
  float least_spread = 0;
};

/// Returns nothing if the weights must take the direct sum, because too many of them are tiny, or because
/// they are not finite or are beyond the reach of the scales.
std::optional<Balance> balance_weights(const float* b, std::span<const Slice> slices, GemmLoop panels);

}  // namespace fg::runtime::paired
