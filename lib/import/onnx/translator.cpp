#include "import/onnx/translator.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/onnx/operators.h"
#include "support/overloaded.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::importer::onnx {
namespace {

// Functions that call functions, and nodes that unroll, let a small file ask for any amount of work.
constexpr size_t kMaxCommands = 1'000'000;
constexpr size_t kMaxInnerNodes = 500'000;
constexpr size_t kMaxTableBytes = size_t{1} << 29;
constexpr int kMaxDepth = 64;
constexpr size_t kMostNamesListed = 40;

/// Ends the import, where another Error refuses only its node.
class LimitError : public Error {
 public:
  using Error::Error;
};

void check_expansion(size_t count, size_t limit, std::string_view things) {
  if (count > limit) {
    throw LimitError(fmt::format("it expands to more than the limit of {} {}", limit, things));
  }
}

/// The node's attributes, with references replaced by the arguments of the call that it is in.
Attributes resolve_attributes(const NodeDefinition& node, const Attributes* arguments) {
  Attributes attributes;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* reference = std::get_if<Reference>(&attribute);
    if (reference == nullptr) {
      attributes.emplace(name, attribute);
    } else if (arguments == nullptr) {
      fail("attribute {} refers to a function's attribute, outside any function", quote(name));
    } else if (arguments->contains(reference->name)) {
      attributes.emplace(name, arguments->at(reference->name));
    }
  }
  return attributes;
}

}  // namespace

Translator::Translator(const SourceModel& model, Tracer& builder, Evaluator& evaluator)
    : model_(&model),
      builder_(&builder),
      size_evaluator_(builder, evaluator),
      main_{&model.body, nullptr, model.opset} {}

void Translator::bind(const std::string& name, std::variant<Unknown, Unsupported, Term> value) {
  std::visit([&](const auto& kind) { main_.values[name] = kind; }, value);
}

void Translator::check(const Schedule& plan, const std::vector<std::string>& wanted) {
  lower_nodes(plan, main_);
  if (!must_fail_) return;
  const std::vector<std::string> cut = values_before(model_->body, plan, wanted, refused_nodes_);
  refusals_.raise_if_any(
      cut.empty()
          ? ""
          : fmt::format(
                "To import the part of the model before that, name these values with --outputs and finish "
                "in your own code: {}",
                quoted_list(cut, kMostNamesListed)));
}

std::vector<Term> Translator::translate(const Schedule& plan, const std::vector<std::string>& wanted) {
  check(plan, wanted);
  const Outputs outputs = look_up_outputs(wanted, main_);
  std::vector<Term> tensors(wanted.size());
  std::ranges::transform(outputs, wanted, tensors.begin(),
                         [](const AnyValue& output, const std::string& name) {
                           return as_tensor(output, "output " + quote(name));
                         });
  return tensors;
}

void Translator::lower_nodes(const Schedule& plan, Scope& scope) {
  for (const size_t place : plan.nodes) {
    const NodeDefinition& node = scope.body->nodes[place];
    const std::string name =
        scope.prefix + (node.name.empty() ? fmt::format("{}_{}", node.op.type, place) : node.name);
    for (const std::string& output : node.outputs) scope.values[output] = Unknown{};
    const size_t bodies_before = bodies_entered_;
    const size_t refusals_before = refusals_.count();
    try {
      bind_outputs(node, lower_node(node, name, scope), scope);
    } catch (const Unknown&) {  // NOLINT(bugprone-empty-catch)
      // The node is not at fault, and its outputs stay unknown.
    } catch (const LimitError&) {
      throw;
    } catch (const Error& error) {
      refusals_.add(node.op.type, name, error);
      must_fail_ = true;
    }
    if (bodies_entered_ == bodies_before) check_branches(node, name, scope);
    if (&scope == &main_ && refusals_.count() > refusals_before) refused_nodes_.insert(place);
    check_growth();
  }
}

