#pragma once

#include "graph/graph.h"

namespace fg::passes {

/// Replaces a window by smaller ones that do less work in all. A large pool becomes one pool along each axis,
/// and a convolution that reads much padding, as a widely dilated one does, becomes a sum over its taps.
Graph split_windows(Graph graph);

}  // namespace fg::passes
