// The values that an input may hold follow from how it is used. Each gather needs its indices to lie in a
// range, called a demand. Demands are propagated backwards through the commands until they reach the inputs.
// For example, if `x + 2` indexes a table of 10 rows, the demand on the sum is 0 to 9, so `x` may be at most
// 7.
#include "engine/seeded_inputs.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "graph/open_sizes.h"
#include "graph/random.h"
#include "graph/subgraphs.h"

namespace fg::engine {
namespace {

/// Both ends are included.
struct Range {
  double low = 0;
  double high = 0;
};

struct Demand {
  std::optional<Range> range;
  /// Whether it is a wide integer that is only moved, then read as a float or a boolean.
  bool is_mask = false;

  void add(const Demand& other) {
    is_mask = is_mask || other.is_mask;
    if (!range) range = other.range;
    if (!other.range) return;
    const Range both{std::max(range->low, other.range->low), std::min(range->high, other.range->high)};
    // Demands can be stricter than they need be, and so may contradict each other.
    if (both.low <= both.high) range = both;
  }
};

/// The span of a constant's values.
std::optional<Range> extremes(const Value& value) {
  if (!value.constant || value.type.elements() == 0) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(value.constant->to_doubles());
  return Range{low, high};
}

/// The range of x that keeps `function(x, other)` in `result`. Where that is not known, `result` is the
/// guess.
Range invert(Function function, Range result, Range other) {
  if (function == Function::Add) return {result.low - other.low, result.high - other.high};
  if (function == Function::Sub) return {result.low + other.high, result.high + other.low};
  if (function == Function::Mul && other.low >= 0 && other.high > 0) {
    return {result.low / other.high, result.high / other.high};
  }
  return result;
}

Demand demand_of_elementwise(const Graph& graph, const Command& command, size_t operand,
                             const Demand& result) {
  const Function function = std::get<Elementwise>(command.op).function;
  const DType from = graph.type(command.inputs[operand]).dtype;
  const DType to = graph.type(command.output()).dtype;
  if (function == Function::Cast) {
    const bool is_wide_integer = is_integer(from) && size_of(from) >= 4;
    return {.range = result.range, .is_mask = is_wide_integer && (result.is_mask || !is_integer(to))};
  }
  if (!result.range || to == DType::Bool) return {};
  if (command.inputs.size() != 2 || (function == Function::Sub && operand == 1))
    return {.range = result.range};
  // If neither operand is a constant, each gets half of the range.
  const Range other = extremes(graph[command.inputs[1 - operand]])
                          .value_or(Range{result.range->low / 2, result.range->high / 2});
  return {.range = invert(function, *result.range, other)};
}

Demand demand_of_operand(const Graph& graph, const Command& command, size_t operand, const Demand& result) {
  if (command.as<Elementwise>() != nullptr) return demand_of_elementwise(graph, command, operand, result);
  const auto* gather = command.as<Gather>();
  const auto* scatter = command.as<Scatter>();
  if (gather == nullptr && scatter == nullptr) return command.as<Raster>() != nullptr ? result : Demand();
  if (operand != 1) return result;
  const int64_t axis = gather != nullptr ? gather->axis : scatter->axis;
  const auto extent = static_cast<double>(graph.shape(command.inputs[0])[axis]);
  return {.range = Range{-extent, extent - 1}};
}

std::vector<Demand> demands_of_inputs(const Graph& graph, std::span<const Demand> of_outputs);

/// A size or a loop's count should be small, so that the run is short and suits the graph.
std::vector<Demand> demands_of_control(const Command& command) {
  std::vector<Demand> demands(command.inputs.size());
  const auto subgraphs = subgraphs_of(command.op);
  for (size_t index = 0; index < subgraphs.size(); ++index) {
    std::ranges::copy(demands_of_inputs(*subgraphs[index], {}),
                      demands.begin() + static_cast<int64_t>(first_input_of(command.op, index)));
  }
  if (command.as<If>() == nullptr) demands.front().add({Range{2, 8}});
  return demands;
}

std::vector<Demand> demands_of_operands(const Graph& graph, const Command& command,
                                        std::span<const Demand> of_results) {
  if (const auto* plugin = command.as<Plugin>()) {
    // A plugin's body receives constants of this graph as ordinary inputs.
    Graph body = *plugin->body;
    for (size_t operand = 0; operand < command.inputs.size(); ++operand) {
      body.values[index_of(body.inputs[operand].value)].constant = graph[command.inputs[operand]].constant;
    }
    return demands_of_inputs(body, of_results);
  }
  if (command.is_control()) return demands_of_control(command);
  std::vector<Demand> demands;
  while (demands.size() < command.inputs.size()) {
    demands.push_back(demand_of_operand(graph, command, demands.size(), of_results.front()));
  }
  return demands;
}

std::vector<Demand> demands_of_inputs(const Graph& graph, std::span<const Demand> of_outputs) {
  std::vector<Demand> demands(graph.values.size());
  for (size_t output = 0; output < of_outputs.size(); ++output) {
    demands[index_of(graph.outputs[output].value)].add(of_outputs[output]);
  }
  for (size_t index = graph.commands.size(); index-- > 0;) {
    const Command& command = graph.commands[index];
    std::vector<Demand> of_results;
    for (const ValueId output : command.outputs) of_results.push_back(demands[index_of(output)]);
    const std::vector<Demand> of_operands = demands_of_operands(graph, command, of_results);
    for (size_t operand = 0; operand < of_operands.size(); ++operand) {
      demands[index_of(command.inputs[operand])].add(of_operands[operand]);
    }
  }
  std::vector<Demand> of_inputs;
  for (const Port& input : graph.inputs) of_inputs.push_back(demands[index_of(input.value)]);
  return of_inputs;
}

/// Draws a mask in which about three elements in four are ones. Each row starts with a one and ends with a
/// zero, so that no row is wholly masked, whether the model masks with zeros or with ones.
Tensor draw_mask(const TensorType& type, uint64_t seed) {
  std::vector<int64_t> flags(type.elements());
  const size_t row = type.shape.empty() ? 1 : type.shape.back();
  for (size_t position = 0; position < flags.size(); ++position) {
    flags[position] = position == 0 || random_bits(seed, position) % 4 != 0 ? 1 : 0;
  }
  for (size_t start = 0; row > 1 && start < flags.size(); start += row) {
    flags[start] = 1;
    flags[start + row - 1] = 0;
  }
  return Tensor::from_integers(type, flags);
}

/// Negative indices are valid, but are not what models are given.
Tensor draw_indices(const TensorType& type, uint64_t seed, Range range) {
  if (range.high >= 0) range.low = std::max(range.low, 0.0);
  if (!is_float(type.dtype)) range = {std::ceil(range.low), std::floor(range.high)};
  // Past the type's largest value, the draws would pile up on that value.
  range.high = std::min(range.high, Tensor::scalar(type.dtype, range.high).to_doubles().front());
  return random_tensor(type, seed, range.low, range.high);
}

bool is_named_mask(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name.find("mask") != std::string::npos;
}

Tensor draw(const std::string& name, const TensorType& type, uint64_t seed, const Demand& demand) {
  if (type.dtype == DType::Bool || is_named_mask(name)) return draw_mask(type, seed);
  if (demand.range) return draw_indices(type, seed, *demand.range);
  if (demand.is_mask) return draw_mask(type, seed);
  if (is_float(type.dtype)) return random_tensor(type, seed, -1, 1);
  return is_signed_integer(type.dtype) ? random_tensor(type, seed, -128, 127)
                                       : random_tensor(type, seed, 0, 255);
}

}  // namespace

NamedTensors with_seeded_inputs(const Graph& graph, NamedTensors given) {
  const std::vector<Demand> demands = demands_of_inputs(graph, {});
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    const auto& [name, value, sizes] = graph.inputs[index];
    if (given.contains(name)) continue;
    const TensorType type{graph.type(value).dtype,
                          shape_at(graph, graph.inputs[index], example_values(graph))};
    given.emplace(name, draw(name, type, random_bits(0, index), demands[index]));
  }
  return given;
}

}  // namespace fg::engine
