// The meaning of each family of commands. `type` is the type of the result, which is not empty.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace fg::reference {

using Operands = std::span<const Tensor>;

Tensor compute(const Elementwise& elementwise, Operands operands, const TensorType& type);
Tensor compute(const Raster& raster, Operands operands, const TensorType& type);
Tensor compute(const Reduce& reduce, Operands operands, const TensorType& type);
Tensor compute(const Gather& gather, Operands operands, const TensorType& type);
Tensor compute(const Scatter& scatter, Operands operands, const TensorType& type);
Tensor compute(const Scan& scan, Operands operands, const TensorType& type);
Tensor compute(const Sort& sort, Operands operands, const TensorType& type);
Tensor compute(const Matmul& matmul, Operands operands, const TensorType& type);
Tensor compute(const Conv& conv, Operands operands, const TensorType& type);
Tensor compute(const Pool& pool, Operands operands, const TensorType& type);

/// Axis `i` of the result is axis `permutation[i]` of `tensor`.
Tensor transposed(const Tensor& tensor, std::span<const int64_t> permutation);

}  // namespace fg::reference
