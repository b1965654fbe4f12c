// One sweep over a graph, in which a rule may replace each command by others.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "graph/builder.h"

namespace fg::passes {

class Rewriter;

/// Returns a value of the same type to replace the command's output, or nothing to keep the command. The
/// command's inputs already refer to their replacements, while its output still has its original id. A rule
/// may use the values that it builds, the values that the command depends on, and any earlier value that
/// still has a reader.
using Rule = std::function<std::optional<ValueId>(Rewriter&, const Command&)>;

/// Applies the rule, in order, to each command that has one output, and is neither dead nor a control
/// command. The commands that the rule builds are not visited. What is dead in the end is removed, and a
/// source name that would vanish with it passes to the command that took over its work.
Graph rewrite(Graph graph, const Rule& rule);

/// The builder that a rule uses. It also answers questions about the commands that were already visited. New
/// commands get the source names of the command being visited.
class Rewriter : public Builder {
 public:
  /// The command that writes `value`, which stays valid for the whole sweep. It is null for a graph input, a
  /// constant, or a value built by the current call of the rule.
  const Command* producer(ValueId value) const;
  /// The number of uses of `value` by graph outputs and live commands, including the one being visited.
  int64_t reads(ValueId value) const;
  std::optional<Tensor> known(ValueId value) const { return graph()[value].constant; }
  /// The one number in a constant whose elements are all the same, or in a broadcast of such a constant.
  std::optional<double> uniform(ValueId value) const;

  /// Builds a copy of `command` on other operands. The command must not be a raster or a plugin.
  ValueId repeat(const Command& command, std::vector<ValueId> operands);

 private:
  friend Graph rewrite(Graph graph, const Rule& rule);

  explicit Rewriter(Graph& graph) : Builder(graph) {}

  void sweep(const Rule& rule);
  /// Applies the rule to one command. Returns the command's new location, since a kept command is moved.
  const Command& visit(Command& command, const Rule& rule);
  void replace(const Command& command, ValueId replacement);
  void keep(Command command);
  bool is_live(const Command& command) const;
  void count_reads(const std::vector<Command>& commands);
  void release(std::vector<ValueId> values);
  std::vector<Command*> find_heirs(std::span<const Command* const> visited);
  void pass_on_sources(std::span<const Command* const> visited);

  std::deque<Command> kept_;
  /// These are indexed by value.
  std::vector<Command*> producers_;
  std::vector<int64_t> reads_;
  std::vector<ValueId> replacements_;
};

}  // namespace fg::passes
