#include "program/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "graph/builder.h"
#include "graph/open_sizes.h"
#include "graph/outline.h"
#include "graph/subgraphs.h"
#include "planner/lower/branches.h"
#include "planner/planner.h"
#include "program/buffer_assignment.h"
#include "program/work.h"
#include "runtime/abi.h"
#include "support/log.h"
#include "support/parallel.h"
#include "support/wording.h"

namespace fg {
namespace {

/// Plans each distinct body once for each way in which its arguments are laid out.
class Plans {
 public:
  explicit Plans(const kernel::Target& target) : target_(&target) {}

  /// Plans all the graph's plugins for dense arguments, which is what most of them get.
  void plan_ahead(const Graph& graph, const planner::GraphDemands& demands, int threads) {
    std::vector<std::pair<const Command*, std::optional<kernel::Kernel>*>> jobs;
    for (const Command& command : graph.commands) {
      const auto* plugin = command.as<Plugin>();
      if (plugin == nullptr) continue;
      const auto [entry, is_new] =
          kernels_.try_emplace(key_of(*plugin, {}, demands.needs_of(command.outputs)));
      if (is_new) jobs.emplace_back(&command, &entry->second);
    }
    parallel_for("planning kernels", threads, jobs.size(), [&](size_t index) {
      const auto& [command, kernel] = jobs[index];
      *kernel = plan(*command->as<Plugin>(), {}, demands.needs_of(command->outputs));
    });
  }

  /// Returns null if the planner refuses the plugin.
  const kernel::Kernel* find(const Plugin& plugin, std::span<const View> layouts,
                             const planner::Needs& needs = {}) {
    const auto [entry, is_new] = kernels_.try_emplace(key_of(plugin, layouts, needs));
    if (is_new) entry->second = plan(plugin, layouts, needs);
    if (entry->second) return &*entry->second;
    // Limits cut loops into more pieces. A kernel without them computes all its padding, and is still right.
    return needs.symbols.empty() ? nullptr : find(plugin, layouts);
  }

 private:
  std::string key_of(const Plugin& plugin, std::span<const View> layouts, const planner::Needs& needs) {
    const auto [body, is_new] = body_numbers_.try_emplace(plugin.body);
    if (is_new)
      body->second = signatures_.try_emplace(signature(*plugin.body), signatures_.size()).first->second;
    std::string key = std::to_string(body->second) + to_string(plugin.schedule) + signature(needs);
    for (size_t index = 0; index < layouts.size(); ++index) {
      const View layout = coalesced(layouts[index]);
      if (!is_dense(layout))
        key += fmt::format("{}{}{}", index, to_string(layout.shape), to_string(layout.strides));
    }
    return key;
  }

  std::optional<kernel::Kernel> plan(const Plugin& plugin, std::span<const View> layouts,
                                     const planner::Needs& needs) const {
    if (auto scheduled = planner::plan_as_scheduled(*plugin.body, *target_, plugin.schedule, layouts, needs))
      return std::move(scheduled->kernel);
    if (!plugin.schedule.empty())
      log::debug(
          "the schedule {} does not suit this CPU or these layouts, so the planner searches for another",
          to_string(plugin.schedule));
    planner::Decision decision = planner::plan(*plugin.body, *target_, layouts, needs);
    if (auto* searched = std::get_if<planner::Plan>(&decision)) return std::move(searched->kernel);
    return std::nullopt;
  }

