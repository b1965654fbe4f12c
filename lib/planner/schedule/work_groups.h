// Schedules and estimates for an OpenCL device, in the cycles of the whole device. The figures are those of a
// typical GPU, and have not been measured on one.
#pragma once

#include "planner/schedule/cost.h"

namespace fg::planner {

/// Chooses the axis along which neighbouring work-items run, and how many rows of a product each item takes.
void arrange_for_work_group(Nest& nest, const Target& target);

/// As `phase_cycles` and `boundary_cycles`.
double launch_cycles(std::span<const TileClass> classes, std::span<const int64_t> symbols,
                     const Target& target);
double device_boundary_cycles(int64_t bytes, const Target& target);

}  // namespace fg::planner
