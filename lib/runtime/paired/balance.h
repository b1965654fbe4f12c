#pragma once

#include <optional>
#include <vector>

#include "runtime/paired/slices.h"

namespace fg::runtime::paired {

/// Scales that bring every row and column of B to about one size, so that weights can be added to
/// activations. They are powers of two, so applying and undoing them is exact.
struct Balance {
  /// Whether the rows and columns have about one size as they are. All their factors are then 1, and B is
  /// read in place.
  bool is_even = false;
  /// The root mean square of a typical scaled column. Each row of A is scaled to match it.
  float size = 1;
  /// For each step of the depth, the factor of A's column, and its reciprocal for B's row.
  std::vector<float> a_factors;
  std::vector<float> b_factors;
  /// For each column of each panel, the factor of B, and the one that restores C. The second is 0 for a
  /// column of zeros.
  std::vector<float> column_factors;
  std::vector<float> c_factors;
  /// For each column, `Σ ±b0·b1` over the paired steps.
  std::vector<float> corrections;
  /// A scaled row of A may be paired if its 1-norm is at least this many times its Euclidean norm.
  float least_spread = 0;
};

/// Returns nothing if the weights must take the direct sum, because too many of them are tiny, or because
/// they are not finite or are beyond the reach of the scales.
std::optional<Balance> balance_weights(const float* b, int64_t depth, GemmLoop panels);

}  // namespace fg::runtime::paired
