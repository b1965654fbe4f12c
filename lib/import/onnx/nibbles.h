// Integers of fewer than 8 bits. A command graph has no type for them, so they are widened to bytes, and the
// optimizer packs weights again where that pays.
#pragma once

#include "graph/tensor.h"

namespace fg::importer::onnx {

/// A tensor of ONNX's int4 or uint4. Each byte holds two elements, the first in its low bits.
struct Nibbles {
  Tensor bytes;
  Shape shape;
  bool is_signed = false;

  /// As i8 or u8.
  Tensor widened() const;
};

/// The numbers of 2, 4 or 8 bits in a tensor of u8, the lowest bits first. Its last axis grows to hold them.
Tensor unpack_codes(const Tensor& bytes, int64_t bits);

}  // namespace fg::importer::onnx
