#include "graph/remove_dead.h"

#include <algorithm>
#include <utility>

namespace fg {

Graph remove_dead(Graph graph) {
  std::vector<bool> is_live(graph.values.size());
  const auto is_dead = [&](const Command& command) {
    return command.as<Measure>() == nullptr &&
           std::ranges::none_of(command.outputs, [&](ValueId output) { return is_live[index_of(output)]; });
  };
  for (const Port& port : graph.inputs) is_live[index_of(port.value)] = true;
  for (const Port& port : graph.outputs) is_live[index_of(port.value)] = true;
  for (size_t index = graph.commands.size(); index-- > 0;) {
    const Command& command = graph.commands[index];
    if (is_dead(command)) continue;
    for (const ValueId input : command.inputs) is_live[index_of(input)] = true;
    for (const ValueId output : command.outputs) is_live[index_of(output)] = true;
  }
  if (std::ranges::find(is_live, false) == is_live.end()) return graph;
  std::erase_if(graph.commands, is_dead);

  std::vector<Value> values = std::exchange(graph.values, {});
  graph.values.reserve(values.size());
  std::vector<ValueId> new_ids(values.size());
  for (size_t value = 0; value < values.size(); ++value) {
    if (is_live[value]) new_ids[value] = graph.add(std::move(values[value]));
  }
  const auto renumber = [&](ValueId& value) { value = new_ids[index_of(value)]; };
  for (Command& command : graph.commands) {
    std::ranges::for_each(command.inputs, renumber);
    std::ranges::for_each(command.outputs, renumber);
  }
  for (Port& port : graph.inputs) renumber(port.value);
  for (Port& port : graph.outputs) renumber(port.value);
  return graph;
}

}  // namespace fg
