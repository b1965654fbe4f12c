// Lists, types and constants: the parts of the grammar that name no values.
#pragma once

#include "graph/tensor.h"
#include "graph/text/lexer.h"

namespace fg::text {

/// `true` is 1 and `false` is 0.
int64_t parse_integer(Lexer& lexer);
int32_t narrow_index(int64_t number);
/// `[1,2,3]`
Shape parse_list(Lexer& lexer);

bool at_dtype(const Lexer& lexer);
/// `f32[2,3]`, or `f32` for rank 0.
TensorType parse_type(Lexer& lexer);

/// Parses what follows a constant's type. One serves a whole text, since it keeps a count for the limit.
class ConstantParser {
 public:
  /// `{1, 2, 3}`, `{0}` for every element, or `random(seed, low, high)`.
  Tensor parse(Lexer& lexer, TensorType type);

 private:
  Tensor parse_elements(Lexer& lexer, TensorType type);
  Tensor parse_random(Lexer& lexer, TensorType type);
  void count_generated(const TensorType& type);

  int64_t generated_ = 0;
};

}  // namespace fg::text
