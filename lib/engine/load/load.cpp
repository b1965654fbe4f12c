#include "engine/load/load.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/load/dimensions.h"
#include "engine/load/likely_sizes.h"
#include "engine/load/open_model.h"
#include "engine/weight_pool.h"
#include "graph/file.h"
#include "graph/open_sizes.h"
#include "import/mnn/mnn.h"
#include "import/onnx/onnx.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

struct Tensors {
  NamedTensors constants;
  NamedTensors inputs;
};

Tensors read_tensors(std::vector<InputSlot> slots, const LoadOptions& options, const NamedTensors& known) {
  Tensors tensors{.constants = read_inputs(options.constants, slots, options.open_file)};
  tensors.constants.merge(convert_inputs(options.frozen, slots));
  std::erase_if(slots, [&](const InputSlot& slot) { return tensors.constants.contains(slot.name); });
  tensors.inputs = read_inputs(options.inputs, slots, options.open_file);
  for (const InputSlot& slot : slots) {
    if (!known.contains(slot.name)) continue;
    const auto convert = [&] { return convert_input(known.at(slot.name), slot.dtype); };
    tensors.inputs.emplace(slot.name, in_context("input " + quote(slot.name), convert));
  }
  return tensors;
}

/// Exported code cannot be imported again, so it has no use for a probe.
std::function<void(const std::string&)> probe_handler(Purpose purpose) {
  if (purpose == Purpose::Export) return nullptr;
  if (purpose == Purpose::Use) return log_probe;
  return [](const std::string& reason) {
    log::warn("most of the model will be compiled when it runs, since {}", reason);
  };
}

Model import_for_each_size(const std::string& path, const ForeignModel& source, const LoadOptions& options,
                           const Tensors& tensors) {
  std::map<std::string, Shape> given = options.shapes;
  for (const NamedTensors* group : {&tensors.constants, &tensors.inputs}) {
    for (const auto& [name, tensor] : *group) given.emplace(name, tensor.type().shape);
  }
  const std::vector<Sizes> all = in_context(quote(path), [&] {
    require_lists_apart_from_shapes(options.dims, source.inputs, options.shapes);
    return combinations(narrowed(options.dims, source.inputs, given));
  });
  Model model;
  WeightPool weights;
  for (const Sizes& sizes : all) {
    model.graphs.push_back(source.import({.shapes = options.shapes,
                                          .dims = sizes,
                                          .constants = tensors.constants,
                                          .examples = tensors.inputs,
                                          .outputs = options.outputs,
                                          .data_sizes = options.data_sizes.value_or(DataSizes()),
                                          .on_probe = probe_handler(options.purpose)}));
    if (all.size() > 1) weights.share(model.graphs.back());
  }
  return model;
}

/// The options for importing the model with open sizes, or nothing if it is to be imported at fixed ones.
std::optional<ImportOptions> options_if_open(const ForeignModel& source, const LoadOptions& loading,
                                             const Tensors& tensors) {
  ImportOptions options{.shapes = loading.shapes,
                        .constants = tensors.constants,
                        .examples = tensors.inputs,
                        .outputs = loading.outputs,
                        .data_sizes = loading.data_sizes.value_or(DataSizes())};
  for (const auto& [name, sizes] : loading.dims) options.dims[name] = sizes.empty() ? 0 : sizes.front();
  bind_dimensions(source.inputs, options);
  check_ranges(loading.ranges, source.inputs, options);
  if (combinations(loading.dims).size() > 1 && !loading.ranges.empty())
    fail("--dim takes either lists or ranges, and not both");
  if (combinations(loading.dims).size() > 1 || has_fixed_shapes(source.inputs, options)) return std::nullopt;
  check_sizes(source, options);
  for (const auto& [name, tensor] : tensors.inputs) options.shapes.emplace(name, tensor.type().shape);
  return options;
}

bool is_cut_before_open_inputs(const ForeignModel& source, const ImportOptions& options) {
  std::vector<DeclaredPort> inputs = source.inputs;
  const std::set<std::string> needed = source.inputs_for(options.outputs);
  std::erase_if(inputs, [&](const DeclaredPort& input) { return !needed.contains(input.name); });
  return has_fixed_shapes(inputs, options);
}

