// Finds the elements whose values masks have fixed.
#pragma once

#include "planner/lower/dataflow.h"

namespace fg::planner {

/// Says that every element outside the prefix has this value.
struct Fill {
  Prefix outside;
  Literal value;
};

/// The fills of each node that the dataflow has so far.
class Fills {
 public:
  explicit Fills(const Dataflow& flow);

  /// The operand's fills with 0 or false, as its reader numbers its own elements.
  std::vector<Fill> zeros_through(const Edge& edge) const;

  /// For an accumulation over these operands, the open number of steps along one of its axes after which
  /// every term is the reducer's identity.
  std::optional<Size> live_terms(Reducer reducer, const Shape& extents, std::span<const Edge> operands,
                                 size_t axis) const;

 private:
  std::vector<Fill> through(const Edge& edge) const;
  std::vector<Fill> of(const Node& node) const;

  const Dataflow* flow_;
  std::vector<std::vector<Fill>> fills_;
};

}  // namespace fg::planner
