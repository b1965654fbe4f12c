// Branches and loops, in the importers' notation. A body is a function that may use any term from outside.
#pragma once

#include "import/open/size_evaluator.h"
#include "import/term.h"

namespace fg::importer {

using Terms = std::vector<Term>;

/// The results of the first body if the condition is true, and else of the second. They must agree in dtype
/// and rank. A size on which they differ is measured.
Terms branch(SizeEvaluator& sizes, Term condition, const std::array<std::function<Terms()>, 2>& bodies);

struct LoopForm {
  /// The most steps that it takes: a size, or an i64 of rank 0.
  std::variant<Size, Term> count;
  /// What the first step gets. A size that a step changes is carried too, and is measured in each.
  Terms carried;
  /// Whether the first carried term is a bool of rank 0, without which no further step starts.
  bool has_condition = false;
  /// What the count is known never to exceed.
  int64_t most_steps = kMaxElements;
};

/// Gives the next carried terms, and then any number of others.
using LoopBody = std::function<Terms(Term index, const Terms& carried)>;

/// The last carried terms, and then the body's other results, with those of all steps along a new first axis.
Terms loop(SizeEvaluator& sizes, const LoopForm& form, const LoopBody& body);

/// `x[index]`, for an index of rank 0 that is known to be in range. The first axis must have been compacted.
Term row(Term x, Term index);

}  // namespace fg::importer