/// A file of fixed shapes needs its source too, if a size from the data may call for another graph.
Model import_fixed(const std::string& path, const ForeignModel& source, const LoadOptions& loading,
                   const Tensors& tensors) {
  Model model = import_for_each_size(path, source, loading, tensors);
  if (loading.purpose != Purpose::Write || std::ranges::none_of(model.graphs, may_stop)) return model;
  ImportOptions fixed{.constants = tensors.constants, .outputs = loading.outputs};
  const Graph& first = model.graphs.front();
  for (const auto& [name, tensor] : tensors.inputs) {
    if (std::ranges::count(first.inputs, name, &Port::name) == 0) fixed.constants.emplace(name, tensor);
  }
  for (const Port& input : first.inputs) {
    if (model.graphs.size() == 1) fixed.shapes[input.name] = first.shape(input.value);
  }
  model.source = EmbeddedSource{source.embed(fixed), loading.outputs};
  return model;
}

Model import_graphs(const std::string& path, const ForeignModel& source, const LoadOptions& loading,
                    const Tensors& tensors) {
  const std::optional<ImportOptions> options =
      in_context(quote(path), [&] { return options_if_open(source, loading, tensors); });
  if (!options) return import_fixed(path, source, loading, tensors);
  if (options->outputs.empty()) {
    source.check_operators();
  } else if (is_cut_before_open_inputs(source, *options)) {
    return import_fixed(path, source, loading, tensors);
  }
  return {.graphs = import_for_purpose(source, *options, loading),
          .source = EmbeddedSource{source.embed(*options), options->outputs}};
}

/// MNN has no symbolic dimensions to declare.
ForeignModel open_mnn(const std::string& path, const LoadOptions& loading) {
  const MissingWeights missing = loading.random_weights ? MissingWeights::Randomize : MissingWeights::Refuse;
  return {.import = [=](const ImportOptions& options) {
    return import_mnn(path, options, missing, loading.open_file);
  }};
}

Loaded load_foreign(const std::string& path, const LoadOptions& options, const NamedTensors& known) {
  const bool is_mnn = has_extension(path, ".mnn");
  Tensors tensors;
  // Listing the inputs takes a pass over the file.
  if (!options.inputs.empty() || !options.constants.empty() || !options.frozen.empty() || !known.empty()) {
    std::vector<InputSlot> slots;
    for (const ModelInput& input :
         is_mnn ? mnn_inputs(path, options.open_file) : onnx_inputs(path, options.open_file)) {
      slots.push_back({input.name, input.dtype});
    }
    tensors = in_context(quote(path), [&] { return read_tensors(slots, options, known); });
  }
  const ForeignModel source = is_mnn            ? open_mnn(path, options)
                              : options.weights ? open_embedded_onnx(embed_onnx(path, options), path)
                                                : open_onnx(path, options.open_file);
  Model model = import_graphs(path, source, options, tensors);
  model.metadata = source.metadata;
  return {.model = std::move(model), .inputs = tensors.inputs};
}

using NamedShapes = std::vector<std::pair<std::string, Shape>>;

std::string describe(const NamedShapes& shapes) {
  std::vector<std::string> parts;
  for (const auto& [name, shape] : shapes) parts.push_back(quote(name) + " " + to_string(shape));
  return parts.empty() ? "no inputs" : fmt::format("{}", fmt::join(parts, ", "));
}

NamedShapes input_shapes(const Graph& graph) {
  NamedShapes shapes;
  for (const Port& input : graph.inputs) shapes.emplace_back(input.name, graph.shape(input.value));
  return shapes;
}

