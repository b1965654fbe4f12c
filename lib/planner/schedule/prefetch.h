#pragma once

#include <vector>

#include "planner/kernel_ir.h"

namespace fg::planner {

/// For each stage of a region, what it prefetches. An address uses the axes of its stage, and may lie past
/// the end of its buffer, since a prefetch never faults.
using Prefetches = std::vector<std::vector<Address>>;

Prefetches plan_prefetches(const Region& region, const Target& target);

}  // namespace fg::planner
