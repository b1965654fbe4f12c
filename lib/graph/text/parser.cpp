// Recursive descent over the grammar in docs/file-format.md. Each command is checked as it is appended, so
// that an error has a line.
#include <unordered_map>
#include <utility>

#include "graph/builder.h"
#include "graph/infer.h"
#include "graph/limits.h"
#include "graph/text.h"
#include "graph/text/call.h"
#include "graph/text/constant.h"
#include "graph/text/lexer.h"
#include "graph/text/number.h"
#include "graph/verify.h"
#include "support/error.h"

namespace fg {
namespace text {
namespace {

/// `x`, `%3` or `%3 "any name"`, and perhaps a type.
struct Definition {
  std::string_view label;
  std::string name;
  std::optional<TensorType> type;
};

/// A value, or a bare number that waits for the other operands to give it a dtype.
using Operand = std::variant<ValueId, std::string_view>;

/// Parses one graph, subgraph or plugin body, up to a closing brace or the end of the text.
class GraphParser {
 public:
  GraphParser(Lexer& lexer, ConstantParser& constants, bool is_body, int64_t nesting = 0)
      : lexer_(&lexer), constants_(&constants), is_body_(is_body), nesting_(nesting) {}

  Graph parse() && {
    while (!lexer_->at(Token::End) && !lexer_->at("}")) {
      if (lexer_->accept("input")) {
        comma_separated([&] { parse_input(); });
      } else if (lexer_->accept("output")) {
        comma_separated([&] { parse_output(); });
      } else if (const std::string_view name = lexer_->take(Token::Name, "a name"); lexer_->accept("(")) {
        parse_declaration(name);
        lexer_->expect(")");
      } else {
        parse_assignment(name);
      }
    }
    if (graph_.outputs.empty()) fail("the graph has no outputs");
    return std::move(graph_);
  }

 private:
  template <typename Parse>
  void comma_separated(const Parse& parse_one) {
    parse_one();
    while (lexer_->accept(",")) parse_one();
  }

  /// The statements about open sizes, after their opening bracket.
  void parse_declaration(std::string_view name) {
    if (name == "symbol" || name == "measured" || name == "seed") {
      parse_symbol(name);
    } else if (name == "require") {
      graph_.conditions.push_back(parse_size(lexer_->take_string()));
    } else if (name == "sizes" && last_port_ != nullptr) {
      comma_separated([&] { last_port_->sizes.push_back(parse_size(lexer_->take_string())); });
    } else {
      fail(
          "a statement starts with input, output, a name and =, symbol(, measured(, seed(, require(, or "
          "sizes( after an input "
          "or output");
    }
  }

  void parse_symbol(std::string_view kind) {
    Symbol& symbol = graph_.symbols.emplace_back(Symbol{lexer_->take_string()});
    lexer_->expect(",");
    if (kind == "measured") {
      symbol.kind = Symbol::Kind::Measured;
      symbol.least = parse_integer(*lexer_);
      lexer_->expect(",");
    } else if (kind == "seed") {
      symbol.kind = Symbol::Kind::Seed;
      symbol.least = 0;
    }
    symbol.example = symbol.capacity = parse_integer(*lexer_);
    if (lexer_->accept(",")) symbol.example = parse_integer(*lexer_);
  }

  Definition parse_definition() { return parse_definition(lexer_->take(Token::Name, "a name")); }

  Definition parse_definition(std::string_view label) {
    Definition definition{.label = label};
    if (lexer_->at(Token::String)) {
      definition.name = lexer_->take_string();
    } else if (!definition.label.starts_with('%')) {
      definition.name = definition.label;
    }
    if (lexer_->accept(":")) definition.type = parse_type(*lexer_);
    return definition;
  }

  void bind(const Definition& definition, ValueId value) {
    if (definition.type && *definition.type != graph_.type(value)) {
      fail("{} is {}, not {}", definition.label, to_string(graph_.type(value)), to_string(*definition.type));
    }
    if (!labels_.emplace(definition.label, value).second) fail("{} is defined twice", definition.label);
    graph_.values[index_of(value)].name = definition.name;
  }

  Port parse_port(ValueId value) {
    return {lexer_->accept("as") ? lexer_->take_string() : graph_[value].name, value};
  }

  void parse_input() {
    const Definition definition = parse_definition();
    if (!definition.type) fail("an input needs a type, as in input x: f32[2,3]");
    const ValueId value = graph_.add({*definition.type});
    bind(definition, value);
    last_port_ = &graph_.inputs.emplace_back(parse_port(value));
  }

  void parse_output() { last_port_ = &graph_.outputs.emplace_back(parse_port(parse_expression({}))); }

