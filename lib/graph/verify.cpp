#include "graph/verify.h"

#include <algorithm>
#include <unordered_set>

#include "graph/infer.h"
#include "graph/limits.h"
#include "graph/names.h"
#include "graph/open_sizes.h"
#include "graph/subgraphs.h"
#include "support/error.h"
#include "support/quote.h"

namespace fg {
namespace {

void check_constant(const Tensor& constant, const TensorType& type) {
  if (constant.type() != type) fail("it is {}, but holds {}", to_string(type), to_string(constant.type()));
  if (reinterpret_cast<uintptr_t>(constant.bytes().data()) % size_of(type.dtype) != 0) {
    fail("its data is not aligned for {}", name_of(type.dtype));
  }
  if (type.dtype != DType::Bool) return;
  uint8_t all_bits = 0;
  for (const uint8_t byte : constant.as<uint8_t>()) all_bits |= byte;
  if (all_bits > 1) fail("a bool constant holds only 0 and 1");
}

/// Callers bind inputs by name, or by position where there is none.
void check_input_names(const Graph& graph) {
  std::unordered_set<std::string_view> names;
  for (const Port& port : graph.inputs) {
    if (!port.name.empty() && !names.insert(port.name).second)
      fail("two inputs are named {}", quote(port.name));
  }
}

/// What a graph shares with its subgraphs and its plugins' bodies.
class Symbols {
 public:
  explicit Symbols(const Graph& graph) : ranges_(symbol_ranges(graph)) {
    for (const Symbol& symbol : graph.symbols)
      states_.push_back(symbol.kind == Symbol::Kind::Measured ? State::Unmeasured : State::Known);
  }

  bool empty() const { return ranges_.empty(); }
  Interval range_of(const Size& size) const { return size.range(ranges_); }

  /// The size must have a range.
  void expect_known(const Size& size) const {
    for (const size_t symbol : size.symbols()) {
      if (states_[symbol] != State::Known) fail("symbol s{} is used where it has not been measured", symbol);
    }
  }

  void measure(int64_t symbol) {
    if (symbol < 0 || symbol >= std::ssize(states_) || states_[symbol] != State::Unmeasured)
      fail("s{} is not a symbol that is still to be measured", symbol);
    states_[symbol] = State::Known;
  }

  /// A symbol that is measured in a subgraph means nothing after it.
  void forget(size_t symbol) { states_[symbol] = State::Forgotten; }

 private:
  enum class State : uint8_t { Unmeasured, Known, Forgotten };

  std::vector<Interval> ranges_;
  std::vector<State> states_;
};

void check_range(const Symbol& symbol) {
  const bool is_seed = symbol.kind == Symbol::Kind::Seed;
  const bool is_size = symbol.least >= 0 && symbol.capacity <= (is_seed ? kMaxSeed : kMaxElements);
  const bool is_valid = symbol.kind == Symbol::Kind::Measured ? is_size || symbol.least == symbol.capacity
                                                              : is_size && symbol.least == (is_seed ? 0 : 1);
  if (!is_valid || symbol.capacity < symbol.least)
    fail("symbol {} has the capacity {} and the least value {}", quote(symbol.name), symbol.capacity,
         symbol.least);
}

void check_input_symbols(const Graph& graph) {
  std::vector<bool> is_given(graph.symbols.size());
  for (const Port& port : graph.inputs) {
    for (const Size& size : port.sizes) {
      if (const std::optional<size_t> symbol = size.as_symbol()) is_given[*symbol] = true;
    }
  }
  for (size_t index = 0; index < is_given.size(); ++index) {
    if (is_given[index] == (graph.symbols[index].kind == Symbol::Kind::Input)) continue;
    fail("symbol s{} {} the size of any axis of an input", index, is_given[index] ? "cannot be" : "is not");
  }
  if (!accepts(graph, example_values(graph)))
    fail("the symbols' examples do not meet the graph's conditions");
}

/// Walks one graph in order, tracking which values exist so far.
class Verifier {
 public:
  /// `depth` counts the subgraphs that the graph is in.
  Verifier(const Graph& graph, Symbols& symbols, bool is_body, int64_t depth)
      : graph_(&graph),
        symbols_(&symbols),
        is_body_(is_body),
        depth_(depth),
        defined_(graph.values.size(), false) {}

  void run() {
    for (size_t index = 0; index < graph_->values.size(); ++index) {
      const auto id = static_cast<ValueId>(index);
      in_context([&] { return value_label(id); }, [&] { check_value(id); });
    }
    for (const Port& port : graph_->inputs) {
      in_context([&] { return "input " + quote(port.name); },
                 [&] {
                   define(port.value);
                   check_port_sizes(port);
                 });
    }
    for (size_t index = 0; index < graph_->commands.size(); ++index) {
      const Command& command = graph_->commands[index];
      in_context([&] { return fmt::format("command {} ({})", index, describe(command)); },
                 [&] { check_command(command); });
    }
    for (const Port& port : graph_->outputs) {
      in_context([&] { return "output " + quote(port.name); },
                 [&] {
                   use(port.value);
                   check_port_sizes(port);
                 });
    }
    if (graph_->outputs.empty()) fail("the graph has no outputs");
    if (const auto orphan = std::find(defined_.begin(), defined_.end(), false); orphan != defined_.end()) {
      fail("{} is not an input, a constant or the output of a command",
           value_label(static_cast<ValueId>(orphan - defined_.begin())));
    }
    for (const Size& condition : graph_->conditions) {
      symbols_->range_of(condition);
      symbols_->expect_known(condition);
    }
    for (const Command& command : graph_->commands) {
      if (const auto* measure = command.as<Measure>()) symbols_->forget(measure->symbol);
    }
  }

