// Estimates, in cycles, of what stages and tiles take. They choose between schedules and between fusions, and
// never decide what is legal.
#pragma once

#include <span>

#include "planner/kernel_ir.h"
#include "planner/schedule/bounds_inference.h"

namespace fg::planner {

int64_t instructions_of(const Expression& expression);

/// Estimates the cycles of a nest whose lanes run along `lanes`, assuming that all its data is in the
/// first-level cache.
double nest_cycles(const Nest& nest, std::optional<Axis> lanes, const Target& target);

/// The cycles of a GEMM stage at its full extents.
double gemm_stage_cycles(const Gemm& gemm, const Target& target);

/// Describes `count` tiles that run the same code. During the search, one region stands in for all, so the
/// count can exceed its own tiles.
struct TileClass {
  const Tile* tile = nullptr;
  double count = 0;
};

/// The core time that a phase takes: its instructions, its memory traffic, and the time that threads wait.
/// `symbols` has the value of each open size.
double phase_cycles(std::span<const TileClass> classes, std::span<const int64_t> symbols,
                    const Target& target);

/// What it costs that one kernel writes a value and the next reads it.
double boundary_cycles(int64_t bytes, const Target& target);

/// Orders a region's axes so that one tile leaves in the cache as much as it can of what the next one reads.
void order_tiles(Region& region, const Target& target);

}  // namespace fg::planner
