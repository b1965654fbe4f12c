#pragma once

#include "engine/optimize.h"

namespace fg::engine {

/// Gives each plugin of a fused graph the fastest of a few candidate schedules. They are timed within runs of
/// the whole graph, so that the caches are in the same state as in real use.
Graph tune(Graph graph, const CompileOptions& options);

}  // namespace fg::engine
