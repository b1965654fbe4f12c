// Decides where each value of a graph of plugins is kept, and which plugins then have nothing to do.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "graph/uses.h"
#include "program/program.h"

namespace fg {

struct BufferAssignment {
  /// For each value, where it starts and how it is laid out from there.
  std::vector<fg_location> locations;
  std::vector<View> layouts;
  /// For each command, whether it needs no kernel because its result is already in memory, as after a
  /// reshape.
  std::vector<bool> is_free;
  /// For each command, the offset in the arena of its kernel's shared scratch memory.
  std::vector<int64_t> shared_offsets;
  int64_t arena_bytes = 0;
  /// For each command, whether it appends to an input in place.
  std::vector<bool> is_in_place;
  /// Their `step` is the index of a command.
  std::vector<PaddedPort> padded_inputs;
  std::vector<PaddedPort> padded_outputs;
};

/// Returns the bytes of shared scratch memory that a command needs when its arguments have these
/// layouts, or nothing if no kernel can handle them. It must succeed for dense layouts.
using KernelProbe = std::function<std::optional<int64_t>(size_t command, std::span<const View> layouts)>;

/// Requires that each output of the graph is a distinct value that some command writes.
BufferAssignment assign_buffers(const Graph& graph, const KernelProbe& probe);

/// The layouts of a command's inputs, then its outputs.
std::vector<View> argument_layouts(const Command& command, const BufferAssignment& assignment);

/// Whether the command only concatenates the whole results of other commands.
bool is_concat_of_results(const Graph& graph, const Uses& uses, const Command& command);

}  // namespace fg