 private:
  std::string value_label(ValueId id) const {
    const std::string& name = (*graph_)[id].name;
    return fmt::format("value {}{}", index_of(id), name.empty() ? "" : " " + quote(name));
  }

  void check_value(ValueId id) {
    const Value& value = (*graph_)[id];
    check_shape(value.type.shape);
    if (value.size) {
      if ((value.type.dtype != DType::I64 || value.type.elements() != 1) && value.type.dtype != DType::Bool)
        fail("a size is one i64 or a tensor of bool, not {}", to_string(value.type));
      symbols_->range_of(*value.size);
      define(id);
    }
    if (!value.constant) return;
    check_constant(*value.constant, value.type);
    define(id);
  }

  void check_port_sizes(const Port& port) const {
    const auto fits = [&](const Size& size, int64_t capacity) {
      return symbols_->range_of(size).high <= capacity;
    };
    if (!port.sizes.empty() &&
        (symbols_->empty() || !std::ranges::equal(port.sizes, graph_->shape(port.value), fits)))
      fail("its open sizes do not fit {}", to_string(graph_->type(port.value)));
    for (const Size& size : port.sizes) symbols_->expect_known(size);
  }

  void check_id(ValueId id) const {
    if (index_of(id) >= defined_.size()) {
      fail("there is no value {}: the graph has {}", static_cast<int32_t>(id), defined_.size());
    }
  }

  void define(ValueId id) {
    check_id(id);
    if (defined_[index_of(id)]) fail("{} is defined twice", value_label(id));
    defined_[index_of(id)] = true;
  }

  void use(ValueId id) const {
    check_id(id);
    if (!defined_[index_of(id)]) {
      fail("{} is read before it is written: a command is missing, out of order or in a cycle",
           value_label(id));
    }
    if (const std::optional<Size>& size = (*graph_)[id].size) symbols_->expect_known(*size);
  }

  void check_command(const Command& command) {
    for (const ValueId input : command.inputs) use(input);
    for (const ValueId output : command.outputs) define(output);
    if (is_body_ && command.is_control()) fail("a body holds no control commands");
    if (const auto* plugin = command.as<Plugin>()) return check_plugin(*plugin, command);
    if (!subgraphs_of(command.op).empty()) return check_subgraphs(command);
    if (command.outputs.size() != 1) fail("it has {} outputs, not one", command.outputs.size());
    check_result(*graph_, command.op, command.inputs, graph_->type(command.output()));
    if (const auto* measure = command.as<Measure>()) symbols_->measure(measure->symbol);
  }

  void check_plugin(const Plugin& plugin, const Command& command) {
    if (is_body_) fail("a body holds no plugins");
    if (plugin.body == nullptr) fail("it has no body");
    const Graph& body = *plugin.body;
    if (!body.symbols.empty() || !body.conditions.empty())
      fail("a body has no symbols or conditions of its own");
    if (verified_bodies_.insert(&body).second) {
      in_context("in its body", [&] { Verifier(body, *symbols_, true, depth_).run(); });
    }
    check_signature(*graph_, plugin, command);
  }

  void check_subgraphs(const Command& command) {
    if (depth_ == kMaxSubgraphNesting)
      fail("subgraphs are nested over the limit of {} deep", kMaxSubgraphNesting);
    for (const auto& subgraph : subgraphs_of(command.op)) {
      if (subgraph == nullptr) fail("it lacks a subgraph");
      if (!subgraph->symbols.empty()) fail("a subgraph has no symbols of its own");
      in_context("in its subgraph", [&] { Verifier(*subgraph, *symbols_, false, depth_ + 1).run(); });
    }
    const auto type_of = [&](ValueId value) { return graph_->type(value); };
    if (!std::ranges::equal(command.outputs, infer_control_types(*graph_, command.op, command.inputs), {},
                            type_of))
      fail("its outputs do not have the types that its subgraphs give");
  }

  const Graph* graph_;
  Symbols* symbols_;
  bool is_body_;
  int64_t depth_;
  std::vector<bool> defined_;
  std::unordered_set<const Graph*> verified_bodies_;
};

}  // namespace

void verify(const Graph& graph) {
  std::ranges::for_each(graph.symbols, check_range);
  Symbols symbols(graph);
  Verifier(graph, symbols, false, 0).run();
  check_input_symbols(graph);
  check_input_names(graph);
}

void verify(const Model& model) {
  if (model.source) {
    in_context("its source", [&] {
      verify(model.source->tensors);
      const Graph& tensors = model.source->tensors;
      if (!tensors.inputs.empty() || !tensors[tensors.outputs.front().value].constant)
        fail("its tensors take inputs, or the first is not a constant");
    });
  }
  if (model.graphs.empty() && !model.source) fail("the model has no graphs");
  if (model.graphs.size() == 1) return verify(model.graphs.front());
  for (size_t index = 0; index < model.graphs.size(); ++index) {
    in_context([&] { return fmt::format("graph {}", index); }, [&] { verify(model.graphs[index]); });
  }
}

}  // namespace fg
