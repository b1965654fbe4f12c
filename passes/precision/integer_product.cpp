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

/// The sum of a block's codes is stored times this. Without zeros, that is all of the correction.
int factor_of_sums(const PackedWeights& weights) { return weights.has_zeros() ? 1 : -weights.offset(); }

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
  return words.value();
}

/// Appends a plugin that gives a row of u32 for each row: the words of all its blocks, then the bits of their
/// scales, and then their sums. A block that holds a NaN or an infinity has it for its scale, and passes it
/// on.
ValueId quantize_rows(Builder& builder, ValueId operand, const PackedWeights& weights) {
  const size_t first = builder.graph().commands.size();
  const auto number = [&](double value) { return builder.scalar(DType::F32, value); };
  const int64_t rows = builder.type(operand).elements() / weights.depth();
  const ValueId x =
      builder.reshape(operand, {rows, weights.depth() / row_block(weights), row_block(weights)});
  const ValueId largest = builder.add(Reduce{Reducer::Max, {2}}, {builder.apply(Abs, {x})});
  const ValueId scales = builder.apply(Max, {builder.apply(Mul, {largest, number(1 / kLargestCode)}),
                                             number(std::numeric_limits<float>::min())});
  const ValueId steps = builder.apply(Mul, {x, builder.apply(Div, {number(1), scales})});
  const ValueId codes = builder.cast(builder.apply(Round, {steps}), DType::I8);
  const ValueId sums = builder.add(Reduce{Reducer::Sum, {2}}, {builder.cast(codes, DType::I32)});
  std::vector<ValueId> parts{
      words_of(builder, builder.cast(codes, DType::U8), weights.bits()), builder.apply(Reinterpret, {scales}),
      builder.cast(builder.apply(Mul, {sums, builder.scalar(DType::I32, factor_of_sums(weights))}),
                   DType::U32)};
  for (ValueId& part : parts) part = builder.reshape(part, {rows, builder.type(part).elements() / rows});
  const ValueId result = builder.graph().add({builder.type(builder.concat(parts, 1))});
  enclose(builder.graph(), first, result);
  return result;
}

/// Builds the plugin's body, on values of [panel, block of the weights, block of the rows in it, row,
/// column].
class IntegerProduct {
 public:
  IntegerProduct(Builder& builder, PackedWeights& weights)
      : builder_(builder), weights_(weights), parts_(weights.block() / row_block(weights)) {}

  /// Returns [row, column].
  ValueId multiply(ValueId rows, size_t run) {
    const int64_t words = weights_.depth() / 4;
    const ValueId sums = builder_.cast(by_block(rows, words + weights_.blocks() * parts_, 1), DType::I32);
    ValueId terms =
        builder_.add(Matmul{.widens = true},
                     {builder_.cast(by_block(rows, 0, row_block(weights_) / 4), DType::I32), bytes(run)});
    if (weights_.has_zeros()) {
      const ValueId zeros =
          builder_.apply(Add, {weights_.zeros(run), builder_.scalar(DType::F32, weights_.offset())});
      terms =
          builder_.apply(Sub, {builder_.cast(terms, DType::F32),
                               builder_.apply(Mul, {builder_.cast(sums, DType::F32), for_all_parts(zeros)})});
    } else {
      terms = builder_.cast(builder_.apply(Add, {terms, sums}), DType::F32);
    }
    // A row's scale may be tiny, and a weight's is seldom huge, so this order keeps clear of denormals.
    if (weights_.has_scales()) terms = builder_.apply(Mul, {terms, for_all_parts(weights_.scales(run))});
    terms = builder_.apply(Mul, {terms, builder_.apply(Reinterpret, {by_block(rows, words, 1)})});
    const ValueId totals = builder_.add(Reduce{Reducer::Sum, {1, 2}}, {terms});
    const Shape shape = builder_.shape(totals);
    return builder_.raster(transpose_raster(shape, Shape{3, 0, 1, 2, 4}), {totals},
                           {shape[3], shape[0] * shape[4]});
  }

 private:
  /// Reads `count` elements for each block, from `first` on in each of the quantized rows.
  ValueId by_block(ValueId rows, int64_t first, int64_t count) {
    const Shape shape = builder_.shape(rows);
    const View view{
        {weights_.blocks(), parts_, shape[0], count}, {parts_ * count, count, shape[1], 1}, first};
    return builder_.raster(view_raster(view), {rows}, view.shape);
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

void append_integer_product(Builder& builder, const Command& matmul, PackedWeights& weights,
                            QuantizedRows& known) {
  const auto [rows, is_new] =
      known.try_emplace({matmul.inputs[0], row_block(weights), weights.bits(), factor_of_sums(weights)});
  if (is_new) rows->second = quantize_rows(builder, matmul.inputs[0], weights);
  const size_t first = builder.graph().commands.size();
  std::vector<ValueId> runs;
  while (runs.size() < weights.runs())
    runs.push_back(IntegerProduct(builder, weights).multiply(rows->second, runs.size()));
  builder.reshape(runs.size() == 1 ? runs.front() : builder.concat(runs, 1), builder.shape(matmul.output()));
  enclose(builder.graph(), first, matmul.output());
}

}  // namespace fg::passes
