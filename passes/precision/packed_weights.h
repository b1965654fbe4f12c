// Narrow weights as panels of columns. Codes of 8 or 4 bits are stored unsigned, in 32-bit words along the
// depth. Those are the very words that MatMulNBits has, so a file need not hold its source's weights too.
#pragma once

#include "graph/builder.h"
#include "kernel/target.h"
#include "passes/precision/encoding.h"

namespace fg::passes {

/// The panels form one run of equal width, or two. Each run is [panel, block, row of the block, column].
class PackedWeights {
 public:
  PackedWeights(Builder& builder, const kernel::Target& target, Encoding encoding);

  int64_t depth() const { return encoding_.matrix.shape[0]; }
  int64_t columns() const { return encoding_.matrix.shape[1]; }
  int64_t block() const { return encoding_.block; }
  int64_t blocks() const { return depth() / encoding_.block; }
  size_t runs() const;
  /// The bits of a code, if the codes are in words, and otherwise 0.
  int bits() const { return bits_; }
  bool has_scales() const { return encoding_.scales.has_value(); }
  bool has_zeros() const { return encoding_.zeros.has_value(); }
  /// A weight is `(stored code - offset - zero) · scale`.
  int offset() const { return offset_; }

  /// The stored codes. If they are in words, a block has that many fewer rows.
  ValueId codes(size_t run);
  /// These are f32, with one row for each block, or of rank 0.
  ValueId zeros(size_t run) { return of_blocks(encoding_.zeros.value(), run); }
  ValueId scales(size_t run) { return of_blocks(encoding_.scales.value(), run); }

 private:
  bool store_in_words(int bits);
  Tensor packed(const Tensor& tensor, const View& matrix, size_t run) const;
  ValueId of_blocks(const Tensor& numbers, size_t run);

  Builder& builder_;
  const kernel::Target& target_;
  Encoding encoding_;
  int bits_ = 0;
  int offset_ = 0;
};

}  // namespace fg::passes
