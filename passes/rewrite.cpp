#include "passes/rewrite.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "graph/remove_dead.h"
#include "graph/scalar.h"
#include "support/error.h"

namespace fg::passes {
namespace {

/// A command may carry any number of source names, and a rule may replace it by any number of commands. To
/// keep the total linear, each new command gets only this many of the names. The rest go to the command that
/// writes the result.
constexpr int64_t kSharedSources = 8;

}  // namespace

Graph rewrite(Graph graph, const Rule& rule) {
  Rewriter(graph).sweep(rule);
  return remove_dead(std::move(graph));
}

const Command* Rewriter::producer(ValueId value) const {
  return index_of(value) < producers_.size() ? producers_[index_of(value)] : nullptr;
}

int64_t Rewriter::reads(ValueId value) const {
  return index_of(value) < reads_.size() ? reads_[index_of(value)] : 0;
}

std::optional<double> Rewriter::uniform(ValueId value) const {
  const Command* writer = producer(value);
  if (writer != nullptr && writer->as<Raster>() && writer->inputs.size() == 1) value = writer->inputs.front();
  const std::optional<Tensor>& tensor = graph()[value].constant;
  if (!tensor || tensor->bytes().empty()) return std::nullopt;
  const std::span<const std::byte> bytes = tensor->bytes();
  const DType dtype = tensor->type().dtype;
  if (!std::equal(bytes.begin() + size_of(dtype), bytes.end(), bytes.begin())) return std::nullopt;
  return with_scalar_type(dtype, [&]<typename T>(T) { return convert<double>(tensor->as<T>().front()); });
}

ValueId Rewriter::repeat(const Command& command, std::vector<ValueId> operands) {
  if (command.op == Op(Elementwise{Function::Cast})) return cast(operands.front(), dtype(command.output()));
  return add(command.op, std::move(operands));
}

void Rewriter::sweep(const Rule& rule) {
  std::vector<Command> commands = std::exchange(graph().commands, {});
  const size_t values = graph().values.size();
  producers_.resize(values);
  reads_.resize(values);
  for (size_t value = 0; value < values; ++value) replacements_.push_back(static_cast<ValueId>(value));
  for (const Port& port : graph().outputs) ++reads_[index_of(port.value)];
  count_reads(commands);
  std::erase_if(commands, [&](const Command& command) { return !is_live(command); });

  std::vector<const Command*> visited;
  visited.reserve(commands.size());
  for (Command& command : commands) visited.push_back(&visit(command, rule));

  for (Port& port : graph().outputs) port.value = replacements_[index_of(port.value)];
  pass_on_sources(visited);
  graph().commands.assign(std::make_move_iterator(kept_.begin()), std::make_move_iterator(kept_.end()));
}

const Command& Rewriter::visit(Command& command, const Rule& rule) {
  for (ValueId& input : command.inputs) input = replacements_[index_of(input)];
  const auto names = command.sources.begin();
  set_sources({names, names + std::min(std::ssize(command.sources), kSharedSources)});
  const std::optional<ValueId> replacement =
      command.outputs.size() == 1 && !command.is_control() ? rule(*this, command) : std::nullopt;
  if (replacement) {
    replace(command, *replacement);
    return command;
  }
  graph().commands.clear();
  keep(std::move(command));
  return kept_.back();
}

void Rewriter::replace(const Command& command, ValueId replacement) {
  const size_t output = index_of(command.output());
  std::vector<Value>& values = graph().values;
  ensure(values[output].type == values[index_of(replacement)].type, "a replacement keeps the type");
  if (std::string& name = values[index_of(replacement)].name; name.empty()) name = values[output].name;
  producers_.resize(values.size());
  reads_.resize(values.size());
  replacements_[output] = replacement;
  reads_[index_of(replacement)] += std::exchange(reads_[output], 0);
  count_reads(graph().commands);
  for (Command& built : std::exchange(graph().commands, {})) keep(std::move(built));
  release(command.inputs);
}

void Rewriter::keep(Command command) {
  Command& kept = kept_.emplace_back(std::move(command));
  for (const ValueId output : kept.outputs) producers_[index_of(output)] = &kept;
}

bool Rewriter::is_live(const Command& command) const {
  return command.as<Measure>() != nullptr ||
         std::ranges::any_of(command.outputs, [&](ValueId output) { return reads(output) > 0; });
}

void Rewriter::count_reads(const std::vector<Command>& commands) {
  for (size_t index = commands.size(); index-- > 0;) {
    if (!is_live(commands[index])) continue;
    for (const ValueId input : commands[index].inputs) ++reads_[index_of(input)];
  }
}

void Rewriter::release(std::vector<ValueId> values) {
  while (!values.empty()) {
    const size_t value = index_of(values.back());
    values.pop_back();
    if (--reads_[value] > 0) continue;
    graph().values[value].constant.reset();
    const Command* writer = producers_[value];
    if (writer != nullptr && !is_live(*writer)) {
      values.insert(values.end(), writer->inputs.begin(), writer->inputs.end());
    }
  }
}

// Finds, for each value, the command that inherits the source names of its old producer. That is the command
// that now writes the value or, if the value is gone too, the heir of one of its readers.
std::vector<Command*> Rewriter::find_heirs(std::span<const Command* const> visited) {
  std::vector<Command*> heirs(producers_.size());
  for (Command& command : kept_) {
    if (!is_live(command)) continue;
    for (const ValueId output : command.outputs) heirs[index_of(output)] = &command;
  }
  for (size_t index = visited.size(); index-- > 0;) {
    const size_t output = index_of(visited[index]->output());
    heirs[output] = heirs[index_of(replacements_[output])];
    for (const ValueId input : visited[index]->inputs) {
      // A command that was folded into a constant no longer runs, so it has no heir.
      if (heirs[index_of(input)] == nullptr && !graph()[input].constant)
        heirs[index_of(input)] = heirs[output];
    }
  }
  return heirs;
}

// Gives each source name that no live command carries to an heir. A name moves only once, so a long chain of
// replaced commands takes linear time.
void Rewriter::pass_on_sources(std::span<const Command* const> visited) {
  std::unordered_set<std::string_view> orphans;
  for (const Command* command : visited) {
    if (!is_live(*command)) orphans.insert(command->sources.begin(), command->sources.end());
  }
  if (orphans.empty()) return;
  for (const Command& command : kept_) {
    if (!is_live(command)) continue;
    for (const std::string& name : command.sources) orphans.erase(name);
  }
  const std::vector<Command*> heirs = find_heirs(visited);
  for (const Command* command : visited) {
    Command* heir = heirs[index_of(command->output())];
    if (heir == nullptr || is_live(*command)) continue;
    for (const std::string& name : command->sources) {
      if (orphans.erase(name) > 0) heir->sources.push_back(name);
    }
  }
}

}  // namespace fg::passes
