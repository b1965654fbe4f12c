#pragma once

#include "planner/lower/dataflow_builder.h"

namespace fg::planner {

/// Describes the terms that an accumulation combines.
struct Terms {
  Reducer reducer = Reducer::Sum;
  Shape extents;
  /// One operand, or the two factors of each term.
  std::vector<Edge> operands;
  bool on_gemm = false;
  bool of_bytes = false;
  /// Whether the time goes to reading an operand once. The few results would then make too few tiles, so the
  /// threads share the terms instead.
  bool splits_among_threads = false;
  bool may_pair = false;
  /// Whether the terms are a window that slides, so that neighbouring results read some of the same elements.
  bool slides = false;
  /// Whether each term is itself straight-line code, which unrolling would repeat.
  bool is_long = false;
};

/// Accumulates the terms. Very many terms are first accumulated in chunks, and the partial results are then
/// accumulated in turn. This limits rounding error, which grows with the length of a chain of additions, and
/// lets threads share a long sum.
NodeId accumulate_in_levels(DataflowBuilder& builder, Terms terms, const TensorType& type);

}  // namespace fg::planner
