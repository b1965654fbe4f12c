// A model spells narrow weights in many ways, with reshapes, transposes and broadcasts between the steps of
//
//     weights = (cast(codes) - zeros) · scales
//
// This pass evaluates the codes, the zeros and the scales apart, each in the shape of the weights, and then
// finds the blocks in which the zeros and the scales do not change. It packs all three as panels, and spells
// the decoding again inside the matmul's plugin. The planner decodes a panel into scratch memory ahead of a
// GEMM, or in registers if there is only one row.
#include "passes/precision/narrow_weights.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "graph/uses.h"
#include "passes/layout/pack_weights.h"
#include "reference/reference.h"

namespace fg::passes {
namespace {

/// Smaller weights stay in the cache even as float32, where they need no decoding.
constexpr int64_t kLeastElements = 1 << 16;
/// With shorter blocks, the scales would take as much room as the codes.
constexpr int64_t kLeastBlock = 16;
constexpr int64_t kNibblesPerWord = 8;
/// No spelling of the decoding has this many steps.
constexpr int kMostSteps = 16;

/// The zeros and the scales are f32. Each has one element, or else the shape of the codes.
struct Encoding {
  Tensor codes;
  std::optional<Tensor> zeros;
  std::optional<Tensor> scales;
};

Tensor rearranged(const Tensor& tensor, const Raster& raster, const Shape& shape) {
  if (is_contiguous(raster) && element_count(shape) == tensor.type().elements())
    return tensor.reshaped(shape);
  return reference::evaluate_as({tensor.type().dtype, shape}, {raster}, {&tensor, 1});
}

class EncodingFinder {
 public:
  explicit EncodingFinder(const Graph& graph) : graph_(graph), uses_(graph) {}

  std::optional<Encoding> find(ValueId value, int steps = kMostSteps) const {
    const DType dtype = graph_.type(value).dtype;
    if (const std::optional<Tensor>& constant = graph_[value].constant) {
      const bool is_narrow = is_half(dtype) || dtype == DType::I8 || dtype == DType::U8;
      return is_narrow ? std::optional(Encoding{*constant}) : std::nullopt;
    }
    const Command* command = producer(value);
    if (command == nullptr || steps == 0) return std::nullopt;
    const auto* raster = command->as<Raster>();
    if ((raster == nullptr || command->inputs.size() != 1) && command->as<Elementwise>() == nullptr)
      return std::nullopt;
    std::optional<Encoding> found = find(command->inputs.front(), steps - 1);
    if (!found) return std::nullopt;
    if (raster == nullptr) return extended(*std::move(found), *command);
    if (graph_.type(value).elements() > found->codes.type().elements()) return std::nullopt;
    found->codes = rearranged(found->codes, *raster, graph_.shape(value));
    for (std::optional<Tensor>* part : {&found->zeros, &found->scales}) {
      if (*part && (*part)->type().elements() > 1) *part = rearranged(**part, *raster, graph_.shape(value));
    }
    return found;
  }

 private:
  const Command* producer(ValueId value) const {
    const std::optional<size_t> index = uses_.producer(value);
    return index ? &graph_.commands[*index] : nullptr;
  }

  std::optional<Encoding> extended(Encoding encoding, const Command& command) const {
    const Function function = command.as<Elementwise>()->function;
    const TensorType& type = graph_.type(command.output());
    const bool is_integer_codes = is_integer(encoding.codes.type().dtype);
    if (encoding.scales || type.shape != encoding.codes.type().shape) return std::nullopt;
    // An i32 holds every difference of two codes, and so does an f32.
    const bool is_exact = type.dtype == DType::F32 || (type.dtype == DType::I32 && is_integer_codes);
    if (function == Function::Cast) {
      const bool keeps_zeros = type.dtype == DType::F32 || !encoding.zeros;
      return is_exact && keeps_zeros ? std::optional(encoding) : std::nullopt;
    }
    const bool subtracts = function == Function::Sub && is_exact && !encoding.zeros;
    if (!is_integer_codes || (!subtracts && (function != Function::Mul || type.dtype != DType::F32)))
      return std::nullopt;
    std::optional<Tensor> numbers = evaluate(command.inputs[1], kMostSteps);
    if (!numbers) return std::nullopt;
    if (type.dtype == DType::I32) {
      const auto is_code = [](int32_t number) { return number >= INT8_MIN && number <= UINT8_MAX; };
      if (!std::ranges::all_of(numbers->as<int32_t>(), is_code)) return std::nullopt;
      numbers = reference::evaluate_as({DType::F32, numbers->type().shape}, {Elementwise{Function::Cast}},
                                       {&*numbers, 1});
    }
    if (numbers->type().elements() > 1)
      numbers =
          rearranged(*numbers, view_raster(broadcast_view(numbers->type().shape, type.shape)), type.shape);
    (subtracts ? encoding.zeros : encoding.scales) = numbers;
    return encoding;
  }