  const kernel::Target* target_;
  /// Bodies with the same signature have the same number.
  std::unordered_map<std::string, size_t> signatures_;
  std::unordered_map<std::shared_ptr<const Graph>, size_t> body_numbers_;
  std::unordered_map<std::string, std::optional<kernel::Kernel>> kernels_;
};

ValueId copy_of(Builder& builder, ValueId value) {
  const Shape shape = builder.shape(value);
  return builder.raster(view_raster(dense_view(shape)), {value}, shape);
}

/// Gives every output a buffer of its own, by copying any output that is also an input, a constant or an
/// earlier output.
void separate_outputs(Graph& graph) {
  const Uses uses(graph);
  Builder builder(graph);
  std::set<ValueId> seen;
  for (Port& output : graph.outputs) {
    if (!uses.producer(output.value) || !seen.insert(output.value).second)
      output.value = copy_of(builder, output.value);
  }
}

/// Makes a plugin of every command but the control commands. An open size is not in memory, so a plugin gets
/// it in its body, and a control command from a kernel that stores it.
void enclose_all(Graph& graph) {
  separate_outputs(graph);
  const auto is_size = [&](ValueId value) { return graph[value].size.has_value(); };
  Builder builder(graph);
  for (Command& command : std::exchange(graph.commands, {})) {
    for (ValueId& input : command.inputs) {
      if (command.is_control() && is_size(input)) input = copy_of(builder, input);
    }
    graph.commands.push_back(std::move(command));
  }
  for (size_t index = 0; index < graph.commands.size(); ++index) {
    Command& command = graph.commands[index];
    if (!command.is_control() &&
        (command.as<Plugin>() == nullptr || std::ranges::any_of(command.inputs, is_size)))
      command = outline(graph, {&index, 1}, command.outputs);
  }
}

Graph runnable_plugins(Graph graph, Plans& plans, const kernel::Target& target, int threads) {
  const planner::GraphDemands demands(graph, target);
  plans.plan_ahead(graph, demands, threads);
  std::set<const Graph*> refused;
  for (const Command& command : graph.commands) {
    const auto* plugin = command.as<Plugin>();
    if (plugin == nullptr || plans.find(*plugin, {}, demands.needs_of(command.outputs)) != nullptr) continue;
    log::info("a fusion set of {} cannot be one kernel on this CPU, so its commands run separately",
              counted(plugin->body->commands.size(), "command"));
    refused.insert(plugin->body.get());
  }
  graph = open_plugins(std::move(graph),
                       [&](const Plugin& plugin) { return refused.contains(plugin.body.get()); });
  enclose_all(graph);
  return graph;
}

/// A graph whose kernels and buffers are settled, but whose steps are not numbered yet.
struct PlannedGraph {
  Graph graph;
  BufferAssignment assignment;
  /// For each command. Only a plugin that runs has a kernel.
  std::vector<const kernel::Kernel*> kernels;
  std::vector<std::vector<PlannedGraph>> subgraphs;
};

/// A control command's scratch memory is the arena of its subgraphs, followed by a spare buffer for each
/// value that it carries. Returns where each of those parts ends.
std::vector<int64_t> scratch_ends(const PlannedGraph& planned, size_t index) {
  std::vector<int64_t> ends{0};
  for (const PlannedGraph& subgraph : planned.subgraphs[index])
    ends.front() = std::max(ends.front(), subgraph.assignment.arena_bytes);
  const Command& command = planned.graph.commands[index];
  if (const auto* loop = command.as<Loop>()) {
    for (const ValueId carried : std::span(command.outputs).subspan(1, loop->carried))
      ends.push_back(ends.back() + round_up(planned.graph.type(carried).bytes(), runtime::kCacheLine));
  }
  return ends;
}

/// Paired products measure their weights only once. So if a step gives the kernel weights that are not
/// constant, all its GEMMs take the direct sum.
void pair_only_constants(kernel::Kernel& kernel, const Step& step) {
  std::vector<kernel::GemmShape*> shapes;
  bool are_constant = true;
  for (kernel::Phase& phase : kernel.phases) {
    for (kernel::Region& region : phase.regions) {
      for (kernel::Stage& stage : region.stages) {
        auto* gemm = std::get_if<kernel::Gemm>(&stage);
        if (gemm == nullptr || !gemm->shape.pairs) continue;
        shapes.push_back(&gemm->shape);
        const auto weights = std::get<kernel::ArgumentId>(gemm->b.buffer.location);
        are_constant &= step.buffers[index_of(weights)].space == FG_SPACE_CONSTANT;
      }
    }
  }
  if (are_constant) return;
  for (kernel::GemmShape* shape : shapes) shape->pairs = false;
  for (kernel::GemmShape& shape : kernel.gemms) shape.pairs = false;
}

class ProgramBuilder {
 public:
  ProgramBuilder(const kernel::Target& target, int threads)
      : target_(&target), threads_(threads), plans_(target) {}

  Program build(Graph graph) && {
    PlannedGraph planned = plan(std::move(graph), false);
    add_frame(planned, 0, size_checks(planned.graph));
    program_.padded_inputs = by_step(planned.assignment.padded_inputs);
    program_.padded_outputs = by_step(planned.assignment.padded_outputs);
    return std::move(program_);
  }

 private:
  /// Replaces the command of each port by the first step that does not come before it.
  std::vector<PaddedPort> by_step(std::vector<PaddedPort> ports) const {
    size_t step = 0;
    for (PaddedPort& port : ports) {
      while (step < program_.steps.size() && program_.steps[step].command < port.step)
        step = program_.step_after(step);
      port.step = step;
    }
    return ports;
  }

