// Decides whether compiled code differs from the reference by more than rounding explains.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"
#include "inspect/rounding_noise.h"
#include "reference/compare.h"

namespace fg::inspect {

struct Judgement {
  /// If it passed with sensitive elements, its worst element is the one of them with the largest error.
  reference::Comparison comparison;
  /// How many elements are outside the plain tolerance, and so were judged by their sensitivity to rounding.
  int64_t sensitive = 0;
  /// Whether rounding can move so many of them so far that a wrong result would pass too.
  bool is_ill_conditioned = false;
  /// The Euclidean norm of the errors over that of the wanted output, leaving out what is not finite.
  double relative_error = 0;
};

/// Judges `gots` against `wants`, which are the reference's outputs for `graph` on `inputs`.
std::vector<Judgement> judge(const Graph& graph, std::span<const Tensor> inputs, std::span<const Tensor> gots,
                             std::span<const Tensor> wants, Freedom freedom);

}  // namespace fg::inspect
