// LIBXSMM generates the innermost loops: a few rows against one panel of columns, summed over a batch. This
// file blocks a GEMM around them, so that a part of B stays in the first-level cache while all rows pass
// it, and the next part is fetched meanwhile. The loops are:
//
//     for each panel of columns           64 columns with AVX-512
//       for each chunk of the depth       usually 32 to 128 rows of B
//         for each block of rows
//           prefetch a few cache lines of the next chunk
//           C[block, panel] += A[block, chunk] · B[chunk, panel]      one call of a microkernel
//
// An open GEMM is told its trip counts at each call. It has microkernels for a few heights and widths, from
// which it composes the live rows and columns, and it takes the depth in small products whose number is a
// microkernel's batch count.
#include "runtime/gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <optional>

#include "runtime/executable_memory.h"
#include "runtime/gemm_blocking.h"
#include "runtime/microkernels.h"
#include "runtime/paired/paired_gemm.h"
#include "runtime/widened_gemm.h"

namespace fg::runtime {
namespace {

/// The limits on the rows of B in one chunk. The largest chunk of an AVX2 panel fills half of a first-level
/// cache. Below the smallest, loading and storing C would take too much of the time.
constexpr int64_t kMostChunkDepth = 128;
constexpr int64_t kLeastChunkDepth = 32;

/// A longer burst of prefetches fills the load queue and stalls the arithmetic.
constexpr int64_t kLinesPerCall = 12;
/// The heights of an open GEMM's blocks of rows, tallest first.
constexpr std::array<int64_t, 8> kOpenHeights{24, 12, 6, 5, 4, 3, 2, 1};
/// A shorter block has too few accumulators to hide the latency of a multiply-add.
constexpr int64_t kLeastFastHeight = 3;

using Offsets = std::vector<unsigned long long>;

/// Converts the strides from elements to words, or returns nothing if one of them is not a whole number of
/// words. LIBXSMM would silently round such a stride down.
std::optional<GemmShape> in_words(GemmShape shape) {
  const int64_t word = word_elements(shape.dtype);
  bool is_whole = true;
  const auto convert = [&](GemmLoop& loop) {
    is_whole &= loop.a % word == 0 && loop.b % word == 0;
    loop.a /= word;
    loop.b /= word;
  };
  convert(shape.rows);
  convert(shape.depth);
  std::ranges::for_each(shape.batches, convert);
  std::ranges::for_each(shape.repeats, convert);
  return is_whole ? std::optional(std::move(shape)) : std::nullopt;
}

/// LIBXSMM refuses an A whose rows overlap, as the windows of a convolution do. Such rows are handled in
/// several interleaved turns. For example, rows of 6 words that start 2 words apart take 3 turns: rows 0, 3,
/// 6, then rows 1, 4, 7, then rows 2, 5, 8.
///
/// Each turn should still have a whole block of rows. Rows that are too long for that are cut into pieces.
int64_t turns_of(const GemmShape& shape) {
  constexpr int64_t kRowsPerTurn = 6;
  constexpr int64_t kLeastPiece = 4;
  const int64_t most = std::max(shape.rows.extent / kRowsPerTurn, divide_up(kLeastPiece, shape.rows.a));
  return std::min({divide_up(shape.depth.extent, shape.rows.a), most, shape.rows.extent});
}

/// The part of the sum that one call computes: a batch of products of equal depth, at the byte offsets `a`
/// and `b`.
struct Chunk {
  int64_t depth = 0;
  Offsets a;
  Offsets b;
  /// The offset in words of the row of B that follows the chunk, where prefetching starts.
  int64_t next_b = 0;
  /// The microkernels, indexed by the kind of panel and then by the kind of row block.
  std::vector<std::vector<Microkernel>> code;
};

/// A RowBlock holds the rows of one call, and a Panel holds its columns. Blocks of the same height, and
/// panels of the same width, have the same `kind` and share their code.
struct RowBlock {
  int64_t a = 0;
  int64_t c = 0;
  size_t kind = 0;
};
struct Panel {
  int64_t column = 0;
  size_t kind = 0;
  /// If the columns are open, the kinds that cover only its first vector, its first two, and so on.
  std::vector<size_t> narrower;
};

template <typename List, typename Element>
size_t find_or_append(List& list, const Element& element) {
  const size_t index = std::ranges::find(list, element) - list.begin();
  if (index == list.size()) list.push_back(element);
  return index;
}

/// A GEMM that runs on LIBXSMM. Its strides are in words, so the same blocking serves every operand type.
class BlockedGemm : public GemmEntry {
 public:
  BlockedGemm(const GemmShape& shape, GemmLevel level)
      : GemmEntry{shape.is_open() ? &run_open : &run},
        shape_(shape),
        blocking_{(level >= GemmLevel::Avx512 ? kAvx512Blocking : kAvx2Blocking).vector_bytes,
                  word_bytes(shape.dtype)},
        turns_(turns_of(shape)) {
    const int64_t block_rows = blocking_.block_rows();
    const int64_t line_words = kCacheLine / blocking_.word_bytes;
    const std::vector<int64_t> widths = cut_columns();
    // Open rows are taken to be half live.
    const int64_t calls =
        divide_up(divide_up(shape.rows.extent, block_rows) * std::ssize(points_of(shape.repeats)),
                  shape.open.rows ? 2 : 1);
    // Packed weights lie in memory in the order in which they are read, so the next chunk can be prefetched.
    // With a single call, as in a product with a vector, the hardware prefetcher does as well.
    const bool fetches =
        calls > 1 && shape.depth.b == shape.columns && blocking_.fits_packed_panel(shape.columns);

    // Only such a GEMM has calls short enough to spread prefetches over.
    if (!fetches) shape_.next_a = 0;

    // Prefetches are issued between calls. With few rows there are few calls, so the chunks must be shallow
    // for the next one to arrive in time.
    const auto depth = static_cast<int64_t>(
        std::bit_floor<uint64_t>(divide_up(calls * kLinesPerCall * line_words * 3 / 2, shape.columns)));
    cut_depth(fetches ? std::clamp(depth, kLeastChunkDepth, kMostChunkDepth) : kMostChunkDepth);
    const int64_t words = fetches ? chunks_.front().depth * std::ssize(chunks_.front().b) * shape.columns : 0;
    lines_ = divide_up(words, line_words);
    if (shape.open.rows) {
      choose_open_heights();
    } else {
      cut_rows(divide_up(lines_, kLinesPerCall), block_rows);
    }
    generate(widths, level);
  }

