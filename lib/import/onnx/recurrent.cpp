// Recurrent layers, as loops over time. The inputs of all steps go through one product, before the loop.
#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "import/control_flow.h"
#include "import/formulas.h"
#include "import/onnx/named_activation.h"
#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"
#include "import/open/axes.h"

namespace fg::importer::onnx {
namespace {

/// Those of the first direction, then those of the second.
std::vector<Activation> read_activations(Node& node, const std::vector<std::string>& defaults,
                                         int64_t directions) {
  std::vector<std::string> names = defaults;
  if (directions == 2) names.insert(names.end(), defaults.begin(), defaults.end());
  const int64_t needed = std::ssize(names);
  names = node.find<std::vector<std::string>>("activations").value_or(names);
  // RNN's default names two whatever the direction, and exporters write it out.
  if (needed == 1 && names.size() == 2) names.pop_back();
  expect_length(names.size(), needed, "activations");

  const auto read = [&](std::string_view name) {
    const auto numbers = node.find<std::vector<float>>(name).value_or(std::vector<float>());
    return std::deque<double>(numbers.begin(), numbers.end());
  };
  const auto taker = [](std::deque<double>& numbers) {
    return [&numbers](double number) {
      if (numbers.empty()) return number;
      number = numbers.front();
      numbers.pop_front();
      return number;
    };
  };
  std::deque<double> alphas = read("activation_alpha");
  std::deque<double> betas = read("activation_beta");
  std::vector<Activation> activations;
  activations.reserve(names.size());
  for (const std::string& name : names)
    activations.push_back(named_activation(name, taker(alphas), taker(betas)));
  return activations;
}

Term entry(Term x, int64_t index) { return reshape(slice(x, 0, index, 1), lengths(x, 1, x.rank())); }

struct Weights {
  /// [direction, gates · hidden, depth]. With scales, they are centred integers.
  Term matrices;
  /// [direction, gates · hidden]
  std::optional<Term> scales;

  /// Drops the first axis of each.
  Weights of_direction(int64_t index) const {
    return {entry(matrices, index), scales ? std::optional(entry(*scales, index)) : std::nullopt};
  }

  /// The product of `x` and a run of one direction's rows.
  Term multiply(Term x, int64_t first, int64_t count) const {
    const auto rows = [&](Term all) { return slice(all, 0, first, count); };
    if (!scales) return matmul(x, rows(matrices), {.transpose_b = true});
    const auto [integers, quantization] = quantize_dynamically(x);
    const Term left = centred(integers, quantization.zero);
    const Term sums = cast(matmul(left, rows(matrices), {.transpose_b = true}), DType::F32);
    return sums * (quantization.scale * rows(*scales));
  }
};

Weights read_float_weights(Node& node, size_t place, const Shape& shape, std::string_view role) {
  expect_shape(node.input(place), shape, role);
  return {node.input(place)};
}

/// These are stored transposed, and their scales and zero points follow an LSTM's eight inputs.
Weights read_quantized_weights(Node& node, size_t place, const Shape& shape, std::string_view role) {
  expect_dtype(node.input(0), {DType::F32}, "X");
  const Term integers = read_bytes(node, place, role);
  expect_shape(integers, {shape[0], shape[2], shape[1]}, role);
  const auto per_row = [&](Term numbers, std::string_view part) {
    expect_shape(numbers, numbers.rank() < 2 ? Shape{shape[0]} : Shape{shape[0], shape[1]},
                 fmt::format("the {} of {}", part, role));
    return broadcast(numbers.rank() < 2 ? unsqueeze(numbers, 1) : numbers, {shape[0], shape[1]});
  };
  const size_t scale_place = 6 + 2 * place;
  std::optional<Term> zero = read_zero(node, scale_place + 1, integers.dtype(), role);
  if (zero) zero = unsqueeze(per_row(*zero, "zero point"), 2);
  const Term matrices = centred(transpose(integers, {0, 2, 1}), zero);
  return {matrices, widen(per_row(read_scale(node, scale_place, role), "scale"))};
}

/// As the shape of R gives it.
int64_t state_size(Node& node, bool is_quantized) { return node.input(2).size(is_quantized ? -2 : -1); }

/// What one direction of a layer has for its steps.
struct Direction {
  int64_t index = 0;
  int64_t hidden = 0;
  Weights recurrence;
  /// [gates · hidden]
  Term recurrence_bias;
  std::span<const Activation> activations;
  std::optional<float> clip;

