#include "import/open/subgraph.h"

#include <algorithm>

#include "import/open/axes.h"
#include "support/error.h"

namespace fg::importer {
namespace {

/// A value that follows from sizes alone is computed again inside, if it is no larger than this.
constexpr int64_t kMostRecomputed = 256;

/// An input of `inner` for a value of the main graph, which is appended to `operands`. A port has one size
/// for each axis, so an axis of several parts passes through it as several axes.
ValueId capture(Tracer& tracer, ValueId value, Graph& inner, std::vector<ValueId>& operands) {
  Sizes parts;
  for (const Parts& axis : tracer.layout(value)) parts.insert(parts.end(), axis.begin(), axis.end());
  operands.push_back(tracer.reshape(value, tracer.capacities(layout_of(parts))));
  const ValueId input = inner.add({tracer.type(operands.back()), tracer.graph()[value].name});
  inner.inputs.push_back({inner[input].name, input, tracer.is_open(value) ? parts : Sizes()});
  return Builder(inner).reshape(input, tracer.shape(value));
}

}  // namespace

Subgraph::Subgraph(SizeEvaluator& sizes, const std::function<void()>& trace)
    : sizes_(&sizes), first_command_(sizes.tracer().graph().commands.size()) {
  Tracer& tracer = sizes.tracer();
  const Tracer::Scope outer = tracer.scope();
  if (outer.depth == kMaxSubgraphNesting)
    fail("branches and loops nest deeper than the limit of {}", kMaxSubgraphNesting);
  const size_t first_condition = tracer.graph().conditions.size();
  ++tracer.scope().depth;
  try {
    trace();
  } catch (...) {
    leave(outer, first_condition);
    throw;
  }
  leave(outer, first_condition);
}

void Subgraph::leave(Tracer::Scope outer, size_t first_condition) {
  Graph& graph = sizes_->tracer().graph();
  sizes_->tracer().scope() = std::move(outer);
  sizes_->forget();
  conditions_.assign(graph.conditions.begin() + static_cast<int64_t>(first_condition),
                     graph.conditions.end());
  graph.conditions.resize(first_condition);
  // A Measure is never dead, so the original becomes a copy.
  for (size_t index = first_command_; index < graph.commands.size(); ++index) {
    Op& op = graph.commands[index].op;
    if (!std::holds_alternative<Measure>(op)) continue;
    measures_[index] = std::get<Measure>(op);
    op = view_raster(dense_view({}));
  }
}

bool Subgraph::owns(const Size& size) const {
  return std::ranges::any_of(measures_,
                             [&](const auto& entry) { return size.depends_on(entry.second.symbol); });
}

std::set<size_t> Subgraph::find_commands(std::vector<ValueId> wanted, std::set<ValueId> known,
                                         std::vector<ValueId>& captured) const {
  const Graph& graph = sizes_->tracer().graph();
  std::set<size_t> indices;
  while (!wanted.empty()) {
    const ValueId value = wanted.back();
    wanted.pop_back();
    if (!known.insert(value).second || graph[value].constant || graph[value].size) continue;
    const Command* command = find_writer(graph, value);
    const Evaluator::Origins origins = sizes_->evaluator().origins(value);
    const bool is_recomputed =
        !origins.inputs && (!origins.sizes || graph.type(value).elements() <= kMostRecomputed);
    if (command == nullptr || (command < graph.commands.data() + first_command_ && !is_recomputed)) {
      captured.push_back(value);
      continue;
    }
    indices.insert(command - graph.commands.data());
    wanted.insert(wanted.end(), command->inputs.begin(), command->inputs.end());
  }
  return indices;
}

std::shared_ptr<const Graph> Subgraph::extract(std::vector<Port> parameters, std::vector<Port> outputs,
                                               std::vector<ValueId>& operands) const {
  Tracer& tracer = sizes_->tracer();
  const Graph& graph = tracer.graph();
  std::vector<ValueId> wanted;
  std::set<ValueId> given;
  for (const Port& output : outputs) wanted.push_back(output.value);
  for (const auto& [index, measure] : measures_) wanted.push_back(graph.commands[index].output());
  for (const Port& parameter : parameters) given.insert(parameter.value);
  std::vector<ValueId> captured;
  const std::set<size_t> indices = find_commands(wanted, given, captured);

  Graph inner{.conditions = conditions_};
  std::unordered_map<ValueId, ValueId> copies;
  const auto bring_in = [&](ValueId& value) {
    const auto [copy, is_new] = copies.try_emplace(value);
    if (is_new) copy->second = inner.add(graph[value]);
    value = copy->second;
  };
  for (Port& parameter : parameters) bring_in(parameter.value);
  inner.inputs = std::move(parameters);
  for (const ValueId value : captured) copies[value] = capture(tracer, value, inner, operands);
  for (const size_t index : indices) {
    Command& command = inner.commands.emplace_back(graph.commands[index]);
    if (measures_.contains(index)) command.op = measures_.at(index);
    std::ranges::for_each(command.inputs, bring_in);
    std::ranges::for_each(command.outputs, bring_in);
  }
  for (Port& output : outputs) bring_in(output.value);
  inner.outputs = std::move(outputs);
  return std::make_shared<const Graph>(std::move(inner));
}

}  // namespace fg::importer
