// A command's post-dominator is the nearest command that all its paths to the outputs pass through. All that
// lies between the two is read by nothing else, so together they make a set with one output and no cycle:
//
//        conv            `conv` is post-dominated by `add`, and `add` by `mul`. The sweep merges conv with
//          |             add, and then that set, `sigmoid` and `mul` in one step, if the judge agrees.
//         add
//        /   \           The graph is swept several times, since a command that could join either neighbour
//   sigmoid   |          should go to the one where it is free. Last come the merges that give a set several
//        \   /           outputs, which must look for cycles.
//         mul
#include "passes/fusion/fuse.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "passes/fusion/fusion_judge.h"
#include "passes/fusion/post_dominators.h"
#include "planner/lower/branches.h"
#include "program/buffer_assignment.h"

namespace fg::passes {
namespace {

using planner::Reason;
using planner::Refusal;

enum class Sweep : uint8_t {
  Broadcasts,  ///< A command that enlarges its input joins its reader, so the large value is not stored.
  Epilogues,   ///< Elementwise commands and views join their producers.
  Light,       ///< Sets without heavy commands merge, so that a heavy set can later take them whole.
  Everything,
};

bool joins_values(const Graph& graph, const Command& command) {
  const auto is_computed = [&](ValueId value) { return !graph[value].constant; };
  const auto first = std::ranges::find_if(command.inputs, is_computed);
  return command.as<Raster>() != nullptr && first != command.inputs.end() &&
         std::any_of(first + 1, command.inputs.end(), is_computed);
}

class Fuser {
 public:
  Fuser(const Graph& graph, const kernel::Target& target, SearchMemo& memo)
      : graph_(graph),
        uses_(graph),
        sets_(graph, uses_),
        judge_(graph, sets_, target, memo),
        refusals_(graph.commands.size()) {
    for (size_t index = 0; index < graph.commands.size(); ++index) {
      const Command& command = graph.commands[index];
      if (command.is_control()) control_commands_.push_back(index);
      const auto branches =
          command.as<Plugin>() ? planner::unswitch(*command.as<Plugin>()->body) : std::nullopt;
      if (const auto producer =
              branches ? uses_.producer(command.inputs[index_of(branches->condition)]) : std::nullopt)
        condition_producers_.emplace(index, *producer);
    }
  }

  void merge_all() {
    const std::vector<std::optional<size_t>> dominators = post_dominators(graph_, uses_);
    std::vector<size_t> indices;
    for (size_t index = 0; index < dominators.size(); ++index) {
      if (dominators[index]) indices.push_back(index);
    }
    for (const Sweep sweep : {Sweep::Broadcasts, Sweep::Epilogues, Sweep::Light}) {
      for (const size_t index : indices) merge_with_dominator(index, *dominators[index], sweep);
    }
    // A kernel has room for only a few heavy commands, so the largest values are fused away first.
    std::ranges::sort(indices, {}, [&](size_t index) {
      return std::pair(-graph_.type(graph_.commands[index].output()).bytes(), index);
    });
    for (const size_t index : indices) merge_with_dominator(index, *dominators[index], Sweep::Everything);
    for (size_t index = 0; index < graph_.commands.size(); ++index) merge_with_producers(index);
    for (size_t id = 0; id < graph_.values.size(); ++id) merge_sibling_matmuls(static_cast<ValueId>(id));
    has_fused_ = true;
  }

  std::vector<Command> plugins() {
    std::vector<Command> commands;
    std::unordered_map<std::string, int32_t> kernels;
    for (const SetId id : sets_.in_order()) {
      if (is_control(id)) {
        commands.push_back(graph_.commands[index_of(id)]);
        continue;
      }
      Command& command = commands.emplace_back(outline(graph_, sets_[id].commands, sets_.outputs(sets_[id])));
      auto& plugin = std::get<Plugin>(command.op);
      plugin.kernel = kernels.try_emplace(signature(*plugin.body), kernels.size()).first->second;
      plugin.schedule = judge_.estimate(id).schedule;
      for (int32_t input = 0; input < std::ssize(command.inputs); ++input) {
        if (!uses_.producer(command.inputs[input])) continue;
        const Refusal why = why_stored(command.inputs[input], id);
        plugin.boundaries.push_back({input, std::string(code_of(why.reason)), why.detail});
      }
    }
    return commands;
  }

