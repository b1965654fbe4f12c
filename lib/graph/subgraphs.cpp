#include "graph/subgraphs.h"

#include <algorithm>

#include "graph/infer.h"
#include "support/error.h"

namespace fg {
namespace {

using Types = std::vector<TensorType>;

Types types_of(const Graph& graph, std::span<const Port> ports) {
  Types types;
  for (const Port& port : ports) types.push_back(graph.type(port.value));
  return types;
}

void expect_same(std::string_view kind, std::span<const TensorType> given,
                 std::span<const TensorType> wanted) {
  if (given.size() != wanted.size())
    fail("its {}s number {}, but must number {}", kind, given.size(), wanted.size());
  for (size_t index = 0; index < given.size(); ++index) {
    if (given[index] != wanted[index])
      fail("{} {} is {}, but must be {}", kind, index, to_string(given[index]), to_string(wanted[index]));
  }
}

void expect_condition(std::span<const TensorType> types) {
  if (types.empty() || types.front().dtype != DType::Bool || types.front().elements() != 1)
    fail("its condition must be a bool of one element");
}

Types infer(const If& op, const Types& inputs) {
  expect_condition(inputs);
  Types wanted{inputs.front()};
  for (const auto& branch : op.branches)
    std::ranges::copy(types_of(*branch, branch->inputs), std::back_inserter(wanted));
  expect_same("input", inputs, wanted);
  const auto& [first, second] = op.branches;
  Types outputs = types_of(*first, first->outputs);
  in_context("in its second branch",
             [&] { expect_same("output", types_of(*second, second->outputs), outputs); });
  return outputs;
}

Types infer(const Loop& op, const Types& inputs) {
  const TensorType count{DType::I64, {}};
  if (inputs.empty() || inputs.front() != count) fail("its count must be an i64 of rank 0");
  expect_same("input", inputs, types_of(*op.body, op.body->inputs));
  Types outputs = types_of(*op.body, op.body->outputs);
  if (op.carried < 0 || op.carried >= std::ssize(inputs) || op.carried > std::ssize(outputs))
    fail("it does not have {} inputs and outputs to carry", op.carried);
  const auto carried = std::span(inputs).subspan(1, op.carried);
  in_context("in its body", [&] { expect_same("output", std::span(outputs).first(op.carried), carried); });
  if (op.has_condition) expect_condition(carried);
  for (TensorType& stacked : std::span(outputs).subspan(op.carried)) {
    stacked.shape.insert(stacked.shape.begin(), op.rows);
    check_shape(stacked.shape);
  }
  outputs.insert(outputs.begin(), count);
  return outputs;
}

}  // namespace

void visit_graphs(const Graph& graph, const std::function<void(const Graph&)>& visit) {
  visit(graph);
  for (const Command& command : graph.commands) {
    for (const auto& subgraph : subgraphs_of(command.op)) visit_graphs(*subgraph, visit);
  }
}

Graph transform_graphs(Graph graph, const std::function<Graph(Graph)>& transform) {
  const auto replace = [&](std::shared_ptr<const Graph>& subgraph) {
    Graph copy = *std::exchange(subgraph, nullptr);
    copy.symbols = graph.symbols;
    copy = transform_graphs(std::move(copy), transform);
    copy.symbols.clear();
    subgraph = std::make_shared<const Graph>(std::move(copy));
  };
  for (Command& command : graph.commands) {
    if (auto* choice = std::get_if<If>(&command.op)) std::ranges::for_each(choice->branches, replace);
    if (auto* loop = std::get_if<Loop>(&command.op)) replace(loop->body);
  }
  return transform(std::move(graph));
}

size_t first_input_of(const Op& op, size_t subgraph) {
  const auto* choice = std::get_if<If>(&op);
  return choice == nullptr ? 0 : 1 + subgraph * choice->branches.front()->inputs.size();
}

std::vector<TensorType> infer_control_types(const Graph& graph, const Op& op,
                                            std::span<const ValueId> inputs) {
  Types types;
  for (const ValueId input : inputs) types.push_back(graph.type(input));
  return std::holds_alternative<If>(op) ? infer(std::get<If>(op), types) : infer(std::get<Loop>(op), types);
}

}  // namespace fg
