#include "engine/load/open_model.h"

#include <algorithm>

#include "engine/load/likely_sizes.h"
#include "graph/limits.h"
#include "graph/open_sizes.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

Shapes given_shapes(const ImportOptions& options) {
  Shapes shapes = options.shapes;
  for (const NamedTensors* group : {&options.constants, &options.examples}) {
    for (const auto& [name, tensor] : *group) shapes.emplace(name, tensor.type().shape);
  }
  return shapes;
}

/// The size that the shapes have on each dimension that the model leaves open.
Sizes sizes_in(const Shapes& shapes, std::span<const DeclaredPort> inputs) {
  Sizes sizes;
  for (const auto& [input, dtype, dimensions] : inputs) {
    if (!dimensions || !shapes.contains(input) || dimensions->size() != shapes.at(input).size()) continue;
    for (size_t axis = 0; axis < dimensions->size(); ++axis) {
      if (!(*dimensions)[axis].size)
        sizes.emplace(dimension_name((*dimensions)[axis], input, axis), shapes.at(input)[axis]);
    }
  }
  return sizes;
}

/// A session calls this for each graph in each run, so it gives up at the first input that is too large.
std::optional<SymbolValues> match(const Graph& graph, const ShapeOf& shape_of) {
  std::vector<Shape> in_order;
  for (const Port& input : graph.inputs) {
    const Shape* shape = shape_of(input.name);
    if (shape == nullptr || !std::ranges::equal(*shape, graph.shape(input.value), std::less_equal()))
      return std::nullopt;
    in_order.push_back(*shape);
  }
  return match_shapes(graph, in_order);
}

}  // namespace

void check_sizes(const ForeignModel& model, const ImportOptions& options) {
  std::map<std::string, Shape> shapes = options.shapes;
  std::map<std::string, int64_t> dims = options.dims;
  for (const DeclaredPort& input : model.inputs) {
    shapes.erase(input.name);
    if (!input.dimensions) continue;
    for (const auto& dimension : *input.dimensions) dims.erase(dimension.symbol);
  }
  if (!shapes.empty()) fail("the model has no input {}", quote(shapes.begin()->first));
  if (!dims.empty()) fail("the model has no symbolic dimension {}", quote(dims.begin()->first));
  for (const auto& [name, shape] : options.shapes) {
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
      fail("the input {} cannot have shape {}", quote(name), to_string(shape));
  }
  for (const auto& [symbol, size] : options.dims) {
    if (size < 0) fail("the dimension {} cannot have size {}", quote(symbol), size);
  }
}

void bind_dimensions(std::span<const DeclaredPort> inputs, ImportOptions& options) {
  const Sizes sizes = sizes_in(given_shapes(options), inputs);
  for (const OpenDimension& dimension : open_dimensions(inputs, options)) {
    if (sizes.contains(dimension.name)) options.dims[dimension.name] = sizes.at(dimension.name);
  }
}

void check_ranges(const SizeRanges& ranges, std::span<const DeclaredPort> inputs,
                  const ImportOptions& options) {
  std::vector<std::string> names;
  for (const OpenDimension& dimension : open_dimensions(inputs, options)) names.push_back(dimension.name);
  for (const auto& [name, range] : ranges) {
    if (std::ranges::count(names, name) == 0)
      fail("the model has no open dimension {}; it has {}", quote(name),
           names.empty() ? "none" : quoted_list(names));
    if (range.low < 1 || range.low > range.high || range.high > kMaxElements)
      fail("the range of {} is {}..{}, but must rise from 1 or more", quote(name), range.low, range.high);
  }
}

std::vector<Graph> import_for_purpose(const ForeignModel& model, const ImportOptions& options,
                                      const LoadOptions& loading) {
  if (loading.purpose == Purpose::Export) return {import_for_ranges(model, options, loading.ranges)};
  std::vector<Graph> graphs = import_likely_graphs(model, options, loading.ranges);
  if (loading.purpose == Purpose::Write) return graphs;
  // With no graph to show, the importer says which sizes to give.
  return {graphs.empty() ? model.import(options) : std::move(graphs.front())};
}

std::optional<size_t> find_graph(std::span<const Graph> graphs, const ShapeOf& shape_of) {
  std::optional<size_t> best;
  double least = 0;
  for (size_t index = 0; index < graphs.size(); ++index) {
    double volume = 1;
    for (const Symbol& symbol : graphs[index].symbols)
      volume *= symbol.kind == Symbol::Kind::Input ? static_cast<double>(symbol.capacity) : 1;
    if ((best && volume >= least) || !match(graphs[index], shape_of)) continue;
    best = index;
    least = volume;
  }
  return best;
}

Graph graph_for_sizes(std::vector<Graph> graphs, const ForeignModel& source, const ImportOptions& options,
                      const LoadOptions& loading) {
  if (graphs.empty() && !has_fixed_shapes(source.inputs, options))
    return import_for_purpose(source, options, loading).front();
  Shapes typical;
  for (const Port& input : graphs.empty() ? std::vector<Port>() : graphs.front().inputs)
    typical[input.name] = shape_at(graphs.front(), input, example_values(graphs.front()));
  Sizes sizes = sizes_in(typical, source.inputs);
  for (const auto& [name, range] : loading.ranges) sizes[name] = range.high;
  for (const OpenDimension& dimension : open_dimensions(source.inputs, options))
    sizes.emplace(dimension.name, 1);
  Shapes shapes = given_shapes(options);
  shapes.merge(shapes_at(source.inputs, options, sizes));

  const ShapeOf shape_of = [&](const std::string& input) {
    return shapes.contains(input) ? &shapes.at(input) : nullptr;
  };
  const std::optional<size_t> index =
      options.constants.empty() && !loading.data_sizes ? find_graph(graphs, shape_of) : std::nullopt;
  if (!index) {
    auto [graph, specialization] = import_open(source,
                                               {.constants = options.constants,
                                                .examples = options.examples,
                                                .outputs = options.outputs,
                                                .data_sizes = options.data_sizes,
                                                .on_probe = log_probe},
                                               shapes);
    if (!specialization.empty()) log::warn("{}", describe_specialization(specialization));
    return std::move(graph);
  }
  Graph& graph = graphs[*index];
  const SymbolValues values = match(graph, shape_of).value();
  for (size_t symbol = 0; symbol < values.size(); ++symbol) {
    if (graph.symbols[symbol].kind == Symbol::Kind::Input) graph.symbols[symbol].example = values[symbol];
  }
  return std::move(graph);
}

}  // namespace fg::engine