 private:
  /// The commands on the paths from `from` to its post-dominator `to`, including `to` but not `from`. Returns
  /// nothing if there are more than a kernel can hold.
  std::optional<std::set<size_t>> commands_between(size_t from, size_t to) const {
    std::set<size_t> found{from};
    for (auto next = found.begin(); *next != to; ++next) {
      for (const ValueId output : graph_.commands[*next].outputs) {
        for (const size_t reader : uses_.readers(output)) {
          found.insert(reader);
          if (found.size() > planner::kMostCommands) return std::nullopt;
        }
      }
    }
    found.erase(from);
    return found;
  }

  /// A control command stays alone in its set, and keeps its rank.
  bool is_control(SetId id) const { return graph_.commands[index_of(id)].is_control(); }

  bool grows(const Command& command) const {
    const auto is_smaller = [&](ValueId input) {
      return graph_[input].constant ||
             graph_.type(input).elements() < graph_.type(command.output()).elements();
    };
    return (command.as<Elementwise>() != nullptr || command.as<Raster>() != nullptr) &&
           !joins_values(graph_, command) && std::ranges::all_of(command.inputs, is_smaller);
  }

  bool belongs_in(Sweep sweep, size_t from, const std::set<size_t>& between,
                  std::span<const SetId> parts) const {
    const auto is_epilogue = [&](size_t index) {
      const Command& command = graph_.commands[index];
      return command.as<Elementwise>() != nullptr ||
             (command.as<Raster>() != nullptr && !joins_values(graph_, command));
    };
    switch (sweep) {
      case Sweep::Broadcasts: return between.size() == 1 && grows(graph_.commands[from]);
      case Sweep::Epilogues: return std::ranges::all_of(between, is_epilogue);
      case Sweep::Light: return std::ranges::all_of(parts, [&](SetId id) { return sets_[id].heavy == 0; });
      case Sweep::Everything: break;
    }
    return true;
  }

  void merge_with_dominator(size_t from, size_t to, Sweep sweep) {
    if (sets_.set_of(from) == sets_.set_of(to)) return;
    const std::optional<std::set<size_t>> between = commands_between(from, to);
    if (!between) {
      refusals_[from] = {Reason::TooLarge,
                         "Its paths pass through more commands than a kernel holds before they meet."};
      return;
    }
    std::vector<SetId> parts{sets_.set_of(from)};
    for (const size_t index : *between) {
      if (std::ranges::find(parts, sets_.set_of(index)) == parts.end()) parts.push_back(sets_.set_of(index));
    }
    std::ranges::sort(parts, {}, [&](SetId id) { return sets_[id].rank; });
    if (!belongs_in(sweep, from, *between, parts)) return;
    std::optional<Refusal>& refusal = refusals_[from];
    if (std::ranges::any_of(parts, [&](SetId id) { return is_control(id); })) {
      refusal = planner::control_flow_refusal();
      return;
    }
    if (sweep == Sweep::Everything &&
        ((refusal = check_branches(parts)) || (refusal = check_in_place(parts)) ||
         (refusal = judge_.check_possible_saving(parts))))
      return;
    refusal = judge_.try_merge(parts);
  }

  /// Keeps a branch's condition out of the kernel that branches on it, which would otherwise have to compute
  /// both arms.
  std::optional<Refusal> check_branches(std::span<const SetId> parts) const {
    for (const SetId id : parts) {
      for (const size_t index : sets_[id].commands) {
        const auto producer = condition_producers_.find(index);
        if (producer != condition_producers_.end() &&
            std::ranges::count(parts, sets_.set_of(producer->second)) > 0)
          return Refusal{Reason::ChoosesBranch,
                         "All of it is needed to choose which way a later kernel computes."};
      }
    }
    return std::nullopt;
  }

  /// Refuses to fuse into a concat whose producers can write their parts of the result directly.
  std::optional<Refusal> check_in_place(std::span<const SetId> parts) {
    const FusionSet& last = sets_[parts.back()];
    if (last.commands.size() > 1 || !joins_values(graph_, graph_.commands[last.commands[0]]))
      return std::nullopt;
    const auto [known, is_new] = in_place_.try_emplace(last.commands[0]);
    if (is_new) known->second = is_concat_of_results(graph_, uses_, graph_.commands[last.commands[0]]);
    if (!known->second) return std::nullopt;
    return Refusal{Reason::WrittenInPlace,
                   "Its kernel can write straight into its part of the concat, which then moves no data."};
  }

