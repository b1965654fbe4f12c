#include "graph/outline.h"

#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "graph/remove_dead.h"
#include "graph/subgraphs.h"
#include "support/encode.h"

namespace fg {
namespace {

/// Appends the body's commands to `graph`, reading `inputs`, and returns the values of its outputs.
std::vector<ValueId> splice(Graph& graph, const Command& plugin, std::span<const ValueId> inputs) {
  const Graph& body = *plugin.as<Plugin>()->body;
  std::vector<std::optional<ValueId>> copies(body.values.size());
  for (size_t index = 0; index < inputs.size(); ++index)
    copies[index_of(body.inputs[index].value)] = inputs[index];
  const auto copy_of = [&](ValueId value) {
    std::optional<ValueId>& copy = copies[index_of(value)];
    if (!copy) copy = graph.add(body[value]);
    return *copy;
  };
  for (Command command : body.commands) {
    for (ValueId& value : command.inputs) value = copy_of(value);
    for (ValueId& value : command.outputs) value = copy_of(value);
    if (command.sources.empty()) command.sources = plugin.sources;
    graph.commands.push_back(std::move(command));
  }
  std::vector<ValueId> outputs;
  outputs.reserve(body.outputs.size());
  for (const Port& output : body.outputs) outputs.push_back(copy_of(output.value));
  return outputs;
}

/// What decides the function that a graph computes. Names, sources and hints to the planner do not. Each
/// struct is unpacked in full, so that a new field does not compile until it is counted or left out here.
struct MeaningOnly {
  static auto parts(const Tensor& tensor) { return tensor.bytes(); }
  static auto parts(const std::same_as<Size> auto& size) { return to_string(size); }
  static auto parts(const Value& value) {
    const auto& [type, name, constant, size] = value;
    return std::tie(type, constant, size);
  }
  static auto parts(const Port& port) {
    const auto& [name, value, sizes] = port;
    return std::tie(value, sizes);
  }
  static auto parts(const Command& command) {
    const auto& [op, inputs, outputs, sources] = command;
    return std::tie(op, inputs, outputs);
  }
  static auto parts(const Plugin& plugin) {
    const auto& [kernel, body, schedule, boundaries] = plugin;
    return std::tie(*body);
  }
  static const Graph& parts(const std::shared_ptr<const Graph>& subgraph) { return *subgraph; }
};

}  // namespace

Command outline(const Graph& graph, std::span<const size_t> indices, std::span<const ValueId> outputs) {
  Command plugin{.outputs = {outputs.begin(), outputs.end()}};
  Graph body;
  std::unordered_map<ValueId, ValueId> inside;
  const auto bring_in = [&](ValueId value) {
    if (const auto known = inside.find(value); known != inside.end()) return known->second;
    Value copy = graph[value];
    const bool is_input = copy.constant ? copy.type.elements() > 1 : !copy.size;
    if (is_input) copy.constant.reset();
    const ValueId id = inside[value] = body.add(std::move(copy));
    if (is_input) {
      body.inputs.push_back({graph[value].name, id});
      plugin.inputs.push_back(value);
    }
    return id;
  };
  std::set<std::string_view> named;
  for (const size_t index : indices) {
    const Command& command = graph.commands[index];
    std::vector<ValueId> inputs;
    inputs.reserve(command.inputs.size());
    for (const ValueId input : command.inputs) inputs.push_back(bring_in(input));
    std::vector<ValueId> results;
    if (command.as<Plugin>() != nullptr) {
      results = splice(body, command, inputs);
    } else {
      results = {body.add(graph[command.output()])};
      body.commands.push_back({command.op, std::move(inputs), results, command.sources});
    }
    for (size_t number = 0; number < results.size(); ++number)
      inside[command.outputs[number]] = results[number];
    for (const std::string& source : command.sources) {
      if (named.insert(source).second) plugin.sources.push_back(source);
    }
  }
  for (const ValueId output : outputs) body.outputs.push_back({graph[output].name, inside.at(output)});
  plugin.op = Plugin{.body = std::make_shared<Graph>(std::move(body))};
  return plugin;
}

void enclose(Graph& graph, size_t first, ValueId output) {
  std::vector<size_t> indices(graph.commands.size() - first);
  std::iota(indices.begin(), indices.end(), first);
  graph.commands.back().outputs = {output};
  Command plugin = outline(graph, indices, {&output, 1});
  graph.commands.resize(first);
  graph.commands.push_back(std::move(plugin));
}

Graph open_plugins(Graph graph, const std::function<bool(const Plugin&)>& opens) {
  std::unordered_map<ValueId, ValueId> replaced;
  const auto replace = [&](ValueId& value) {
    if (const auto found = replaced.find(value); found != replaced.end()) value = found->second;
  };
  for (Command& command : std::exchange(graph.commands, {})) {
    for (ValueId& input : command.inputs) replace(input);
    if (command.as<Plugin>() == nullptr || !opens(*command.as<Plugin>())) {
      graph.commands.push_back(std::move(command));
      continue;
    }
    const std::vector<ValueId> results = splice(graph, command, command.inputs);
    for (size_t number = 0; number < results.size(); ++number)
      replaced[command.outputs[number]] = results[number];
  }
  for (Port& output : graph.outputs) replace(output.value);
  return remove_dead(std::move(graph));
}

Graph open_all_plugins(Graph graph) {
  return transform_graphs(std::move(graph), [](Graph part) {
    return open_plugins(std::move(part), [](const Plugin&) { return true; });
  });
}

std::span<const Command> contents(const Command& command) {
  if (const auto* plugin = command.as<Plugin>()) return plugin->body->commands;
  return {&command, 1};
}

std::string signature(const Graph& body) { return encode_structure<MeaningOnly>(body); }

}  // namespace fg
