// Which GEMMs can use paired products. The planner and the runtime both take the limits from here.
#pragma once

#include "runtime/gemm_shape.h"

namespace fg::runtime {

/// With fewer live rows, the weights cannot be fetched fast enough, so a GEMM takes the direct sum.
constexpr int64_t kLeastPairedRows = 48;

bool can_pair(const GemmShape& shape);

/// The number of equal segments in which paired products take the depth, so that they have a copy of only one
/// segment of A at a time.
int64_t paired_segments(const GemmShape& shape);

}  // namespace fg::runtime
