#pragma once

#include <span>

#include "graph/graph.h"

namespace fg {

/// Throws an Error unless every box reads inside its input, and the boxes cover the frame exactly once.
/// It takes time in proportion to the number of boxes.
void check_raster(const Graph& graph, const Raster& raster, std::span<const ValueId> inputs,
                  const TensorType& result);

}  // namespace fg
