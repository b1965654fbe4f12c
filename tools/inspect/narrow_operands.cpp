#include "inspect/narrow_operands.h"

#include <algorithm>
#include <cmath>

#include "graph/subgraphs.h"
#include "graph/weight_blocks.h"
#include "program/work.h"

namespace fg::inspect {
namespace {

void visit_bodies(const Graph& graph, const std::function<void(const Graph& body)>& visit) {
  visit_graphs(graph, [&](const Graph& part) {
    for (const Command& command : part.commands) {
      if (const auto* plugin = command.as<Plugin>()) visit(*plugin->body);
    }
  });
}

}  // namespace

bool quantizes_rows(const Graph& compiled) {
  bool is_found = false;
  visit_bodies(compiled, [&](const Graph& body) {
    for (const Command& command : body.commands) is_found |= multiplies_words(body, command);
  });
  return is_found;
}

int narrowest_weight_bits(const Graph& compiled) {
  int bits = 32;
  visit_bodies(compiled, [&](const Graph& body) {
    int64_t weights = 0;
    for (const Command& command : body.commands) {
      if (command.as<Matmul>() != nullptr)
        weights += body.type(command.inputs[1]).elements() * (multiplies_words(body, command) ? 4 : 1);
    }
    int64_t words = 0;
    for (const Port& input : body.inputs) {
      const TensorType& type = body.type(input.value);
      if (weights == 0 || type.rank() != 4) continue;
      if (type.dtype == DType::U32) words += type.elements();
      if (type.dtype == DType::F16) bits = std::min(bits, 16);
    }
    if (words > 0) bits = std::min(bits, weights > 4 * words ? 4 : 8);
  });
  return bits;
}

bool is_large_matrix(const TensorType& type) {
  return type.elements() >= kLeastNarrowElements &&
         type.elements() == type.shape.end()[-2] * type.shape.back();
}

bool is_float_table(const Graph& graph, ValueId value) {
  for (size_t index = graph.commands.size(); index-- > 0;) {
    const Command& command = graph.commands[index];
    const bool passes_on = command.as<Raster>() != nullptr || command.op == Op(Elementwise{Function::Cast});
    if (passes_on && command.inputs.size() == 1 && command.output() == value) value = command.inputs.front();
  }
  const TensorType& type = graph.type(value);
  return graph[value].constant && is_float(type.dtype) && type.elements() >= kLeastNarrowElements;
}

std::vector<double> narrowing_errors(const Tensor& tensor, bool along_columns, int bits) {
  std::vector<double> errors = tensor.to_doubles();
  for (double& error : errors) error = std::isfinite(error) ? std::abs(error) : 0;
  if (bits == 16) {
    // Below 2^-14, the steps of float16 stop shrinking.
    for (double& error : errors) error = std::max(error, 0x1p-14) * 0x1p-12;
    return errors;
  }
  // The mean error is a quarter of a step, and the largest magnitude of a block is half of all its steps.
  const int64_t stride = along_columns ? tensor.type().shape.back() : 1;
  const int64_t count = std::ssize(errors);
  const int64_t length = along_columns ? count : tensor.type().shape.back();
  for (int64_t line = 0; line < count; line += length) {
    for (int64_t start = line; start < line + length; start += kScaleBlock * stride) {
      const int64_t end = std::min(start + kScaleBlock * stride, line + length);
      for (int64_t first = start; first < start + stride; ++first) {
        double largest = 0;
        for (int64_t index = first; index < end; index += stride) largest = std::max(largest, errors[index]);
        for (int64_t index = first; index < end; index += stride)
          errors[index] = std::ldexp(largest, -bits - 1);
      }
    }
  }
  return errors;
}

}  // namespace fg::inspect
