#pragma once

#include "graph/graph.h"

namespace fg {

/// Drops the commands and values that no output depends on, and numbers the rest anew. Graph inputs stay.
Graph remove_dead(Graph graph);

}  // namespace fg