 private:
  /// What all calls for one chunk and one panel share.
  struct Pass {
    const Chunk* chunk;
    const Microkernel* code;
    unsigned long long count;
    const std::byte* a;
    const std::byte* b;
    std::byte* c;
    const std::byte* ahead;
    int64_t lines_per_call;
    const BlockedGemm* gemm;

    void call(const RowBlock& block) {
      for (int64_t line = 0; line < lines_per_call; ++line, ahead += kCacheLine)
        __builtin_prefetch(ahead, 0, 2);
      const int64_t word_bytes = gemm->blocking_.word_bytes;
      const std::byte* rows = a + block.a * word_bytes;
      if (gemm->shape_.next_a != 0) gemm->prefetch_rows(rows + chunk->a.front(), block, *chunk);
      code[block.kind](b, rows, c + block.c * word_bytes, &count, chunk->b.data(), chunk->a.data());
    }
  };

  /// Prefetches the rows of A that lie `next_a` bytes ahead.
  void prefetch_rows(const std::byte* row, const RowBlock& block, const Chunk& chunk) const {
    const int64_t bytes = chunk.depth * std::ssize(chunk.a) * blocking_.word_bytes;
    for (int64_t left = heights_[block.kind]; left > 0; --left, row += shape_.rows.a * blocking_.word_bytes) {
      for (int64_t byte = 0; byte < bytes; byte += kCacheLine)
        __builtin_prefetch(row + shape_.next_a + byte, 0, 2);
    }
  }