  /// The value, if it is a constant that has only been cast or rearranged.
  std::optional<Tensor> evaluate(ValueId value, int steps) const {
    const Command* command = producer(value);
    if (command == nullptr) return graph_[value].constant;
    if (steps == 0 || command->inputs.size() != 1 || (!command->as<Raster>() && !command->as<Elementwise>()))
      return std::nullopt;
    const std::optional<Tensor> operand = evaluate(command->inputs.front(), steps - 1);
    return operand ? std::optional(reference::evaluate(graph_, *command, {&*operand, 1}).front())
                   : std::nullopt;
  }

  const Graph& graph_;
  Uses uses_;
};

/// The length of the runs of rows in which the numbers do not change, given that it divides `block`.
/// `matrix` reads them as [depth, columns].
int64_t block_of(const std::optional<Tensor>& numbers, const View& matrix, int64_t block) {
  if (!numbers || numbers->type().elements() == 1) return block;
  const std::span<const uint32_t> bits = numbers->as<uint32_t>();
  const int64_t depth = matrix.shape[0];
  const int64_t columns = matrix.shape[1];
  // The rows are compared in the order in which they lie in memory.
  std::vector<uint32_t> changes(depth);
  if (matrix.strides[0] == 1) {
    for (const uint32_t* column = bits.data(); column < bits.data() + bits.size(); column += depth) {
      for (int64_t row = 1; row < depth; ++row) changes[row] |= column[row] ^ column[row - 1];
    }
  } else {
    for (int64_t row = 1; row < depth; ++row)
      changes[row] =
          std::ranges::equal(bits.subspan(row * columns, columns), bits.subspan((row - 1) * columns, columns))
              ? 0
              : 1;
  }
  for (int64_t row = 1; row < depth; ++row) block = changes[row] != 0 ? std::gcd(block, row) : block;
  return block;
}

/// What makes each code a number from 0 to 15, if something does.
std::optional<int> nibble_offset(const Tensor& codes) {
  const int offset = codes.type().dtype == DType::I8 ? 8 : 0;
  uint8_t all_bits = 0;
  for (const uint8_t code : codes.as<uint8_t>()) all_bits |= static_cast<uint8_t>(code + offset);
  return all_bits < 16 ? std::optional(offset) : std::nullopt;
}

/// Each word holds the codes of eight rows, the first in its low bits. The words are in the order of the
/// codes.
Tensor nibble_words(const Tensor& codes, const View& matrix, int offset) {
  Tensor words({DType::U32, {codes.type().elements() / kNibblesPerWord}});
  const int64_t stride = matrix.strides[0];
  const uint8_t* group = codes.as<uint8_t>().data();
  for (std::span<uint32_t> rest = words.writable<uint32_t>(); !rest.empty(); rest = rest.subspan(stride)) {
    for (int64_t index = 0; index < stride; ++index) {
      uint32_t word = 0;
      for (int64_t part = 0; part < kNibblesPerWord; ++part)
        word |= uint32_t{static_cast<uint8_t>(group[index + part * stride] + offset)} << (4 * part);
      rest[index] = word;
    }
    group += kNibblesPerWord * stride;
  }
  return words;
}

/// Appends one matmul's plugin. Constants are packed first, outside it.
class NarrowProduct {
 public:
  NarrowProduct(Builder& builder, const kernel::Target& target, Encoding encoding, View matrix, int64_t block)
      : builder_(builder),
        target_(target),
        encoding_(std::move(encoding)),
        matrix_(std::move(matrix)),
        block_(block) {}

