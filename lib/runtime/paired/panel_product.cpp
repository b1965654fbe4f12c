#include "runtime/paired/panel_product.h"

#include <algorithm>

namespace fg::runtime::paired {
namespace {

/// A block has 16 accumulators. With 11 vectors of B and 5 for the operands, that fills the registers.
constexpr int64_t kBlockRows = 4;
/// The lines of the next chunk that are prefetched in every two steps.
constexpr int64_t kPrefetches = 2;

using Vectors = __m512[kPanelVectors];

/// A chunk of a panel of B, and what the blocks of rows need with it.
struct Chunk {
  const float* b;
  int64_t slices;
  bool is_first;
  bool is_last;
  /// The next line to prefetch, and the bytes from each prefetch to the next.
  const std::byte* ahead;
  int64_t pace;
  /// These are for the panel's columns.
  const float* corrections;
  const float* c_factors;
  int64_t c;
  bool resumes;
};

/// The factors begin with the chunk's first step and the panel's first column.
FG_AVX512 void scale_chunk(const Chunk& chunk, const float* b_factors, const float* column_factors,
                           PanelRow* scaled) {
  Vectors factors;
  for (int64_t vector = 0; vector < kPanelVectors; ++vector)
    factors[vector] = _mm512_loadu_ps(column_factors + vector * kLanes);
  const float* from = chunk.b;
  for (const float factor : std::span(b_factors, chunk.slices * kLanes)) {
    for (int64_t vector = 0; vector < kPanelVectors; ++vector, from += kLanes)
      scaled->vectors[vector] = _mm512_loadu_ps(from) * factors[vector] * factor;
    ++scaled;
  }
}

/// Adds three steps of one row to its sums. The last vector of B is read from memory, at `spilled`.
///
/// This is assembly because every register is in use, and because only this order keeps all four units busy.
template <bool kSubtracts>
[[gnu::always_inline]] FG_AVX512 inline void add_triple(Vectors& sums, const float* a, const Vectors (&b)[3],
                                                        const __m512_u& spilled) {
  __m512 as[3];
  __m512 left;
  __m512 right;
#pragma GCC unroll 3
  for (int64_t slice = 0; slice < 3; ++slice)
    asm volatile("vbroadcastss %1, %0" : "=v"(as[slice]) : "m"(a[slice * kLanes]));
#pragma GCC unroll 4
  for (int64_t vector = 0; vector < kPanelVectors; ++vector) {
    if constexpr (kSubtracts) {
      asm volatile("vsubps %2, %1, %0" : "=v"(left) : "v"(as[0]), "v"(b[1][vector]));
      asm volatile("vsubps %2, %1, %0" : "=v"(right) : "v"(b[0][vector]), "v"(as[1]));
    } else {
      asm volatile("vaddps %2, %1, %0" : "=v"(left) : "v"(as[0]), "v"(b[1][vector]));
      asm volatile("vaddps %2, %1, %0" : "=v"(right) : "v"(b[0][vector]), "v"(as[1]));
    }
    if (vector + 1 < kPanelVectors) {
      asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sums[vector]) : "v"(as[2]), "v"(b[2][vector]));
    } else {
      asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sums[vector]) : "v"(as[2]), "m"(spilled));
    }
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sums[vector]) : "v"(left), "v"(right));
  }
}

/// Takes one step of each of three slices, for all rows of a block.
template <int64_t kStep, size_t kRows>
[[gnu::always_inline]] FG_AVX512 inline void add_step(Vectors (&sums)[kRows], const float* a,
                                                      const float* b) {
  constexpr int64_t kLoaded = 3 * kPanelVectors - 1;
  const auto at = [&](int64_t index) {
    return reinterpret_cast<const __m512_u*>(b + (kStep + index % 3 * kLanes) * kColumns +
                                             index / 3 * kLanes);
  };
  Vectors weights[3];
#pragma GCC unroll 11
  for (int64_t index = 0; index < kLoaded; ++index)
    asm volatile("vmovups %1, %0" : "=v"(weights[index % 3][index / 3]) : "m"(*at(index)));
#pragma GCC unroll 4
  for (size_t row = 0; row < kRows; ++row)
    add_triple<(sign_of(kStep) < 0)>(sums[row], a + row * kChunkDepth + kStep, weights, *at(kLoaded));
}

/// Subtracts the corrections, undoes the scales, and writes the row of C.
[[gnu::always_inline]] FG_AVX512 inline void finish_row(const Chunk& chunk, const Row row,
                                                        const Vectors& sums) {
  float* c = row.c + chunk.c;
#pragma GCC unroll 4
  for (int64_t vector = 0; vector < kPanelVectors; ++vector, c += kLanes) {
    const __m512 correction = _mm512_loadu_ps(chunk.corrections + vector * kLanes) + row.correction;
    // Adding +0 gives a column of zeros the sign that the direct sum has.
    _mm512_storeu_ps(c, _mm512_fmadd_ps((sums[vector] - correction) * row.scale,
                                        _mm512_loadu_ps(chunk.c_factors + vector * kLanes),
                                        _mm512_maskz_loadu_ps(chunk.resumes ? ~0 : 0, c)));
  }
}

