#pragma once

#include "graph/graph.h"
#include "kernel/target.h"
#include "passes/fusion/search_memo.h"

namespace fg::passes {

/// Groups the commands into fusion sets and replaces each set by a plugin, which records its schedule and why
/// each input was not fused. Any plugin already in `graph` must be one that the planner accepts. It is never
/// split, but more commands may be merged with it.
Graph fuse(Graph graph, const kernel::Target& target, SearchMemo& memo);

/// Like `fuse`, but makes a separate plugin of every command.
Graph fuse_nothing(Graph graph, const kernel::Target& target);

}  // namespace fg::passes