  Pass start_pass(const Chunk& chunk, int64_t column, size_t kind, const std::byte* a, const std::byte* b,
                  std::byte* c, int64_t lines_per_call) const {
    b += column * blocking_.word_bytes;
    return {&chunk,
            chunk.code[kind].data(),
            chunk.a.size(),
            a,
            b,
            c + column * blocking_.word_bytes,
            b + chunk.next_b * blocking_.word_bytes,
            lines_per_call,
            this};
  }

  int64_t lines_per_call(int64_t calls) const {
    return std::min(divide_up(lines_, calls), 4 * kLinesPerCall);
  }

  static void run(const GemmEntry* self, const std::byte* a, const std::byte* b, std::byte* c,
                  const int64_t* /*live*/) {
    const auto& gemm = *static_cast<const BlockedGemm*>(self);
    for (const Panel& panel : gemm.panels_) {
      for (const Chunk& chunk : gemm.chunks_) {
        Pass pass = gemm.start_pass(chunk, panel.column, panel.kind, a, b, c, gemm.lines_per_block_);
        for (const RowBlock& block : gemm.blocks_) pass.call(block);
      }
    }
  }

  static void run_open(const GemmEntry* self, const std::byte* a, const std::byte* b, std::byte* c,
                       const int64_t* live) {
    const auto& gemm = *static_cast<const BlockedGemm*>(self);
    const auto [tallest, lines] =
        gemm.shape_.open.rows ? gemm.pace_open_rows(live) : std::pair(size_t{0}, gemm.lines_per_block_);
    for (const auto& [column, whole_kind, narrower] : gemm.panels_) {
      if (column >= live[kLiveColumns]) break;
      const size_t last_vector =
          narrower.empty() ? 0 : (live[kLiveColumns] - column - 1) / gemm.blocking_.lanes();
      const size_t kind = last_vector < narrower.size() ? narrower[last_vector] : whole_kind;
      int64_t depth_left = live[kLiveDepth];
      for (const Chunk& chunk : gemm.chunks_) {
        Pass pass = gemm.start_pass(chunk, column, kind, a, b, c, lines);
        if (gemm.shape_.open.depth) {
          if (depth_left <= 0) break;
          pass.count = std::min(std::ssize(chunk.a), divide_up(depth_left, chunk.depth));
          depth_left -= chunk.depth * std::ssize(chunk.a);
        }
        for (const RowBlock& block : gemm.blocks_) pass.call(block);
        if (gemm.shape_.open.rows) gemm.run_open_rows(pass, live, tallest);
      }
    }
  }

  /// Returns the tallest kind of block that leaves enough calls to prefetch between, and the lines for each
  /// call. A single call is left to the hardware prefetcher.
  std::pair<size_t, int64_t> pace_open_rows(const int64_t* live) const {
    if (lines_ == 0) return {0, 0};
    int64_t repeats = 1;
    for (size_t index = 0; index < shape_.repeats.size(); ++index) repeats *= live[kLiveRepeats + index];
    const int64_t rows = live[kLiveRows];
    if (repeats == 1 && rows <= blocking_.block_rows()) return {0, 0};
    size_t kind = 0;
    while (heights_[kind] > least_tall_height_ && rows * repeats * kLinesPerCall < heights_[kind] * lines_)
      ++kind;
    return {kind, lines_per_call(std::max<int64_t>(divide_up(rows, heights_[kind]) * repeats, 1))};
  }

  void run_open_rows(Pass& pass, const int64_t* live, size_t tallest) const {
    const GemmLoop& rows = shape_.rows;
    for_each_repeat(shape_.repeats, live + kLiveRepeats, [&](int64_t a, int64_t c) {
      for (int64_t turn = 0; turn < turns_; ++turn) {
        int64_t row = turn;
        int64_t left = turns_ == 1 ? live[kLiveRows] : divide_up(live[kLiveRows] - turn + turns_, turns_) - 1;
        for (size_t kind = tallest; left > 0; left -= heights_[kind]) {
          while (!is_good_cut(heights_[kind], left)) ++kind;
          pass.call({a + row * rows.a, c + row * rows.c, kind});
          row += heights_[kind] * turns_;
        }
      }
    });
  }

