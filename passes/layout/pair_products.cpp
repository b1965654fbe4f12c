#include "passes/layout/pair_products.h"

#include "passes/discontinuities.h"

namespace fg::passes {
namespace {

void set_may_pair(Command& command, bool value) {
  if (auto* matmul = std::get_if<Matmul>(&command.op)) matmul->may_pair = value;
  if (auto* conv = std::get_if<Conv>(&command.op)) conv->may_pair = value;
}

}  // namespace

Graph allow_paired_products(Graph graph) {
  const std::vector<bool> must_be_exact = feeds_discontinuity(graph);
  for (Command& command : graph.commands) {
    if (!command.is_product()) continue;
    const Value& weights = graph[command.inputs[1]];
    set_may_pair(command, weights.constant && weights.type.dtype == DType::F32 &&
                              !must_be_exact[index_of(command.output())]);
  }
  return graph;
}

Graph forbid_paired_products(Graph graph) {
  for (Command& command : graph.commands) set_may_pair(command, false);
  return graph;
}

}  // namespace fg::passes
