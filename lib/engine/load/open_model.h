// Loads the graphs of a model that has open dimensions.
#pragma once

#include "engine/load/load.h"

namespace fg::engine {

/// Refuses unknown names and negative sizes. The importer would too, but only once it has all the sizes.
void check_sizes(const ForeignModel& model, const ImportOptions& options);

/// Adds to `options.dims` the size that each given shape has on a named dimension.
void bind_dimensions(std::span<const DeclaredPort> inputs, ImportOptions& options);

/// Throws an Error if a range names no open dimension.
void check_ranges(const SizeRanges& ranges, std::span<const DeclaredPort> inputs,
                  const ImportOptions& options);

/// The graphs that `loading` asks for, of a model that `options` leave open.
std::vector<Graph> import_for_purpose(const ForeignModel& model, const ImportOptions& options,
                                      const LoadOptions& loading);

/// Gives the shape of the input of that name, or null if there is none.
using ShapeOf = std::function<const Shape*(const std::string& input)>;

/// The position of the smallest graph that takes inputs of these shapes.
std::optional<size_t> find_graph(std::span<const Graph> graphs, const ShapeOf& shape_of);

/// The graph of a file that runs the sizes in `options`, with those for its examples. It comes from the
/// file's source if the file has none for them. A size that is not given is the one in the file's first
/// graph.
Graph graph_for_sizes(std::vector<Graph> graphs, const ForeignModel& source, const ImportOptions& options,
                      const LoadOptions& loading);

}  // namespace fg::engine
