// Decides which nodes a kernel stores, and in which phase.
#pragma once

#include <vector>

#include "kernel/dataflow.h"

namespace fg::kernel {

/// Nodes of one size that are tiled together and written by the same loop nests.
struct RootGroup {
  std::vector<NodeId> nodes;
  size_t phase = 0;
};

/// Stores in tile scratch what a GEMM cannot read where it lies, and what would otherwise be computed
/// many times over.
void place_in_tiles(Dataflow& flow);

/// The stored copies that a GEMM reads as operand number `operand` and that an earlier phase could make once,
/// where tiles would each make them anew.
std::vector<NodeId> shareable_operands(const Dataflow& flow, size_t operand);

/// Lays out the shared nodes, and returns the bytes that they take.
int64_t lay_out_shared(Dataflow& flow);

/// The outputs and the shared nodes, in the order of their phases.
std::vector<RootGroup> root_groups(const Dataflow& flow);

/// Row-major strides, but for rows of a length that would map them all to the same few cache sets.
Strides scratch_strides(const Shape& shape, DType dtype);

}  // namespace fg::kernel