void keep_graphs_that_take(const NamedShapes& wanted, Model& model) {
  std::vector<std::string> offers;
  std::erase_if(model.graphs, [&](const Graph& graph) {
    offers.push_back(describe_inputs(graph));
    const auto takes = [&](const auto& one) {
      const auto input = std::ranges::find(graph.inputs, one.first, &Port::name);
      if (input == graph.inputs.end()) return false;
      const Shape& shape = graph.shape(input->value);
      return input->sizes.empty() ? one.second == shape
                                  : std::ranges::equal(one.second, shape, std::less_equal<>());
    };
    return !std::ranges::all_of(wanted, takes);
  });
  if (model.graphs.empty())
    fail("it takes {}, but is given {}", fmt::join(offers, "; or "), describe(wanted));
}

void freeze(const NamedTensors& constants, Graph& graph) {
  for (const Port& input : graph.inputs) {
    const auto found = constants.find(input.name);
    if (found == constants.end()) continue;
    if (!input.sizes.empty()) fail("input {} has open sizes, and so cannot be frozen", quote(input.name));
    Value& value = graph.values[index_of(input.value)];
    value.constant = convert_input(found->second, value.type.dtype);
  }
  std::erase_if(graph.inputs, [&](const Port& input) { return constants.contains(input.name); });
}

Loaded specialize(Model model, const LoadOptions& options, const NamedTensors& known) {
  if (!options.dims.empty() || !options.ranges.empty() || !options.outputs.empty()) {
    fail(
        "a command graph has fixed shapes and outputs; use --dim and --outputs on the model that it came "
        "from");
  }
  ensure(!model.graphs.empty(), "a file holds a graph");
  const Graph& first = model.graphs.front();
  std::vector<InputSlot> slots;
  for (const Port& input : first.inputs) slots.push_back({input.name, first.type(input.value).dtype});
  const Tensors tensors = read_tensors(slots, options, known);

  NamedShapes wanted(options.shapes.begin(), options.shapes.end());
  for (const NamedTensors* group : {&tensors.constants, &tensors.inputs}) {
    for (const auto& [name, tensor] : *group) wanted.emplace_back(name, tensor.type().shape);
  }
  keep_graphs_that_take(wanted, model);
  for (Graph& graph : model.graphs) freeze(tensors.constants, graph);
  return {.model = std::move(model), .inputs = tensors.inputs};
}

/// Loads a file that holds its source, and so takes any size.
Loaded load_open(const std::string& path, Model model, const LoadOptions& loading,
                 const NamedTensors& known) {
  const ForeignModel source = open_embedded_onnx(model.source->tensors, path);
  const Tensors tensors =
      in_context(quote(path), [&] { return read_tensors(slots_of(source), loading, known); });
  ImportOptions options{.shapes = loading.shapes,
                        .constants = tensors.constants,
                        .examples = tensors.inputs,
                        .outputs = model.source->outputs,
                        .data_sizes = loading.data_sizes.value_or(DataSizes())};
  const bool is_fixed = in_context(quote(path), [&] {
    require_all_outputs(loading);
    for (const auto& [name, sizes] : loading.dims) options.dims[name] = sizes.empty() ? 0 : sizes.front();
    check_sizes(source, options);
    bind_dimensions(source.inputs, options);
    check_ranges(loading.ranges, source.inputs, options);
    return has_fixed_shapes(source.inputs, options);
  });
  const bool is_narrowed = !options.dims.empty() || !options.shapes.empty() || !options.constants.empty() ||
                           !options.examples.empty();
  if (loading.purpose == Purpose::Use) {
    if (combinations(loading.dims).size() > 1)
      fail("{}: its sizes are open, so --dim takes one size for each dimension", quote(path));
    model.graphs = {graph_for_sizes(std::move(model.graphs), source, options, loading)};
  } else if (is_fixed && (is_narrowed || loading.data_sizes || model.graphs.size() != 1)) {
    LoadOptions fixed = loading;
    fixed.outputs = options.outputs;
    model.graphs = import_for_each_size(path, source, fixed, tensors).graphs;
  } else if (loading.purpose == Purpose::Write && is_narrowed) {
    fail("{}: give all of its sizes or none; to fix only some, use the model that it came from", quote(path));
  } else if (!is_fixed &&
             (loading.purpose == Purpose::Export || !loading.ranges.empty() || loading.data_sizes)) {
    model.graphs = import_for_purpose(source, options, loading);
  }
  return {.model = std::move(model), .inputs = tensors.inputs, .is_fixed = is_fixed};
}

