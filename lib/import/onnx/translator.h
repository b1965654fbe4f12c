#pragma once

#include <unordered_map>

#include "import/onnx/node.h"
#include "import/onnx/schedule.h"
#include "import/refusals.h"

namespace fg::importer::onnx {

/// Walks a model's nodes, and those of the branches and functions that they call, and lowers each.
class Translator {
 public:
  /// A value that no node can be lowered from: an input whose sizes are open, or the output of a node that
  /// was refused or that reads such a value. It is also thrown, to skip a node.
  struct Unknown {};

  Translator(const SourceModel& model, Tracer& builder, Evaluator& evaluator);

  /// Gives an input of the main graph its value, in place of any initializer.
  void bind(const std::string& name, std::variant<Unknown, Unsupported, Term> value);

  /// Lowers the nodes of the main graph as far as their inputs are known. If the model cannot be imported
  /// whatever the unknown inputs are, one Error lists all the nodes that are refused, and says where to cut.
  void check(const Schedule& plan, const std::vector<std::string>& wanted);
  /// Lowers them as `check` does, and gives the places of those that are refused, or that hold a node that
  /// is.
  std::set<size_t> find_refused(const Schedule& plan) {
    lower_nodes(plan, main_);
    return refused_nodes_;
  }
  /// The wanted values of the main graph. One Error lists all the nodes that are refused.
  std::vector<Term> translate(const Schedule& plan, const std::vector<std::string>& wanted);

 private:
  /// An optional input that a function's caller left out.
  struct Absent {};
  using Binding = std::variant<Unknown, Absent, Unsupported, AnyValue>;

  /// The names of one body. A branch also sees those of the scope around it.
  struct Scope {
    const Body* body = nullptr;
    Scope* outer = nullptr;
    std::optional<int64_t> opset;
    /// The attributes of the function call that this body is part of.
    const Attributes* arguments = nullptr;
    /// Goes before the names of the nodes.
    std::string prefix;
    int depth = 0;
    std::unordered_map<std::string, Binding> values;
  };

  void lower_nodes(const Schedule& plan, Scope& scope);
  Outputs lower_node(const NodeDefinition& node, const std::string& name, Scope& scope);
  Outputs call(const LocalFunction& function, const NodeDefinition& node, const std::string& name,
               Scope& caller);
  static Scope branch_scope(const Body& body, const std::string& name, Scope& outer);
  void lower_inner_nodes(Scope& scope);
  Outputs lower_inner(Scope scope);
  Outputs try_inner(Scope scope);
  void check_branches(const NodeDefinition& node, const std::string& name, Scope& outer);
  void bind_outputs(const NodeDefinition& node, const Outputs& outputs, Scope& scope);

  Binding look_up(const std::string& name, Scope& scope);
  static std::optional<AnyValue> value_of(const Binding& binding);
  std::vector<std::optional<AnyValue>> look_up_inputs(const NodeDefinition& node, Scope& scope);
  Outputs look_up_outputs(const std::vector<std::string>& names, Scope& scope);
  void check_growth();

  const SourceModel* model_;
  Tracer* builder_;
  SizeEvaluator size_evaluator_;
  Scope main_;
  size_t inner_nodes_ = 0;
  size_t values_checked_ = 0;
  size_t table_bytes_ = 0;
  size_t bodies_entered_ = 0;
  Refusals refusals_;
  /// Whether some node is refused whichever way the conditions that are not known turn out.
  bool must_fail_ = false;
  /// The places of the main graph's nodes that are refused, or that hold a node that is.
  std::set<size_t> refused_nodes_;
};

}  // namespace fg::importer::onnx
