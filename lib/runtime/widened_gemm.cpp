// A GEMM of bf16 or int8 operands for CPUs that cannot multiply them directly. Each 32-bit word of an operand
// is split into two halves, and each half is widened to fill a lane: a bf16 becomes a float, and two bytes
// become two i16, whose products cannot saturate. A chunk of B is widened once, onto the stack, and is then
// multiplied by a few widened rows of A at a time. AVX-VNNI, which LIBXSMM does not know, takes the same
// loops with whole words.
#include "runtime/widened_gemm.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <utility>

#include "runtime/gemm_blocking.h"

// AVX2 is enabled for single functions and not with a compiler option, because the inline functions of the
// standard library that this file instantiates must still run on any CPU.
#define FG_AVX2 __attribute__((target("avx2,fma")))

namespace fg::runtime {
namespace {

constexpr int64_t kLanes = kAvx2Blocking.lanes();
constexpr int64_t kVectorBytes = kAvx2Blocking.vector_bytes;
/// A widened chunk of this many words by a panel's columns fills half of a first-level cache.
constexpr int64_t kChunkWords = 64;
/// The register block is 6 rows by 2 vectors. Its twelve accumulators leave four registers for the operands.
constexpr int64_t kBlockRows = 6;
constexpr int64_t kBlockVectors = 2;
/// A longer burst of prefetches fills the load queue and stalls the arithmetic.
constexpr int64_t kMostLinesPerBlock = 32;

// Each of these structs widens one type of operand. `spread` widens both halves of four words, in order, and
// `half` widens one half of each of eight words.

struct Bfloat16 {
  static constexpr int kParts = 2;
  FG_AVX2 static __m256i spread(__m128i words) { return _mm256_slli_epi32(_mm256_cvtepu16_epi32(words), 16); }
  FG_AVX2 static __m256i half(__m256i words, int which) {
    return _mm256_slli_epi32(which == 0 ? words : _mm256_srli_epi32(words, 16), 16);
  }
  FG_AVX2 static __m256i multiply_add(__m256i a, __m256i b, __m256i sum) {
    return _mm256_castps_si256(
        _mm256_fmadd_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), _mm256_castsi256_ps(sum)));
  }
};

struct Int8 {
  static constexpr int kParts = 2;
  FG_AVX2 static __m256i spread(__m128i words) { return _mm256_cvtepu8_epi16(words); }
  FG_AVX2 static __m256i half(__m256i words, int which) {
    // Each byte goes to the top of an i16, and the shift extends its sign.
    const __m256i starts =
        _mm256_setr_epi32(0, 0x04000400, 0x08000800, 0x0c000c00, 0, 0x04000400, 0x08000800, 0x0c000c00);
    const __m256i positions =
        _mm256_add_epi32(starts, _mm256_set1_epi32(which == 0 ? 0x01000000 : 0x03000200));
    return _mm256_srai_epi16(_mm256_shuffle_epi8(words, positions), 8);
  }
  FG_AVX2 static __m256i multiply_add(__m256i a, __m256i b, __m256i sum) {
    return _mm256_add_epi32(sum, _mm256_madd_epi16(a, b));
  }
};

/// The instruction is in assembly, so that the loops around it need no other target than AVX2.
struct Int8Words {
  static constexpr int kParts = 1;
  FG_AVX2 static __m256i half(__m256i words, int /*which*/) { return words; }
  FG_AVX2 static __m256i multiply_add(__m256i a, __m256i b, __m256i sum) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
};

FG_AVX2 __m256i first_lanes(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/// Touches only the first `words`. The other lanes are zero.
FG_AVX2 __m256i load(const std::byte* from, int64_t words) {
  if (words >= kLanes) return _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from));
  return _mm256_maskload_epi32(reinterpret_cast<const int*>(from), first_lanes(words));
}

FG_AVX2 void store(std::byte* to, int64_t words, __m256i vector) {
  if (words >= kLanes) {
    _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to), vector);
  } else {
    _mm256_maskstore_epi32(reinterpret_cast<int*>(to), first_lanes(words), vector);
  }
}

// Offsets are in bytes from here on.

/// Consecutive words of the depth.
struct Run {
  int64_t a = 0;
  int64_t b = 0;
  int64_t words = 0;
};

struct Chunk {
  std::vector<Run> runs;
  int64_t words = 0;
};

struct Row {
  int64_t a = 0;
  int64_t c = 0;
};

/// Rows of C, and the widened operands that they sum. Widening a run of A may write past its end.
struct Block {
  alignas(kCacheLine) std::array<std::array<std::array<int32_t, kLanes>, kPanelVectors>, 2 * kChunkWords> b;
  std::array<std::array<int32_t, 2 * (kChunkWords + kLanes)>, kBlockRows> a;
  std::array<std::byte*, kBlockRows> c;
  int64_t steps;
  int64_t columns;
  bool adds;
};

