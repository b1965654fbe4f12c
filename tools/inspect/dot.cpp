#include <algorithm>
#include <array>
#include <map>

#include "engine/steps.h"
#include "graph/names.h"
#include "inspect/dump.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::inspect {
namespace {

constexpr std::array kColours = {"#cfe2f3", "#d9ead3", "#fce5cd", "#e4d9f2", "#fff2cc", "#f4cccc", "#d0ece7"};

/// A name as one line of a label. The end of a long one is kept, since exporters put the layer's path first.
std::string label_text(std::string_view name) {
  constexpr size_t kLongest = 48;
  std::string text;
  if (name.size() > kLongest) {
    text = "...";
    name.remove_prefix(name.size() - kLongest);
    while (!name.empty() && (name.front() & 0xc0) == 0x80)
      name.remove_prefix(1);  // Inside a UTF-8 character.
  }
  for (const char letter : escape(name)) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
    if (letter == '&') text += "amp;";  // Graphviz decodes HTML entities in every label.
  }
  return text;
}

class Drawing {
 public:
  explicit Drawing(const Program& program) : program_(&program), origins_(engine::trace_origins(program)) {}

  std::string draw() {
    const Graph& graph = program_->graph;
    for (size_t input = 0; input < graph.inputs.size(); ++input) {
      drawn_[{0, graph.inputs[input].value}] = draw_port(fmt::format("input_{}", input), graph.inputs[input]);
    }
    draw_block(program_->all_steps());
    for (size_t output = 0; output < graph.outputs.size(); ++output) {
      const Port& port = graph.outputs[output];
      draw_edges_from(0, port.value, draw_port(fmt::format("output_{}", output), port));
    }
    return "digraph fusion_sets {\n"
           "  graph [fontname=Helvetica, fontsize=11, labeljust=l, ranksep=0.3];\n"
           "  node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\", fillcolor=white];\n"
           "  edge [fontname=Helvetica, fontsize=9];\n" +
           nodes_ + edges_ + "}\n";
  }

 private:
  std::string draw_port(std::string id, const Port& port) {
    nodes_ += fmt::format("  {} [shape=ellipse, label=\"{}\\n{}\"];\n", id, label_text(port.name),
                          to_string(program_->graph.type(port.value)));
    return id;
  }

  /// Edges between steps are bold and labelled, because their values go through memory.
  void draw_edges_from(size_t frame, ValueId value, const std::string& reader) {
    for (const engine::Origin& origin : origins_[frame][index_of(value)]) {
      const auto writer = drawn_.find({frame, origin.value});
      if (writer == drawn_.end()) continue;
      edges_ += fmt::format("  {} -> {} [penwidth=2, label=\" {}\"];\n", writer->second, reader,
                            to_string(program_->frame(frame).graph.type(origin.value)));
    }
  }

  void draw_block(const Block& block) {
    for (size_t step = block.first_step; step < block.end_step; step = program_->step_after(step))
      program_->steps[step].kernel ? draw_kernel(step) : draw_control(step);
  }

  /// Values pass through the control step's diamond, on their way into its subgraphs and out of them.
  void draw_control(size_t index) {
    const Step& step = program_->steps[index];
    const Command& command = engine::command_of(*program_, index);
    const std::string id = fmt::format("step_{}", index);
    nodes_ += fmt::format("  {} [shape=diamond, style=filled, label=\"{}\"];\n", id,
                          engine::step_label(*program_, index));
    for (const ValueId input : command.inputs) draw_edges_from(step.frame, input, id);
    for (const ValueId output : command.outputs) drawn_[{step.frame, output}] = id;
    for (const Block& block : step.blocks) {
      if (block.first_step == block.end_step) continue;
      const size_t frame = program_->steps[block.first_step].frame;
      const Graph& subgraph = program_->frame(frame).graph;
      for (const Port& input : subgraph.inputs) drawn_[{frame, input.value}] = id;
      nodes_ += fmt::format("  subgraph cluster_frame_{} {{\n    label=\"{}\"; style=dashed;\n", frame,
                            engine::block_label(step, block));
      draw_block(block);
      nodes_ += "  }\n";
      for (const Port& output : subgraph.outputs) draw_edges_from(frame, output.value, id);
    }
  }

  void draw_kernel(size_t step) {
    const size_t frame = program_->steps[step].frame;
    const Command& plugin = engine::command_of(*program_, step);
    const Graph& body = engine::body_of(*program_, step);
    const auto id_of = [&](ValueId value) { return fmt::format("step_{}_{}", step, index_of(value)); };
    std::map<ValueId, ValueId> arguments;
    for (size_t input = 0; input < body.inputs.size(); ++input) {
      arguments[body.inputs[input].value] = plugin.inputs[input];
    }
    // Packed weights are unpacked in the body, by commands that are as constant as their operands.
    std::vector<bool> is_drawn(body.values.size());
    const auto varies = [&](ValueId value) {
      return arguments.contains(value) ? !engine::graph_of(*program_, step)[arguments[value]].constant
                                       : is_drawn[index_of(value)];
    };

    nodes_ +=
        fmt::format("  subgraph cluster_{} {{\n    label=\"{}\"; style=\"rounded,filled\"; color=\"{}\";\n",
                    step, engine::step_label(*program_, step),
                    kColours[program_->steps[step].kernel.value() % kColours.size()]);
    for (const Command& command : body.commands) {
      const ValueId result = command.output();
      const bool is_output = std::ranges::count(body.outputs, result, &Port::value) > 0;
      if (!is_output && std::ranges::none_of(command.inputs, varies)) continue;
      is_drawn[index_of(result)] = true;
      nodes_ += fmt::format("    {} [label=\"{}{}\"];\n", id_of(result), op_name(command.op),
                            command.sources.empty() ? "" : "\\n" + label_text(command.sources.front()));
      for (const ValueId input : command.inputs) {
        if (arguments.contains(input)) draw_edges_from(frame, arguments[input], id_of(result));
        if (is_drawn[index_of(input)]) edges_ += fmt::format("  {} -> {};\n", id_of(input), id_of(result));
      }
    }
    for (size_t output = 0; output < body.outputs.size(); ++output) {
      const ValueId result = body.outputs[output].value;
      drawn_[{frame, plugin.outputs[output]}] = id_of(result);
      if (is_drawn[index_of(result)]) continue;
      nodes_ += fmt::format("    {} [label=copy];\n", id_of(result));
      if (arguments.contains(result)) draw_edges_from(frame, arguments[result], id_of(result));
    }
    nodes_ += "  }\n";
  }

  const Program* program_;
  std::vector<engine::Origins> origins_;
  /// The node that stands for each value of each frame.
  std::map<std::pair<size_t, ValueId>, std::string> drawn_;
  std::string nodes_;
  std::string edges_;
};

}  // namespace

std::string to_dot(const Program& program) { return Drawing(program).draw(); }

}  // namespace fg::inspect
