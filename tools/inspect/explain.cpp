#include "inspect/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/steps.h"
#include "planner/reason.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::inspect {
namespace {

using Steps = std::set<size_t>;

/// For each value of a step's body, the source nodes that write it and those that read it.
struct Neighbours {
  std::vector<std::vector<std::string>> writers;
  std::vector<std::vector<std::string>> readers;
};

Neighbours neighbours_in(const Graph& body) {
  Neighbours neighbours;
  neighbours.writers.resize(body.values.size());
  neighbours.readers.resize(body.values.size());
  for (const Command& command : body.commands) {
    neighbours.writers[index_of(command.output())] = command.sources;
    for (const ValueId input : command.inputs) {
      std::ranges::copy(command.sources, std::back_inserter(neighbours.readers[index_of(input)]));
    }
  }
  return neighbours;
}

Boundary reason_for(const Command& command, size_t input) {
  if (command.is_control()) {
    const planner::Refusal refusal = planner::control_flow_refusal();
    return {.code = std::string(code_of(refusal.reason)), .detail = refusal.detail};
  }
  const std::vector<Boundary>& boundaries = command.as<Plugin>()->boundaries;
  const auto found = std::ranges::find(boundaries, static_cast<int32_t>(input), &Boundary::input);
  if (found != boundaries.end()) return *found;
  return {.code = "not-considered", .detail = "The fusion pass did not make this boundary."};
}

/// In the order of the steps that read them.
std::vector<Crossing> all_crossings(const Program& program) {
  const auto origins = engine::trace_origins(program);
  const auto names = engine::value_names(program);
  std::vector<Neighbours> neighbours;
  // A control step has no body, and a command that the passes made up may have no source of its own.
  const auto side = [&](size_t step, std::span<const Port> ports, size_t port, const auto& nodes_by_value) {
    const auto nodes =
        ports.empty() ? std::vector<std::string>() : nodes_by_value[index_of(ports[port].value)];
    return Side{.step = step,
                .nodes = nodes.empty() ? engine::nodes_of(program, step) : engine::without_repeats(nodes)};
  };

  std::vector<Crossing> crossings;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    const size_t frame = program.steps[step].frame;
    const Command& command = engine::command_of(program, step);
    const Graph& body = engine::body_of(program, step);
    neighbours.push_back(neighbours_in(body));
    for (size_t input = 0; input < command.inputs.size(); ++input) {
      for (const auto& [value, writer] : origins[frame][index_of(command.inputs[input])]) {
        if (!writer) continue;
        const Boundary reason = reason_for(command, input);
        crossings.push_back({.value = names[frame][index_of(value)],
                             .type = engine::graph_of(program, step).type(value),
                             .writer = side(writer->step, engine::body_of(program, writer->step).outputs,
                                            writer->output, neighbours[writer->step].writers),
                             .reader = side(step, body.inputs, input, neighbours[step].readers),
                             .code = reason.code,
                             .detail = reason.detail});
      }
    }
  }
  return crossings;
}

std::vector<Crossing> largest_first(std::vector<Crossing> crossings) {
  std::multimap<int64_t, Crossing, std::greater<>> by_size;
  for (Crossing& crossing : crossings) {
    const int64_t bytes = crossing.type.bytes();
    by_size.emplace(bytes, std::move(crossing));
  }
  crossings.clear();
  for (auto& [bytes, crossing] : by_size) crossings.push_back(std::move(crossing));
  return crossings;
}

Steps steps_holding(const Program& program, const std::string& node) {
  Steps steps;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (std::ranges::count(engine::nodes_of(program, step), node) > 0) steps.insert(step);
  }
  const auto names_it = [&](const Command& command) { return std::ranges::count(command.sources, node) > 0; };
  bool is_known = !steps.empty();
  for (size_t frame = 0; frame < program.frame_count(); ++frame)
    is_known |= std::ranges::any_of(program.frame(frame).graph.commands, names_it);
  if (!is_known) {
    fail(
        "no kernel comes from a node named {}: it is misspelled, or was optimized away; `dump` lists the "
        "nodes",
        quote(node));
  }
  return steps;
}

std::string list_steps(const Program& program, const Steps& steps) {
  std::vector<std::string> labels;
  for (const size_t step : steps) labels.push_back(engine::step_label(program, step));
  return fmt::format("{}", fmt::join(labels, ", "));
}

std::string whereabouts(const Program& program, const std::string& node, const Steps& steps) {
  if (steps.empty()) return quote(node) + " moves no data, and is in no kernel";
  return fmt::format("{} is in {}", quote(node), list_steps(program, steps));
}

