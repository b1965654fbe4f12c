#include <unordered_set>
#include <utility>

#include "graph/infer.h"
#include "graph/names.h"
#include "graph/text.h"
#include "graph/text/lexer.h"
#include "graph/text/number.h"
#include "support/error.h"
#include "support/quote.h"

namespace fg {
namespace text {
namespace {

/// A constant of more elements than this is large, and takes a line for each this many.
constexpr int64_t kElementsPerLine = 16;

/// ", name=value", or nothing for the default.
std::string attribute(std::string_view name, int64_t number, int64_t fallback) {
  return number == fallback ? "" : fmt::format(", {}={}", name, number);
}

std::string attribute(std::string_view name, const Shape& list, const std::optional<Shape>& fallback = {}) {
  return list == fallback ? "" : fmt::format(", {}={}", name, to_string(list));
}

std::string flag(std::string_view name, bool set) { return set ? fmt::format(", {}=true", name) : ""; }

std::string window_attributes(const Window& window) {
  const Window dense = dense_window(window.size);
  const std::string steps = attribute("strides", window.strides, dense.strides) +
                            attribute("dilations", window.dilations, dense.dilations);
  if (window.pad_before == window.pad_after)
    return steps + attribute("pad", window.pad_before, dense.pad_before);
  return steps + attribute("pad_before", window.pad_before) + attribute("pad_after", window.pad_after);
}

std::string view_attributes(const View& view, const std::optional<Shape>& default_shape) {
  return attribute("shape", view.shape, default_shape) + attribute("strides", view.strides) +
         attribute("offset", view.offset, 0);
}

std::string declaration(const Symbol& symbol) {
  const auto& [name, capacity, example, kind, least] = symbol;
  if (kind == Symbol::Kind::Measured)
    return fmt::format("measured({}, {}, {}, {})", quote(name), least, capacity, example);
  return fmt::format("{}({}, {}, {})", kind == Symbol::Kind::Seed ? "seed" : "symbol", quote(name), capacity,
                     example);
}

/// Prints one graph, subgraph or plugin body. Values are labelled as they appear, so the text does not depend
/// on their ids.
class Printer {
 public:
  Printer(const Graph& graph, Constants constants, std::string indent, std::string& text)
      : graph_(&graph),
        constants_(constants),
        indent_(std::move(indent)),
        text_(&text),
        labels_(graph.values.size()),
        uses_(graph.values.size(), 0) {
    for (const Command& command : graph.commands) {
      for (const ValueId input : command.inputs) ++uses_.at(index_of(input));
    }
    // An output needs a label, as a value that is read twice does.
    for (const Port& port : graph.outputs) uses_.at(index_of(port.value)) += 2;
  }

  void print() {
    for (const Symbol& symbol : graph_->symbols) line(declaration(symbol));
    for (const Size& condition : graph_->conditions)
      line(fmt::format("require(\"{}\")", to_string(condition)));
    for (const Port& port : graph_->inputs) line("input " + typed_definition(port.value) + port_suffix(port));
    for (size_t index = 0; index < uses_.size(); ++index) {
      if (uses_[index] == 0) print_if_new_leaf(static_cast<ValueId>(index));
    }
    for (const Command& command : graph_->commands) print_command(command);
    for (const Port& port : graph_->outputs) print_if_new_leaf(port.value);
    for (const Port& port : graph_->outputs) line("output " + label(port.value) + port_suffix(port));
  }

 private:
  void line(std::string_view content) { text_->append(indent_).append(content).push_back('\n'); }

  const std::string& label(ValueId id) {
    std::string& chosen = labels_.at(index_of(id));
    if (!chosen.empty()) return chosen;
    const std::string& name = (*graph_)[id].name;
    chosen =
        is_plain_name(name) && plain_labels_.insert(name).second ? name : fmt::format("%{}", numbered_++);
    return chosen;
  }

  std::string definition(ValueId id) {
    const std::string& chosen = label(id);
    const std::string& name = (*graph_)[id].name;
    return name.empty() || !chosen.starts_with('%') ? chosen : chosen + " " + quote(name);
  }

