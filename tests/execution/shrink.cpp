#include "shrink.h"

#include <utility>

#include "graph/remove_dead.h"
#include "reference/reference.h"

namespace fg::test {
namespace {

RandomGraph ending_at(RandomGraph sample, ValueId value) {
  sample.graph.outputs = {{"y", value}};
  sample.graph = remove_dead(std::move(sample.graph));
  return sample;
}

/// The command's result becomes an input.
RandomGraph starting_after(RandomGraph sample, size_t place) {
  Graph& graph = sample.graph;
  const ValueId value = graph.commands[place].output();
  sample.inputs.push_back(reference::run(ending_at(sample, value).graph, sample.inputs).front());
  graph.inputs.push_back({"cut" + std::to_string(graph.inputs.size()), value});
  graph.commands.erase(graph.commands.begin() + static_cast<int64_t>(place));
  graph = remove_dead(std::move(graph));
  return sample;
}

}  // namespace

RandomGraph shrink(RandomGraph sample, const std::function<bool(const RandomGraph&)>& fails) {
  for (size_t place = 0; place < sample.graph.commands.size();) {
    const size_t before = sample.graph.commands.size();
    for (RandomGraph& part : std::vector<RandomGraph>{
             ending_at(sample, sample.graph.commands[place].output()), starting_after(sample, place)}) {
      if (part.graph.commands.size() < sample.graph.commands.size() && fails(part)) sample = std::move(part);
    }
    place = sample.graph.commands.size() < before ? 0 : place + 1;
  }
  return sample;
}

}  // namespace fg::test
