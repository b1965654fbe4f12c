#pragma once

#include "graph/graph.h"

namespace fg::passes {

/// Where a sort keeps only the first few of a long line, as TopK does, finds a few candidates with a
/// reduction and sorts only those. The result is the same, ties and NaN included.
Graph select_before_sorting(Graph graph);

}  // namespace fg::passes
