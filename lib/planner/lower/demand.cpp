#include "planner/lower/demand.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "graph/open_sizes.h"
#include "graph/outline.h"
#include "graph/subgraphs.h"
#include "planner/lower/fills.h"
#include "planner/ordered/ordered.h"

namespace fg::planner {
namespace {

/// Gathers the demands of several readers.
class Collector {
 public:
  Collector(size_t count, std::span<const Interval> symbols) : demands_(count), symbols_(symbols) {}

  void add(size_t id, const Demand& demand) {
    demands_[id] = demands_[id] ? either(*demands_[id], demand, symbols_) : demand;
  }
  /// Nothing, if there is no reader.
  const std::optional<Demand>& operator[](size_t id) const { return demands_[id]; }

 private:
  std::vector<std::optional<Demand>> demands_;
  std::span<const Interval> symbols_;
};

class Analysis {
 public:
  explicit Analysis(Dataflow& flow) : flow_(flow), fills_(flow), demands_(flow.nodes.size(), flow.ranges) {
    for (Node& node : flow.nodes) {
      if (node.is_staged_accumulation()) count_terms(node, std::get<Accumulation>(node.form));
    }
  }

  void run(std::span<const Demand> outputs) {
    const size_t inputs = flow_.arguments.size() - outputs.size();
    for (const NodeId id : flow_.outputs)
      demands_.add(index_of(id), outputs[index_of(std::get<ArgumentId>(flow_[id].buffer.location)) - inputs]);
    for (size_t id = flow_.nodes.size(); id-- > 0;) {
      if (!demands_[id]) continue;
      flow_.nodes[id].demand = *demands_[id];
      pass_on(flow_.nodes[id]);
    }
  }

 private:
  void count_terms(const Node& node, Accumulation& accumulation) const {
    for (size_t axis = 0; axis < accumulation.extents.size(); ++axis) {
      if (const auto count =
              fills_.live_terms(accumulation.reducer, accumulation.extents, node.operands, axis))
        accumulation.term_counts.emplace(axis, count->range(flow_.ranges).low < 1 ? max(*count, 1) : *count);
    }
  }

  void add(const Edge& edge, Access access, const Demand& demand) {
    const Shape& shape = flow_[edge.node].type.shape;
    if (element_count(shape) == 0) return;
    access.restrict_to(demand);
    demands_.add(index_of(edge.node), access.reads(shape));
  }

  void pass_on(const Node& node) {
    const std::vector<Edge>& edges = node.operands;
    if (const auto* patchwork = node.as<Patchwork>()) {
      for (const Box& box : patchwork->raster->boxes)
        add(edges[box.input], Access(box, patchwork->raster->frame), node.demand);
    } else if (const auto* accumulation = node.as<Accumulation>()) {
      for (const Edge& edge : edges) {
        Access access(edge.view, accumulation->extents, edge.inner);
        for (const auto& [axis, count] : accumulation->term_counts)
          access.restrict_inner_axis(axis, divide_up(count, kTermStep) * kTermStep);
        add(edge, access, node.demand);
      }
    } else if (const auto* lookup = node.as<Lookup>()) {
      add(edges[0], Access(edges[0].view, {lookup->extent}, edges[0].inner), node.demand);
      // A loop may run past the demanded elements, and an index that was never written could raise a fault
      // there.
      demands_.add(index_of(edges[1].node), {});
    } else {
      for (const Edge& edge : edges) {
        Demand demand = node.demand;
        if (node.is(Function::Select) && &edge == &edges[1]) {
          for (const Fill& mask : fills_.zeros_through(edges[0]))
            demand = within(demand, mask.outside, flow_.ranges);
        }
        add(edge, Access(edge.view), demand);
      }
    }
  }

