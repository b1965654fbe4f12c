#include "engine/load/source.h"

#include <algorithm>

#include "engine/load/open_model.h"
#include "graph/file.h"
#include "graph/open_sizes.h"
#include "import/onnx/onnx.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

std::vector<Extent> extents_of(const Shape& shape) {
  std::vector<Extent> extents;
  for (const int64_t size : shape) extents.push_back({size});
  return extents;
}

std::vector<Description> describe(const Graph& graph, std::span<const Port> ports) {
  std::vector<Description> descriptions;
  for (const auto& [name, value, sizes] : ports) {
    std::vector<Extent> extents = extents_of(graph.shape(value));
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const std::optional<size_t> symbol = sizes[axis].as_symbol();
      extents[axis] = {sizes[axis].as_constant(), symbol && graph.symbols[*symbol].kind == Symbol::Kind::Input
                                                      ? graph.symbols[*symbol].name
                                                      : ""};
    }
    descriptions.push_back({name, graph.type(value).dtype, std::move(extents)});
  }
  return descriptions;
}

std::vector<Description> describe(std::span<const DeclaredPort> ports, const ImportOptions& options) {
  std::vector<Description> descriptions;
  for (const auto& [name, dtype, dimensions] : ports) {
    auto& shape = descriptions.emplace_back(Description{name, dtype}).shape;
    if (options.shapes.contains(name)) {
      shape = extents_of(options.shapes.at(name));
    } else if (dimensions) {
      shape.emplace();
      for (const auto& [size, symbol] : *dimensions) {
        shape->push_back(options.dims.contains(symbol) ? Extent{options.dims.at(symbol)}
                                                       : Extent{size, symbol});
      }
    }
  }
  return descriptions;
}

bool has_fixed_shape(const Description& port) {
  return port.shape &&
         std::ranges::all_of(*port.shape, [](const Extent& axis) { return axis.size.has_value(); });
}

/// Marks each size that differs in `others` as unknown.
void generalize(std::span<Description> ports, std::span<const Description> others) {
  const auto agree = [](const Description& a, const Description& b) {
    return a.name == b.name && a.dtype == b.dtype;
  };
  if (!std::ranges::equal(ports, others, agree)) fail("its graphs differ in their inputs or outputs");
  for (size_t index = 0; index < ports.size(); ++index) {
    auto& shape = ports[index].shape;
    const std::vector<Extent>& other = others[index].shape.value();
    if (shape && shape->size() != other.size()) shape.reset();
    for (size_t axis = 0; shape && axis < other.size(); ++axis) {
      if ((*shape)[axis] != other[axis]) (*shape)[axis] = {};
    }
  }
}

ShapeOf shapes_of(const NamedTensors& inputs) {
  return [&](const std::string& name) {
    const auto input = inputs.find(name);
    return input != inputs.end() ? &input->second.type().shape : nullptr;
  };
}

}  // namespace

Signature signature_of(const Graph& graph) {
  return {describe(graph, graph.inputs), describe(graph, graph.outputs)};
}

Source::Source(std::string path, const LoadOptions& options) : path_(std::move(path)) {
  if (has_extension(path_, ".onnx")) {
    model_.source = {embed_onnx(path_, options), options.outputs};
    open_embedded(options);
    model_.metadata = foreign_.value().metadata;
    // A model of fixed shapes is imported at once, which gives a fuller list of what is refused.
    if (!is_fixed_ && options.outputs.empty()) foreign_.value().check_operators();
  } else if (is_foreign(path_)) {
    model_ = load(path_, options).model;
    describe_graphs();
  } else {
    model_ = read_model(path_, options.open_file);
    open_graphs(options);
  }
}

Source::Source(std::string name, Model model, const LoadOptions& options)
    : path_(std::move(name)), model_(std::move(model)) {
  open_graphs(options);
}

void Source::open_graphs(const LoadOptions& options) {
  if (!model_.source) {
    model_ = in_context(quote(path_), [&] { return keep_graphs_for(options, std::move(model_)); });
    return describe_graphs();
  }
  in_context(quote(path_), [&] { require_all_outputs(options); });
  open_embedded(options);
}

