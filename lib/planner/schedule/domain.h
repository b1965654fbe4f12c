#pragma once

#include <vector>

#include "graph/index/affine.h"

namespace fg::planner {

/// The points that a stage or a region covers, as indices over its axes. The first index is an element's
/// number; any others are a point in an accumulation's extents.
using Domain = std::vector<Affine>;

/// Applies a refinement to the last domain of the stack `pending`. A split leaves one domain. A cut leaves
/// two, with the earlier range on top so that it is handled first.
void refine_last(std::vector<Domain>& pending, const Refinement& refinement);

/// An id in this role that is above all that `domain` uses.
AxisId unused_id(const Domain& domain, AxisRole role);

/// The axes of the indices, apart from those of the tiles.
std::vector<Axis> local_axes(std::span<const Affine> indices);

}  // namespace fg::planner
