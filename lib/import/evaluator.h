#pragma once

#include <unordered_map>

#include "import/open/tracer.h"

namespace fg::importer {

/// Computes, on demand and with the reference, the values that decide shapes in a graph that is being built.
class Evaluator {
 public:
  explicit Evaluator(Tracer& tracer) : tracer_(&tracer), graph_(&tracer.graph()) {}

  /// Lets an input be frozen to `example`, should a needed value depend on it.
  /// With `is_preferred`, a size that depends on it is settled by freezing too, and not by measuring.
  void offer(ValueId input, Tensor example, bool is_preferred);

  /// An Error says which input stands in the way, or that the value takes too much work.
  /// A value that depends on open sizes ties the graph to the example's.
  Tensor evaluate(ValueId value);

  /// Null for an input, a constant, a size or the output of a control command. It is valid until a command is
  /// added.
  const Command* writer(ValueId value);
  /// What a value is computed from, besides constants.
  struct Origins {
    bool sizes = false;
    /// Whether some of those sizes are measured.
    bool measured = false;
    /// Anything else: inputs, random numbers, and the values of branches and loops.
    bool inputs = false;
    /// Whether some of those should not be frozen.
    bool data = false;

    bool is_constant() const { return !sizes && !inputs; }
  };
  Origins origins(ValueId value);

  /// Drops what was worked out for the example's sizes, since the conditions for that end with their
  /// subgraph.
  void forget_sizes();

 private:
  Origins origins_of_leaf(ValueId value) const;
  void index_new_commands();
  Tensor leaf(ValueId value);
  Tensor run(const Command& command);

  Tracer* tracer_;
  Graph* graph_;
  std::unordered_map<ValueId, Tensor> examples_;
  std::set<ValueId> preferred_;
  std::unordered_map<ValueId, Tensor> known_;
  /// For each output of the commands seen so far, the command's place.
  std::unordered_map<ValueId, size_t> writers_;
  std::unordered_map<ValueId, Origins> origins_;
  /// For a value that cannot be computed, the reason, so that no walk is repeated.
  std::unordered_map<ValueId, std::string> obstacles_;
  size_t commands_indexed_ = 0;
  int64_t elements_computed_ = 0;
};

}  // namespace fg::importer
