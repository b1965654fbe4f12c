#pragma once

#include "graph/graph.h"

namespace fg::importer {

/// Without the commands and values that no output needs: shape arithmetic, and optional results. Inputs stay.
Graph pruned(Graph graph);

}  // namespace fg::importer