template <int64_t kRows>
[[gnu::always_inline]] FG_AVX512 inline void multiply_block(Chunk& chunk, const RowChunk* copies,
                                                            const Row* rows, PanelRow* partial_sums) {
  Vectors sums[kRows]{};
  const float* a = copies->steps;
  const float* b = chunk.b;
  int64_t slices = chunk.slices;
#pragma GCC unroll 1
  for (; slices >= 3; slices -= 3, a += 2 * kLanes, b += 2 * kLanes * kColumns) {
#pragma GCC unroll 1
    for (const float* end = a + kLanes; a != end; a += 2, b += 2 * kColumns) {
      for (int64_t line = 0; line < kPrefetches; ++line) __builtin_prefetch(chunk.ahead + line * chunk.pace);
      chunk.ahead += kPrefetches * chunk.pace;
      add_step<0>(sums, a, b);
      add_step<1>(sums, a, b);
    }
  }
#pragma GCC unroll 1
  for (const float* end = a + slices * kLanes; a != end; ++a, b += kColumns) {
#pragma GCC unroll 16
    for (int64_t index = 0; index < kRows * kPanelVectors; ++index) {
      const int64_t row = index / kPanelVectors;
      const int64_t vector = index % kPanelVectors;
      sums[row][vector] = _mm512_fmadd_ps(_mm512_set1_ps(a[row * kChunkDepth]),
                                          _mm512_loadu_ps(b + vector * kLanes), sums[row][vector]);
    }
  }

  if (!chunk.is_first) {
#pragma GCC unroll 16
    for (int64_t index = 0; index < kRows * kPanelVectors; ++index)
      sums[index / kPanelVectors][index % kPanelVectors] +=
          partial_sums[index / kPanelVectors].vectors[index % kPanelVectors];
  }
  if (chunk.is_last) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < kRows; ++row) finish_row(chunk, rows[row], sums[row]);
    return;
  }
#pragma GCC unroll 16
  for (int64_t index = 0; index < kRows * kPanelVectors; ++index)
    partial_sums[index / kPanelVectors].vectors[index % kPanelVectors] =
        sums[index / kPanelVectors][index % kPanelVectors];
}

/// Takes blocks of `kRows` while it can, and then shorter ones.
template <int64_t kRows = kBlockRows>
FG_AVX512 void multiply_chunk(const Chunk& shared, const RowChunk* copies, std::span<const Row> rows,
                              PanelRow* partial_sums) {
  Chunk chunk = shared;  // No store can change a copy, so its fields stay in registers.
  for (; rows.size() >= kRows; rows = rows.subspan(kRows), copies += kRows, partial_sums += kRows)
    multiply_block<kRows>(chunk, copies, rows.data(), partial_sums);
  if constexpr (kRows > 1) {
    if (!rows.empty()) multiply_chunk<kRows - 1>(chunk, copies, rows, partial_sums);
  }
}

}  // namespace

void multiply_panel(std::span<const Row> rows, Copies copies, const Balance& balance, const Panel& panel,
                    PanelRow* partial_sums) {
  PanelRow scaled[kChunkDepth];
  const int64_t prefetches = divide_up(std::ssize(rows), kBlockRows) * kChunkDepth / 6 * kPrefetches;
  const int64_t column = panel.index * kColumns;
  Chunk chunk{.pace = std::min(divide_up(sizeof scaled, prefetches), kCacheLine),
              .corrections = &balance.corrections[column],
              .c_factors = &balance.c_factors[column],
              .c = panel.c,
              .resumes = panel.resumes};
  for (int64_t first = 0; first < panel.depth; first += kChunkDepth, copies.first += copies.pitch) {
    const int64_t end = std::min(first + kChunkDepth, panel.depth);
    chunk.b = panel.b + first * kColumns;
    chunk.slices = (end - first) / kLanes;
    chunk.is_first = first == 0;
    chunk.is_last = end == panel.depth;
    chunk.ahead = reinterpret_cast<const std::byte*>(chunk.is_last ? panel.next_b : panel.b + end * kColumns);
    if (!balance.is_even) {
      scale_chunk(chunk, &balance.b_factors[first], &balance.column_factors[column], scaled);
      chunk.b = reinterpret_cast<const float*>(scaled);
    }
    multiply_chunk(chunk, copies.first, rows, partial_sums);
  }
}

}  // namespace fg::runtime::paired
