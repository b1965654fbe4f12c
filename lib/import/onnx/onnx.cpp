#include "import/onnx/onnx.h"

#include "graph/mapped_file.h"
#include "graph/quote.h"
#include "graph/verify.h"
#include "import/onnx/translator.h"
#include "import/prune.h"

namespace fg::importer::onnx {
namespace {

bool is_named_by(const ImportOptions& options, const std::string& name) {
  return options.shapes.contains(name) || options.constants.contains(name) || options.examples.contains(name);
}

/// An input with an initializer is a constant, unless the options say something of it.
std::vector<DeclaredInput> declared_inputs(const Body& body, const Schedule& plan,
                                           const ImportOptions& options) {
  std::vector<DeclaredInput> inputs;
  for (const Declaration& input : body.inputs) {
    const auto* dtype = std::get_if<DType>(&input.dtype);
    if (dtype == nullptr || (body.initializers.contains(input.name) && !is_named_by(options, input.name))) {
      continue;
    }
    inputs.push_back(
        {input.name, *dtype, input.dimensions, options.outputs.empty() || plan.leaves.contains(input.name)});
  }
  return inputs;
}

Term add_input(const std::string& name, const TensorType& type, const ImportOptions& options,
               Builder& builder, Evaluator& evaluator) {
  if (options.constants.contains(name)) {
    return {&builder, builder.graph().add({type, name, options.constants.at(name)})};
  }
  const ValueId input = builder.input(name, type);
  if (options.examples.contains(name)) evaluator.offer(input, options.examples.at(name));
  return {&builder, input};
}

/// Declared shapes go stale when people edit a model, and runtimes pay them no heed. Dtypes do not.
void check_output_dtypes(const Body& body, const Outputs& outputs) {
  for (size_t place = 0; place < outputs.size(); ++place) {
    const auto* declared = std::get_if<DType>(&body.outputs[place].dtype);
    if (declared != nullptr && *declared != outputs[place].dtype()) {
      fail("output {} is declared as {}, but its node gives {}", quote(body.outputs[place].name),
           name_of(*declared), name_of(outputs[place].dtype()));
    }
  }
}

Graph import_model(const SourceModel& model, const ImportOptions& options) {
  const std::vector<std::string> wanted =
      options.outputs.empty() ? output_names(model.body) : options.outputs;
  if (wanted.empty()) fail("the model has no outputs");
  const Schedule plan = schedule(model.body, wanted);

  Graph graph;
  Builder builder(graph);
  Evaluator evaluator(graph);
  Translator translator(model, builder, evaluator);
  const auto types = resolve_inputs(declared_inputs(model.body, plan, options), options);
  for (const auto& [name, dtype, dimensions] : model.body.inputs) {
    if (types.contains(name)) {
      translator.bind(name, add_input(name, types.at(name), options, builder, evaluator));
    } else if (std::holds_alternative<Unsupported>(dtype) && !model.body.initializers.contains(name)) {
      translator.bind(name, std::get<Unsupported>(dtype));
    }
  }

  const Outputs outputs = translator.translate(plan, wanted);
  if (options.outputs.empty()) check_output_dtypes(model.body, outputs);
  for (size_t place = 0; place < wanted.size(); ++place) builder.output(wanted[place], outputs[place].id);
  return pruned(std::move(graph));
}

/// Hands the file's contents to `work`, and puts its name before any Error.
template <typename Work>
auto with_file(const std::string& path, Work work) {
  const SharedBytes file = map_file(path);
  try {
    return work(file.text());
  } catch (const Error& error) {
    fail("{}: {}", escape(path), error.what());
  }
}

}  // namespace
}  // namespace fg::importer::onnx

namespace fg {

using importer::onnx::with_file;

Graph import_onnx(const std::string& path, const ImportOptions& options) {
  return with_file(path, [&](std::string_view file) {
    Graph graph = importer::onnx::import_model(importer::onnx::read_model(file, path), options);
    verify(graph);
    return graph;
  });
}

std::vector<ModelInput> onnx_inputs(const std::string& path) {
  return with_file(path, [&](std::string_view file) {
    std::vector<ModelInput> inputs;
    for (const auto& input : importer::onnx::read_inputs(file)) {
      inputs.push_back({input.name, supported(input.dtype, "input " + quote(input.name))});
    }
    return inputs;
  });
}

Tensor read_onnx_tensor(const std::string& path) {
  return with_file(path, [&](std::string_view file) { return importer::onnx::read_tensor(file, path); });
}

}  // namespace fg
