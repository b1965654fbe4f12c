#include "runtime/paired/pairing.h"

#include <ranges>

#include "runtime/gemm_blocking.h"

namespace fg::runtime {
namespace {

constexpr int64_t kLanes = kAvx512Blocking.lanes();
/// A shallower GEMM spends its gain on preparing rows.
constexpr int64_t kLeastDepth = 96;
/// A shallower segment spends its gain on adding to C.
constexpr int64_t kLeastSegmentDepth = 384;
/// Each thread keeps a copy of A. These are the size that suits the second-level cache, and the limit.
constexpr int64_t kCachedWordsOfA = 1 << 17;
constexpr int64_t kMostWordsOfA = 1 << 19;

int64_t product_of(GemmLoop first, std::span<const GemmLoop> others) {
  for (const GemmLoop& loop : others) first.extent *= loop.extent;
  return first.extent;
}

/// Whether B is a panel whose rows follow each other through the whole sum.
bool is_packed(const GemmShape& shape) {
  if (shape.columns != kAvx512Blocking.panel_columns() || shape.depth.b != shape.columns) return false;
  int64_t size = shape.depth.extent * shape.columns;
  for (const GemmLoop& batch : std::views::reverse(shape.batches)) {
    if (batch.b != size) return false;
    size *= batch.extent;
  }
  return true;
}

}  // namespace

bool can_pair(const GemmShape& shape) {
  const int64_t rows = product_of(shape.rows, shape.repeats);
  const int64_t depth = product_of(shape.depth, shape.batches);
  return shape.dtype == DType::F32 && is_packed(shape) && shape.depth.extent % kLanes == 0 &&
         !shape.open.columns && !shape.open.depth && rows >= kLeastPairedRows && depth >= kLeastDepth &&
         rows * depth <= kMostWordsOfA * paired_segments(shape);
}

int64_t paired_segments(const GemmShape& shape) {
  const int64_t rows = product_of(shape.rows, shape.repeats);
  const int64_t depth = product_of(shape.depth, shape.batches);
  const int64_t steps = shape.batches.empty() ? shape.depth.extent / kLanes : shape.batches.front().extent;
  int64_t best = 1;
  for (int64_t count = 2; rows * depth > best * kCachedWordsOfA && depth >= count * kLeastSegmentDepth;
       ++count) {
    if (steps % count == 0) best = count;
  }
  return best;
}

}  // namespace fg::runtime
