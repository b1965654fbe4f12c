#include "reference/reference.h"

#include <new>

#include "graph/names.h"
#include "graph/open_sizes.h"
#include "graph/size_checks.h"
#include "graph/subgraphs.h"
#include "reference/commands.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/quote.h"

namespace fg::reference {
namespace {

void check_inputs(const Graph& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail("wrong number of inputs: the graph takes {}, but was given {}", graph.inputs.size(), inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = graph.inputs[index];
    if (inputs[index].type() == graph.type(port.value)) continue;
    fail("input {} must be {}, but is {}", quote(port.name), to_string(graph.type(port.value)),
         to_string(inputs[index].type()));
  }
}

std::vector<int64_t> count_reads(const Graph& graph) {
  std::vector<int64_t> reads(graph.values.size());
  for (const Command& command : graph.commands) {
    for (const ValueId input : command.inputs) ++reads[index_of(input)];
  }
  for (const Port& port : graph.outputs) ++reads[index_of(port.value)];
  return reads;
}

/// Padding is all ones, which is NaN in every float type, so that a graph which depends on it shows that.
std::byte poison_for(DType dtype) { return std::byte(dtype == DType::Bool ? 1 : 0xff); }

bool is_true(const Tensor& condition) { return condition.as<uint8_t>().front() != 0; }

/// Runs a graph and its subgraphs on padded values.
class Interpreter {
 public:
  Interpreter(const Graph& graph, SymbolValues values, const Evaluator& evaluator)
      : symbols_(graph.symbols), values_(std::move(values)), evaluator_(&evaluator) {}

  const SymbolValues& values() const { return values_; }

  std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs) {
    const std::vector<SizeCheck> checks = size_checks(graph);
    auto check = checks.begin();
    enforce(*check++, symbols_, values_);

    std::vector<int64_t> reads_left = count_reads(graph);
    std::vector<std::optional<Tensor>> held(graph.values.size());
    const auto write = [&](ValueId value, const Tensor& tensor) {
      if (reads_left[index_of(value)] > 0) held[index_of(value)] = tensor;
    };
    const auto read = [&](ValueId value) {
      std::optional<Tensor>& slot = held[index_of(value)];
      Tensor tensor = slot ? *slot : leaf(graph[value]);
      if (--reads_left[index_of(value)] == 0) slot.reset();
      return tensor;
    };

    for (size_t index = 0; index < inputs.size(); ++index) write(graph.inputs[index].value, inputs[index]);
    for (const Command& command : graph.commands) {
      std::vector<Tensor> operands;
      for (const ValueId input : command.inputs) operands.push_back(read(input));
      const std::vector<Tensor> results = run(graph, command, std::move(operands));
      if (command.as<Measure>() != nullptr) enforce(*check++, symbols_, values_);
      for (size_t index = 0; index < results.size(); ++index) write(command.outputs[index], results[index]);
    }
    std::vector<Tensor> outputs;
    for (const Port& port : graph.outputs) outputs.push_back(read(port.value));
    return outputs;
  }

 private:
  Tensor leaf(const Value& value) const {
    return value.size ? constant_for_size(value.type, value.size->evaluate(values_)) : value.constant.value();
  }

  std::vector<Tensor> run(const Graph& graph, const Command& command, std::vector<Tensor> operands) {
    if (const auto* plugin = command.as<Plugin>()) return run(*plugin->body, operands);
    if (const auto* loop = command.as<Loop>()) return run(*loop, std::move(operands));
    if (const auto* choice = command.as<If>()) {
      const size_t taken = is_true(operands.front()) ? 0 : 1;
      const Graph& branch = *choice->branches[taken];
      return run(branch,
                 std::span(operands).subspan(first_input_of(command.op, taken), branch.inputs.size()));
    }
    const auto* measure = command.as<Measure>();
    if (measure == nullptr) return {(*evaluator_)(graph, command, operands)};
    values_[measure->symbol] = operands.front().as<int64_t>().front();
    return operands;
  }

  std::vector<Tensor> run(const Loop& loop, std::vector<Tensor> operands) {
    std::vector<Tensor> stacked;
    for (const Port& port : std::span(loop.body->outputs).subspan(loop.carried)) {
      TensorType type = loop.body->type(port.value);
      type.shape.insert(type.shape.begin(), loop.rows);
      std::ranges::fill(stacked.emplace_back(type).writable(), poison_for(type.dtype));
    }
    const int64_t count =
        std::min(operands.front().as<int64_t>().front(), stacked.empty() ? INT64_MAX : loop.rows);
    for (int64_t index = 0;; ++index) {
      poll_interrupt();
      operands.front() = constant_for_size({DType::I64, {}}, index);
      if (index >= count || (loop.has_condition && !is_true(operands[1]))) break;
      const std::vector<Tensor> results = run(*loop.body, operands);
      std::copy_n(results.begin(), loop.carried, operands.begin() + 1);
      for (size_t output = 0; output < stacked.size(); ++output) {
        const std::span<const std::byte> row = results[loop.carried + output].bytes();
        std::ranges::copy(row, stacked[output].writable().begin() + index * std::ssize(row));
      }
    }
    stacked.insert(stacked.begin(), operands.begin(), operands.begin() + 1 + loop.carried);
    return stacked;
  }

  std::span<const Symbol> symbols_;
  SymbolValues values_;
  const Evaluator* evaluator_;
};

}  // namespace

Tensor evaluate_as(const TensorType& type, const Command& command, std::span<const Tensor> inputs) {
  poll_interrupt();
  if (type.elements() == 0) return Tensor(type);
  const auto primitive = [&](const auto& op) -> Tensor {
    if constexpr (requires { compute(op, inputs, type); }) {
      return compute(op, inputs, type);
    } else {
      throw InternalError("a plugin or a control command has no result of its own");
    }
  };
  try {
    return std::visit(primitive, command.op);
  } catch (const Error& error) {
    fail("{}: {}", describe(command), error.what());
  } catch (const std::bad_alloc&) {
    fail("{}: not enough memory to compute {}, which takes {} bytes", describe(command), to_string(type),
         type.bytes());
  }
}

std::vector<Tensor> evaluate(const Graph& graph, const Command& command, std::span<const Tensor> inputs) {
  if (const auto* plugin = command.as<Plugin>()) return run(*plugin->body, inputs);
  return {evaluate_as(graph.type(command.output()), command, inputs)};
}

std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs, int64_t seed) {
  const auto evaluator = [](const Graph& owner, const Command& command, std::span<const Tensor> operands) {
    return evaluate_as(owner.type(command.output()), command, operands);
  };
  return run_with(graph, inputs, evaluator, seed);
}

std::vector<Tensor> run_with(const Graph& graph, std::span<const Tensor> inputs, const Evaluator& evaluator,
                             int64_t seed) {
  if (!is_open(graph)) check_inputs(graph, inputs);
  Interpreter interpreter(graph, match_inputs(graph, inputs, seed), evaluator);
  std::vector<Tensor> padded_inputs;
  for (const Port& port : graph.inputs) {
    const auto& [dtype, capacity] = graph.type(port.value);
    padded_inputs.push_back(padded(inputs[padded_inputs.size()], capacity, poison_for(dtype)));
  }
  std::vector<Tensor> outputs = interpreter.run(graph, padded_inputs);
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index] = cropped(outputs[index], shape_at(graph, graph.outputs[index], interpreter.values()));
  return outputs;
}

}  // namespace fg::reference
