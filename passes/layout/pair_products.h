#pragma once

#include "graph/graph.h"

namespace fg::passes {

/// Allows paired products for each float32 matmul and convolution with constant weights, unless its result
/// must be exact. The mark does not depend on the CPU. The planner acts on it where it expects a gain.
Graph allow_paired_products(Graph graph);

/// Removes the marks, which an input graph may already have.
Graph forbid_paired_products(Graph graph);

}  // namespace fg::passes
