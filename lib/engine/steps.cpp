#include "engine/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "graph/names.h"
#include "graph/open_sizes.h"
#include "jit/compile.h"

namespace fg::engine {

const Graph& graph_of(const Program& program, size_t step) {
  return program.frame(program.steps[step].frame).graph;
}

const Command& command_of(const Program& program, size_t step) {
  return graph_of(program, step).commands[program.steps[step].command];
}

const Graph& body_of(const Program& program, size_t step) {
  static const Graph empty;
  const auto* plugin = command_of(program, step).as<Plugin>();
  return plugin != nullptr ? *plugin->body : empty;
}

std::string kernel_of(const Program& program, size_t step) {
  const std::optional<size_t> kernel = program.steps[step].kernel;
  return kernel ? jit::kernel_name(program.kernels, *kernel) : op_name(command_of(program, step).op);
}

std::string step_label(const Program& program, size_t step) {
  return fmt::format("step {} ({})", step, kernel_of(program, step));
}

std::string_view block_label(const Step& step, const Block& block) {
  return step.blocks.size() == 1 ? "each step" : &block == step.blocks.data() ? "if true" : "if false";
}

std::vector<std::string> nodes_of(const Program& program, size_t step) {
  std::vector<std::string> nodes = command_of(program, step).sources;
  for (const Command& command : body_of(program, step).commands) {
    nodes.insert(nodes.end(), command.sources.begin(), command.sources.end());
  }
  return without_repeats(std::move(nodes));
}

std::string fault_message(const Program& program, size_t step, int32_t number) {
  const kernel::Kernel& kernel = program.kernels[program.steps[step].kernel.value()];
  const Graph& body = body_of(program, step);
  const Command& command = body.commands.at(kernel.faults.at(number - 1));
  const auto* gather = command.as<Gather>();
  const int64_t axis = gather != nullptr ? gather->axis : std::get<Scatter>(command.op).axis;
  // In a graph with open sizes, the shape may give only the axis's capacity.
  const std::string size =
      fmt::format("{}{}", is_open(program.graph) ? "at most " : "", body.shape(command.inputs.front())[axis]);
  return fmt::format(
      "{}: an index is out of range for an axis of size {}; check the inputs that it comes from",
      describe(command), size);
}

std::vector<std::string> without_repeats(std::vector<std::string> names) {
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

std::vector<std::string> value_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const Value& value : graph.values) {
    names.push_back(value.name.empty() ? fmt::format("value_{}", names.size()) : value.name);
  }
  for (const std::vector<Port>* ports : {&graph.outputs, &graph.inputs}) {
    for (const Port& port : *ports) {
      if (!port.name.empty()) names[index_of(port.value)] = port.name;
    }
  }
  return names;
}

std::vector<std::vector<std::string>> value_names(const Program& program) {
  std::vector<std::vector<std::string>> names;
  while (names.size() < program.frame_count())
    names.push_back(value_names(program.frame(names.size()).graph));
  return names;
}

std::vector<Origins> trace_origins(const Program& program) {
  std::map<std::pair<size_t, size_t>, size_t> steps;
  for (const Step& step : program.steps) steps.emplace(std::pair(step.frame, step.command), steps.size());

  std::vector<Origins> all(program.frame_count());
  for (size_t frame = 0; frame < all.size(); ++frame) {
    const Graph& graph = program.frame(frame).graph;
    Origins& origins = all[frame];
    while (origins.size() < graph.values.size())
      origins.push_back({{.value = static_cast<ValueId>(origins.size())}});
    for (size_t index = 0; index < graph.commands.size(); ++index) {
      const std::vector<ValueId>& outputs = graph.commands[index].outputs;
      if (const auto step = steps.find({frame, index}); step != steps.end()) {
        for (size_t output = 0; output < outputs.size(); ++output)
          origins[index_of(outputs[output])].front().writer = Writer{step->second, output};
        continue;
      }
      std::vector<Origin> merged;
      std::unordered_set<ValueId> seen;
      for (const ValueId input : graph.commands[index].inputs) {
        std::ranges::copy_if(origins[index_of(input)], std::back_inserter(merged),
                             [&](const Origin& origin) { return seen.insert(origin.value).second; });
      }
      for (const ValueId output : outputs) origins[index_of(output)] = merged;
    }
  }
  return all;
}

}  // namespace fg::engine
