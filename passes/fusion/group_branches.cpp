#include "passes/fusion/group_branches.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "passes/fusion/fusion_sets.h"
#include "planner/lower/branches.h"
#include "planner/planner.h"

namespace fg::passes {
namespace {

/// An arm is grouped only if it has at most one heavy command, since the fusion judge must decide whether two
/// belong together. A scatter, a scan, a sort or a control command never shares a kernel with it.
bool suits_one_kernel(const Graph& graph, std::span<const size_t> arm) {
  int64_t heavy = 0;
  for (const size_t index : arm) {
    for (const Command& command : contents(graph.commands[index])) {
      if (command.as<Scatter>() || command.as<Scan>() || command.as<Sort>() || command.is_control())
        return false;
      heavy += is_heavy(command) ? 1 : 0;
    }
  }
  return heavy <= 1;
}

}  // namespace

std::vector<size_t> commands_of_arm(const Graph& graph, const Uses& uses, size_t select, size_t operand) {
  const std::vector<ValueId>& operands = graph.commands[select].inputs;
  std::set<size_t> arm;
  const auto stays_in_arm = [&](ValueId value) {
    const auto is_in_arm = [&](size_t reader) {
      return arm.contains(reader) ||
             (reader == select && value == operands[operand] && std::ranges::count(operands, value) == 1);
    };
    return !uses.is_output(value) && std::ranges::all_of(uses.readers(value), is_in_arm);
  };
  // The latest command is taken first, so that all of its readers have been decided.
  std::set<size_t, std::greater<>> candidates;
  const auto propose = [&](ValueId value) {
    if (const std::optional<size_t> producer = uses.producer(value)) candidates.insert(*producer);
  };
  propose(operands[operand]);
  while (!candidates.empty() && arm.size() < planner::kMostCommands) {
    const size_t index = candidates.extract(candidates.begin()).value();
    const Command& command = graph.commands[index];
    if (!std::ranges::all_of(command.outputs, stays_in_arm)) continue;
    arm.insert(index);
    std::ranges::for_each(command.inputs, propose);
  }
  return {arm.begin(), arm.end()};
}

Graph group_branches(Graph graph) {
  const Uses uses(graph);
  for (size_t select = 0; select < graph.commands.size(); ++select) {
    if (!planner::is_uniform_select(graph, graph.commands[select])) continue;
    const std::vector<size_t> if_true = commands_of_arm(graph, uses, select, 1);
    const std::vector<size_t> if_false = commands_of_arm(graph, uses, select, 2);
    if (!suits_one_kernel(graph, if_true) || !suits_one_kernel(graph, if_false)) continue;
    std::vector<size_t> members;
    std::ranges::merge(if_true, if_false, std::back_inserter(members));
    members.push_back(select);
    Command plugin = outline(graph, members, graph.commands[select].outputs);
    const Graph& body = *plugin.as<Plugin>()->body;
    if (body.commands.size() <= planner::kMostCommands && planner::unswitch(body))
      graph.commands[select] = std::move(plugin);
  }
  return remove_dead(std::move(graph));
}

}  // namespace fg::passes