  Dataflow& flow_;
  Fills fills_;
  Collector demands_;
};

/// A subgraph needs the live elements of its inputs, and a control command all of its other operands.
std::vector<Demand> demands_of_control(const Command& command) {
  std::vector<Demand> demands(command.inputs.size());
  const auto subgraphs = subgraphs_of(command.op);
  for (size_t index = 0; index < subgraphs.size(); ++index) {
    size_t input = first_input_of(command.op, index);
    for (const Port& port : subgraphs[index]->inputs) demands[input++] = demand_of(*subgraphs[index], port);
  }
  return demands;
}

std::vector<Demand> demands_of_inputs(const Graph& body, const Needs& needs, const Target& target) {
  std::vector<Demand> demands(body.inputs.size());
  if (has_ordered_command(body)) return demands;
  Dataflow flow = lower(body, {}, target);
  find_demands(flow, needs);
  // The first nodes of a dataflow are its inputs.
  for (size_t input = 0; input < demands.size(); ++input) demands[input] = flow.nodes[input].demand;
  return demands;
}

}  // namespace

std::string signature(const Needs& needs) {
  std::string key = needs.is_in_place ? "in place" : "";
  for (const Demand& demand : needs.outputs) {
    for (const auto& [period, length] : demand) {
      key += fmt::format("{}:{},", period, to_string(length));
    }
    key += ";";
  }
  return key;
}

void find_demands(Dataflow& flow, const Needs& needs) {
  if (needs.symbols.empty()) return;
  for (const Symbol& symbol : needs.symbols) flow.ranges.push_back(symbol.range());
  Analysis(flow).run(needs.outputs);
}

GraphDemands::GraphDemands(const Graph& graph, const Target& target)
    : symbols_(graph.symbols), demands_(graph.values.size()) {
  if (!is_open(graph)) return;
  const std::vector<Interval> ranges = symbol_ranges(graph);
  Collector collector(graph.values.size(), ranges);
  for (const Port& output : graph.outputs) collector.add(index_of(output.value), demand_of(graph, output));
  // Repeated layers have the same bodies and needs.
  std::unordered_map<std::string, std::vector<Demand>> known;
  std::vector<bool> is_measured_later(ranges.size());
  const auto is_unknown = [&](const Prefix& prefix) {
    return std::ranges::any_of(prefix.length.symbols(),
                               [&](size_t symbol) { return is_measured_later[symbol]; });
  };
  for (size_t index = graph.commands.size(); index-- > 0;) {
    const Command& command = graph.commands[index];
    const std::vector<ValueId>& outputs = command.outputs;
    for (const ValueId output : outputs)
      std::erase_if(demands_[index_of(output)] = collector[index_of(output)].value_or(Demand()), is_unknown);
    if (const auto* measure = command.as<Measure>()) is_measured_later[measure->symbol] = true;
    if (command.is_control()) {
      const std::vector<Demand> operands = demands_of_control(command);
      for (size_t input = 0; input < operands.size(); ++input)
        collector.add(index_of(command.inputs[input]), operands[input]);
      continue;
    }
    const std::optional<Command> outlined =
        command.as<Plugin>() == nullptr ? std::optional(outline(graph, {&index, 1}, outputs)) : std::nullopt;
    const Command& plugin = outlined ? *outlined : command;
    const Graph& body = *plugin.as<Plugin>()->body;
    const Needs needs = needs_of(outputs);
    const auto [inputs, is_new] = known.try_emplace(fg::signature(body) + signature(needs));
    if (is_new) inputs->second = demands_of_inputs(body, needs, target);
    for (size_t input = 0; input < plugin.inputs.size(); ++input)
      collector.add(index_of(plugin.inputs[input]), inputs->second[input]);
  }
}

bool GraphDemands::are_unneeded(std::span<const ValueId> values) const {
  return std::ranges::all_of(values, [&](ValueId value) {
    return std::ranges::count((*this)[value], Size(0), &Prefix::length) > 0;
  });
}

Needs GraphDemands::needs_of(std::span<const ValueId> outputs) const {
  if (symbols_.empty()) return {};
  Needs needs{symbols_};
  for (const ValueId output : outputs) needs.outputs.push_back((*this)[output]);
  return needs;
}

}  // namespace fg::planner