  /// A run of gates, from a term that has them all side by side on its last axis.
  Term gates(Term all, int64_t first, int64_t count = 1) const {
    return slice(all, -1, first * hidden, count * hidden);
  }
  /// What the hidden state `h` adds to a run of gates.
  Term recur(Term h, int64_t first, int64_t count) const {
    const Term product = recurrence.multiply(h, first * hidden, count * hidden);
    return product + gates(recurrence_bias, first, count);
  }
  Term activate(size_t which, Term x) const { return activations[which](clip ? clamp(x, -*clip, *clip) : x); }
};

/// The hidden state and, for an LSTM, the cell. Each is [batch, hidden].
using State = std::vector<Term>;

struct Cell {
  int64_t gates = 0;
  size_t states = 0;
  std::vector<std::string> default_activations;
  /// The next state, from what this step's input adds to the gates.
  std::function<State(const Direction&, Term, const State&)> step;
  bool is_quantized = false;
};

/// A layer's operands, with time as the first axis and the direction as the first of the weights and states.
struct Layer {
  std::string direction;
  int64_t directions = 1;
  int64_t hidden = 0;
  Term x;
  Weights weights;
  Weights recurrence;
  Term bias;
  std::optional<Term> lengths;
  State initial;
  std::vector<Activation> activations;
  std::optional<float> clip;
};

/// Zeros, if the input is left out.
Term checked_input(Node& node, size_t place, const Sizes& shape, std::string_view role) {
  const std::optional<Term> given = node.optional_input(place);
  if (!given) return broadcast(scalar(node.input(0), 0), shape);
  expect_shape(*given, shape, role);
  return *given;
}

Layer read_layer(Node& node, const Cell& cell, bool batch_first) {
  Layer layer{node.choice("direction", {"forward", "reverse", "bidirectional"})};
  layer.directions = layer.direction == "bidirectional" ? 2 : 1;
  layer.hidden = node.integer("hidden_size", state_size(node, cell.is_quantized));
  expect_rank(node.input(0), 3, "X");
  layer.x = move_axis(node.input(0), batch_first ? 1 : 0, 0);
  if (layer.x.length(0) == 0) fail("the sequence is empty");

  const Size batch = layer.x.length(1);
  const int64_t width = checked_product({cell.gates, layer.hidden});
  const auto read_weights = cell.is_quantized ? read_quantized_weights : read_float_weights;
  layer.weights = read_weights(node, 1, {layer.directions, width, layer.x.size(2)}, "W");
  layer.recurrence = read_weights(node, 2, {layer.directions, width, layer.hidden}, "R");
  layer.bias = checked_input(node, 3, {layer.directions, 2 * width}, "B");
  if (node.optional_input(4)) layer.lengths = unsqueeze(checked_input(node, 4, {batch}, "sequence_lens"), 1);
  const Sizes state = batch_first ? Sizes{batch, layer.directions, layer.hidden}
                                  : Sizes{layer.directions, batch, layer.hidden};
  for (size_t place = 0; place < cell.states; ++place) {
    layer.initial.push_back(
        move_axis(checked_input(node, 5 + place, state, "an initial state"), batch_first ? 1 : 0, 0));
  }
  layer.activations = read_activations(node, cell.default_activations, layer.directions);
  layer.clip = node.find<float>("clip");
  return layer;
}

/// The hidden states of all steps, and then the last state.
std::vector<Term> run_direction(SizeEvaluator& sizes, const Layer& layer, const Cell& cell, int64_t index) {
  const int64_t width = cell.gates * layer.hidden;
  const size_t count = cell.default_activations.size();
  const Term bias = entry(layer.bias, index);
  const Direction direction{index,
                            layer.hidden,
                            layer.recurrence.of_direction(index),
                            slice(bias, 0, width, width),
                            std::span(layer.activations).subspan(index * count, count),
                            layer.clip};
  const Term product = layer.weights.of_direction(index).multiply(layer.x, 0, width);
  const Term from_inputs = compacted(product + slice(bias, 0, 0, width), 0);
  State initial;
  for (const Term all : layer.initial) initial.push_back(entry(all, index));

  const Size steps = layer.x.length(0);
  const bool is_reversed = index == 1 || layer.direction == "reverse";
  const auto step = [&](Term count, const State& state) {
    const Term time = is_reversed ? number(sizes.tracer(), steps - 1) - count : count;
    State next = cell.step(direction, steps == 1 ? entry(from_inputs, 0) : row(from_inputs, time), state);
    next.push_back(next.front());
    if (!layer.lengths) return next;
    // Past its end, a sequence keeps its state and gives zeros.
    const Term active = time < cast(*layer.lengths, DType::I64);
    for (size_t place = 0; place < next.size(); ++place)
      next[place] =
          place < state.size() ? select(active, next[place], state[place]) : select(active, next[place], 0.0);
    return next;
  };
  // A single step, as a streaming model takes, fuses with what is around it.
  Terms results = steps == 1 ? step(number(sizes.tracer(), 0), initial) : loop(sizes, {steps, initial}, step);
  const Term history = steps == 1    ? unsqueeze(results.back(), 0)
                       : is_reversed ? flip(results.back(), {0})
                                     : results.back();
  results.pop_back();
  results.insert(results.begin(), history);
  return results;
}

Outputs lower_layer(Node& node, const Cell& cell) {
  const bool batch_first = node.flag("layout");
  const Layer layer = read_layer(node, cell, batch_first);
  std::vector<std::vector<Term>> parts(cell.states + 1);
  for (int64_t index = 0; index < layer.directions; ++index) {
    const std::vector<Term> results = run_direction(node.sizes(), layer, cell, index);
    for (size_t place = 0; place < parts.size(); ++place) parts[place].push_back(results[place]);
  }
  Outputs outputs;
  for (const std::vector<Term>& by_direction : parts) {
    const Term output = stack(by_direction, -3);
    outputs.emplace_back(batch_first ? move_axis(output, -2, 0) : output);
  }
  return outputs;
}

Outputs lower_rnn(Node& node) {
  const auto step = [](const Direction& direction, Term input, const State& state) -> State {
    return {direction.activate(0, input + direction.recur(state[0], 0, 1))};
  };
  return lower_layer(node, {1, 1, {"Tanh"}, step});
}

/// The gates are update, reset and candidate.
Outputs lower_gru(Node& node) {
  const bool reset_last = node.is_nonzero("linear_before_reset");
  const auto step = [&](const Direction& direction, Term input, const State& state) -> State {
    const Term h = state[0];
    const Term recurred = direction.recur(h, 0, reset_last ? 3 : 2);
    const Term own = direction.gates(input, 0, 2);
    const Term both = direction.activate(0, own + direction.gates(recurred, 0, 2));
    const Term update = direction.gates(both, 0);
    const Term reset = direction.gates(both, 1);
    const Term memory = reset_last ? reset * direction.gates(recurred, 2) : direction.recur(reset * h, 2, 1);
    const Term candidate = direction.activate(1, direction.gates(input, 2) + memory);
    const Term kept = update * h;
    return {(1.0 - update) * candidate + kept};
  };
  return lower_layer(node, {3, 1, {"Sigmoid", "Tanh"}, step});
}

/// The gates are input, output, forget and candidate. The first three may have peepholes on the cell.
template <bool is_quantized>
Outputs lower_lstm(Node& node) {
  const bool coupled = node.flag("input_forget");
  const std::optional<Term> peepholes = node.optional_input(7);
  if (peepholes) expect_shape(*peepholes, {node.input(2).size(0), 3 * state_size(node, is_quantized)}, "P");
  const auto step = [&](const Direction& direction, Term input, const State& state) -> State {
    const Term all = input + direction.recur(state[0], 0, 4);
    const auto gate = [&](int64_t which, Term cell) {
      const Term x = direction.gates(all, which);
      if (!peepholes) return direction.activate(0, x);
      return direction.activate(0, x + cell * direction.gates(entry(*peepholes, direction.index), which));
    };
    const Term admit = gate(0, state[1]);
    const Term kept = (coupled ? 1.0 - admit : gate(2, state[1])) * state[1];
    const Term cell = kept + admit * direction.activate(1, direction.gates(all, 3));
    const Term emit = gate(1, cell);
    return {emit * direction.activations[2](cell), cell};
  };
  return lower_layer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step, is_quantized});
}

constexpr Operator kOperators[] = {
    {"GRU", 7, lower_gru},
    {"LSTM", 7, lower_lstm<false>},
    {"RNN", 7, lower_rnn},
    microsoft("DynamicQuantizeLSTM", lower_lstm<true>,
              "The whole input shares one scale, as does the whole batch of each state."),
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kOperators; }

}  // namespace fg::importer::onnx