  std::string typed_definition(ValueId id) {
    const std::string named = definition(id);
    return named + ": " + to_string(graph_->type(id));
  }

  std::string port_suffix(const Port& port) const {
    std::string text = port.name == (*graph_)[port.value].name ? "" : " as " + quote(port.name);
    for (const Size& size : port.sizes)
      text += (&size == &port.sizes.front() ? " sizes(" : ", ") + quote(to_string(size));
    return port.sizes.empty() ? text : text + ")";
  }

  std::string constant_text(const Tensor& tensor) const {
    const int64_t count = tensor.type().elements();
    const bool large = count > kElementsPerLine;
    std::string result = to_string(tensor.type()) + "{";
    if (large && constants_ == Constants::Elided) return result + "...}";
    for (int64_t index = 0; index < count; ++index) {
      if (index > 0) result += index % kElementsPerLine == 0 ? "," : ", ";
      if (large && index % kElementsPerLine == 0) result += "\n" + indent_ + "  ";
      result += print_element(tensor, index);
    }
    return std::move(result) + (large ? "\n" + indent_ + "}" : "}");
  }

  bool is_inline(ValueId id) const {
    const Value& value = (*graph_)[id];
    return value.constant && value.type.rank() == 0 && value.name.empty() && uses_[index_of(id)] == 1;
  }

  /// A constant or a size is defined just before its first use.
  void print_if_new_leaf(ValueId id) {
    if (const std::optional<Size>& size = (*graph_)[id].size; size && labels_[index_of(id)].empty())
      line(fmt::format("{} = size(\"{}\")", typed_definition(id), to_string(*size)));
    const std::optional<Tensor>& constant = (*graph_)[id].constant;
    if (constant && !is_inline(id) && labels_[index_of(id)].empty())
      line(definition(id) + " = " + constant_text(*constant));
  }

  /// The dtype that a bare number among the command's operands is sure to get.
  std::optional<DType> implied_dtype(const Command& command) const {
    if (command.as<Elementwise>() == nullptr && command.as<Raster>() == nullptr) return std::nullopt;
    std::optional<DType> dtype;
    for (const ValueId input : command.inputs) {
      if (!is_inline(input) && graph_->type(input).dtype != DType::Bool) dtype = graph_->type(input).dtype;
    }
    return dtype;
  }

  std::string operands(const Command& command) {
    const std::optional<DType> implied = implied_dtype(command);
    std::string result;
    for (const ValueId input : command.inputs) {
      if (!result.empty()) result += ", ";
      const Value& value = (*graph_)[input];
      if (!value.constant || !is_inline(input)) {
        result += label(input);
      } else if (value.type.dtype == implied || value.type.dtype == DType::Bool) {
        result += print_element(*value.constant, 0);
      } else {
        result += constant_text(*value.constant);
      }
    }
    return result;
  }

  void print_command(const Command& command) {
    for (const ValueId input : command.inputs) print_if_new_leaf(input);
    *text_ += indent_;
    for (const ValueId& output : command.outputs) {
      *text_ += typed_definition(output) + (&output == &command.outputs.back() ? " = " : ", ");
    }
    std::visit([&](const auto& op) { print_op(op, command); }, command.op);
    for (const std::string& source : command.sources) {
      *text_ += (&source == &command.sources.front() ? " from " : ", ") + quote(source);
    }
    *text_ += '\n';
  }

  /// Every attribute starts with a comma.
  void print_call(const Command& command, std::string_view attributes, std::string_view name = {}) {
    if (command.inputs.empty() && !attributes.empty()) attributes.remove_prefix(2);
    *text_ +=
        fmt::format("{}({}{})", name.empty() ? op_name(command.op) : name, operands(command), attributes);
  }

  void print_op(const Elementwise&, const Command& command) { print_call(command, ""); }

  void print_op(const Reduce& op, const Command& command) { print_call(command, attribute("axes", op.axes)); }

  void print_op(const Gather& op, const Command& command) {
    print_call(command, fmt::format(", axis={}", op.axis));
  }

  void print_op(const Scatter& op, const Command& command) {
    print_call(command, fmt::format(", axis={}", op.axis));
  }

