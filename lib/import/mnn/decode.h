// Weights that are stored in fewer than 32 bits become the f32 numbers that MNN computes with.
#pragma once

#include <span>

#include "graph/tensor.h"
#include "import/mnn/model.h"

namespace fg::importer::mnn {

using Bytes = std::span<const std::byte>;

Tensor decode_halves(Bytes bytes, const Shape& shape);
Tensor decode_weights(const wire::EncodedWeights& encoded, Bytes codes, Bytes scales, const Shape& shape);

}  // namespace fg::importer::mnn
