#pragma once

#include "planner/ordered/nest_builder.h"

namespace fg::planner {

/// Where the elements of a tile's lines are.
struct Lines {
  /// The first element of the first line.
  Affine start;
  /// The distances from one line to the next, and from one element of a line to the next.
  int64_t pitch = 0;
  int64_t stride = 0;
};

/// The nests that sort `count` lines of `length` elements, and write their positions to `output`. Only the
/// first and the last touch the arguments, and the loops of those two may be reordered.
std::vector<Nest> bitonic_sort(const Sort& sort, int64_t count, int64_t length, const Operand& input,
                               const Lines& from, const Buffer& output, const Lines& to,
                               int64_t& scratch_bytes);

}  // namespace fg::planner