void Translator::check_growth() {
  const Graph& graph = builder_->graph();
  // The model's own tensors have names, and the tables that lowerings make have none.
  for (; values_checked_ < graph.values.size(); ++values_checked_) {
    const Value& value = graph.values[values_checked_];
    if (value.constant && value.name.empty()) table_bytes_ += value.type.bytes();
  }
  check_expansion(table_bytes_, kMaxTableBytes, "bytes of tables");
  check_expansion(graph.commands.size(), kMaxCommands, "commands");
}

Outputs Translator::lower_node(const NodeDefinition& node, const std::string& name, Scope& scope) {
  if (const auto function = model_->functions.find(node.op); function != model_->functions.end()) {
    return call(function->second, node, name, scope);
  }
  // This comes before the inputs, so that an unknown operator is reported even behind a refused node.
  const Operator& row = find_operator(node.op, scope.opset);
  const auto lower_body = [&](const Body& body, const Outputs& inputs, Refusing refusing) {
    if (body.inputs.size() != inputs.size())
      fail("its graph must take {}, not {}", counted(inputs.size(), "input"), body.inputs.size());
    Scope inner = branch_scope(body, name, scope);
    for (size_t place = 0; place < inputs.size(); ++place)
      inner.values[body.inputs[place].name] = inputs[place];
    const auto restore = [&](Tracer* builder) { builder->set_sources({name}); };
    const std::unique_ptr<Tracer, decltype(restore)> in_body(builder_, restore);
    return refusing == Refusing::Listed ? lower_inner(std::move(inner)) : try_inner(std::move(inner));
  };
  builder_->set_sources({name});
  Node reader(node, resolve_attributes(node, scope.arguments), look_up_inputs(node, scope),
              {scope.opset.value_or(0), &size_evaluator_, lower_body});
  Outputs outputs = row.lower(reader);
  reader.check_all_read();
  return outputs;
}

Outputs Translator::call(const LocalFunction& function, const NodeDefinition& node, const std::string& name,
                         Scope& caller) {
  Attributes arguments = resolve_attributes(node, caller.arguments);
  for (const auto& [key, argument] : arguments) {
    if (std::ranges::count(function.attribute_names, key) == 0) {
      fail("the function has no attribute {}", quote(key));
    }
    if (std::holds_alternative<std::shared_ptr<const Body>>(argument)) {
      fail("attribute {} passes a graph to a function, which is not supported", quote(key));
    }
  }
  arguments.insert(function.defaults.begin(), function.defaults.end());

  const std::vector<Declaration>& parameters = function.body.inputs;
  if (node.inputs.size() > parameters.size()) {
    fail("the function takes {} inputs, not {}", parameters.size(), node.inputs.size());
  }
  Scope scope{&function.body, nullptr,    function.opset ? function.opset : model_->opset,
              &arguments,     name + "/", caller.depth + 1};
  for (size_t place = 0; place < parameters.size(); ++place) {
    scope.values[parameters[place].name] =
        place < node.inputs.size() ? look_up(node.inputs[place], caller) : Absent{};
  }
  return lower_inner(std::move(scope));
}

Translator::Scope Translator::branch_scope(const Body& body, const std::string& name, Scope& outer) {
  return {&body, &outer, outer.opset, outer.arguments, name + "/", outer.depth + 1};
}

void Translator::lower_inner_nodes(Scope& scope) {
  ++bodies_entered_;
  if (scope.depth > kMaxDepth) {
    throw LimitError(fmt::format("its functions and branches nest deeper than the limit of {}", kMaxDepth));
  }
  inner_nodes_ += scope.body->nodes.size();
  check_expansion(inner_nodes_, kMaxInnerNodes, "nodes of functions and branches");
  lower_nodes(schedule(*scope.body, output_names(*scope.body)), scope);
}

Outputs Translator::lower_inner(Scope scope) {
  lower_inner_nodes(scope);
  return look_up_outputs(output_names(*scope.body), scope);
}

Outputs Translator::try_inner(Scope scope) {
  // The body's refusals are collected apart from the model's.
  Refusals inner;
  bool must_fail = false;
  const auto swap = [&](Translator* self) {
    std::swap(self->refusals_, inner);
    std::swap(self->must_fail_, must_fail);
  };
  swap(this);
  {
    const std::unique_ptr<Translator, decltype(swap)> trying(this, swap);
    lower_inner_nodes(scope);
  }
  if (must_fail) inner.raise_if_any();
  return look_up_outputs(output_names(*scope.body), scope);
}