  void parse_assignment(std::string_view first_label) {
    std::vector<Definition> definitions{parse_definition(first_label)};
    while (lexer_->accept(",")) definitions.push_back(parse_definition());
    lexer_->expect("=");
    const int64_t line = lexer_->line();
    const size_t first_command = graph_.commands.size();
    const size_t first_value = graph_.values.size();
    const std::vector<ValueId> results = lexer_->accept("plugin") ? parse_plugin()
                                         : lexer_->at("if") || lexer_->at("loop")
                                             ? parse_control()
                                             : std::vector{parse_expression(definitions.front().type)};
    if (lexer_->accept("from")) parse_sources(first_command);

    lexer_->blame(line);
    if (results.size() != definitions.size())
      fail("{} names are given to {} results", definitions.size(), results.size());
    if (index_of(results.front()) < first_value)
      fail("a value has one name; to rename an output, write output x as \"y\"");
    for (size_t index = 0; index < results.size(); ++index) bind(definitions[index], results[index]);
  }

  void parse_sources(size_t first_command) {
    if (first_command == graph_.commands.size()) fail("only commands have sources");
    std::vector<std::string> sources;
    comma_separated([&] { sources.push_back(lexer_->take_string()); });
    graph_.commands.back().sources = std::move(sources);
  }

  ValueId add_constant(Tensor tensor) { return Builder(graph_).constant(std::move(tensor)); }

  ValueId add_number(std::string_view spelling, DType dtype) {
    return add_constant(
        parse_scalar(spelling, spelling == "true" || spelling == "false" ? DType::Bool : dtype));
  }

  ValueId parse_expression(const std::optional<TensorType>& stated) {
    if (at_dtype(*lexer_)) return add_constant(constants_->parse(*lexer_, parse_type(*lexer_)));
    if (lexer_->at(Token::Number)) {
      return add_number(lexer_->take(Token::Number, "a number"), stated ? stated->dtype : DType::F32);
    }
    return parse_after_name(lexer_->take(Token::Name, "a name, a constant or a call"), stated);
  }

  ValueId parse_after_name(std::string_view name, const std::optional<TensorType>& stated) {
    if (name == "size" && lexer_->accept("(")) {
      const Size size = parse_size(lexer_->take_string());
      lexer_->expect(")");
      return graph_.add({.type = stated.value_or(TensorType{DType::I64}), .size = size});
    }
    if (lexer_->at("(")) return parse_call({.name = name, .stated = stated});
    const auto found = labels_.find(name);
    if (found == labels_.end()) fail("{} is not defined above", name);
    return found->second;
  }

  ValueId parse_call(Call call) {
    const int64_t line = lexer_->line();
    if (++depth_ > kMaxTextNesting) fail("calls are nested over the limit of {} deep", kMaxTextNesting);
    parse_arguments(call);
    --depth_;
    if (call.name == "raster") call.boxes = parse_boxes();
    lexer_->blame(line);
    return append_call(graph_, std::move(call));
  }

  void parse_arguments(Call& call) {
    std::vector<Operand> operands;
    lexer_->expect("(");
    if (!lexer_->at(")")) comma_separated([&] { parse_argument(call, operands); });
    lexer_->expect(")");

    DType dtype = DType::F32;
    for (size_t index = call.name == "select" ? 1 : 0; index < operands.size(); ++index) {
      if (const auto* value = std::get_if<ValueId>(&operands[index])) dtype = graph_.type(*value).dtype;
    }
    for (const Operand& operand : operands) {
      const auto* value = std::get_if<ValueId>(&operand);
      call.operands.push_back(value != nullptr ? *value
                                               : add_number(std::get<std::string_view>(operand), dtype));
    }
  }

  void parse_argument(Call& call, std::vector<Operand>& operands) {
    if (lexer_->at("[")) {
      call.attributes.set("", parse_list(*lexer_));
    } else if (lexer_->at(Token::Number)) {
      operands.emplace_back(lexer_->take(Token::Number, "a number"));
    } else if (at_dtype(*lexer_)) {
      TensorType type = parse_type(*lexer_);
      if (type.shape.empty() && lexer_->at(")")) {
        call.dtype = type.dtype;
      } else {
        operands.emplace_back(add_constant(constants_->parse(*lexer_, std::move(type))));
      }
    } else if (const std::string_view name = lexer_->take(Token::Name, "an argument"); lexer_->at("=")) {
      parse_setting(name, call.attributes);
    } else {
      operands.emplace_back(parse_after_name(name, {}));
    }
  }