  void print_op(const Scan& op, const Command& command) {
    print_call(command, fmt::format(", axis={}", op.axis) + flag("reversed", op.reversed) +
                            flag("exclusive", op.exclusive));
  }

  void print_op(const Sort& op, const Command& command) {
    print_call(command,
               fmt::format(", axis={}, count={}", op.axis, op.count) + flag("descending", op.descending));
  }

  void print_op(const Matmul& op, const Command& command) {
    print_call(command, flag("transpose_a", op.transpose_a) + flag("transpose_b", op.transpose_b) +
                            flag("widens", op.widens) + flag("may_quantize", op.may_quantize) +
                            flag("may_pair", op.may_pair));
  }

  void print_op(const Conv& op, const Command& command) {
    print_call(command, window_attributes(op.window) + attribute("groups", op.groups, 1) +
                            flag("widens", op.widens) + flag("may_pair", op.may_pair));
  }

  void print_op(const Pool& op, const Command& command) {
    print_call(command, attribute("size", op.window.size) + window_attributes(op.window));
  }

  void print_op(const Raster& op, const Command& command) {
    const Shape& shape = graph_->shape(command.output());
    const bool has_one_input = command.inputs.size() == 1;
    if (has_one_input && graph_->type(command.inputs[0]).elements() == element_count(shape) &&
        op == view_raster(dense_view(shape))) {
      print_call(command, "", "reshape");
    } else if (has_one_input && op.boxes.size() == 1 && op == view_raster(op.boxes[0].view)) {
      print_call(command, view_attributes(op.boxes[0].view, shape), "view");
    } else {
      print_call(command, attribute("frame", op.frame, shape));
      *text_ += " {\n";
      for (const Box& box : op.boxes) {
        line(fmt::format("  box({}{}{})", box.input, attribute("origin", box.origin),
                         view_attributes(box.view, {})));
      }
      *text_ += indent_ + "}";
    }
  }

  void print_op(const Measure& op, const Command& command) {
    print_call(command, fmt::format(", symbol={}", op.symbol));
  }

  void print_op(const If& op, const Command& command) {
    print_call(command, "");
    print_subgraph(*op.branches.front());
    *text_ += " else";
    print_subgraph(*op.branches.back());
  }

  void print_op(const Loop& op, const Command& command) {
    print_call(command, attribute("carried", op.carried, 0) + attribute("rows", op.rows, 0) +
                            flag("has_condition", op.has_condition));
    print_subgraph(*op.body);
  }

  void print_subgraph(const Graph& subgraph) {
    *text_ += " {\n";
    Printer(subgraph, constants_, indent_ + "  ", *text_).print();
    *text_ += indent_ + "}";
  }

  void print_op(const Plugin& op, const Command& command) {
    print_call(command, fmt::format(", kernel={}", op.kernel) + attribute("schedule", op.schedule, Shape()));
    *text_ += " {\n";
    for (const Boundary& boundary : op.boundaries) {
      line(fmt::format("  boundary {} {} {}", boundary.input, quote(boundary.code), quote(boundary.detail)));
    }
    if (op.body != nullptr) Printer(*op.body, constants_, indent_ + "  ", *text_).print();
    *text_ += indent_ + "}";
  }

  const Graph* graph_;
  Constants constants_;
  std::string indent_;
  std::string* text_;
  /// By value; empty until the value first appears.
  std::vector<std::string> labels_;
  std::vector<int64_t> uses_;
  std::unordered_set<std::string_view> plain_labels_;
  int64_t numbered_ = 0;
};

}  // namespace
}  // namespace text

std::string to_text(const Graph& graph, Constants constants) {
  std::string result;
  text::Printer(graph, constants, "", result).print();
  return result;
}

std::string to_text(const Model& model, Constants constants) {
  if (model.graphs.size() == 1) return to_text(model.graphs.front(), constants);
  std::string result;
  for (const Graph& graph : model.graphs) {
    result += "graph {\n";
    text::Printer(graph, constants, "  ", result).print();
    result += "}\n";
  }
  return result;
}

}  // namespace fg
