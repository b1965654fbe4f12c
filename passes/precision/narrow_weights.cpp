// The codes, the zeros and the scales of narrow weights are each packed as panels, and the decoding is
// spelled again inside the matmul's plugin. The planner decodes a panel into scratch memory ahead of a GEMM,
// or in registers if there is only one row.
#include "passes/precision/narrow_weights.h"

#include <algorithm>
#include <utility>

#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "graph/weight_blocks.h"
#include "passes/layout/pack_weights.h"
#include "passes/precision/integer_product.h"

namespace fg::passes {
namespace {

using enum Function;

/// Appends the plugin of a matmul that computes in float32.
class FloatProduct {
 public:
  FloatProduct(Builder& builder, PackedWeights& weights) : builder_(builder), weights_(weights) {}

  void append(const Command& product) {
    const size_t first = builder_.graph().commands.size();
    const ValueId a = product.inputs[0];
    const Shape shape = builder_.shape(product.output());
    ValueId result{};
    if (weights_.has_scales() && element_count(shape) == weights_.columns()) {
      result = multiply_one_row(a);
    } else {
      const Matmul form{.transpose_a = product.as<Matmul>()->transpose_a};
      result = builder_.add(form, {a, matrix()});
    }
    if (builder_.shape(result) != shape) builder_.reshape(result, shape);
    enclose(builder_.graph(), first, product.output());
  }

 private:
  ValueId matrix() {
    Panels panels;
    for (size_t run = 0; run < weights_.runs(); ++run) {
      ValueId reals = unscaled(run);
      if (weights_.has_scales()) reals = builder_.apply(Mul, {reals, weights_.scales(run)});
      const Shape shape = builder_.shape(reals);
      panels.push_back(builder_.reshape(reals, {shape[0], 1, weights_.depth(), shape[3], 1}));
    }
    return builder_.reshape(unpack(builder_, panels, false), {weights_.depth(), weights_.columns()});
  }

  /// For one row, it is cheaper to scale the sum of each block than each of its weights.
  ValueId multiply_one_row(ValueId row) {
    std::vector<ValueId> parts;
    for (size_t run = 0; run < weights_.runs(); ++run) {
      const ValueId pieces = builder_.reshape(row, {weights_.blocks(), 1, weights_.block()});
      const ValueId sums = builder_.add(Matmul{}, {pieces, unscaled(run)});
      const ValueId totals =
          builder_.add(Reduce{Reducer::Sum, {1}}, {builder_.apply(Mul, {sums, weights_.scales(run)})});
      parts.push_back(builder_.reshape(totals, {builder_.type(totals).elements()}));
    }
    return parts.size() == 1 ? parts.front() : builder_.concat(parts, 0);
  }

  /// The codes less their zeros, as f32.
  ValueId unscaled(size_t run) {
    const int bits = weights_.bits();
    ValueId codes = builder_.cast(bits > 0 ? centred_codes(run) : weights_.codes(run), DType::F32);
    if (const int rest = (1 << bits >> 1) - weights_.offset(); rest != 0)
      codes = builder_.apply(Add, {codes, builder_.scalar(DType::F32, rest)});
    return weights_.has_zeros() ? builder_.apply(Sub, {codes, weights_.zeros(run)}) : codes;
  }

  /// The codes in the words, less the middle of their range. Flipping its top bit makes a code signed. It is
  /// then moved to the top of its word, and comes back down with its sign. The mask and the division together
  /// compile to one arithmetic shift.
  ValueId centred_codes(size_t run) {
    const int bits = weights_.bits();
    const auto word = [&](uint32_t value) { return builder_.scalar(DType::U32, value); };
    std::vector<int64_t> shifts;
    for (int shift = 32 - bits; shift >= 0; shift -= bits) shifts.push_back(shift);
    const ValueId words =
        builder_.apply(Xor, {weights_.codes(run), word(bits == 4 ? 0x88888888 : 0x80808080)});
    const Shape shape = builder_.shape(words);
    const ValueId raised = builder_.apply(
        ShiftLeft, {builder_.reshape(words, {shape[0], shape[1], shape[2], 1, shape[3]}),
                    builder_.constant(Tensor::from_integers({DType::U32, {32 / bits, 1}}, shifts))});
    const ValueId top = builder_.cast(builder_.apply(And, {raised, word(~0U << (32 - bits))}), DType::I32);
    const ValueId codes = builder_.apply(Div, {top, builder_.scalar(DType::I32, 1 << (32 - bits))});
    return builder_.reshape(codes, {shape[0], shape[1], weights_.block(), shape[3]});
  }

  Builder& builder_;
  PackedWeights& weights_;
};

/// The view of a matmul's right operand as [depth, columns], if that is one large matrix of f32.
std::optional<View> large_matrix(const Graph& graph, const Command& command) {
  const auto* matmul = command.as<Matmul>();
  if (matmul == nullptr || graph.type(command.output()).elements() == 0) return std::nullopt;
  const TensorType& type = graph.type(command.inputs[1]);
  const int64_t rows = type.shape.end()[-2];
  const int64_t columns = type.shape.back();
  if (type.dtype != DType::F32 || type.elements() != rows * columns ||
      type.elements() < kLeastNarrowElements || std::min(rows, columns) < kShortScaleBlock)
    return std::nullopt;
  return matmul->transpose_b ? View{{columns, rows}, {1, columns}} : dense_view({rows, columns});
}

}  // namespace

Graph keep_narrow_weights(Graph graph, const kernel::Target& target, bool quantizes) {
  const Graph original = graph;
  const Uses uses(original);
  Builder builder(graph);
  QuantizedRows quantized_rows;
  const auto try_to_append = [&](const Command& command) {
    const std::optional<View> matrix = large_matrix(original, command);
    if (!matrix) return false;
    std::optional<Encoding> encoding = find_encoding(original, uses, command.inputs[1], *matrix);
    if (!encoding || encoding->block < kShortScaleBlock) return false;
    builder.set_sources(command.sources);
    PackedWeights weights(builder, target, *std::move(encoding));
    const Matmul& form = *command.as<Matmul>();
    if ((quantizes || form.may_quantize) && !form.transpose_a && suits_integer_product(weights)) {
      append_integer_product(builder, command, weights, quantized_rows);
    } else {
      FloatProduct(builder, weights).append(command);
    }
    return true;
  };
  for (Command& command : std::exchange(graph.commands, {})) {
    if (!try_to_append(command)) graph.commands.push_back(std::move(command));
  }
  return remove_dead(std::move(graph));
}

}  // namespace fg::passes
