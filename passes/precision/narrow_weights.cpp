// The codes, the zeros and the scales of narrow weights are each packed as panels, and the decoding is
// spelled again inside the matmul's plugin. The planner decodes a panel into scratch memory ahead of a GEMM,
// or in registers if there is only one row.
#include "passes/precision/narrow_weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "passes/layout/pack_weights.h"
#include "passes/precision/encoding.h"

namespace fg::passes {
namespace {

using enum Function;

/// Smaller weights stay in the cache even as float32, where they need no decoding.
constexpr int64_t kLeastElements = 1 << 16;
/// With shorter blocks, the scales would take as much room as the codes.
constexpr int64_t kLeastBlock = 16;
constexpr int64_t kNibblesPerWord = 8;

/// If the codes less `middle` all fit in that many signed bits, gives those differences as i8.
std::optional<Tensor> centred(const Tensor& codes, int middle, int bits) {
  const bool is_signed = codes.type().dtype == DType::I8;
  Tensor result({DType::I8, codes.type().shape});
  const std::span<const uint8_t> from = codes.as<uint8_t>();
  const std::span<int8_t> to = result.writable<int8_t>();
  unsigned outside = 0;
  for (size_t index = 0; index < from.size(); ++index) {
    const int difference = (is_signed ? static_cast<int8_t>(from[index]) : from[index]) - middle;
    outside |= static_cast<unsigned>(difference + (1 << (bits - 1))) >> bits;
    to[index] = static_cast<int8_t>(difference);
  }
  return outside == 0 ? std::optional(result) : std::nullopt;
}

/// Makes the codes signed numbers of that many bits if it can, and drops a zero that they all share.
/// Otherwise the number that it has taken from the codes must be added back.
std::optional<int> make_signed(Encoding& encoding, int bits) {
  const bool has_one_zero = encoding.zeros && encoding.zeros->type().elements() == 1;
  const double zero = has_one_zero ? encoding.zeros->to_doubles().front() : 0;
  if (has_one_zero && zero == std::trunc(zero) && std::abs(zero) <= UINT8_MAX) {
    if (std::optional<Tensor> codes = centred(encoding.codes, static_cast<int>(zero), bits)) {
      encoding = {*std::move(codes), std::nullopt, encoding.scales};
      return 0;
    }
  }
  const int middle = encoding.codes.type().dtype == DType::I8 ? 0 : 1 << (bits - 1);
  std::optional<Tensor> codes = centred(encoding.codes, middle, bits);
  if (!codes) return std::nullopt;
  encoding.codes = *std::move(codes);
  return middle;
}

/// Each word holds the codes of eight rows, the first in its low bits. The words are in the order of the
/// codes.
Tensor nibble_words(const Tensor& codes, const View& matrix) {
  Tensor words({DType::U32, {codes.type().elements() / kNibblesPerWord}});
  const int64_t stride = matrix.strides[0];
  const uint8_t* group = codes.as<uint8_t>().data();
  for (std::span<uint32_t> rest = words.writable<uint32_t>(); !rest.empty(); rest = rest.subspan(stride)) {
    for (int64_t index = 0; index < stride; ++index) {
      uint32_t word = 0;
      for (int64_t part = 0; part < kNibblesPerWord; ++part)
        word |= (group[index + part * stride] & 15U) << (4 * part);
      rest[index] = word;
    }
    group += kNibblesPerWord * stride;
  }
  return words;
}

/// Appends one matmul's plugin. Each run of equal panels is decoded as [panel, block, row of the block,
/// column], which is the order in which its codes lie in memory.
class NarrowProduct {
 public:
  NarrowProduct(Builder& builder, const kernel::Target& target, Encoding encoding, View matrix, int64_t block)
      : builder_(builder),
        target_(target),
        encoding_(std::move(encoding)),
        matrix_(std::move(matrix)),
        block_(block) {
    if (!is_integer(encoding_.codes.type().dtype)) return;
    std::optional<int> middle = block_ % kNibblesPerWord == 0 ? make_signed(encoding_, 4) : std::nullopt;
    if (middle) {
      encoding_.codes = nibble_words(encoding_.codes, matrix_);
    } else {
      middle = make_signed(encoding_, 8);
    }
    middle_ = middle.value_or(0);
  }

  void append(const Command& product) {
    const size_t first = builder_.graph().commands.size();
    const ValueId a = product.inputs[0];
    const Shape shape = builder_.shape(product.output());
    ValueId result{};
    if (encoding_.scales && element_count(shape) == matrix_.shape[1]) {
      result = multiply_one_row(a);
    } else {
      const Matmul form{.transpose_a = product.as<Matmul>()->transpose_a};
      result = builder_.add(form, {a, weights()});
    }
    if (builder_.shape(result) != shape) builder_.reshape(result, shape);
    enclose(builder_.graph(), first, product.output());
  }

 private:
  int64_t blocks() const { return matrix_.shape[0] / block_; }
  size_t runs() const { return panel_views({{1, 1, matrix_.shape[1]}, {0, 0, 1}}, 1, target_).size(); }

  ValueId weights() {
    Panels panels;
    for (size_t run = 0; run < runs(); ++run) {
      const ValueId reals = with_blocks(Mul, unscaled(run), encoding_.scales, run);
      const Shape shape = builder_.shape(reals);
      panels.push_back(builder_.reshape(reals, {shape[0], 1, matrix_.shape[0], shape[3], 1}));
    }
    return builder_.reshape(unpack(builder_, panels, false), matrix_.shape);
  }

