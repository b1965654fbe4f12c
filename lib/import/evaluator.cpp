#include "import/evaluator.h"

#include <algorithm>

#include "graph/open_sizes.h"
#include "reference/reference.h"
#include "support/error.h"
#include "support/quote.h"

namespace fg::importer {
namespace {

/// Shapes are a few numbers, though a model may count the tokens of a mask to get one.
constexpr int64_t kMaxElementsComputed = int64_t{1} << 24;

/// A bound on the reference's work. That of a product or a window is far above the size of its output.
double work_of(const Graph& graph, const Command& command) {
  const auto elements = [&](ValueId id) { return static_cast<double>(graph.type(id).elements()); };
  const double output = elements(command.output());
  if (command.as<Reduce>() != nullptr) return output + elements(command.inputs[0]);
  if (command.as<Conv>() != nullptr || command.as<Matmul>() != nullptr) {
    return output * (1 + elements(command.inputs[1]));
  }
  if (const auto* pool = command.as<Pool>()) {
    return output * static_cast<double>(element_count(pool->window.size));
  }
  return output;
}

bool is_seed(const Size& size, std::span<const Symbol> symbols) {
  return size.as_symbol() && symbols[*size.as_symbol()].kind == Symbol::Kind::Seed;
}

}  // namespace

void Evaluator::offer(ValueId input, Tensor example, bool is_preferred) {
  examples_.emplace(input, std::move(example));
  if (is_preferred) preferred_.insert(input);
}

void Evaluator::forget_sizes() {
  std::erase_if(known_, [&](const auto& entry) { return origins(entry.first).sizes; });
}

Tensor Evaluator::evaluate(ValueId value) {
  index_new_commands();
  // The way from `value` down to the value in hand, each with the number of its inputs visited.
  std::vector<std::pair<ValueId, size_t>> path = {{value, 0}};
  try {
    while (!path.empty()) {
      const auto [current, visited] = path.back();
      const auto writer = writers_.find(current);
      if (known_.contains(current)) {
        path.pop_back();
      } else if (obstacles_.contains(current)) {
        throw Error(obstacles_.at(current));
      } else if (writer == writers_.end()) {
        known_.emplace(current, leaf(current));
      } else if (const Command& command = graph_->commands[writer->second]; visited < command.inputs.size()) {
        ++path.back().second;
        path.emplace_back(command.inputs[visited], 0);
      } else {
        known_.emplace(current, run(command));
      }
    }
  } catch (const Error& error) {
    for (const auto& step : path) obstacles_.emplace(step.first, error.what());
    throw;
  }
  return known_.at(value);
}

void Evaluator::index_new_commands() {
  for (; commands_indexed_ < graph_->commands.size(); ++commands_indexed_) {
    const Command& command = graph_->commands[commands_indexed_];
    if (command.is_control()) continue;
    writers_.emplace(command.output(), commands_indexed_);
    Origins all;
    for (const ValueId input : command.inputs) {
      const Origins one = origins_.contains(input) ? origins_.at(input) : origins_of_leaf(input);
      all = {all.sizes || one.sizes, all.measured || one.measured, all.inputs || one.inputs,
             all.data || one.data};
    }
    origins_.emplace(command.output(), all);
  }
}

Evaluator::Origins Evaluator::origins_of_leaf(ValueId value) const {
  const Value& entry = (*graph_)[value];
  if (entry.constant) return {};
  if (entry.size && !is_seed(*entry.size, graph_->symbols))
    return {.sizes = true, .measured = tracer_->is_measured(*entry.size)};
  return {.inputs = true, .data = !preferred_.contains(value)};
}

Evaluator::Origins Evaluator::origins(ValueId value) {
  return writer(value) != nullptr ? origins_.at(value) : origins_of_leaf(value);
}

const Command* Evaluator::writer(ValueId value) {
  index_new_commands();
  return writers_.contains(value) ? &graph_->commands[writers_.at(value)] : nullptr;
}

Tensor Evaluator::leaf(ValueId value) {
  Value& entry = graph_->values[index_of(value)];
  if (entry.constant) return *entry.constant;
  if (entry.size && is_seed(*entry.size, graph_->symbols)) fail("it depends on random numbers");
  if (entry.size) return constant_for_size(entry.type, tracer_->decide(*entry.size));
  const auto port = std::ranges::find(graph_->inputs, value, &Port::value);
  if (port == graph_->inputs.end()) fail("it depends on what a branch or a loop computes");
  if (!examples_.contains(value)) {
    fail("it depends on the data in input {}; if that never changes, freeze it with --const NAME=FILE",
         quote(port->name));
  }
  for (const Size& size : port->sizes) tracer_->fixed(size);
  graph_->inputs.erase(port);
  return entry.constant.emplace(examples_.at(value));
}

Tensor Evaluator::run(const Command& command) {
  const double work = work_of(*graph_, command);
  if (work > static_cast<double>(kMaxElementsComputed - elements_computed_)) {
    fail("working it out takes more than the limit of {} steps", kMaxElementsComputed);
  }
  elements_computed_ += static_cast<int64_t>(work);
  std::vector<Tensor> inputs;
  inputs.reserve(command.inputs.size());
  for (const ValueId input : command.inputs) inputs.push_back(known_.at(input));
  return reference::evaluate(*graph_, command, inputs).front();
}

}  // namespace fg::importer