template <typename Arithmetic, int64_t kRows, int64_t kVectors>
FG_AVX2 void multiply_vectors(const Block& block, int64_t first) {
  __m256i sums[kRows][kVectors] =
      {};  // NOLINT(modernize-avoid-c-arrays): std::array would drop the alignment.
  const int64_t columns = block.columns - first * kLanes;
#pragma GCC unroll 12
  for (int64_t index = 0; index < kRows * kVectors; ++index) {
    const int64_t row = index / kVectors;
    const int64_t vector = index % kVectors;
    if (block.adds)
      sums[row][vector] = load(block.c[row] + (first + vector) * kVectorBytes, columns - vector * kLanes);
  }
  for (int64_t step = 0; step < block.steps; ++step) {
#pragma GCC unroll 12
    for (int64_t index = 0; index < kRows * kVectors; ++index) {
      const int64_t row = index / kVectors;
      const int64_t vector = index % kVectors;
      const __m256i b = _mm256_load_si256(reinterpret_cast<const __m256i*>(&block.b[step][first + vector]));
      sums[row][vector] =
          Arithmetic::multiply_add(_mm256_set1_epi32(block.a[row][step]), b, sums[row][vector]);
    }
  }
#pragma GCC unroll 12
  for (int64_t index = 0; index < kRows * kVectors; ++index) {
    const int64_t row = index / kVectors;
    const int64_t vector = index % kVectors;
    store(block.c[row] + (first + vector) * kVectorBytes, columns - vector * kLanes, sums[row][vector]);
  }
}

/// For `rows` of up to `kRows`.
template <typename Arithmetic, int64_t kRows = kBlockRows>
FG_AVX2 void multiply(const Block& block, int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply<Arithmetic, kRows - 1>(block, rows);
  }
  const int64_t vectors = divide_up(block.columns, kLanes);
  for (int64_t first = 0; first + kBlockVectors <= vectors; first += kBlockVectors)
    multiply_vectors<Arithmetic, kRows, kBlockVectors>(block, first);
  if (vectors % kBlockVectors != 0) multiply_vectors<Arithmetic, kRows, 1>(block, vectors - 1);
}

template <typename Arithmetic>
class WidenedGemm : public GemmEntry {
 public:
  explicit WidenedGemm(const GemmShape& shape)
      : GemmEntry{&run},
        columns_(shape.columns),
        b_pitch_(shape.depth.b * size_of(shape.dtype)),
        resumes_(shape.resumes),
        has_open_depth_(shape.open.depth) {
    const int64_t bytes = size_of(shape.dtype);
    for (const GemmLoop& batch : points_of(shape.batches)) {
      for (int64_t start = 0; start < shape.depth.extent;) {
        if (chunks_.empty() || chunks_.back().words == kChunkWords) chunks_.emplace_back();
        Chunk& chunk = chunks_.back();
        const int64_t words = std::min(kChunkWords - chunk.words, shape.depth.extent - start);
        chunk.runs.push_back(
            {batch.a * bytes + start * kWordBytes, batch.b * bytes + start * b_pitch_, words});
        chunk.words += words;
        start += words;
      }
    }
    // Open rows are listed for one repeat alone, so that the live ones are at the front.
    std::vector<GemmLoop> rows;
    (shape.open.rows ? open_repeats_ : rows) = shape.repeats;
    rows.push_back(shape.rows);
    for (const GemmLoop& row : points_of(rows)) rows_.push_back({row.a * bytes, row.c * kWordBytes});
    for (GemmLoop& repeat : open_repeats_)
      repeat = {repeat.extent, repeat.a * bytes, 0, repeat.c * kWordBytes};
    has_open_rows_ = shape.open.rows;
  }

 private:
  FG_AVX2 static void run(const GemmEntry* self, const std::byte* a, const std::byte* b, std::byte* c,
                          const int64_t* live) {
    const auto& gemm = *static_cast<const WidenedGemm*>(self);
    const int64_t columns = live != nullptr ? live[kLiveColumns] : gemm.columns_;
    Block block;
    for (int64_t column = 0; column < columns; column += kAvx2Blocking.panel_columns()) {
      block.columns = std::min(kAvx2Blocking.panel_columns(), columns - column);
      block.adds = gemm.resumes_;
      int64_t words_left = gemm.has_open_depth_ ? live[kLiveDepth] : std::numeric_limits<int64_t>::max();
      for (const Chunk& chunk : gemm.chunks_) {
        if (words_left <= 0) break;
        block.steps = Arithmetic::kParts * std::min(chunk.words, words_left);
        const std::byte* panel = b + column * kWordBytes;
        gemm.widen_b(chunk, panel, block);
        const auto run_rows = [&](int64_t a_offset, int64_t c_offset) {
          const auto rows =
              std::span(gemm.rows_).first(gemm.has_open_rows_ ? live[kLiveRows] : gemm.rows_.size());
          if (!rows.empty())
            gemm.run_chunk(chunk, block, rows, a + a_offset, panel, c + c_offset + column * kWordBytes);
        };
        for_each_repeat(gemm.open_repeats_, gemm.has_open_rows_ ? live + kLiveRepeats : nullptr, run_rows);
        block.adds = true;
        words_left -= chunk.words;
      }
    }
  }

