// Cuts a group of roots into tiles. A root is a node that a phase writes whole: an output or a shared node.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "planner/kernel_ir.h"
#include "planner/lower/dataflow.h"
#include "planner/schedule/bounds_inference.h"

namespace fg::planner {

class Tiling {
 public:
  Tiling(const Dataflow& flow, std::span<const NodeId> roots, const Target& target);

  /// Returns the shape that is tiled. The roots' elements form one flat axis, which is split wherever an
  /// operand needs separate coordinates. The shape is empty if there is only one element.
  const Shape& axes() const { return axes_; }

  /// A Tile for each region, unless there would be too many.
  std::optional<std::vector<Tile>> build(const Shape& sizes) const;

  /// Up to `most` tile sizes, the most promising first.
  std::vector<Shape> search(size_t most) const;

 private:
  double estimate(const Shape& sizes) const;
  double live_ratio(const Affine& elements, std::span<const int64_t> symbols) const;
  std::vector<Domain> ragged_regions(const Shape& sizes) const;

  const Dataflow* flow_;
  std::span<const NodeId> roots_;
  const Target* target_;
  Shape axes_;
  Shape periods_;
};

}  // namespace fg::planner
