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

/// Returns the value, of the same type, that takes the place of the command's output, or nothing to keep the
/// command. The command's inputs have been replaced already; its output has the id that it had before the
/// sweep. A rule may use what it builds, and whatever the command depends on or is still read.
using Rule = std::function<std::optional<ValueId>(Rewriter&, const Command&)>;

/// Applies the rule, in order, to each command that has one output and is not dead. The commands that the
/// rule builds are not visited. What is dead in the end is removed, and a source name that would vanish with
/// it passes to the command that took over its work.
Graph rewrite(Graph graph, const Rule& rule);

/// What a rule builds with, and asks about the commands that came before. New commands get the source names
/// of the one that is visited.
class Rewriter : public Builder {
 public:
  /// Null for a graph input, a constant, or a value built by the current call of the rule. It stays valid.
  const Command* producer(ValueId value) const;
  /// How often live commands, the visited one among them, and the graph's outputs name the value.
  int64_t reads(ValueId value) const;
  std::optional<Tensor> known(ValueId value) const { return graph()[value].constant; }
  /// The one number in a constant whose elements are all the same, or in a broadcast of such a constant.
  std::optional<double> uniform(ValueId value) const;

  /// Does what `command`, which is no raster or plugin, does, on other operands.
  ValueId repeat(const Command& command, std::vector<ValueId> operands);

 private:
  friend Graph rewrite(Graph graph, const Rule& rule);

  explicit Rewriter(Graph& graph) : Builder(graph) {}

  void sweep(const Rule& rule);
  /// Returns the command, wherever it then lies.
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