void Source::describe_graphs() {
  signature_ = signature_of(model_.graphs.front());
  is_fixed_ = model_.graphs.size() == 1;
  for (const Graph& graph : model_.graphs) {
    const Signature other = signature_of(graph);
    in_context(quote(path_), [&] {
      generalize(signature_.inputs, other.inputs);
      generalize(signature_.outputs, other.outputs);
    });
  }
}

void Source::open_embedded(const LoadOptions& options) {
  ForeignModel model = open_embedded_onnx(model_.source.value().tensors, path_);
  options_ = {.shapes = options.shapes,
              .constants = convert_inputs(options.frozen, slots_of(model)),
              .outputs = model_.source.value().outputs,
              .on_probe = log_probe};
  for (const auto& [name, sizes] : options.dims) options_.dims[name] = sizes.at(0);
  check_sizes(model, options_);
  if (!options_.outputs.empty()) {
    const std::set<std::string> needed = model.inputs_for(options_.outputs);
    std::erase_if(model.inputs, [&](const DeclaredPort& input) { return !needed.contains(input.name); });
    model.outputs.clear();
    for (const std::string& name : options_.outputs) model.outputs.push_back({name});
  }
  std::erase_if(model.inputs,
                [&](const DeclaredPort& input) { return options_.constants.contains(input.name); });
  signature_ = {describe(model.inputs, options_), describe(model.outputs, {.dims = options_.dims})};
  is_fixed_ = std::ranges::all_of(signature_.inputs, has_fixed_shape);
  // The file's graphs would take other sizes or inputs than those that the caller has left.
  if (has_choices()) model_.graphs.clear();
  foreign_ = std::move(model);
}

bool Source::has_choices() const {
  return !options_.shapes.empty() || !options_.dims.empty() || !options_.constants.empty();
}

Model Source::snapshot() const {
  Model model = model_;
  if (has_choices()) model.source.value().tensors = foreign_.value().embed(options_);
  return model;
}

std::vector<Graph> Source::share_weights(WeightPool& pool) const {
  std::vector<Graph> graphs = model_.graphs;
  for (Graph& graph : graphs) pool.share(graph);
  return graphs;
}

std::optional<int64_t> Source::prepared_size(const std::string& input, size_t axis) const {
  std::set<int64_t> capacities;
  bool is_fixed_somewhere = false;
  for (const Graph& graph : model_.graphs) {
    const auto port = std::ranges::find(graph.inputs, input, &Port::name);
    if (port == graph.inputs.end()) continue;
    capacities.insert(graph.shape(port->value).at(axis));
    is_fixed_somewhere |= sizes_of(graph, *port).at(axis).as_constant().has_value();
  }
  return is_fixed_somewhere && capacities.size() == 1 ? std::optional(*capacities.begin()) : std::nullopt;
}

Source::Rung Source::rung_for(const NamedTensors& inputs) const {
  if (const std::optional<size_t> index = find_graph(model_.graphs, shapes_of(inputs))) return *index;
  Shape capacities;
  for (const auto& [name, tensor] : inputs) {
    capacities.push_back(tensor.type().rank());
    std::ranges::transform(tensor.type().shape, std::back_inserter(capacities), capacity_for);
  }
  return capacities;
}

importer::Traced Source::graph_for(const NamedTensors& inputs,
                                   const std::optional<DataSizes>& data_sizes) const {
  if (const std::optional<size_t> index = find_graph(model_.graphs, shapes_of(inputs)); index && !data_sizes)
    return {model_.graphs[*index]};
  if (!foreign_) return {in_context(quote(path_), [&] { return pick_graph(model_, inputs); })};
  ImportOptions options = options_;
  options.examples = inputs;
  options.data_sizes = data_sizes.value_or(DataSizes());
  return import_open(*foreign_, options, {});
}

Graph Source::fixed_graph() const {
  return model_.graphs.empty() ? foreign_.value().import(options_) : model_.graphs.front();
}

}  // namespace fg::engine
