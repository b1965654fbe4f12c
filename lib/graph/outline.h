// Moves commands into the bodies of plugins, and out again.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace fg {

/// Builds a plugin whose body is a copy of the commands at `indices`, which must be in rising order, and
/// whose results are `outputs`. Plugins among those commands are inlined. Constants of one element are copied
/// into the body, and larger ones become inputs.
Command outline(const Graph& graph, std::span<const size_t> indices, std::span<const ValueId> outputs);

/// Replaces the commands from `first` on by one plugin, which writes the last one's result to `output`.
void enclose(Graph& graph, size_t first, ValueId output);

/// Inlines the body of each plugin for which `opens` returns true.
Graph open_plugins(Graph graph, const std::function<bool(const Plugin&)>& opens);

/// Inlines every plugin, in subgraphs too.
Graph open_all_plugins(Graph graph);

/// The commands of a plugin's body, or else the command itself.
std::span<const Command> contents(const Command& command);

/// A binary key that is equal for two bodies exactly when they differ in nothing but names and sources.
std::string signature(const Graph& body);

}  // namespace fg