  void parse_setting(std::string_view name, Attributes& attributes) {
    lexer_->expect("=");
    if (lexer_->at("[")) {
      attributes.set(name, parse_list(*lexer_));
    } else {
      attributes.set(name, parse_integer(*lexer_));
    }
  }

  std::vector<BoxCall> parse_boxes() {
    std::vector<BoxCall> boxes;
    lexer_->expect("{");
    while (lexer_->accept("box")) {
      lexer_->expect("(");
      BoxCall box{.input = narrow_index(parse_integer(*lexer_))};
      while (lexer_->accept(",")) parse_setting(lexer_->take(Token::Name, "an attribute"), box.attributes);
      lexer_->expect(")");
      boxes.push_back(std::move(box));
    }
    lexer_->expect("}");
    return boxes;
  }

  void parse_body(Plugin& plugin) {
    lexer_->expect("{");
    while (lexer_->accept("boundary")) {
      plugin.boundaries.push_back(
          {narrow_index(parse_integer(*lexer_)), lexer_->take_string(), lexer_->take_string()});
    }
    plugin.body = std::make_shared<const Graph>(GraphParser(*lexer_, *constants_, true).parse());
    lexer_->expect("}");
  }

  std::vector<ValueId> parse_plugin() {
    if (is_body_) fail("a body holds no plugins");
    const int64_t line = lexer_->line();
    Call call{.name = "plugin"};
    parse_arguments(call);
    if (call.dtype) fail("only a cast takes a dtype");
    Plugin plugin{.kernel = narrow_index(call.attributes.number("kernel", 0)),
                  .schedule = call.attributes.list("schedule", Shape())};
    call.attributes.refuse_the_rest();
    parse_body(plugin);

    Command command{.inputs = std::move(call.operands)};
    for (const Port& port : plugin.body->outputs)
      command.outputs.push_back(graph_.add({plugin.body->type(port.value)}));
    lexer_->blame(line);
    check_signature(graph_, plugin, command);
    command.op = std::move(plugin);
    return graph_.commands.emplace_back(std::move(command)).outputs;
  }

  std::shared_ptr<const Graph> parse_subgraph() {
    if (nesting_ == kMaxSubgraphNesting)
      fail("subgraphs are nested over the limit of {} deep", kMaxSubgraphNesting);
    lexer_->expect("{");
    auto subgraph =
        std::make_shared<const Graph>(GraphParser(*lexer_, *constants_, false, nesting_ + 1).parse());
    lexer_->expect("}");
    return subgraph;
  }

  std::vector<ValueId> parse_control() {
    if (is_body_) fail("a body holds no control commands");
    const int64_t line = lexer_->line();
    Call call{.name = lexer_->take(Token::Name, "a name")};
    parse_arguments(call);
    if (call.dtype) fail("only a cast takes a dtype");
    Op op;
    const std::shared_ptr<const Graph> first = parse_subgraph();
    if (call.name == "if") {
      lexer_->expect("else");
      op = If{{first, parse_subgraph()}};
    }
    lexer_->blame(line);
    if (call.name == "loop") {
      op = Loop{first, call.attributes.number("carried", 0), call.attributes.number("rows", 0),
                call.attributes.flag("has_condition")};
    }
    call.attributes.refuse_the_rest();
    return Builder(graph_).control(std::move(op), std::move(call.operands));
  }

  Lexer* lexer_;
  ConstantParser* constants_;
  bool is_body_;
  /// How many subgraphs the graph is in.
  int64_t nesting_;
  Graph graph_;
  std::unordered_map<std::string_view, ValueId> labels_;
  Port* last_port_ = nullptr;
  int64_t depth_ = 0;
};

Model parse_model(Lexer& lexer) {
  ConstantParser constants;
  Model model;
  while (lexer.accept("graph")) {
    lexer.expect("{");
    model.graphs.push_back(GraphParser(lexer, constants, false).parse());
    lexer.expect("}");
  }
  if (model.graphs.empty()) model.graphs.push_back(GraphParser(lexer, constants, false).parse());
  if (!lexer.at(Token::End)) lexer.fail_expecting("the end of the text");
  return model;
}

}  // namespace
}  // namespace text

Model parse_model_text(std::string_view text) {
  text::Lexer lexer(text);
  Model model = in_context([&] { return fmt::format("line {}", lexer.line()); },
                           [&] { return text::parse_model(lexer); });
  verify(model);
  return model;
}

Graph parse_text(std::string_view text) {
  Model model = parse_model_text(text);
  if (model.graphs.size() != 1) fail("expected one graph, but the text has {}", model.graphs.size());
  return std::move(model.graphs.front());
}

}  // namespace fg
