#include "import/prune.h"

#include <algorithm>

#include <ranges>

namespace fg::importer {

Graph pruned(Graph graph) {
  std::vector<bool> live(graph.values.size());
  for (const Port& port : graph.inputs) live[index_of(port.value)] = true;
  for (const Port& port : graph.outputs) live[index_of(port.value)] = true;
  for (const Command& command : std::views::reverse(graph.commands)) {
    if (!live[index_of(command.output())]) continue;
    for (const ValueId input : command.inputs) live[index_of(input)] = true;
  }
  std::erase_if(graph.commands, [&](const Command& command) { return !live[index_of(command.output())]; });

  Graph result{{}, std::move(graph.commands), std::move(graph.inputs), std::move(graph.outputs)};
  std::vector<ValueId> new_ids(live.size());
  for (size_t place = 0; place < live.size(); ++place) {
    if (live[place]) new_ids[place] = result.add(std::move(graph.values[place]));
  }
  const auto renumber = [&](ValueId& id) { id = new_ids[index_of(id)]; };
  for (Command& command : result.commands) {
    std::ranges::for_each(command.inputs, renumber);
    std::ranges::for_each(command.outputs, renumber);
  }
  std::ranges::for_each(result.inputs, renumber, &Port::value);
  std::ranges::for_each(result.outputs, renumber, &Port::value);
  return result;
}

}  // namespace fg::importer
