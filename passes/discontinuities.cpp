#include "passes/discontinuities.h"

namespace fg::passes {
namespace {

bool is_discontinuous(Function function, DType result) {
  using enum Function;
  if (function == Cast || function == Reinterpret) return !is_float(result);
  return function == Floor || function == Ceil || function == Round || function == Rem || function == Sign ||
         function == Equal || function == Less || function == LessEqual;
}

}  // namespace

std::vector<bool> feeds_discontinuity(const Graph& graph) {
  std::vector<bool> feeds(graph.values.size());
  for (size_t index = graph.commands.size(); index-- > 0;) {
    const Command& command = graph.commands[index];
    const auto* elementwise = command.as<Elementwise>();
    if (elementwise == nullptr && !command.as<Raster>()) continue;
    const bool jumps =
        elementwise != nullptr && is_discontinuous(elementwise->function, graph.type(command.output()).dtype);
    if (!jumps && !feeds[index_of(command.output())]) continue;
    for (const ValueId input : command.inputs) feeds[index_of(input)] = true;
  }
  return feeds;
}

}  // namespace fg::passes
