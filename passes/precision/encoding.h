// A model spells narrow weights in many ways, with reshapes, transposes and broadcasts between the steps of
//
//     weights = (cast(codes) - zeros) · scales
//
// This analysis evaluates the codes, the zeros and the scales apart, each in the shape of the weights.
#pragma once

#include "graph/graph.h"
#include "graph/uses.h"

namespace fg::passes {

/// The codes are 8-bit integers, or 16-bit floats that have no zeros or scales. The zeros and the scales are
/// f32, and each has one element or else the shape of the codes.
struct Encoding {
  Tensor codes;
  std::optional<Tensor> zeros;
  std::optional<Tensor> scales;
};

std::optional<Encoding> find_encoding(const Graph& graph, const Uses& uses, ValueId weights);

/// The number of rows in each block in which the zeros and the scales do not change. `matrix` reads them as
/// [depth, columns], and is dense or transposed.
int64_t block_size(const Encoding& encoding, const View& matrix);

/// Evaluates a raster of one operand. A reshape shares its operand's bytes.
Tensor rearranged(const Tensor& tensor, const Raster& raster, const Shape& shape);

}  // namespace fg::passes
