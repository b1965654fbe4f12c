// For each block of a row, with signed codes `a`, and of a column, with stored codes `w`, the product is
//
//     (Σ a·w  -  (offset + zero) · Σ a) · scale of the row's block · scale of the column's block
//
// The first sum is a few of the CPU's dot products of bytes. The second is computed once, with the codes.
#include "passes/precision/integer_product.h"

#include <limits>

#include "graph/outline.h"
#include "graph/weight_blocks.h"

namespace fg::passes {
namespace {

using enum Function;

constexpr double kLargestCode = 127;

int64_t row_block(const PackedWeights& weights) { return scale_block_for(weights.block()); }

/// Each of these is [row, block, ..].
struct QuantizedRows {
  ValueId words;
  ValueId scales;
  /// The sum of the block's codes.
  ValueId sums;
};

/// Packs codes into words that face those of the weights. A word of 4-bit weights gives two words of bytes,
/// the first with its even codes and the second with its odd ones.
ValueId words_of(Builder& builder, ValueId codes, int bits) {
  const Shape shape = builder.shape(codes);
  const int64_t halves = 8 / bits;
  std::optional<ValueId> words;
  for (int64_t byte = 0; byte < 4; ++byte) {
    const View view{{shape[0], shape[1] * shape[2] / (4 * halves), halves},
                    {shape[1] * shape[2], 4 * halves, 1},
                    byte * halves};
    const ValueId part = builder.cast(
        builder.raster(view_raster(view), {codes}, {shape[0], shape[1], shape[2] / 4}), DType::U32);
    const ValueId moved =
        builder.apply(ShiftLeft, {part, builder.scalar(DType::U32, 8 * static_cast<double>(byte))});
    words = words ? builder.apply(Or, {*words, moved}) : part;
  }
  return builder.cast(words.value(), DType::I32);
}

/// A block that holds a NaN or an infinity gets it for its scale, and so passes it on.
QuantizedRows quantize_rows(Builder& builder, ValueId rows, int64_t depth, int64_t block, int bits) {
  const auto number = [&](double value) { return builder.scalar(DType::F32, value); };
  const ValueId x = builder.reshape(rows, {builder.type(rows).elements() / depth, depth / block, block});
  const ValueId largest = builder.add(Reduce{Reducer::Max, {2}}, {builder.apply(Abs, {x})});
  const ValueId scales = builder.apply(Max, {builder.apply(Mul, {largest, number(1 / kLargestCode)}),
                                             number(std::numeric_limits<float>::min())});
  const ValueId steps = builder.apply(Mul, {x, builder.apply(Div, {number(1), scales})});
  const ValueId codes = builder.cast(builder.apply(Round, {steps}), DType::I8);
  return {words_of(builder, builder.cast(codes, DType::U8), bits), scales,
          builder.add(Reduce{Reducer::Sum, {2}}, {builder.cast(codes, DType::I32)})};
}

/// Builds the plugin's body, on values of [panel, block of the weights, block of the rows in it, row,
/// column].
class IntegerProduct {
 public:
  IntegerProduct(Builder& builder, PackedWeights& weights)
      : builder_(builder), weights_(weights), parts_(weights.block() / row_block(weights)) {}

  /// `offsets` are the rows' sums times minus the offset of the weights. Returns [row, column].
  ValueId multiply(const QuantizedRows& rows, ValueId offsets, size_t run) {
    ValueId terms = builder_.add(Matmul{.widens = true}, {by_block(rows.words), bytes(run)});
    terms = builder_.cast(builder_.apply(Add, {terms, by_block(offsets)}), DType::F32);
    if (weights_.has_zeros()) {
      const ValueId sums = builder_.cast(by_block(rows.sums), DType::F32);
      terms = builder_.apply(Sub, {terms, builder_.apply(Mul, {sums, for_all_parts(weights_.zeros(run))})});
    }
    // A row's scale may be tiny, and a weight's is seldom huge, so this order keeps clear of denormals.
    if (weights_.has_scales()) terms = builder_.apply(Mul, {terms, for_all_parts(weights_.scales(run))});
    terms = builder_.apply(Mul, {terms, by_block(rows.scales)});
    const ValueId totals = builder_.add(Reduce{Reducer::Sum, {1, 2}}, {terms});
    const Shape shape = builder_.shape(totals);
    return builder_.raster(transpose_raster(shape, Shape{3, 0, 1, 2, 4}), {totals},
                           {shape[3], shape[0] * shape[4]});
  }

 private:
  ValueId by_block(ValueId of_rows) {
    const Shape shape = builder_.shape(of_rows);
    return builder_.raster(transpose_raster(shape, Shape{1, 0, 2}), {of_rows},
                           {weights_.blocks(), parts_, shape[0], shape[2]});
  }

  ValueId for_all_parts(ValueId numbers) {
    const Shape shape = builder_.shape(numbers);
    return shape.empty() ? numbers : builder_.reshape(numbers, {shape[0], shape[1], 1, 1, shape[3]});
  }

  /// The codes of the weights, as words of bytes.
  ValueId bytes(size_t run) {
    ValueId words = weights_.codes(run);
    const Shape shape = builder_.shape(words);
    if (weights_.bits() == 4) {
      const auto word = [&](double value) { return builder_.scalar(DType::U32, value); };
      const ValueId shifts =
          builder_.concat({builder_.reshape(word(0), {1, 1}), builder_.reshape(word(4), {1, 1})}, 0);
      words = builder_.reshape(words, {shape[0], shape[1], shape[2], 1, shape[3]});
      words = builder_.apply(And, {builder_.apply(ShiftRight, {words, shifts}), word(0x0f0f0f0f)});
    }
    return builder_.reshape(words, {shape[0], shape[1], parts_, row_block(weights_) / 4, shape[3]});
  }

  Builder& builder_;
  PackedWeights& weights_;
  int64_t parts_;
};

}  // namespace

bool suits_integer_product(const PackedWeights& weights) {
  return weights.bits() > 0 && weights.block() % row_block(weights) == 0;
}

void append_integer_product(Builder& builder, const Command& matmul, PackedWeights& weights) {
  const QuantizedRows rows =
      quantize_rows(builder, matmul.inputs[0], weights.depth(), row_block(weights), weights.bits());
  const ValueId offsets = builder.apply(Mul, {rows.sums, builder.scalar(DType::I32, -weights.offset())});
  const size_t first = builder.graph().commands.size();
  std::vector<ValueId> runs;
  while (runs.size() < weights.runs())
    runs.push_back(IntegerProduct(builder, weights).multiply(rows, offsets, runs.size()));
  builder.reshape(runs.size() == 1 ? runs.front() : builder.concat(runs, 1), builder.shape(matmul.output()));
  enclose(builder.graph(), first, matmul.output());
}

}  // namespace fg::passes
