// Which GEMMs can use paired products. The planner and the runtime both take the limits from here.
#pragma once

#include "runtime/gemm_blocking.h"

namespace fg::runtime {

/// With fewer live rows, scaling the weights takes as long as pairing saves, so a GEMM takes the direct sum.
constexpr int64_t kLeastPairedRows = 48;

inline bool can_pair(const GemmShape& shape) {
  // A shallower GEMM spends its gain on preparing rows.
  constexpr int64_t kLeastDepth = 96;
  // Each thread keeps a copy of A, which this bounds.
  constexpr int64_t kMostWordsOfA = 1 << 19;
  int64_t rows = shape.rows.extent;
  int64_t depth = shape.depth.extent;
  for (const GemmLoop& repeat : shape.repeats) rows *= repeat.extent;
  for (const GemmLoop& batch : shape.batches) depth *= batch.extent;
  const bool is_packed = shape.columns == kAvx512Blocking.panel_columns() && shape.depth.b == shape.columns;
  return shape.dtype == DType::F32 && is_packed && shape.depth.extent % kAvx512Blocking.lanes() == 0 &&
         !shape.resumes && !shape.open.columns && !shape.open.depth && rows >= kLeastPairedRows &&
         depth >= kLeastDepth && rows * depth <= kMostWordsOfA;
}

}  // namespace fg::runtime
