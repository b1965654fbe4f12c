// Rounds a matrix of weights to codes of 8 or 4 bits, with a scale for each block of a row.
#pragma once

#include <optional>

#include "graph/tensor.h"

namespace fg::importer {

/// Each weight is `(code - 2^(bits - 1)) · scale`.
struct BlockQuantized {
  /// Bytes of [rows, columns · bits / 8], the first code in the low bits.
  Tensor codes;
  /// Of [rows, columns / block]. They are bf16, which has the range of float32.
  Tensor scales;
  int64_t block = 0;
};

/// Takes a matrix of floats, or its transpose. Gives nothing if its rows do not divide into blocks, or if a
/// weight is not finite.
std::optional<BlockQuantized> quantize_blocks(const Tensor& matrix, bool is_transposed, int bits);

}  // namespace fg::importer