  /// For one row, it is cheaper to scale the sum of each block than each of its weights.
  ValueId multiply_one_row(ValueId row) {
    std::vector<ValueId> parts;
    for (size_t run = 0; run < runs(); ++run) {
      const ValueId pieces = builder_.reshape(row, {blocks(), 1, block_});
      const ValueId sums = builder_.add(Matmul{}, {pieces, unscaled(run)});
      const ValueId totals =
          builder_.add(Reduce{Reducer::Sum, {1}}, {with_blocks(Mul, sums, encoding_.scales, run)});
      parts.push_back(builder_.reshape(totals, {builder_.type(totals).elements()}));
    }
    return parts.size() == 1 ? parts.front() : builder_.concat(parts, 0);
  }

  /// Packs one run of the panels of a tensor that `matrix` reads.
  ValueId packed(const Tensor& tensor, const View& matrix, size_t run) {
    const View batch{{1, matrix.shape[0], matrix.shape[1]}, {0, matrix.strides[0], matrix.strides[1]}};
    const View view = panel_views(batch, 1, target_)[run];
    const Shape shape{view.shape[0], blocks(), matrix.shape[0] / blocks(), view.shape[3]};
    return builder_.constant(rearranged(tensor, view_raster(view), shape));
  }

  /// The codes less their zeros, as f32.
  ValueId unscaled(size_t run) {
    const bool are_nibbles = encoding_.codes.type().dtype == DType::U32;
    ValueId codes =
        builder_.cast(are_nibbles ? nibbles(run) : packed(encoding_.codes, matrix_, run), DType::F32);
    if (middle_ != 0) codes = builder_.apply(Add, {codes, builder_.scalar(DType::F32, middle_)});
    return with_blocks(Sub, codes, encoding_.zeros, run);
  }

  /// Each nibble is moved to the top of its word, and comes back down with its sign. The mask and the
  /// division together compile to one arithmetic shift.
  ValueId nibbles(size_t run) {
    View view = matrix_;
    view.shape[0] /= kNibblesPerWord;
    if (view.strides[0] == 1) view.strides[1] /= kNibblesPerWord;
    const ValueId words = packed(encoding_.codes, view, run);
    const Shape shape = builder_.shape(words);
    const Tensor shifts =
        Tensor::from_integers({DType::U32, {kNibblesPerWord, 1}}, {{28, 24, 20, 16, 12, 8, 4, 0}});
    const ValueId raised = builder_.apply(
        ShiftLeft,
        {builder_.reshape(words, {shape[0], shape[1], shape[2], 1, shape[3]}), builder_.constant(shifts)});
    const ValueId top = builder_.apply(And, {raised, builder_.scalar(DType::U32, 0xf0000000)});
    const ValueId codes =
        builder_.apply(Div, {builder_.cast(top, DType::I32), builder_.scalar(DType::I32, 1 << 28)});
    return builder_.reshape(codes, {shape[0], shape[1], block_, shape[3]});
  }

  /// Applies the function to the value and to the number of each block, if there are any.
  ValueId with_blocks(Function function, ValueId value, const std::optional<Tensor>& numbers, size_t run) {
    if (!numbers) return value;
    const View firsts{{blocks(), matrix_.shape[1]}, {matrix_.strides[0] * block_, matrix_.strides[1]}};
    const bool is_uniform = numbers->type().elements() == 1;
    return builder_.apply(function, {value, is_uniform ? builder_.constant(numbers->reshaped({}))
                                                       : packed(*numbers, firsts, run)});
  }

  Builder& builder_;
  const kernel::Target& target_;
  /// Its integer codes are signed, and are words of u32 if they have 4 bits.
  Encoding encoding_;
  /// What was taken from each code to make it signed.
  int middle_ = 0;
  View matrix_;
  int64_t block_;
};

/// The view of a matmul's right operand as [depth, columns], if that is one large matrix of f32.
std::optional<View> large_matrix(const Graph& graph, const Command& command) {
  const auto* matmul = command.as<Matmul>();
  if (matmul == nullptr) return std::nullopt;
  const TensorType& type = graph.type(command.inputs[1]);
  const int64_t rows = type.shape.end()[-2];
  const int64_t columns = type.shape.back();
  if (type.dtype != DType::F32 || type.elements() != rows * columns || type.elements() < kLeastElements ||
      std::min(rows, columns) < kLeastBlock)
    return std::nullopt;
  return matmul->transpose_b ? View{{columns, rows}, {1, columns}} : dense_view({rows, columns});
}

}  // namespace

Graph keep_narrow_weights(Graph graph, const kernel::Target& target) {
  const Graph original = graph;
  const Uses uses(original);
  Builder builder(graph);
  const auto try_to_append = [&](const Command& command) {
    const std::optional<View> matrix = large_matrix(original, command);
    if (!matrix) return false;
    std::optional<Encoding> encoding = find_encoding(original, uses, command.inputs[1]);
    const int64_t block = encoding ? block_size(*encoding, *matrix) : 0;
    if (!encoding || block < kLeastBlock) return false;
    builder.set_sources(command.sources);
    NarrowProduct(builder, target, *std::move(encoding), *matrix, block).append(command);
    return true;
  };
  for (Command& command : std::exchange(graph.commands, {})) {
    if (!try_to_append(command)) graph.commands.push_back(std::move(command));
  }
  return remove_dead(std::move(graph));
}

}  // namespace fg::passes
