#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace fg::importer {

/// Computes, on demand and with the reference, the values that decide shapes in a graph that is being built.
class Evaluator {
 public:
  explicit Evaluator(Graph& graph) : graph_(&graph) {}

  /// Lets an input be frozen to `example`, should a needed value depend on it.
  void offer(ValueId input, Tensor example);

  /// An Error says which input stands in the way, or that the value takes too much work.
  Tensor evaluate(ValueId value);

 private:
  void index_new_commands();
  Tensor leaf(ValueId value);
  Tensor run(const Command& command);

  Graph* graph_;
  std::unordered_map<ValueId, Tensor> examples_;
  std::unordered_map<ValueId, Tensor> known_;
  /// For each output of the commands seen so far, the command's place.
  std::unordered_map<ValueId, size_t> writers_;
  /// For a value that cannot be computed, the reason, so that no walk is repeated.
  std::unordered_map<ValueId, std::string> obstacles_;
  int64_t elements_computed_ = 0;
};

}  // namespace fg::importer
