#include "driver/tolerances.h"

#include <algorithm>

#include "passes/outline.h"

namespace fg::driver {
namespace {

using reference::Tolerance;

/// How far a value may be from the reference's.
enum class Drift : uint8_t {
  None,
  Rounding,
  Bf16,     ///< A product has read operands that may be a step of bf16 off.
  Code,     ///< It is, or comes from, a code that may be one step off.
  Cascade,  ///< It has been quantized again since.
};

/// A step of bf16 is up to 2^-7 of one term.
constexpr double kBf16Kernel = 0x1p-7;
constexpr double kBf16Network = 0x1p-5;
/// A step of a code is 2^-7 of the largest value where the codes span both signs. Each layer of a network
/// turns the few that differ into more, until the two runs are as far apart as each is from the unquantized
/// model.
constexpr Tolerance kCode{.of_largest = 0x1p-6, .steps = 1};
constexpr Tolerance kCascade{.of_largest = 0x1p-4, .steps = 8};

bool approximates(const Command& command) {
  if (const auto* elementwise = command.as<Elementwise>()) {
    const Function function = elementwise->function;
    return (function >= Function::Exp && function <= Function::Atanh) || function == Function::Pow;
  }
  if (const auto* reduce = command.as<Reduce>()) return reduce->reducer <= Reducer::Product;
  return command.is_product() ||
         (command.as<Pool>() != nullptr && command.as<Pool>()->reducer == Reducer::Sum);
}

bool quantizes(const Graph& graph, const Command& command) {
  const DType dtype = graph.type(command.output()).dtype;
  return command.op == Op{Elementwise{Function::Cast}} && is_float(graph.type(command.inputs[0]).dtype) &&
         is_integer(dtype) && size_of(dtype) <= 2;
}

/// For each output of a graph without plugins. `is_rewritten` says that the reference runs the model as it
/// was before the passes, with no operands in bf16 and no scales merged.
std::vector<Drift> output_drifts(const Graph& graph, bool is_rewritten) {
  std::vector<Drift> drifts(graph.values.size());
  for (const Command& command : graph.commands) {
    Drift drift = Drift::None;
    for (const ValueId input : command.inputs) drift = std::max(drift, drifts[index_of(input)]);
    if (quantizes(graph, command)) {
      if (drift != Drift::None) drift = drift == Drift::Rounding ? Drift::Code : Drift::Cascade;
    } else if (is_float(graph.type(command.output()).dtype) && approximates(command)) {
      const bool rounds_apart = command.widens() && (is_rewritten || drift != Drift::None);
      drift = std::max(drift, rounds_apart ? Drift::Bf16 : Drift::Rounding);
    } else if (command.widens() && is_rewritten) {
      drift = std::max(drift, Drift::Rounding);
    }
    drifts[index_of(command.output())] = drift;
  }
  std::vector<Drift> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& output : graph.outputs) outputs.push_back(drifts[index_of(output.value)]);
  return outputs;
}

Tolerance tolerance_of(Drift drift, DType dtype, Tolerance usual, double in_bf16) {
  if (drift == Drift::Bf16) usual.of_largest = in_bf16;
  // Indices and flags that come from codes are not codes.
  if (drift < Drift::Code || dtype == DType::Bool || (is_integer(dtype) && size_of(dtype) > 2)) return usual;
  return drift == Drift::Code ? kCode : kCascade;
}

}  // namespace

std::vector<Tolerance> kernel_tolerances(const Graph& body) {
  std::vector<Tolerance> tolerances;
  for (const Drift drift : output_drifts(body, false)) {
    const DType dtype = body.type(body.outputs[tolerances.size()].value).dtype;
    tolerances.push_back(tolerance_of(drift, dtype, reference::kKernelTolerance, kBf16Kernel));
  }
  return tolerances;
}

std::vector<Tolerance> network_tolerances(const Graph& compiled, const Graph& baseline) {
  const auto drifts_of = [](const Graph& graph) {
    return output_drifts(passes::open_plugins(graph, [](const Plugin&) { return true; }), true);
  };
  const std::vector<Drift> others = drifts_of(baseline);
  std::vector<Tolerance> tolerances;
  for (const Drift drift : drifts_of(compiled)) {
    const size_t output = tolerances.size();
    tolerances.push_back(tolerance_of(std::max(drift, others[output]),
                                      compiled.type(compiled.outputs[output].value).dtype,
                                      reference::kNetworkTolerance, kBf16Network));
  }
  return tolerances;
}

}  // namespace fg::driver