  /// Whether to take a block of `height` from `left` rows. Seven rows are cut into 4 and 3, not 6 and 1.
  static bool is_good_cut(int64_t height, int64_t left) {
    return height == left || height == 1 || left - height >= kLeastFastHeight;
  }

  void choose_open_heights() {
    const int64_t most = std::min(divide_up(shape_.rows.extent, turns_), row_reach());
    std::ranges::copy_if(kOpenHeights, std::back_inserter(heights_),
                         [&](int64_t height) { return height <= most; });
    // A narrow panel needs more rows to have enough accumulators.
    const int64_t vectors = divide_up(std::min(shape_.columns, blocking_.panel_columns()), blocking_.lanes());
    least_tall_height_ = std::max<int64_t>(blocking_.block_rows() * kPanelVectors / vectors, 6);
  }

  /// The most rows that one microkernel can address.
  int64_t row_reach() const {
    return std::max<int64_t>(kMostWordsSpanned / (std::max(shape_.rows.a, shape_.rows.c) * turns_), 1);
  }

  /// Returns the width of each kind of panel.
  std::vector<int64_t> cut_columns() {
    const int64_t lanes = blocking_.lanes();
    std::vector<int64_t> widths;
    for (int64_t column = 0; column < shape_.columns;) {
      int64_t width = std::min(blocking_.panel_columns(), shape_.columns - column);
      // With AVX2, LIBXSMM computes the columns after the last whole vector one at a time. It is faster to
      // move the last panel back until it is whole vectors wide, and compute some columns twice.
      if (!blocking_.has_masks() && !shape_.resumes && shape_.columns > lanes && width % lanes != 0) {
        const int64_t whole = divide_up(width, lanes) * lanes;
        width = whole <= shape_.columns ? whole : whole - lanes;
        column = std::min(column, shape_.columns - width);
      }
      Panel& panel = panels_.emplace_back(Panel{column, find_or_append(widths, width)});
      for (int64_t part = lanes; shape_.open.columns && part < width; part += lanes)
        panel.narrower.push_back(find_or_append(widths, part));
      column += width;
    }
    return widths;
  }

  void generate(const std::vector<int64_t>& widths, GemmLevel level) {
    // Chunks of equal depth share their microkernels, unless one overwrites C and the other adds to it.
    const auto kind_of = [&](const Chunk& chunk) {
      return std::pair(chunk.depth, shape_.resumes || &chunk != &chunks_.front());
    };
    std::vector<std::byte> code;
    std::map<std::pair<int64_t, bool>, std::vector<size_t>> starts;
    for (const Chunk& chunk : chunks_) {
      const auto [entry, is_new] = starts.try_emplace(kind_of(chunk));
      if (!is_new) continue;
      const auto [depth, adds] = entry->first;
      for (const int64_t width : widths) {
        for (const int64_t height : heights_) {
          entry->second.push_back(append_microkernel(
              code, shape_.dtype, {height, shape_.rows.a * turns_, 0, shape_.rows.c * turns_},
              {depth, 1, shape_.depth.b}, width, adds, level));
        }
      }
    }
    if (code.empty()) return;

    code_ = make_executable(code);
    for (Chunk& chunk : chunks_) {
      auto start = starts.at(kind_of(chunk)).begin();
      chunk.code.assign(widths.size(), std::vector<Microkernel>(heights_.size()));
      for (std::vector<Microkernel>& panel : chunk.code) {
        for (Microkernel& microkernel : panel)
          microkernel = reinterpret_cast<Microkernel>(code_.get() + *start++);
      }
    }
  }

