// LIBXSMM generates the innermost loops: a few rows against one panel of columns, summed over a batch. This
// file blocks a GEMM around them, so that a part of B stays in the first-level cache while all rows pass
// it, and the next part is fetched meanwhile.
#include "runtime/gemm.h"

#include <libxsmm.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string>

namespace fg::runtime {
namespace {

/// The rows of B in one chunk. The most fill half of a first-level cache with AVX2's panels. Below the least,
/// loading and storing C would take too large a share.
constexpr int64_t kMostChunkDepth = 128;
constexpr int64_t kLeastChunkDepth = 32;
constexpr int64_t kLineFloats = 16;
/// A longer burst of prefetches fills the load queue and stalls the arithmetic.
constexpr int64_t kLinesPerCall = 12;
/// LIBXSMM computes byte offsets in 32 bits, and does not check them.
constexpr int64_t kMostFloatsSpanned = int64_t{1} << 28;

using Microkernel = libxsmm_smmfunction_reducebatch_offs;
using Offsets = std::vector<unsigned long long>;

int64_t divide_up(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }

struct Initialization {
  Initialization() {
    // LIBXSMM sets this variable, which would pin the host program and its children to one core.
    const bool was_bound = std::getenv("OMP_PROC_BIND") != nullptr;
    libxsmm_init();
    if (!was_bound) unsetenv("OMP_PROC_BIND");
    best_target = libxsmm_get_target_archid();
  }

  int best_target = 0;
  /// The target is a global of the library.
  std::mutex dispatching;
};

/// LIBXSMM is column-major, so it sees the transposed product: B is its first operand.
Microkernel dispatch(GemmLoop rows, GemmLoop depth, int64_t columns, bool adds, int64_t vector_bytes) {
  static Initialization library;
  const auto narrow = [](int64_t number) { return static_cast<libxsmm_blasint>(number); };
  const libxsmm_blasint b_pitch = narrow(depth.extent > 1 ? depth.b : columns);
  const libxsmm_blasint a_pitch = narrow(rows.extent > 1 ? rows.a : depth.extent);
  const libxsmm_blasint c_pitch = narrow(rows.extent > 1 ? rows.c : columns);
  const float alpha = 1;
  const float beta = adds ? 1 : 0;
  const int flags = 0;
  // Left to its default, the environment could choose a prefetch mode that takes other arguments.
  const int prefetch = 0;
  const std::scoped_lock lock(library.dispatching);
  libxsmm_set_target_archid(vector_bytes < 64 ? std::min(library.best_target, LIBXSMM_X86_AVX2)
                                              : library.best_target);
  const Microkernel code =
      libxsmm_smmdispatch_reducebatch_offs(narrow(columns), narrow(rows.extent), narrow(depth.extent),
                                           &b_pitch, &a_pitch, &c_pitch, &alpha, &beta, &flags, &prefetch);
  if (code == nullptr) {
    throw std::runtime_error("LIBXSMM has no code for a GEMM of " + std::to_string(rows.extent) + "x" +
                             std::to_string(depth.extent) + "x" + std::to_string(columns));
  }
  return code;
}

/// Every point of `loops`, as offsets into each matrix.
std::vector<GemmLoop> points_of(const std::vector<GemmLoop>& loops) {
  std::vector<GemmLoop> points(1);
  for (const GemmLoop& loop : loops) {
    std::vector<GemmLoop> finer;
    for (const GemmLoop& point : points) {
      for (int64_t step = 0; step < loop.extent; ++step)
        finer.push_back({1, point.a + step * loop.a, point.b + step * loop.b, point.c + step * loop.c});
    }
    points = std::move(finer);
  }
  return points;
}

/// A part of the sum: a batch of products of one depth.
struct Chunk {
  int64_t depth = 0;
  Offsets a;
  Offsets b;
  /// Where the part of B after this one starts, if B is packed.
  int64_t next_b = 0;
  /// By whether the panel is the ragged last one, then by the kind of row block.
  std::array<std::vector<Microkernel>, 2> code;
};

/// Rows that go into one call.
struct RowBlock {
  int64_t a = 0;
  int64_t c = 0;
  /// Blocks of one kind have as many rows.
  size_t kind = 0;
};

class BlockedGemm : public GemmEntry {
 public:
  BlockedGemm(const GemmShape& shape, int64_t vector_bytes)
      : GemmEntry{&run}, columns_(shape.columns), panel_(vector_bytes) {
    const bool is_packed = shape.depth.b == columns_ && columns_ <= panel_;
    const int64_t block_rows = vector_bytes == 64 ? 6 : 3;
    // Few rows make few calls, between which only a shallow chunk can be fetched.
    const int64_t calls = divide_up(shape.rows.extent, block_rows) * std::ssize(points_of(shape.repeats));
    const auto fetched = static_cast<int64_t>(
        std::bit_floor<uint64_t>(divide_up(calls * kLinesPerCall * kLineFloats * 3 / 2, columns_)));
    cut_depth(shape, is_packed ? std::clamp(fetched, kLeastChunkDepth, kMostChunkDepth) : kMostChunkDepth);
    const int64_t lines =
        is_packed ? divide_up(chunks_.front().depth * std::ssize(chunks_.front().b) * columns_, kLineFloats)
                  : 0;
    const std::vector<GemmLoop> kinds = cut_rows(shape, divide_up(lines, kLinesPerCall), block_rows);
    lines_per_call_ = std::min(divide_up(lines, std::ssize(blocks_)), 4 * kLinesPerCall);
    for (Chunk& chunk : chunks_) {
      const bool adds = shape.resumes || &chunk != &chunks_.front();
      for (const bool ragged : {false, true}) {
        const int64_t columns = ragged ? columns_ % panel_ : std::min(panel_, columns_);
        if (columns == 0) continue;
        for (const GemmLoop& rows : kinds)
          chunk.code[ragged ? 1 : 0].push_back(
              dispatch(rows, {chunk.depth, 1, shape.depth.b}, columns, adds, vector_bytes));
      }
    }
  }