  void append(const Command& product) {
    const bool has_codes = is_integer(encoding_.codes.type().dtype);
    const std::optional<int> offset =
        has_codes && block_ % kNibblesPerWord == 0 ? nibble_offset(encoding_.codes) : std::nullopt;
    const Panels codes = offset ? pack_nibbles(*offset) : panels_of(encoding_.codes, matrix_);
    const Panels zeros = per_block(encoding_.zeros);
    const Panels scales = per_block(encoding_.scales);
    const ValueId shifts = builder_.constant(
        Tensor::from_integers({DType::U32, {kNibblesPerWord, 1}}, {{0, 4, 8, 12, 16, 20, 24, 28}}));

    const size_t first = builder_.graph().commands.size();
    const int64_t blocks = matrix_.shape[0] / block_;
    const int64_t columns = matrix_.shape[1];
    ValueId weights = builder_.reshape(unpack(builder_, codes, false),
                                       {blocks, offset ? block_ / kNibblesPerWord : block_, 1, columns});
    if (offset) {
      weights = builder_.apply(Function::ShiftRight, {weights, shifts});
      weights = builder_.cast(builder_.apply(Function::And, {weights, builder_.scalar(DType::U32, 15)}),
                              DType::I32);
      if (*offset != 0)
        weights = builder_.apply(Function::Sub, {weights, builder_.scalar(DType::I32, *offset)});
    }
    weights = builder_.cast(weights, DType::F32);
    const auto apply = [&](Function function, const std::optional<Tensor>& numbers, const Panels& panels) {
      if (!numbers) return;
      const ValueId operand =
          panels.empty() ? builder_.constant(numbers->reshaped({}))
                         : builder_.reshape(unpack(builder_, panels, false), {blocks, 1, 1, columns});
      weights = builder_.apply(function, {weights, operand});
    };
    apply(Function::Sub, encoding_.zeros, zeros);
    apply(Function::Mul, encoding_.scales, scales);
    const ValueId result = builder_.add(Matmul{.transpose_a = product.as<Matmul>()->transpose_a},
                                        {product.inputs[0], builder_.reshape(weights, matrix_.shape)});
    if (builder_.shape(result) != builder_.shape(product.output()))
      builder_.reshape(result, builder_.shape(product.output()));
    enclose(builder_.graph(), first, product.output());
  }

 private:
  /// The panels are evaluated at once, so that what they were made from can be freed.
  Panels panels_of(const Tensor& tensor, const View& matrix) {
    const View batch{{1, matrix.shape[0], matrix.shape[1]}, {0, matrix.strides[0], matrix.strides[1]}};
    Panels panels;
    for (const View& view : panel_views(batch, 1, target_))
      panels.push_back(builder_.constant(rearranged(tensor, view_raster(view), view.shape)));
    return panels;
  }

  Panels pack_nibbles(int offset) {
    View words = matrix_;
    words.shape[0] /= kNibblesPerWord;
    if (words.strides[0] == 1) words.strides[1] /= kNibblesPerWord;
    return panels_of(nibble_words(encoding_.codes, matrix_, offset), words);
  }

  Panels per_block(const std::optional<Tensor>& numbers) {
    if (!numbers || numbers->type().elements() == 1) return {};
    View firsts = matrix_;
    firsts.shape[0] /= block_;
    firsts.strides[0] *= block_;
    return panels_of(*numbers, firsts);
  }

  Builder& builder_;
  const kernel::Target& target_;
  Encoding encoding_;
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
  const EncodingFinder finder(original);
  Builder builder(graph);
  for (Command& command : std::exchange(graph.commands, {})) {
    const std::optional<View> matrix = large_matrix(graph, command);
    std::optional<Encoding> encoding = matrix ? finder.find(command.inputs[1]) : std::nullopt;
    const int64_t block = matrix && encoding ? block_of(encoding->scales, *matrix,
                                                        block_of(encoding->zeros, *matrix, matrix->shape[0]))
                                             : 0;
    if (matrix && encoding && block >= kLeastBlock) {
      builder.set_sources(command.sources);
      NarrowProduct(builder, target, *std::move(encoding), *matrix, block).append(command);
    } else {
      graph.commands.push_back(std::move(command));
    }
  }
  return remove_dead(std::move(graph));
}

}  // namespace fg::passes
