// Zen 4 and 5 have two vector adders beside their two multiply-add units, and a direct sum leaves the adders
// idle. Winograd's inner product trades a multiplication for two additions:
//
//     (a0 + b1)·(a1 + b0)  =  a0·b0 + a1·b1  +  a0·a1 + b0·b1
//
// Odd steps take (a0 - b1)·(b0 - a1), which negates the last two terms.
//
// Summed over the depth, the last two terms are one number for each row of A and one for each column of B,
// which are subtracted at the end. Of every three steps, two are taken this way and one directly, so two
// additions and two multiply-adds do the work of three multiply-adds.
//
// Adding a weight to an activation needs both at one scale. So the rows of A are scaled into copies, and so
// are uneven weights, a chunk at a time. A row for which that would not be accurate goes to LIBXSMM. That
// choice depends on no other row, so padding cannot change a result.
#include "runtime/paired/paired_gemm.h"

#include <algorithm>
#include <utility>

#include "runtime/microkernels.h"
#include "runtime/paired/balance_cache.h"
#include "runtime/paired/pairing.h"
#include "runtime/paired/panel_product.h"

namespace fg::runtime {
namespace {

using paired::kColumns;
using paired::kLanes;

/// How far ahead the rows of A are prefetched. They mostly come from the last-level cache.
constexpr int64_t kLinesAhead = 128;

/// Consecutive rows that take the direct sum, with the offsets of the first.
struct DirectRows {
  int64_t a = 0;
  int64_t c = 0;
  int64_t count = 0;
};

/// The memory of one thread, which it keeps from call to call.
struct Workspace {
  std::vector<paired::RowChunk> copies;
  std::vector<paired::PanelRow> partial_sums;
  std::vector<paired::Row> rows;
  std::vector<DirectRows> direct;
  std::vector<int64_t> direct_counts;
};

/// A model may run from an `atexit` handler, after the thread's own objects have been destroyed. So the
/// workspace is behind a plain pointer, and such a run gets a new one.
Workspace& workspace_of_this_thread() {
  thread_local Workspace* workspace = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(workspace, nullptr); }
  };
  if (workspace == nullptr) {
    workspace = new Workspace;
    thread_local const Owner owner;
  }
  return *workspace;
}

GemmShape direct_shape(GemmShape shape) {
  shape.panels = {};
  shape.pairs = false;
  shape.open.rows = true;
  return shape;
}

class PairedGemm : public GemmEntry {
 public:
  PairedGemm(const GemmShape& shape, GemmLevel level)
      : GemmEntry{&run}, shape_(shape), direct_(make_gemm(direct_shape(shape), level)) {
    shape_.pairs &= usable_level(level) >= GemmLevel::Avx512;
    for (const GemmLoop& loop : shape.live_loops()) extents_.push_back(loop.extent);
    for (const GemmLoop& batch : points_of(shape.batches)) {
      for (int64_t step = 0; step < shape.depth.extent; step += kLanes) slices_.push_back(batch.a + step);
    }
  }

 private:
  static void run(const GemmEntry* self, const std::byte* a, const std::byte* b, std::byte* c,
                  const int64_t* live) {
    const auto& gemm = *static_cast<const PairedGemm*>(self);
    gemm.multiply(reinterpret_cast<const float*>(a), reinterpret_cast<const float*>(b),
                  reinterpret_cast<float*>(c), gemm.shape_.is_open() ? live : gemm.extents_.data());
  }

  void multiply(const float* a, const float* b, float* c, const int64_t* live) const {
    const GemmLoop& panels = shape_.panels;
    int64_t rows = 1;
    for (size_t loop = kLiveRows; loop < extents_.size(); ++loop) rows *= std::max<int64_t>(live[loop], 0);
    if (!shape_.pairs || rows < kLeastPairedRows) return multiply_directly(a, b, c, live);
    const int64_t depth = std::ssize(slices_) * kLanes;
    const std::optional<paired::Balance>& balance = balances_.balance_of(b, depth, panels);
    if (!balance) return multiply_directly(a, b, c, live);

    Workspace& workspace = workspace_of_this_thread();
    const size_t chunks = divide_up(std::ssize(slices_), paired::kChunkSlices);
    workspace.copies.resize(std::max(workspace.copies.size(), chunks * rows));
    workspace.partial_sums.resize(std::max<size_t>(workspace.partial_sums.size(), rows));
    copy_rows(a, c, live, *balance, {workspace.copies.data(), rows}, workspace);
    if (workspace.rows.empty()) return multiply_directly(a, b, c, live);

    std::vector<int64_t>& counts = workspace.direct_counts;
    counts = extents_;
    std::fill(counts.begin() + kLiveRepeats, counts.end(), 1);
    // The next call reads what follows the panels, or what follows the first one if there are gaps.
    const int64_t panel_size = depth * kColumns;
    const float* after = b + panel_size * (panels.b == panel_size ? panels.extent : 1);
    for (int64_t index = 0; index < panels.extent; ++index, b += panels.b) {
      const paired::Panel panel{index,
                                depth,
                                b,
                                index * panels.c,
                                shape_.resumes,
                                index + 1 < panels.extent ? b + panels.b : after};
      multiply_panel(workspace.rows, {workspace.copies.data(), rows}, *balance, panel,
                     workspace.partial_sums.data());
      for (const DirectRows& direct : workspace.direct) {
        counts[kLiveRows] = direct.count;
        call_direct(a + direct.a, b, c + direct.c + panel.c, counts.data());
      }
    }
  }

