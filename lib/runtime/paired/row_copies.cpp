#include "runtime/paired/row_copies.h"

namespace fg::runtime::paired {
namespace {

/// Within these limits on a row's mean square, its scale overflows nothing.
constexpr float kLeastMeanSquare = 0x1p-80F;
constexpr float kMostMeanSquare = 0x1p80F;

}  // namespace

FG_AVX512 float scale_of_row(const float* a, const float* ahead, Slices slices, const Balance& balance) {
  // Two sums of each kind hide the latency of the additions.
  __m512 magnitudes[2]{};
  __m512 squares[2]{};
  const float* factors = balance.a_factors.data();
#pragma GCC unroll 2
  for (const int64_t slice : slices) {
    __builtin_prefetch(ahead + slice);
    const __m512 values = _mm512_loadu_ps(a + slice) * _mm512_loadu_ps(factors);
    factors += kLanes;
    const __m512 magnitude = magnitudes[0] + _mm512_abs_ps(values);
    const __m512 square = _mm512_fmadd_ps(values, values, squares[0]);
    magnitudes[0] = magnitudes[1];
    magnitudes[1] = magnitude;
    squares[0] = squares[1];
    squares[1] = square;
  }
  const float magnitude = _mm512_reduce_add_ps(magnitudes[0] + magnitudes[1]);
  const float square = _mm512_reduce_add_ps(squares[0] + squares[1]);
  const float mean_square = square / static_cast<float>(slices.size() * kLanes);
  // A NaN fails each of these comparisons.
  const bool is_safe = mean_square > kLeastMeanSquare && mean_square < kMostMeanSquare &&
                       magnitude * magnitude >= balance.least_spread * balance.least_spread * square;
  const float size = _mm_cvtss_f32(_mm_sqrt_ss(_mm_set_ss(mean_square)));
  return is_safe ? nearest_power_of_two(size / balance.size) : 0;
}

FG_AVX512 float copy_row(const float* a, Slices slices, const Balance& balance, float scale, Copies copies) {
  const __m512 reciprocal = _mm512_set1_ps(1 / scale);
  const float* factors = balance.a_factors.data();
  __m512 correction{};
  RowChunk* to = copies.first;
  for (int64_t first = 0; first < std::ssize(slices); first += kChunkSlices, to += copies.pitch) {
    __m512 values[kChunkSlices];
#pragma GCC unroll 6
    for (int64_t slice = 0; slice < kChunkSlices; ++slice, factors += kLanes) {
      if (first + slice == std::ssize(slices)) break;
      values[slice] = _mm512_loadu_ps(a + slices[first + slice]) * _mm512_loadu_ps(factors) * reciprocal;
      _mm512_store_ps(to->steps + slice * kLanes, values[slice]);
      if (slice % 3 == 2) correction = _mm512_fmadd_ps(values[slice - 2], values[slice - 1], correction);
    }
  }
  return _mm512_reduce_add_ps(correction * _mm512_set4_ps(sign_of(3), sign_of(2), sign_of(1), sign_of(0)));
}

}  // namespace fg::runtime::paired
