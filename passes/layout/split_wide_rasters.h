#pragma once

#include "graph/graph.h"
#include "kernel/target.h"

namespace fg::passes {

/// A kernel on a device takes only so many operands. For a raster with more, such as a long concat, this
/// first lays groups of them end to end, and then reads the boxes from those groups.
Graph split_wide_rasters(Graph graph, const kernel::Target& target);

}  // namespace fg::passes
