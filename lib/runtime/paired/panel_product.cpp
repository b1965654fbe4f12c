#include "runtime/paired/panel_product.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace fg::runtime::paired {
namespace {

/// A block has 16 accumulators. With 12 vectors of B and 4 for the operands, that fills the registers.
constexpr int64_t kBlockRows = 4;
/// Within these limits on a row's mean square, its scale overflows nothing.
constexpr float kLeastMeanSquare = 0x1p-80F;
constexpr float kMostMeanSquare = 0x1p80F;

using PanelRow = __m512[kPanelVectors];

/// A scaled chunk of a panel of B, and what the blocks of rows need with it.
struct Chunk {
  PanelRow b[kChunkDepth];
  /// `Σ b0·b1` over the paired steps, of this chunk and the earlier ones.
  PanelRow corrections;
  int64_t slices;
  bool is_first;
  /// Only the last chunk has these, and finishes C.
  const float* c_factors;
  int64_t c;
  /// Each step prefetches two lines of the next chunk, this many bytes apart.
  const std::byte* ahead;
  int64_t pace;
};

/// The slices are the chunk's own, and the factors begin with its first step and the panel's first column.
FG_AVX512 void copy_chunk(Chunk& chunk, const float* b, std::span<const Slice> slices, const float* b_factors,
                          const float* column_factors) {
  chunk.slices = std::ssize(slices);
  PanelRow factors;
  PanelRow corrections;
  for (int64_t vector = 0; vector < kPanelVectors; ++vector) {
    factors[vector] = _mm512_loadu_ps(column_factors + vector * kLanes);
    corrections[vector] = _mm512_setzero_ps();
  }
  for (int64_t slice = 0; slice < chunk.slices; ++slice) {
    const float* from = b + slices[slice].b;
    PanelRow* to = chunk.b + place_of(slice);
    const bool ends_pair = slice % 3 == 1 && slice + 1 < chunk.slices;
    for (int64_t step = 0; step < kLanes; ++step, from += kColumns, ++to) {
      const float factor = *b_factors++;
      for (int64_t vector = 0; vector < kPanelVectors; ++vector) {
        const __m512 weights = _mm512_loadu_ps(from + vector * kLanes) * factors[vector] * factor;
        (*to)[vector] = weights;
        if (ends_pair)
          corrections[vector] = _mm512_fmadd_ps(to[-kThird][vector], weights, corrections[vector]);
      }
    }
  }
  for (int64_t vector = 0; vector < kPanelVectors; ++vector)
    chunk.corrections[vector] = corrections[vector] + (chunk.is_first ? __m512{} : chunk.corrections[vector]);
}

/// Adds three steps of one row to its sums. This is assembly because every register is in use, and compilers
/// would reorder the instructions until they spill.
[[gnu::always_inline]] FG_AVX512 inline void add_triple(PanelRow& sums, const float* a, const PanelRow& b0,
                                                        const PanelRow& b1, const PanelRow& b2) {
  __m512 a0;
  __m512 a1;
  __m512 left;
  __m512 right;
  asm volatile("vbroadcastss %1, %0" : "=v"(a0) : "m"(a[0]));
  asm volatile("vbroadcastss %1, %0" : "=v"(a1) : "m"(a[kThird]));
#pragma GCC unroll 4
  for (int64_t vector = 0; vector < kPanelVectors; ++vector) {
    asm volatile("vaddps %1, %2, %0" : "=v"(left) : "v"(a0), "v"(b1[vector]));
    asm volatile("vaddps %1, %2, %0" : "=v"(right) : "v"(a1), "v"(b0[vector]));
    asm volatile("vfmadd231ps %1, %2, %0" : "+v"(sums[vector]) : "v"(left), "v"(right));
  }
  asm volatile("vbroadcastss %1, %0" : "=v"(a0) : "m"(a[2 * kThird]));
#pragma GCC unroll 4
  for (int64_t vector = 0; vector < kPanelVectors; ++vector)
    asm volatile("vfmadd231ps %1, %2, %0" : "+v"(sums[vector]) : "v"(a0), "v"(b2[vector]));
}

template <int64_t kRows>
FG_AVX512 void multiply_block(Chunk& chunk, const RowChunk* a, const Row* rows) {
  PanelRow sums[kRows]{};
  const int64_t triples = chunk.slices / 3;
  const std::byte* ahead = chunk.ahead;
  const int64_t pace = chunk.pace;
#pragma GCC unroll 1
  for (int64_t step = 0; step < triples * kLanes; ++step, ahead += 2 * pace) {
    __builtin_prefetch(ahead, 0, 2);
    __builtin_prefetch(ahead + pace, 0, 2);
    __builtin_prefetch(reinterpret_cast<const float*>(a + kRows) + step * 3 * kRows);  // The next block.
    PanelRow b[3];
#pragma GCC unroll 12
    for (int64_t index = 0; index < 3 * kPanelVectors; ++index)
      b[index % 3][index / 3] = chunk.b[step + index % 3 * kThird][index / 3];
#pragma GCC unroll 4
    for (int64_t row = 0; row < kRows; ++row) add_triple(sums[row], a[row].steps + step, b[0], b[1], b[2]);
  }
  chunk.ahead = ahead;
  for (int64_t slice = 3 * triples; slice < chunk.slices; ++slice) {
#pragma GCC unroll 1
    for (int64_t step = place_of(slice); step < place_of(slice) + kLanes; ++step) {
#pragma GCC unroll 16
      for (int64_t index = 0; index < kRows * kPanelVectors; ++index) {
        const int64_t row = index / kPanelVectors;
        __m512& sum = sums[row][index % kPanelVectors];
        sum = _mm512_fmadd_ps(_mm512_set1_ps(a[row].steps[step]), chunk.b[step][index % kPanelVectors], sum);
      }
    }
  }

  const bool is_first = chunk.is_first;
  const float* c_factors = chunk.c_factors;
#pragma GCC unroll 4
  for (int64_t row = 0; row < kRows; ++row) {
    const auto [start, correction, c_factor] = rows[row];
    float* c = start + chunk.c;
#pragma GCC unroll 4
    for (int64_t vector = 0; vector < kPanelVectors; ++vector, c += kLanes) {
      __m512 sum = sums[row][vector];
      if (!is_first) sum += _mm512_loadu_ps(c);
      // Adding +0 gives a column of zeros the sign that the direct sum has.
      if (c_factors != nullptr) {
        sum = _mm512_fmadd_ps((sum - (chunk.corrections[vector] + correction)) * c_factor,
                              _mm512_loadu_ps(c_factors + vector * kLanes), __m512{});
      }
      _mm512_storeu_ps(c, sum);
    }
  }
}

constexpr std::array kBlocks{multiply_block<1>, multiply_block<2>, multiply_block<3>, multiply_block<4>};

}  // namespace

