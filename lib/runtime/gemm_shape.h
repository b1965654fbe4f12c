#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "support/arithmetic.h"
#include "support/dtype.h"

namespace fg::runtime {

constexpr int64_t kWordBytes = 4;

/// One loop of a GEMM: its trip count, and its stride in elements through each of the matrices A, B and C.
struct GemmLoop {
  int64_t extent = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;

  auto operator<=>(const GemmLoop&) const = default;
};

/// One vector lane multiplies a word of A by a word of B, and holds one element of C. A word has 32 bits,
/// except in f64.
constexpr int64_t word_bytes(DType operands) { return operands == DType::F64 ? 8 : kWordBytes; }
/// How many operands fit in a word: one float, two bf16 or four bytes.
constexpr int64_t word_elements(DType operands) { return word_bytes(operands) / size_of(operands); }

/// A sum that stops at a count which is known only at run time may go on to the next multiple of this.
constexpr int64_t kTermStep = 16;

/// Which loops of a GEMM may stop early. An open depth is the only loop that is summed over.
struct OpenLoops {
  bool columns = false;
  bool depth = false;
  /// The rows, or any of their repeats.
  bool rows = false;

  auto operator<=>(const OpenLoops&) const = default;
};

/// The places of the loops in `GemmShape::live_loops`. The repeats come last.
enum LiveLoop : uint8_t { kLiveColumns, kLiveDepth, kLiveRows, kLiveRepeats };

/// A batch-reduce GEMM of row-major matrices: `C[rows, columns] = Σ A[rows, depth] · B[depth, columns]`. The
/// entries of A and B are words, and the product of two words is the dot product of their elements.
struct GemmShape {
  /// The element type of B: f32 or f64, or else bf16 or i8 for a product that accumulates in a wider type.
  DType dtype = DType::F32;
  /// The loop over the rows of A and C. Its stride through B is 0.
  GemmLoop rows;
  /// The loop that is summed over. Its stride is one word through A, and 0 through C.
  GemmLoop depth;
  int64_t columns = 1;
  /// Further loops that are summed over, such as the taps of a filter. Their stride through C is 0.
  std::vector<GemmLoop> batches;
  /// Further loops over blocks of rows that are multiplied by the same B, such as the rows of an image. Their
  /// stride through B is 0.
  std::vector<GemmLoop> repeats;
  /// Whether the product is added to C instead of overwriting it.
  bool resumes = false;
  OpenLoops open;
  /// A further loop over panels of B and C that are multiplied by the same A. Its stride through A is 0.
  GemmLoop panels;
  /// Whether it may use paired products. The memory of B must then never change.
  bool pairs = false;
  /// The bytes from A to what is prefetched during this call, such as the A of the next tile, or else 0.
  int64_t next_a = 0;

  bool is_open() const { return open != OpenLoops(); }
  /// The loops for which each call of an open GEMM gives a trip count.
  std::vector<GemmLoop> live_loops() const;

  /// The loop over the elements within one word.
  GemmLoop word_loop() const { return {word_elements(dtype), 1, 1, 0}; }
  GemmLoop column_loop() const { return {columns, 0, word_elements(dtype), 1}; }
  auto operator<=>(const GemmShape&) const = default;
};

/// Lists every iteration of the loop nest. The fields `a`, `b` and `c` of each result are its offsets into
/// the matrices.
std::vector<GemmLoop> points_of(const std::vector<GemmLoop>& loops);

/// Calls `visit(a, c)` with the offsets of each live iteration of the repeats, whose trip counts are
/// `counts`.
template <typename Visit>
void for_each_repeat(std::span<const GemmLoop> repeats, const int64_t* counts, const Visit& visit,
                     int64_t a = 0, int64_t c = 0) {
  if (repeats.empty()) return visit(a, c);
  for (int64_t step = 0; step < *counts; ++step)
    for_each_repeat(repeats.subspan(1), counts + 1, visit, a + step * repeats.front().a,
                    c + step * repeats.front().c);
}

/// Writes the shapes as one list of integers, which a program table can hold and C source can spell.
std::vector<int64_t> encode_shapes(std::span<const GemmShape> shapes);
/// Reverses `encode_shapes`.
std::vector<GemmShape> decode_shapes(std::span<const int64_t> numbers);

}  // namespace fg::runtime
