// Placement decides whether each node is recomputed wherever it is read, kept in the scratch of each tile, or
// computed whole by an earlier phase.
#pragma once

#include <vector>

#include "planner/lower/dataflow.h"

namespace fg::planner {

/// Nodes of one size that are tiled together and written by the same loop nests.
struct RootGroup {
  std::vector<NodeId> nodes;
  size_t phase = 0;
};

/// These placements are sometimes faster and sometimes slower, so the planner tries them and compares
/// estimates. A schedule stores them as bits.
enum Choice : uint8_t {
  /// An earlier phase copies the A or the B of each GEMM once. Otherwise each tile would make its own copy,
  /// or read the matrix with gaps between its rows.
  kShareA = 1,
  kShareB = 2,
  /// Even a cheap operand that is broadcast is computed ahead of its reader.
  kStoreBroadcasts = 4,
  /// A shallow product is a loop inside the stage that reads it, and not a GEMM. Its results then go from
  /// registers into that stage's arithmetic.
  kInlineProducts = 8,
  /// On a device, a transpose goes through local memory, so that both its loads and its stores are coalesced.
  kStoreTransposes = 16,
  kAllChoices = 31,
};

/// Stores the operands that a GEMM cannot read directly from an argument, and the nodes that would otherwise
/// be computed many times. Returns false if one of `choices` changes nothing.
bool choose_placements(Dataflow& flow, int64_t choices, const Target& target);

/// Lays out the shared nodes, and returns the bytes that they take.
int64_t lay_out_shared(Dataflow& flow);

/// The outputs and the shared nodes, in the order of their phases.
std::vector<RootGroup> root_groups(const Dataflow& flow);

/// Returns row-major strides with padding. Long rows start on cache lines, and their pitch is chosen so that
/// they do not all map to the same few cache sets.
Strides scratch_strides(const Shape& shape, DType dtype);
/// The same for a device's local memory, where an odd pitch spreads a column over all the banks.
Strides local_strides(const Shape& shape);

}  // namespace fg::planner