  FG_AVX2 void run_chunk(const Chunk& chunk, Block& block, std::span<const Row> all_rows, const std::byte* a,
                         const std::byte* b, std::byte* c) const {
    const int64_t blocks = divide_up(std::ssize(all_rows), kBlockRows);
    // Packed weights lie in memory in the order in which they are read, so the next chunk can be prefetched.
    const std::byte* ahead = b + chunk.runs.back().b + chunk.runs.back().words * b_pitch_;
    const int64_t lines =
        b_pitch_ != columns_ * kWordBytes
            ? 0
            : std::min(divide_up(chunk.words * b_pitch_, blocks * kCacheLine), kMostLinesPerBlock);
    // The rows are divided evenly among the blocks, because a short block has too few accumulators to hide
    // the latency of a multiply-add.
    const int64_t least = std::ssize(all_rows) / blocks;
    const int64_t longer = std::ssize(all_rows) % blocks;
    const Row* next = all_rows.data();
    for (int64_t number = 0; number < blocks; ++number) {
      for (int64_t line = 0; line < lines; ++line, ahead += kCacheLine) __builtin_prefetch(ahead, 0, 2);
      const int64_t rows = least + (number < longer ? 1 : 0);
      for (int64_t row = 0; row < rows; ++row, ++next) {
        widen_a(chunk, a + next->a, block.a[row].data());
        block.c[row] = c + next->c;
      }
      multiply<Arithmetic>(block, rows);
    }
  }

  FG_AVX2 static void widen_a(const Chunk& chunk, const std::byte* a, int32_t* lanes) {
    for (const auto& [start, b, words] : chunk.runs) {
      for (int64_t word = 0; word < words; word += kLanes) {
        const __m256i narrow = load(a + start + word * kWordBytes, words - word);
        auto* wide = reinterpret_cast<__m256i_u*>(lanes + Arithmetic::kParts * word);
        if constexpr (Arithmetic::kParts == 1) {
          _mm256_storeu_si256(wide, narrow);
        } else {
          _mm256_storeu_si256(wide, Arithmetic::spread(_mm256_castsi256_si128(narrow)));
          _mm256_storeu_si256(wide + 1, Arithmetic::spread(_mm256_extracti128_si256(narrow, 1)));
        }
      }
      lanes += Arithmetic::kParts * words;
    }
  }

  FG_AVX2 void widen_b(const Chunk& chunk, const std::byte* b, Block& block) const {
    const int64_t columns = block.columns;
    int64_t step = 0;
    for (const auto& [a, start, words] : chunk.runs) {
      const std::byte* row = b + start;
      for (const int64_t end = step + Arithmetic::kParts * words; step < end;
           step += Arithmetic::kParts, row += b_pitch_) {
        for (int64_t vector = 0; vector * kLanes < columns; ++vector) {
          const __m256i narrow = load(row + vector * kVectorBytes, columns - vector * kLanes);
          for (int which = 0; which < Arithmetic::kParts; ++which) {
            _mm256_store_si256(reinterpret_cast<__m256i*>(&block.b[step + which][vector]),
                               Arithmetic::half(narrow, which));
          }
        }
      }
    }
  }

  int64_t columns_;
  int64_t b_pitch_;
  bool resumes_;
  bool has_open_depth_;
  bool has_open_rows_ = false;
  std::vector<GemmLoop> open_repeats_;
  std::vector<Chunk> chunks_;
  std::vector<Row> rows_;
};

}  // namespace

std::shared_ptr<const GemmEntry> make_widened_gemm(const GemmShape& shape) {
  if (shape.dtype == DType::I8) return std::make_shared<WidenedGemm<Int8>>(shape);
  return std::make_shared<WidenedGemm<Bfloat16>>(shape);
}

std::shared_ptr<const GemmEntry> make_vnni_gemm(const GemmShape& shape) {
  return std::make_shared<WidenedGemm<Int8Words>>(shape);
}

}  // namespace fg::runtime
