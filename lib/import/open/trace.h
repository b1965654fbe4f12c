#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "import/open/tracer.h"

namespace fg::importer {

/// One axis of an input. It is fixed if its capacity is 1 or less.
struct InputAxis {
  /// Axes of one name and one example start as one symbol.
  std::string name;
  int64_t example = 0;
  int64_t capacity = 0;
};

using InputAxes = std::map<std::string, std::vector<InputAxis>>;

/// Builds a graph whose inputs have the sizes given for their names.
using BuildGraph = std::function<void(Tracer& tracer, const std::map<std::string, Sizes>& inputs)>;

struct Traced {
  Graph graph;
  /// Why the graph takes fewer sizes than the model does, as a sentence that names the node. Or else empty.
  std::string specialization;
};

/// Calls `build` until it needs no Retrace. The graph takes the examples, and as many other sizes as it can.
/// Any Error is the one that building for the examples alone gives.
Traced trace(const InputAxes& inputs, const BuildGraph& build, const DataSizes& data_sizes = {});

}  // namespace fg::importer