/// Lowers every branch of a node that did not get as far as choosing one, only to find the nodes that they
/// refuse. The branch that is taken in the end may have none, unless all of them do.
void Translator::check_branches(const NodeDefinition& node, const std::string& name, Scope& outer) {
  const bool failed_before = must_fail_;
  std::optional<bool> all_fail;
  for (const auto& attribute : node.attributes) {
    const auto* body = std::get_if<std::shared_ptr<const Body>>(&attribute.second);
    if (body == nullptr) continue;
    Scope scope = branch_scope(**body, name, outer);
    for (const Declaration& input : (*body)->inputs) scope.values[input.name] = Unknown{};
    must_fail_ = false;
    lower_inner_nodes(scope);
    all_fail = all_fail.value_or(true) && must_fail_;
  }
  must_fail_ = failed_before || all_fail.value_or(false);
}

void Translator::bind_outputs(const NodeDefinition& node, const Outputs& outputs, Scope& scope) {
  for (size_t place = outputs.size(); place < node.outputs.size(); ++place) {
    if (!node.outputs[place].empty()) fail("output {} is not supported", place);
  }
  for (size_t place = 0; place < std::min(outputs.size(), node.outputs.size()); ++place) {
    if (const auto* term = std::get_if<Term>(&outputs[place])) {
      scope.values[node.outputs[place]] = held_in_f32(*term);
      std::string& label = builder_->graph().values[index_of(term->id)].name;
      if (label.empty()) label = node.outputs[place];
    } else {
      scope.values[node.outputs[place]] = outputs[place];
      if (const auto* list = std::get_if<Sequence>(&outputs[place]))
        table_bytes_ += list->size() * sizeof(Term);
    }
  }
}

/// A value that is unsupported is an Error.
Translator::Binding Translator::look_up(const std::string& name, Scope& scope) {
  if (name.empty()) return Absent{};
  Scope* owner = &scope;
  while (!owner->values.contains(name) && !owner->body->initializers.contains(name)) {
    owner = owner->outer;
    if (owner == nullptr) fail("the model has no value named {}", quote(name));
  }
  if (!owner->values.contains(name)) {
    const auto from_tensor = [&](const Tensor& tensor) -> Binding {
      return held_in_f32(constant(*builder_, tensor, name));
    };
    const auto as_it_is = [](const auto& other) -> Binding { return other; };
    owner->values[name] = std::visit(Overloaded{from_tensor, as_it_is}, owner->body->initializers.at(name));
  }

  const Binding& binding = owner->values.at(name);
  if (const auto* unsupported = std::get_if<Unsupported>(&binding)) {
    return supported<Term>(*unsupported, quote(name));
  }
  return binding;
}

std::optional<AnyValue> Translator::value_of(const Binding& binding) {
  if (std::holds_alternative<Unknown>(binding)) throw Unknown{};
  if (std::holds_alternative<Absent>(binding)) return std::nullopt;
  return std::get<AnyValue>(binding);
}

std::vector<std::optional<AnyValue>> Translator::look_up_inputs(const NodeDefinition& node, Scope& scope) {
  // All are looked up first, so that an unsupported input is reported even after an unknown one.
  std::vector<Binding> bindings;
  bindings.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) bindings.push_back(look_up(name, scope));
  std::vector<std::optional<AnyValue>> inputs(bindings.size());
  std::ranges::transform(bindings, inputs.begin(), value_of);
  return inputs;
}

Outputs Translator::look_up_outputs(const std::vector<std::string>& names, Scope& scope) {
  Outputs outputs;
  for (const std::string& name : names) {
    const std::optional<AnyValue> value = value_of(look_up(name, scope));
    if (!value) fail("output {} has no value", quote(name));
    outputs.push_back(*value);
  }
  return outputs;
}

}  // namespace fg::importer::onnx
