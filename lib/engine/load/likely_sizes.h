// Chooses the sizes for which a model with open dimensions is compiled ahead of its use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/load/ladder.h"

namespace fg::engine {

struct OpenDimension {
  std::string name;
  /// Whether it is the first of several axes and never a later one, as a batch is.
  bool is_leading = false;
};

/// The dimensions that neither the model nor the options fix. An input of unknown rank has none.
std::vector<OpenDimension> open_dimensions(std::span<const DeclaredPort> inputs,
                                           const ImportOptions& options);

/// Whether the model and the options together give every input its shape.
bool has_fixed_shapes(std::span<const DeclaredPort> inputs, const ImportOptions& options);

/// The shape of each input that the options give none, when its open dimensions have these sizes.
Shapes shapes_at(std::span<const DeclaredPort> inputs, const ImportOptions& options, const Sizes& sizes);

/// Imports a graph for each likely rung that the model takes, the most typical first. `ranges` say what is
/// likely for some dimensions. The list is empty, and a warning says why, if the model takes none of the
/// guesses.
std::vector<Graph> import_likely_graphs(const ForeignModel& model, const ImportOptions& options,
                                        const SizeRanges& ranges);

/// Imports one graph that takes the whole of each range, and no more. Every open dimension must have a range.
Graph import_for_ranges(const ForeignModel& model, const ImportOptions& options, const SizeRanges& ranges);

}  // namespace fg::engine