  PlannedGraph plan(Graph given, bool is_subgraph) {
    PlannedGraph planned{runnable_plugins(std::move(given), plans_, *target_, threads_)};
    Graph& graph = planned.graph;
    const planner::GraphDemands demands(graph, *target_);
    for (const Command& command : graph.commands) {
      std::vector<PlannedGraph>& subgraphs = planned.subgraphs.emplace_back();
      for (const auto& subgraph : subgraphs_of(command.op)) {
        Graph copy = *subgraph;
        copy.symbols = graph.symbols;
        subgraphs.push_back(plan(std::move(copy), true));
      }
    }
    // A subgraph's inputs and outputs are padded where they lie, so they are not copied.
    for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
      for (Port& port : *ports) {
        if (is_subgraph) port.sizes.clear();
      }
    }
    const auto kernel_for = [&](const Command& command, std::span<const View> layouts,
                                bool is_in_place = false) {
      planner::Needs needs = demands.needs_of(command.outputs);
      needs.is_in_place = is_in_place;
      return plans_.find(*command.as<Plugin>(), layouts, needs);
    };
    planned.assignment =
        assign_buffers(graph, [&](size_t index, std::span<const View> layouts) -> std::optional<int64_t> {
          if (graph.commands[index].is_control())
            return std::ranges::all_of(layouts, is_dense) ? std::optional(scratch_ends(planned, index).back())
                                                          : std::nullopt;
          const kernel::Kernel* kernel = kernel_for(graph.commands[index], layouts);
          return kernel != nullptr ? std::optional(kernel->shared_bytes) : std::nullopt;
        });
    BufferAssignment& assignment = planned.assignment;
    for (size_t index = 0; index < graph.commands.size(); ++index) {
      const Command& command = graph.commands[index];
      if (!command.is_control() && demands.are_unneeded(command.outputs)) assignment.is_free[index] = true;
      planned.kernels.push_back(
          command.is_control() || assignment.is_free[index]
              ? nullptr
              : kernel_for(command, argument_layouts(command, assignment), assignment.is_in_place[index]));
    }
    return planned;
  }

  void add_frame(PlannedGraph& planned, size_t frame, std::span<const SizeCheck> checks) {
    const BufferAssignment& assignment = planned.assignment;
    for (size_t index = 0; index < planned.graph.commands.size(); ++index) {
      if (assignment.is_free[index]) continue;
      const Command& command = planned.graph.commands[index];
      const size_t number = program_.steps.size();
      Step& step = program_.steps.emplace_back(Step{frame, index});
      for (const auto* values : {&command.inputs, &command.outputs}) {
        for (const ValueId value : *values) step.buffers.push_back(assignment.locations[index_of(value)]);
      }
      step.buffers.push_back({.byte_offset = assignment.shared_offsets[index]});
      if (const auto* plugin = command.as<Plugin>()) {
        add_kernel(step, *planned.kernels[index], *plugin->body);
        if (is_open(planned.graph)) step.buffers.push_back({FG_SPACE_SYMBOLS});
        continue;
      }
      const std::vector<int64_t> ends = scratch_ends(planned, index);
      for (const int64_t start : std::span(ends).first(ends.size() - 1))
        step.buffers.push_back({.byte_offset = assignment.shared_offsets[index] + start});
      if (command.as<Measure>() != nullptr) {
        checks = checks.subspan(1);
        step.blocks.push_back({add_check(checks.front()), number + 1, number + 1});
      }
      for (PlannedGraph& subgraph : planned.subgraphs[index]) {
        const Block block = add_subgraph(subgraph);
        program_.steps[number].blocks.push_back(block);
        if (command.as<Loop>() != nullptr) mark_serial_steps(block);
      }
    }
    (frame == 0 ? program_ : program_.subgraphs[frame - 1]) =
        Frame{std::move(planned.graph), assignment.layouts, assignment.arena_bytes};
  }

  Block add_subgraph(PlannedGraph& subgraph) {
    const std::vector<SizeCheck> checks = size_checks(subgraph.graph);
    Block block{add_check(checks.front()), program_.steps.size()};
    program_.subgraphs.emplace_back();
    add_frame(subgraph, program_.subgraphs.size(), checks);
    block.end_step = program_.steps.size();
    return block;
  }

  /// If a loop's body fits in the second-level cache, a small step takes a few microseconds. Waking the other
  /// threads, and passing them its operands, would take as long as they could save.
  void mark_serial_steps(const Block& body) {
    constexpr int64_t kMostFlops = 400'000;
    constexpr int64_t kMostBytes = 400'000;
    const auto steps = std::span(program_.steps).subspan(body.first_step, body.end_step - body.first_step);
    int64_t bytes = 0;
    for (const Step& step : steps) bytes += std::min(step.bytes, target_->l2_bytes);
    if (bytes >= target_->l2_bytes) return;
    for (Step& step : steps) step.is_serial = step.flops <= kMostFlops && step.bytes <= kMostBytes;
  }

  size_t add_check(const SizeCheck& check) {
    if (!check.symbol && check.conditions.empty()) return 0;
    program_.checks.push_back(check);
    return program_.checks.size() - 1;
  }

  void add_kernel(Step& step, const kernel::Kernel& kernel, const Graph& body) {
    const auto [number, is_new] = kernel_numbers_.try_emplace(&kernel, program_.kernels.size());
    if (is_new) program_.kernels.push_back(kernel);
    pair_only_constants(program_.kernels[number->second], step);
    const std::optional<planner::Branches> branches = planner::unswitch(body);
    const Graph& usual = branches ? branches->if_true : body;
    step.kernel = number->second;
    step.flops = flops_of(usual);
    step.bytes = bytes_of(usual);
  }

  const kernel::Target* target_;
  int threads_;
  Plans plans_;
  Program program_;
  std::unordered_map<const kernel::Kernel*, size_t> kernel_numbers_;
};

}  // namespace

Program plan_program(Graph graph, const kernel::Target& target, int threads) {
  return ProgramBuilder(target, threads).build(std::move(graph));
}

}  // namespace fg