Loaded load_graphs(const std::string& path, const LoadOptions& options, const NamedTensors& known) {
  Model model = read_model(path, options.open_file);
  if (model.source) return load_open(path, std::move(model), options, known);
  return in_context(quote(path), [&] { return specialize(std::move(model), options, known); });
}

}  // namespace

bool is_foreign(const std::string& path) {
  return has_extension(path, ".onnx") || has_extension(path, ".mnn");
}

std::optional<WeightFormat> find_weight_format(const std::optional<std::string>& name,
                                               const std::optional<std::string>& precision,
                                               const std::string& path) {
  if (!name)
    return precision == "int8" && has_extension(path, ".onnx") ? std::optional(WeightFormat::Int8)
                                                               : std::nullopt;
  const std::map<std::string, WeightFormat> formats{
      {"f16", WeightFormat::F16}, {"int8", WeightFormat::Int8}, {"int4", WeightFormat::Int4}};
  if (!formats.contains(*name)) fail("unknown form of weights {}: give f16, int8 or int4", quote(*name));
  if (!has_extension(path, ".onnx")) fail("{}: --weights is only for ONNX models", quote(path));
  if (precision == "bf16" || (precision == "int8" && name == "f16"))
    fail("weights in {} do not go with a precision of {}", *name, *precision);
  return formats.at(*name);
}

Graph embed_onnx(const std::string& path, const LoadOptions& options) {
  if (options.weights) log::info("narrowing the weights on up to {}", counted(options.threads, "thread"));
  return embedded_onnx(path, options.weights, options.open_file, options.threads);
}

void require_all_outputs(const LoadOptions& options) {
  if (!options.outputs.empty())
    fail("a command graph has fixed outputs; use --outputs on the model that it came from");
}

std::vector<InputSlot> slots_of(const ForeignModel& model) {
  std::vector<InputSlot> slots;
  for (const DeclaredPort& input : model.inputs) slots.push_back({input.name, input.dtype.value()});
  return slots;
}

Loaded load(const std::string& path, const LoadOptions& options, const NamedTensors& known) {
  const bool is_mnn = has_extension(path, ".mnn");
  if (options.random_weights && !is_mnn) fail("{}: --random-weights is only for MNN models", quote(path));
  SourceFiles files;
  // An import that is cut at earlier outputs may never open some files of external weights. They still belong
  // to the model, and must not be overwritten.
  if (is_mnn) files.add(path + ".weight");
  LoadOptions recording = options;
  recording.open_file = [&](const std::string& file) {
    files.add(file);
    return options.open_file(file);
  };
  Loaded loaded = (is_foreign(path) ? load_foreign : load_graphs)(path, recording, known);
  loaded.files = std::move(files);
  return loaded;
}

void require_all_taken(const std::string& path, const NamedTensors& known, const Loaded& loaded) {
  for (const auto& [name, tensor] : known) {
    if (!loaded.inputs.contains(name)) fail("{}: no input is named {}", quote(path), quote(name));
  }
}

std::string describe_shapes(const NamedTensors& tensors) {
  NamedShapes shapes;
  for (const auto& [name, tensor] : tensors) shapes.emplace_back(name, tensor.type().shape);
  return describe(shapes);
}

std::string describe_inputs(const Graph& graph) {
  const bool has_open_input = std::ranges::count(graph.symbols, Symbol::Kind::Input, &Symbol::kind) > 0;
  return describe(input_shapes(graph)) + (has_open_input ? " or smaller" : "");
}

Model keep_graphs_for(const LoadOptions& options, Model model) {
  return specialize(std::move(model), options, {}).model;
}

Graph pick_graph(Model model, const NamedTensors& inputs) {
  return std::move(specialize(std::move(model), {}, inputs).model.graphs.front());
}

}  // namespace fg::engine
