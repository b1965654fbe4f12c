#pragma once

#include "import/open/size_evaluator.h"
#include "import/term.h"

namespace fg::importer {

/// Python's `start:end:step`. Bounds count from the end when negative, and are then clamped to the axis.
struct Span {
  int64_t axis = 0;
  Size start;
  Size end;
  int64_t step = 1;
};

/// The spans are on distinct axes of `x`.
Term slice(Term x, const std::vector<Span>& spans);

/// A span whose bounds are integers of rank 0 that come from the data.
struct DataSpan {
  int64_t axis = 0;
  Term start;
  Term end;
  int64_t step = 1;
  /// The end less the start, if that is known, as when a decoder takes its positions. The graph then has that
  /// size, unless a run finds the slice cut short.
  std::optional<Size> length;
};

Term slice_from_data(SizeEvaluator& sizes, Term x, const DataSpan& span);

}  // namespace fg::importer
