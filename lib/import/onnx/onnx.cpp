#include "import/onnx/onnx.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "graph/remove_dead.h"
#include "graph/verify.h"
#include "import/onnx/embed.h"
#include "import/onnx/embedded_tensors.h"
#include "import/onnx/translator.h"
#include "import/ports.h"
#include "support/mapped_file.h"
#include "support/quote.h"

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

/// Declared shapes go stale when people edit a model, and runtimes pay them no heed. Dtypes do not.
void check_output_dtypes(const Body& body, const std::vector<Term>& outputs) {
  for (size_t place = 0; place < outputs.size(); ++place) {
    const auto* declared = std::get_if<DType>(&body.outputs[place].dtype);
    if (declared != nullptr && *declared != outputs[place].dtype()) {
      fail("output {} is declared as {}, but its node gives {}", quote(body.outputs[place].name),
           name_of(*declared), name_of(outputs[place].dtype()));
    }
  }
}

void check_operators(const SourceModel& model) {
  trace({}, [&](Tracer& builder, const std::map<std::string, Sizes>& /*sizes*/) {
    Evaluator evaluator(builder);
    Translator translator(model, builder, evaluator);
    for (const Declaration& input : model.body.inputs) {
      if (const auto* unsupported = std::get_if<Unsupported>(&input.dtype)) {
        if (!model.body.initializers.contains(input.name)) translator.bind(input.name, *unsupported);
      } else {
        translator.bind(input.name, Translator::Unknown{});
      }
    }
    const std::vector<std::string> wanted = output_names(model.body);
    translator.check(schedule(model.body, wanted), wanted);
  });
}

/// Inputs of fixed shapes are given values, so that the nodes which follow them are lowered in full.
std::set<size_t> refused_nodes(const SourceModel& model) {
  std::set<size_t> refused;
  trace({}, [&](Tracer& builder, const std::map<std::string, Sizes>& /*sizes*/) {
    Evaluator evaluator(builder);
    Translator translator(model, builder, evaluator);
    for (const auto& [name, dtype, dimensions] : model.body.inputs) {
      translator.bind(name, Translator::Unknown{});
      const auto is_fixed = [](const Dimension& dimension) { return dimension.size.has_value(); };
      if (!dimensions || !std::ranges::all_of(*dimensions, is_fixed)) continue;
      Sizes sizes;
      for (const Dimension& dimension : *dimensions) sizes.emplace_back(dimension.size.value());
      const DType type = supported(dtype, "input " + quote(name));
      translator.bind(name, held_in_f32(add_input(name, type, sizes, {}, builder, evaluator)));
    }
    refused = translator.find_refused(schedule(model.body, output_names(model.body)));
  });
  return refused;
}

/// A run of a probe that gets this far has met every condition that led to the refusal, so that is real.
constexpr const char* kProbeEnd = "the end of the probe";

/// The wanted values. If they cannot be imported for the sizes that were guessed, the graph may end as a
/// probe.
std::vector<Term> translate_or_probe(const SourceModel& model, const ImportOptions& options, Tracer& builder,
                                     const std::function<std::vector<Term>()>& translate, size_t count) {
  try {
    return translate();
  } catch (const Error& error) {
    if (builder.deciding_guesses().empty() || options.data_sizes.contains(kProbeEnd)) throw;
    if (options.outputs.empty()) check_operators(model);
    std::vector<std::string> flags;
    for (const auto& [name, guess] : builder.deciding_guesses())
      flags.push_back(fmt::format("{}={}", quote(name), guess));
    const std::string reason = fmt::format(
        "{}\nThat is for these guesses at sizes from the data: {}. Replace them with --data-size, or "
        "give an input that decides them with --const.",
        error.what(), fmt::join(flags, " "));
    if (!options.on_probe) throw Error(reason);
    options.on_probe(reason);
    const Term one = number(builder, 1);
    builder.measure(one.id, {kProbeEnd, 0, 0, Symbol::Kind::Measured, 0});
    return std::vector(count, one);
  }
}

Graph import_model(const SourceModel& model, const ImportOptions& options) {
  const std::vector<std::string> wanted =
      options.outputs.empty() ? output_names(model.body) : options.outputs;
  if (wanted.empty()) fail("the model has no outputs");
  const Schedule plan = schedule(model.body, wanted);

  const std::vector<DeclaredInput> inputs = declared_inputs(model.body, plan, options);
  const auto types = resolve_inputs(inputs, options);

  const auto build = [&](Tracer& builder, const std::map<std::string, Sizes>& sizes) {
    Evaluator evaluator(builder);
    Translator translator(model, builder, evaluator);
    for (const auto& [name, dtype, dimensions] : model.body.inputs) {
      if (types.contains(name)) {
        translator.bind(name, held_in_f32(add_input(name, types.at(name).dtype, sizes.at(name), options,
                                                    builder, evaluator)));
      } else if (std::holds_alternative<Unsupported>(dtype) && !model.body.initializers.contains(name)) {
        translator.bind(name, std::get<Unsupported>(dtype));
      }
    }
    const auto translate = [&] {
      std::vector<Term> outputs = translator.translate(plan, wanted);
      if (options.outputs.empty()) check_output_dtypes(model.body, outputs);
      return outputs;
    };
    const std::vector<Term> outputs = translate_or_probe(model, options, builder, translate, wanted.size());
    builder.set_sources({});
    for (size_t place = 0; place < wanted.size(); ++place) add_output(wanted[place], rounded(outputs[place]));
  };
  auto [graph, specialization] = trace(input_axes(inputs, types, options), build, options.data_sizes);
  if (!specialization.empty()) options.open_sizes->on_specialization(specialization);
  return std::move(graph);
}

