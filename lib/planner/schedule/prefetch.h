#pragma once

#include <vector>

#include "planner/kernel_ir.h"

namespace fg::planner {

/// For each stage of a region, what it prefetches. An address uses the axes of its stage, and may lie past
/// the end of its buffer, since a prefetch never faults.
using Prefetches = std::vector<std::vector<Address>>;

Prefetches plan_prefetches(const Region& region, const Target& target);

/// Makes each GEMM that streams through a large argument prefetch the next tile's rows.
void prefetch_next_rows(Region& region, const Target& target);

}  // namespace fg::planner
