// Traces a branch or a loop's body. Its commands go into the main graph like any others, so that they can use
// every term from outside, and are then copied into a graph of their own. The originals are left dead.
#pragma once

#include "import/open/size_evaluator.h"
#include "import/term.h"

namespace fg::importer {

class Subgraph {
 public:
  /// Traces the commands that `trace` appends. Its conditions, and the sizes that it measures, hold only
  /// inside the subgraph.
  Subgraph(SizeEvaluator& sizes, const std::function<void()>& trace);

  /// Whether the size depends on a symbol that is measured inside.
  bool owns(const Size& size) const;

  /// Makes the graph. Its inputs are the `parameters`, and then the values that it captures, which are
  /// appended to `operands`. Constants, and what is computed from them alone, are copied in and not captured,
  /// so that weights can still be folded and packed.
  std::shared_ptr<const Graph> extract(std::vector<Port> parameters, std::vector<Port> outputs,
                                       std::vector<ValueId>& operands) const;

 private:
  /// The commands behind the outputs and the measures, in order. `captured` receives what they read from
  /// outside.
  std::set<size_t> find_commands(std::vector<ValueId> wanted, std::set<ValueId> known,
                                 std::vector<ValueId>& captured) const;
  void leave(Tracer::Scope outer, size_t first_condition);

  SizeEvaluator* sizes_;
  size_t first_command_;
  /// By their positions among the commands.
  std::map<size_t, Measure> measures_;
  std::vector<Size> conditions_;
};

}  // namespace fg::importer