  /// Copies the rows that may be paired, and lists the others.
  void copy_rows(const float* a, float* c, const int64_t* live, const paired::Balance& balance,
                 paired::Copies copies, Workspace& workspace) const {
    workspace.rows.clear();
    workspace.direct.clear();
    const int64_t ahead = divide_up(kLinesAhead, std::ssize(slices_)) * shape_.rows.a;
    const auto measure = [&](const float* row) { return scale_of_row(row, row + ahead, slices_, balance); };
    for_each_repeat(shape_.repeats, live + kLiveRepeats, [&](int64_t in_a, int64_t in_c) {
      const int64_t count = live[kLiveRows];
      // Each row is measured one turn ahead, so that copying need not wait for the result.
      float next_scale = measure(a + in_a);
      bool follows_direct = false;
      for (int64_t index = 1; index <= count; ++index, in_a += shape_.rows.a, in_c += shape_.rows.c) {
        const float scale = next_scale;
        if (index < count) next_scale = measure(a + in_a + shape_.rows.a);
        if (scale != 0) {
          workspace.rows.push_back({c + in_c, copy_row(a + in_a, slices_, balance, scale, copies), scale});
          ++copies.first;
        } else {
          if (!follows_direct) workspace.direct.push_back({in_a, in_c});
          ++workspace.direct.back().count;
        }
        follows_direct = scale == 0;
      }
    });
  }

  void multiply_directly(const float* a, const float* b, float* c, const int64_t* live) const {
    for (int64_t index = 0; index < shape_.panels.extent; ++index)
      call_direct(a, b + index * shape_.panels.b, c + index * shape_.panels.c, live);
  }

  void call_direct(const float* a, const float* b, float* c, const int64_t* live) const {
    direct_->call(direct_.get(), reinterpret_cast<const std::byte*>(a), reinterpret_cast<const std::byte*>(b),
                  reinterpret_cast<std::byte*>(c), live);
  }

  GemmShape shape_;
  std::shared_ptr<const GemmEntry> direct_;
  /// The trip counts of the live loops when all of them are live.
  std::vector<int64_t> extents_;
  std::vector<int64_t> slices_;
  mutable paired::BalanceCache balances_;
};

/// Takes a deep sum in equal segments, so that the copies of A stay in the second-level cache.
class SegmentedGemm : public GemmEntry {
 public:
  SegmentedGemm(GemmShape shape, int64_t count, GemmLevel level) : GemmEntry{&run} {
    GemmLoop& outermost = shape.batches.empty() ? shape.depth : shape.batches.front();
    outermost.extent /= count;
    segments_ = {count, outermost.a * outermost.extent, outermost.b * outermost.extent};
    first_ = std::make_unique<PairedGemm>(shape, level);
    shape.resumes = true;
    later_ = std::make_unique<PairedGemm>(shape, level);
  }

 private:
  static void run(const GemmEntry* self, const std::byte* a, const std::byte* b, std::byte* c,
                  const int64_t* live) {
    const auto& gemm = *static_cast<const SegmentedGemm*>(self);
    const GemmLoop& segments = gemm.segments_;
    for (int64_t index = 0; index < segments.extent; ++index) {
      const GemmEntry* part = (index == 0 ? gemm.first_ : gemm.later_).get();
      part->call(part, a + index * segments.a * kWordBytes, b + index * segments.b * kWordBytes, c, live);
    }
  }

  GemmLoop segments_;
  std::unique_ptr<PairedGemm> first_;
  std::unique_ptr<PairedGemm> later_;
};

}  // namespace

std::shared_ptr<const GemmEntry> make_paired_gemm(const GemmShape& shape, GemmLevel level) {
  if (const int64_t count = shape.pairs ? paired_segments(shape) : 1; count > 1)
    return std::make_shared<SegmentedGemm>(shape, count, level);
  return std::make_shared<PairedGemm>(shape, level);
}

}  // namespace fg::runtime