  void cut_depth(int64_t wanted) {
    int64_t most = std::clamp<int64_t>(kMostWordsSpanned / shape_.depth.b, 1, wanted * 3 / 2);
    if (turns_ < shape_.rows.extent) most = std::min(most, turns_ * shape_.rows.a);
    const int64_t even =
        divide_up(shape_.depth.extent, divide_up(shape_.depth.extent, std::min(most, wanted)));
    const int64_t size = shape_.open.depth
                             ? static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(kTermStep, most)))
                         : shape_.depth.extent <= most ? shape_.depth.extent
                                                       : even;
    for (const GemmLoop& batch : points_of(shape_.batches)) {
      for (int64_t start = 0; start < shape_.depth.extent; start += size) {
        const int64_t depth = std::min(size, shape_.depth.extent - start);
        const bool fits = !chunks_.empty() && chunks_.back().depth == depth &&
                          depth * std::ssize(chunks_.back().a) + depth <= wanted * 3 / 2;
        Chunk& chunk = fits ? chunks_.back() : chunks_.emplace_back(Chunk{depth});
        chunk.a.push_back((batch.a + start) * blocking_.word_bytes);
        chunk.b.push_back((batch.b + start * shape_.depth.b) * blocking_.word_bytes);
        chunk.next_b = batch.b + (start + depth) * shape_.depth.b;
      }
    }
  }

  /// Cuts the rows into roughly `calls` or more blocks, whose heights are multiples of `unit` where possible.
  void cut_rows(int64_t calls, int64_t unit) {
    const std::vector<GemmLoop> repeats = points_of(shape_.repeats);

    const int64_t wanted = shape_.rows.extent * std::ssize(repeats) / std::max<int64_t>(calls, 1);
    const int64_t reach = row_reach();
    const int64_t size = std::min(std::max(wanted / unit, int64_t{1}) * unit, reach);
    for (const GemmLoop& repeat : repeats) {
      for (int64_t turn = 0; turn < turns_; ++turn) {
        int64_t row = turn;
        for (int64_t left = divide_up(shape_.rows.extent - turn, turns_); left > 0;) {
          // A short last block has too few accumulators to hide the latency of a multiply-add, so it is
          // merged with the block before it.
          const int64_t rows = left < size + unit && left <= reach ? left : std::min(size, left);
          blocks_.push_back({repeat.a + row * shape_.rows.a, repeat.c + row * shape_.rows.c,
                             find_or_append(heights_, rows)});
          row += rows * turns_;
          left -= rows;
        }
      }
    }
    lines_per_block_ = lines_per_call(std::ssize(blocks_));
  }

  GemmShape shape_;
  GemmBlocking blocking_;
  int64_t turns_;
  /// The cache lines of a chunk of B, if they are prefetched.
  int64_t lines_ = 0;
  std::vector<Panel> panels_;
  std::vector<Chunk> chunks_;
  /// The height of each kind of block.
  std::vector<int64_t> heights_;
  /// Rows that are not open are cut once and for all.
  std::vector<RowBlock> blocks_;
  int64_t lines_per_block_ = 0;
  /// Open rows are not cut below this height just to gain calls.
  int64_t least_tall_height_ = 0;
  std::shared_ptr<std::byte> code_;
};

}  // namespace

bool has_instructions(DType operands, GemmLevel level) {
  // Without these instruction sets, LIBXSMM is of no use for narrow operands. On AVX2 it generates no code.
  // On plain AVX-512 its bf16 is slower than widening, and its int8 saturates.
  level = usable_level(level);
  if (operands == DType::I8) return level == GemmLevel::AvxVnni || level >= GemmLevel::Avx512Vnni;
  return operands != DType::BF16 || level >= GemmLevel::Avx512Bf16;
}

std::shared_ptr<const GemmEntry> make_gemm(const GemmShape& shape, GemmLevel level) {
  if (shape.pairs || shape.panels.extent > 1) {
    // An exported library may run on a CPU whose additions would compete with its multiply-adds.
    GemmShape here = shape;
    here.pairs &= __builtin_cpu_is("amd") != 0;
    return make_paired_gemm(here, level);
  }
  const std::optional<GemmShape> words = in_words(shape);
  if (shape.dtype == DType::I8 && usable_level(level) == GemmLevel::AvxVnni) return make_vnni_gemm(shape);
  if (!words || !has_instructions(shape.dtype, level)) return make_widened_gemm(shape);
  return std::make_shared<BlockedGemm>(*words, usable_level(level));
}

}  // namespace fg::runtime