  /// Merges a set that has no heavy command into a set that produces one of its operands, even though that
  /// operand has other readers. The merged kernel has several outputs, and does not read the operand back.
  void merge_with_producers(size_t index) {
    for (const ValueId input : graph_.commands[index].inputs) {
      const std::optional<size_t> producer = uses_.producer(input);
      const SetId reader = sets_.set_of(index);
      if (!producer || sets_.set_of(*producer) == reader || sets_[reader].heavy > 0 ||
          uses_.only_reader(input))
        continue;
      const ValueId result = graph_.commands[sets_[reader].commands.back()].output();
      if (graph_.type(result).elements() != graph_.type(input).elements()) continue;
      if (auto refusal = merge_pair(sets_.set_of(*producer), reader))
        late_refusals_[{input, index}] = *std::move(refusal);
    }
  }

  /// Merges the matmuls that read the same value, such as the Q, K and V projections of attention. Together
  /// they give the threads more tiles to share, and need only one barrier.
  void merge_sibling_matmuls(ValueId value) {
    if (graph_[value].constant) return;
    std::optional<size_t> last;
    for (const size_t index : uses_.readers(value)) {
      const auto is_matmul = [](const Command& command) { return command.as<Matmul>() != nullptr; };
      if (std::ranges::none_of(contents(graph_.commands[index]), is_matmul)) continue;
      if (last && sets_.set_of(*last) != sets_.set_of(index))
        merge_pair(sets_.set_of(*last), sets_.set_of(index));
      last = index;
    }
  }

  std::optional<Refusal> merge_pair(SetId a, SetId b) {
    // This merge may move sets earlier, and a set that uses a measured size has no edge from its Measure.
    const auto [first, last] = std::minmax(sets_[a].rank, sets_[b].rank);
    if (const auto next = std::ranges::lower_bound(control_commands_, first);
        next != control_commands_.end() && *next <= last)
      return planner::control_flow_refusal();
    const std::optional<FusionSets::Reordering> order = sets_.make_adjacent(a, b);
    if (!order) return Refusal{Reason::Cycle, "Other kernels must run between the two."};
    return judge_.try_merge(std::array{a, b}, order);
  }

  /// Explains why `value` passes through memory to the set `reader` instead of being fused into it.
  Refusal why_stored(ValueId value, SetId reader) const {
    if (!has_fused_) return {Reason::FusionDisabled, "Fusion is turned off."};
    if (graph_.commands[*uses_.producer(value)].is_control()) return planner::control_flow_refusal();
    for (const size_t index : sets_[reader].commands) {
      if (const auto late = late_refusals_.find({value, index}); late != late_refusals_.end())
        return late->second;
    }
    if (uses_.is_output(value)) return {Reason::GraphOutput, "It is an output of the graph."};
    const std::optional<Refusal>& refusal = refusals_[*uses_.producer(value)];
    const bool is_shared = std::ranges::any_of(uses_.readers(value),
                                               [&](size_t index) { return sets_.set_of(index) != reader; });
    if (refusal && !is_shared) return *refusal;
    return {Reason::SeveralConsumers,
            refusal ? "Several kernels read it, and they cannot be one. " + refusal->detail
                    : "It has several readers, whose paths do not meet again."};
  }

  const Graph& graph_;
  Uses uses_;
  FusionSets sets_;
  FusionJudge judge_;
  /// Their indices, in rising order.
  std::vector<size_t> control_commands_;
  bool has_fused_ = false;
  /// For each command, why it was not merged with its post-dominator.
  std::vector<std::optional<Refusal>> refusals_;
  /// For a value and a command that reads it, why `merge_with_producers` did not join the two.
  std::map<std::pair<ValueId, size_t>, Refusal> late_refusals_;
  /// Caches, for each concat, whether its producers can write into it directly.
  std::map<size_t, bool> in_place_;
  /// For each plugin with two branches, the command that computes its condition.
  std::map<size_t, size_t> condition_producers_;
};

Graph make_plugins(Graph graph, const kernel::Target& target, SearchMemo& memo, bool merges) {
  Fuser fuser(graph, target, memo);
  if (merges) fuser.merge_all();
  graph.commands = fuser.plugins();
  return remove_dead(std::move(graph));
}

}  // namespace

Graph fuse(Graph graph, const kernel::Target& target, SearchMemo& memo) {
  return make_plugins(std::move(graph), target, memo, true);
}

Graph fuse_nothing(Graph graph, const kernel::Target& target) {
  SearchMemo memo;
  return make_plugins(std::move(graph), target, memo, false);
}

}  // namespace fg::passes