/// The fewest crossings that lead from one of `from` to one of `to`, or none.
std::vector<Crossing> shortest_path(std::span<const Crossing> crossings, const Steps& from, const Steps& to) {
  struct Arrival {
    size_t length = 0;
    const Crossing* by = nullptr;
  };
  std::map<size_t, Arrival> arrivals;
  for (const size_t step : from) arrivals[step] = {};
  // Crossings are sorted by the step that reads them, so the shortest path to the step that writes each one
  // is already known.
  for (const Crossing& crossing : crossings) {
    const auto start = arrivals.find(crossing.writer.step);
    if (start == arrivals.end()) continue;
    const Arrival arrival{.length = start->second.length + 1, .by = &crossing};
    Arrival& best = arrivals.try_emplace(crossing.reader.step, arrival).first->second;
    if (arrival.length < best.length) best = arrival;
  }
  Arrival nearest;
  for (const auto& [step, arrival] : arrivals) {
    if (to.contains(step) && (nearest.by == nullptr || arrival.length < nearest.length)) nearest = arrival;
  }
  std::vector<Crossing> path;
  for (const Crossing* last = nearest.by; last != nullptr; last = arrivals[last->writer.step].by) {
    path.push_back(*last);
  }
  std::ranges::reverse(path);
  return path;
}

Explanation explain_all(std::vector<Crossing> crossings) {
  int64_t bytes = 0;
  for (const Crossing& crossing : crossings) bytes += crossing.type.bytes();
  return {.summary = crossings.empty() ? "No value goes through memory between kernels."
                                       : fmt::format("Kernels read each other's results {}, {} in all.",
                                                     counted(crossings.size(), "time"), format_bytes(bytes)),
          .crossings = largest_first(std::move(crossings))};
}

Explanation explain_one(const Program& program, std::vector<Crossing> crossings, const std::string& node) {
  const Steps steps = steps_holding(program, node);
  std::erase_if(crossings, [&](const Crossing& crossing) {
    return !steps.contains(crossing.writer.step) && !steps.contains(crossing.reader.step);
  });
  return {.summary = whereabouts(program, node, steps) + ".",
          .crossings = largest_first(std::move(crossings))};
}

Explanation explain_pair(const Program& program, std::span<const Crossing> crossings,
                         const std::string& first, const std::string& second) {
  const Steps firsts = steps_holding(program, first);
  const Steps seconds = steps_holding(program, second);
  Steps shared = firsts;
  std::erase_if(shared, [&](size_t step) { return !seconds.contains(step); });
  if (!shared.empty()) {
    return {.summary = fmt::format("{} and {} share a kernel: {}.", quote(first), quote(second),
                                   list_steps(program, shared)),
            .shared_steps = {shared.begin(), shared.end()}};
  }
  std::vector<Crossing> path = shortest_path(crossings, firsts, seconds);
  if (path.empty()) path = shortest_path(crossings, seconds, firsts);
  std::string summary =
      fmt::format("{}, and {}.", whereabouts(program, first, firsts), whereabouts(program, second, seconds));
  if (!path.empty()) {
    summary +=
        fmt::format(" The shortest way between them goes through memory {}.", counted(path.size(), "time"));
  } else if (!firsts.empty() && !seconds.empty()) {
    const bool is_one_frame = program.steps[*firsts.begin()].frame == program.steps[*seconds.begin()].frame;
    summary +=
        is_one_frame ? " Neither depends on the other." : " A kernel never reaches into a branch or a loop.";
  }
  return {.summary = summary, .crossings = path};
}

}  // namespace

Explanation explain(const Program& program, std::span<const std::string> nodes) {
  ensure(nodes.size() <= 2, "at most two nodes are explained");
  if (nodes.empty()) return explain_all(all_crossings(program));
  if (nodes.size() == 1) return explain_one(program, all_crossings(program), nodes[0]);
  return explain_pair(program, all_crossings(program), nodes[0], nodes[1]);
}

std::string to_text(const Explanation& explanation, const Program& program) {
  constexpr size_t kMostNodes = 4;
  std::string text = explanation.summary + "\n";
  for (const auto& [value, type, writer, reader, code, detail] : explanation.crossings) {
    text += fmt::format("\n{}  {} {}\n", format_bytes(type.bytes()), quote(value), to_string(type));
    text += fmt::format("  from {}: {}\n", engine::step_label(program, writer.step),
                        quoted_list(writer.nodes, kMostNodes));
    text += fmt::format("  to   {}: {}\n", engine::step_label(program, reader.step),
                        quoted_list(reader.nodes, kMostNodes));
    text += fmt::format("  {}: {}\n", escape(code), escape(detail));
  }
  return text;
}

}  // namespace fg::inspect