 private:
  static void run(const GemmEntry* self, const float* a, const float* b, float* c) {
    const auto& gemm = *static_cast<const BlockedGemm*>(self);
    for (int64_t column = 0; column < gemm.columns_; column += gemm.panel_) {
      const size_t ragged = column + gemm.panel_ > gemm.columns_ ? 1 : 0;
      for (const Chunk& chunk : gemm.chunks_)
        gemm.run_chunk(chunk, chunk.code[ragged].data(), a, b + column, c + column);
    }
  }

  void run_chunk(const Chunk& chunk, const Microkernel* code, const float* a, const float* b,
                 float* c) const {
    const unsigned long long count = chunk.a.size();
    const float* ahead = b + chunk.next_b;
    for (const RowBlock& block : blocks_) {
      for (int64_t line = 0; line < lines_per_call_; ++line, ahead += kLineFloats)
        __builtin_prefetch(ahead, 0, 2);
      code[block.kind](b, a + block.a, c + block.c, &count, chunk.b.data(), chunk.a.data());
    }
  }

  void cut_depth(const GemmShape& shape, int64_t wanted) {
    const int64_t most = std::clamp<int64_t>(kMostFloatsSpanned / shape.depth.b, 1, wanted * 3 / 2);
    const int64_t even = divide_up(shape.depth.extent, divide_up(shape.depth.extent, std::min(most, wanted)));
    const int64_t size = shape.depth.extent <= most ? shape.depth.extent : even;
    for (const GemmLoop& batch : points_of(shape.batches)) {
      for (int64_t start = 0; start < shape.depth.extent; start += size) {
        const int64_t depth = std::min(size, shape.depth.extent - start);
        const bool fits = !chunks_.empty() && chunks_.back().depth == depth &&
                          depth * std::ssize(chunks_.back().a) + depth <= wanted * 3 / 2;
        Chunk& chunk = fits ? chunks_.back() : chunks_.emplace_back(Chunk{depth});
        chunk.a.push_back((batch.a + start) * sizeof(float));
        chunk.b.push_back((batch.b + start * shape.depth.b) * sizeof(float));
        chunk.next_b = batch.b + (start + depth) * shape.depth.b;
      }
    }
  }

  /// Makes at least about `calls` blocks, of multiples of `unit` rows, and returns their kinds.
  std::vector<GemmLoop> cut_rows(const GemmShape& shape, int64_t calls, int64_t unit) {
    // LIBXSMM refuses rows of A that overlap, as a window's do. Every so-manyth row is far enough apart.
    const int64_t turns = std::min(divide_up(shape.depth.extent, shape.rows.a), shape.rows.extent);
    const std::vector<GemmLoop> repeats = points_of(shape.repeats);
    const int64_t a_pitch = shape.rows.a * turns;
    const int64_t c_pitch = shape.rows.c * turns;
    const int64_t wanted = shape.rows.extent * std::ssize(repeats) / std::max<int64_t>(calls, 1);
    const int64_t reach = std::max<int64_t>(kMostFloatsSpanned / std::max(a_pitch, c_pitch), 1);
    const int64_t size = std::min(std::max(wanted / unit, int64_t{1}) * unit, reach);
    std::vector<GemmLoop> kinds;
    for (const GemmLoop& repeat : repeats) {
      for (int64_t turn = 0; turn < turns; ++turn) {
        int64_t row = turn;
        for (int64_t left = divide_up(shape.rows.extent - turn, turns); left > 0;) {
          // A short last block would be all latency, so it joins the one before.
          const int64_t rows = left < size + unit && left <= reach ? left : std::min(size, left);
          const size_t kind = std::ranges::find(kinds, rows, &GemmLoop::extent) - kinds.begin();
          if (kind == kinds.size()) kinds.push_back({rows, a_pitch, 0, c_pitch});
          blocks_.push_back({repeat.a + row * shape.rows.a, repeat.c + row * shape.rows.c, kind});
          row += rows * turns;
          left -= rows;
        }
      }
    }
    return kinds;
  }

  int64_t columns_;
  /// Four vectors of floats, which are as many as one vector has bytes.
  int64_t panel_;
  int64_t lines_per_call_ = 0;
  std::vector<Chunk> chunks_;
  std::vector<RowBlock> blocks_;
};

}  // namespace

std::shared_ptr<const GemmEntry> make_gemm(const GemmShape& shape, int64_t vector_bytes) {
  return std::make_shared<BlockedGemm>(shape, vector_bytes);
}

}  // namespace fg::runtime
