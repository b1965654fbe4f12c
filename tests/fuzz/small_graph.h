#pragma once

#include <algorithm>

#include "graph/graph.h"

namespace fg::fuzz {

inline constexpr size_t kMostCommands = 64;
inline constexpr int64_t kMostElements = 1 << 12;
inline constexpr int64_t kMostSteps = 3;

/// Whether the graph compiles and runs in moments, so that a slow one is a fault.
inline bool is_small(const Graph& graph) {
  const auto has_small_type = [](const Value& value) { return value.type.elements() <= kMostElements; };
  const auto is_cheap = [&](const Command& command) {
    if (const auto* plugin = command.as<Plugin>()) return is_small(*plugin->body);
    const auto is_small_subgraph = [](const auto& subgraph) { return is_small(*subgraph); };
    if (!std::ranges::all_of(subgraphs_of(command.op), is_small_subgraph)) return false;
    if (command.as<Loop>() != nullptr) {
      const std::optional<Tensor>& count = graph[command.inputs.front()].constant;
      return count && count->to_integers().front() <= kMostSteps;
    }
    const auto* pool = command.as<Pool>();
    return pool == nullptr || element_count(pool->window.size) <= kMostElements;
  };
  return graph.commands.size() <= kMostCommands && std::ranges::all_of(graph.values, has_small_type) &&
         std::ranges::all_of(graph.commands, is_cheap);
}

}  // namespace fg::fuzz
