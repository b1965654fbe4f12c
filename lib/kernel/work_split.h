// How the work-items of a group share a nest. The planner estimates this split, and the OpenCL back end
// prints it.
//
// The nest's iterations are cut into blocks of `unroll` rows by `width` lanes, which the items take in turn.
// So neighbouring items touch neighbouring vectors. If a reduction has too few blocks for all the items, a
// team shares the terms of each block, and combines its partial results in local memory.
#pragma once

#include "kernel/kernel.h"
#include "kernel/target.h"

namespace fg::kernel {

struct WorkSplit {
  /// The loops along which every store moves, whose iterations are therefore independent.
  std::vector<Axis> parallel;
  /// The other loops, such as the steps of a scan. An item runs these in order, inside its block.
  std::vector<Axis> ordered;
  /// Each of these two factors divides the extent of its axis.
  Axis lanes;
  int64_t width = 1;
  Axis rows;
  int64_t unroll = 1;
  int64_t blocks = 1;
  /// The axis of the reduction whose steps the members of a team take in turn.
  Axis shared;
  int64_t team = 1;

  /// How far one block, or one step of a reduction, moves along the axis.
  int64_t step_of(Axis axis) const { return axis == lanes ? width : axis == rows ? unroll : 1; }
};

WorkSplit split_work(const Nest& nest, const WorkGroups& groups);

/// For each expression, whether its value changes along the axis. A Total does along all the nest's loops.
std::vector<bool> varies_along(const Nest& nest, Axis axis);

}  // namespace fg::kernel
