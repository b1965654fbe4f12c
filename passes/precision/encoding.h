// A model spells narrow weights in many ways, with reshapes, transposes and broadcasts between the steps of
//
//     weights = (cast(codes) - zeros) · scales
//
// This analysis finds the codes, the zeros and the scales, and the blocks in which the last two do not
// change.
#pragma once

#include "graph/graph.h"
#include "graph/uses.h"

namespace fg::passes {

struct Encoding {
  /// 8-bit integers, or 16-bit floats that have no zeros or scales.
  Tensor codes;
  /// Reads the codes as [depth, columns]. It is dense or transposed.
  View matrix;
  /// These are f32, of [depth / block, columns] or of one element.
  std::optional<Tensor> zeros;
  std::optional<Tensor> scales;
  int64_t block = 0;
};

/// `matrix` reads the weights as [depth, columns].
std::optional<Encoding> find_encoding(const Graph& graph, const Uses& uses, ValueId weights,
                                      const View& matrix);

/// The elements that a view reads, in that shape. A reshape shares its operand's bytes.
Tensor read_through(const Tensor& tensor, const View& view, const Shape& shape);

}  // namespace fg::passes