DeclaredPort port_of(const Declaration& declaration) {
  const auto* dtype = std::get_if<DType>(&declaration.dtype);
  return {declaration.name, dtype != nullptr ? std::optional(*dtype) : std::nullopt, declaration.dimensions};
}

using SharedModel = std::shared_ptr<const SourceModel>;

/// `source` need not have its weights, which `with_weights` gives.
ForeignModel open_model(const SharedModel& source, const std::function<SharedModel()>& with_weights,
                        const std::string& path) {
  ForeignModel model{.metadata = source->metadata};
  for (const auto& input : source->body.inputs) {
    const DeclaredPort port = port_of(input);
    if (port.dtype && !source->body.initializers.contains(port.name)) model.inputs.push_back(port);
  }
  for (const auto& output : source->body.outputs) model.outputs.push_back(port_of(output));
  model.import = [with_weights, path](const ImportOptions& options) {
    return in_context(escape(path), [&] {
      Graph graph = import_model(*with_weights(), options);
      verify(graph);
      return graph;
    });
  };
  model.inputs_for = [source, path](const std::vector<std::string>& values) {
    const Schedule plan = in_context(escape(path), [&] { return schedule(source->body, values); });
    return std::set<std::string>(plan.leaves.begin(), plan.leaves.end());
  };
  model.check_operators = [with_weights, path] {
    in_context(escape(path), [&] { onnx::check_operators(*with_weights()); });
  };
  return model;
}

/// Hands the file's contents to `work`.
template <typename Work>
auto with_file(const std::string& path, const OpenFile& open_file, Work work) {
  const SharedBytes file = open_file(path);
  return in_context(escape(path), [&] { return work(file.text()); });
}

}  // namespace
}  // namespace fg::importer::onnx

namespace fg {

using importer::onnx::with_file;

Graph parse_onnx(std::string_view content, const std::string& path, const ImportOptions& options) {
  Graph graph = importer::onnx::import_model(importer::onnx::read_model(content, {path, map_file}), options);
  verify(graph);
  return graph;
}

Tensor parse_onnx_tensor(std::string_view content, const std::string& path) {
  return importer::onnx::read_tensor(content, path, map_file);
}

ForeignModel open_onnx(const std::string& path, const OpenFile& open_file) {
  return with_file(path, open_file, [&](std::string_view file) {
    auto source = std::make_shared<const importer::onnx::SourceModel>(
        importer::onnx::read_model(file, {path, open_file}));
    ForeignModel model = importer::onnx::open_model(source, [source] { return source; }, path);
    model.embed = [path, open_file](const ImportOptions& options) {
      return with_file(path, open_file, [&](std::string_view again) {
        return importer::onnx::embed(again, {path, open_file}, options);
      });
    };
    return model;
  });
}

ForeignModel open_embedded_onnx(const Graph& tensors, const std::string& path) {
  namespace onnx = importer::onnx;
  const auto read = [](const std::vector<SharedBytes>& all) {
    return std::make_shared<const onnx::SourceModel>(
        onnx::read_model(all.front().text(), onnx::ExternalData(all)));
  };
  const auto embedded = std::make_shared<onnx::EmbeddedTensors>(tensors);
  ForeignModel model = in_context(escape(path), [&] {
    return onnx::open_model(read(embedded->hollow()), [=] { return read(embedded->whole()); }, path);
  });
  model.embed = [embedded](const ImportOptions& options) {
    const std::vector<SharedBytes> all = embedded->whole();
    return onnx::embed(all.front().text(), onnx::ExternalData(all), options);
  };
  return model;
}

std::set<size_t> refused_onnx_nodes(const Graph& tensors) {
  namespace onnx = importer::onnx;
  const std::vector<SharedBytes> all = onnx::EmbeddedTensors(tensors).whole();
  return onnx::refused_nodes(onnx::read_model(all.front().text(), onnx::ExternalData(all)));
}

Graph embedded_onnx(const std::string& path, std::optional<WeightFormat> format, const OpenFile& open_file,
                    int threads) {
  return with_file(path, open_file, [&](std::string_view file) {
    return importer::onnx::embed(file, {path, open_file}, {}, format, threads);
  });
}

Graph import_onnx(const std::string& path, const ImportOptions& options) {
  return open_onnx(path).import(options);
}

std::vector<ModelInput> onnx_inputs(const std::string& path, const OpenFile& open_file) {
  return with_file(path, open_file, [&](std::string_view file) {
    std::vector<ModelInput> inputs;
    for (const auto& input : importer::onnx::read_inputs(file)) {
      inputs.push_back({input.name, supported(input.dtype, "input " + quote(input.name))});
    }
    return inputs;
  });
}

Tensor read_onnx_tensor(const std::string& path, const OpenFile& open_file) {
  return with_file(path, open_file,
                   [&](std::string_view file) { return importer::onnx::read_tensor(file, path, open_file); });
}

}  // namespace fg
