#pragma once

#include <unordered_map>

#include "import/onnx/node.h"
#include "import/onnx/schedule.h"
#include "import/refusals.h"

namespace fg::importer::onnx {

/// Walks a model's nodes, and those of the branches and functions that they call, and lowers each.
class Translator {
 public:
  Translator(const SourceModel& model, Builder& builder, Evaluator& evaluator);

  /// Gives an input of the main graph its value, in place of any initializer.
  void bind(const std::string& name, std::variant<Unsupported, Term> value);

  /// The wanted values of the main graph. One Error lists all the nodes that are refused.
  Outputs translate(const Schedule& plan, const std::vector<std::string>& wanted);

 private:
  /// The output of a node that was refused, or that reads such an output. It is also thrown, to skip a node.
  struct Blocked {};
  /// An optional input that a function's caller left out.
  struct Absent {};
  using Binding = std::variant<Blocked, Absent, Unsupported, Term>;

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
  Outputs lower_inner(Scope scope);
  void bind_outputs(const NodeDefinition& node, const Outputs& outputs, Scope& scope);

  std::optional<Term> look_up(const std::string& name, Scope& scope);
  std::vector<std::optional<Term>> look_up_inputs(const NodeDefinition& node, Scope& scope);
  Outputs look_up_outputs(const std::vector<std::string>& names, Scope& scope);
  void check_growth();

  const SourceModel* model_;
  Builder* builder_;
  Evaluator* evaluator_;
  Scope main_;
  size_t inner_nodes_ = 0;
  size_t values_checked_ = 0;
  size_t table_bytes_ = 0;
  Refusals refusals_;
};

}  // namespace fg::importer::onnx
