#include "program/work.h"

#include <algorithm>

#include "support/overloaded.h"

namespace fg {

bool is_depthwise(const Graph& graph, const Command& product) {
  const auto* conv = product.as<Conv>();
  if (conv == nullptr) return false;
  const Shape& weights = graph.shape(product.inputs[1]);
  return weights.end()[-2] == 1 && (conv->groups > 1 || weights.back() == 1);
}

bool multiplies_words(const Graph& graph, const Command& command) {
  return command.widens() && graph.type(command.inputs[1]).dtype == DType::U32;
}

int64_t terms_of(const Graph& graph, const Command& product) {
  const TensorType& b = graph.type(product.inputs[1]);
  if (const auto* matmul = product.as<Matmul>()) return b.shape.end()[matmul->transpose_b ? -1 : -2];
  return b.elements() / b.shape.back();
}

int64_t flops_of(const Graph& graph, const Command& command) {
  constexpr int64_t kMost = int64_t{1} << 50;
  const int64_t results = graph.type(command.output()).elements();
  if (results == 0) return 0;
  const TensorType& first = graph.type(command.inputs.front());

  const int64_t each =
      std::visit(Overloaded{
                     [](const Elementwise&) { return int64_t{1}; },
                     [&](const Reduce&) { return first.elements() / results; },
                     [&](const Matmul&) {
                       return (multiplies_words(graph, command) ? 8 : 2) * terms_of(graph, command);
                     },
                     [&](const Conv&) { return 2 * terms_of(graph, command); },
                     [](const Pool& op) { return element_count(op.window.size); },
                     [](const auto&) { return int64_t{0}; },
                 },
                 command.op);
  return std::min(each, kMost / results) * results;
}

int64_t flops_of(const Graph& body) {
  int64_t flops = 0;
  for (const Command& command : body.commands) flops += flops_of(body, command);
  return flops;
}

int64_t bytes_of(const Graph& body) {
  std::vector<int64_t> read(body.values.size());
  for (size_t place = body.commands.size(); place-- > 0;) {
    const Command& command = body.commands[place];
    const int64_t wanted = read[index_of(command.output())];
    for (const ValueId input : command.inputs) {
      const int64_t whole = body.type(input).bytes();
      const bool picks = command.as<Gather>() != nullptr && input == command.inputs[0];
      const int64_t part = picks ? body.type(command.output()).bytes()
                           : command.as<Raster>() != nullptr && wanted > 0 ? wanted
                                                                           : whole;
      read[index_of(input)] = std::min(whole, read[index_of(input)] + part);
    }
  }
  int64_t bytes = 0;
  for (const Port& input : body.inputs) bytes += read[index_of(input.value)];
  for (const Port& output : body.outputs) bytes += body.type(output.value).bytes();
  return bytes;
}

}  // namespace fg