FG_AVX512 float size_of_row(const float* a, std::span<const Slice> slices, const Balance& balance) {
  // Two sums of each kind hide the latency of the additions.
  __m512 magnitudes[2]{};
  __m512 squares[2]{};
  const float* factors = balance.a_factors.data();
  for (const Slice& slice : slices) {
    const __m512 values = _mm512_loadu_ps(a + slice.a) * _mm512_loadu_ps(factors);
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
  return is_safe ? nearest_power_of_two(_mm_cvtss_f32(_mm_sqrt_ss(_mm_set_ss(mean_square)))) : 0;
}

FG_AVX512 float copy_row(const float* a, std::span<const Slice> slices, const Balance& balance, float size,
                         Copies copies) {
  const __m512 scale = _mm512_set1_ps(1 / size);
  const float* factors = balance.a_factors.data();
  __m512 correction{};
  RowChunk* to = copies.first;
  for (int64_t first = 0; first < std::ssize(slices); first += kChunkSlices, to += copies.pitch) {
    __m512 values[kChunkSlices];
#pragma GCC unroll 6
    for (int64_t slice = 0; slice < kChunkSlices; ++slice, factors += kLanes) {
      if (first + slice == std::ssize(slices)) break;
      values[slice] = _mm512_loadu_ps(a + slices[first + slice].a) * _mm512_loadu_ps(factors) * scale;
      _mm512_store_ps(to->steps + place_of(slice), values[slice]);
      if (slice % 3 == 2) correction = _mm512_fmadd_ps(values[slice - 2], values[slice - 1], correction);
    }
  }
  return _mm512_reduce_add_ps(correction);
}

void multiply_panel(std::span<const Row> rows, Copies copies, std::span<const Slice> slices,
                    const Balance& balance, const Panel& panel) {
  Chunk chunk;
  chunk.c = panel.c;
  const int64_t blocks = divide_up(std::ssize(rows), kBlockRows);
  chunk.pace = std::min(divide_up(sizeof chunk.b, 2 * kThird * blocks), kCacheLine);
  const RowChunk* a = copies.first;
  for (int64_t first = 0; first < std::ssize(slices); first += kChunkSlices, a += copies.pitch) {
    const int64_t end = std::min(first + kChunkSlices, std::ssize(slices));
    const bool is_last = end == std::ssize(slices);
    chunk.is_first = first == 0;
    chunk.c_factors = is_last ? &balance.c_factors[panel.index * kColumns] : nullptr;
    chunk.ahead = reinterpret_cast<const std::byte*>(is_last ? panel.next_b : panel.b + slices[end].b);
    copy_chunk(chunk, panel.b, slices.subspan(first, end - first), &balance.b_factors[first * kLanes],
               &balance.column_factors[panel.index * kColumns]);
    for (int64_t row = 0; row < std::ssize(rows); row += kBlockRows)
      kBlocks[std::min(kBlockRows, std::ssize(rows) - row) - 1](chunk, a + row, &rows[row]);
  }
}

}  // namespace fg::runtime::paired
