#include "planner/lower/accumulations.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "planner/lower/accumulation_levels.h"

namespace fg::planner {
namespace {

/// At most this many heads of queries usually share a head of keys.
constexpr int64_t kFewRows = 8;
constexpr int64_t kMostTinySide = 4;
/// Tiles divide the depth of a matmul that is this deep, if it has at most this many results.
constexpr int64_t kLeastDividedDepth = 16384;
constexpr int64_t kFewResults = 16384;
/// Likewise they divide the rows of a reduction that is this tall, if it has at most this many columns.
constexpr int64_t kLeastTallRows = 512;
constexpr int64_t kFewColumns = 1024;

/// Prepares a GEMM of narrow types, which multiplies 32-bit words of `word` elements each. The depth axis is
/// split into words. B, of shape `[.., depth, columns]`, is read through a copy of shape `[.., depth / word,
/// columns, word]`, in which the elements of each word are adjacent.
void read_in_words(DataflowBuilder& builder, Terms& terms, int64_t word) {
  Edge& b = terms.operands.back();
  TensorType type = builder.type(b.node);
  const int64_t columns = type.shape.back();
  const View words{{type.elements() / (word * columns), columns, word}, {word * columns, 1, columns}};
  type.shape.back() *= word;
  type.shape[type.rank() - 2] /= word;
  b.node = builder.add(Copy{}, type, {{b.node, words}});
  for (int64_t& stride : b.view.strides) stride *= stride < columns ? word : 1;
  for (Edge& edge : terms.operands) {
    edge.inner.back() *= word;
    edge.inner.push_back(1);
  }
  terms.extents.back() /= word;
  terms.extents.push_back(word);
}

/// Sums the products in a GEMM, if `terms` asks for one and their types allow it.
NodeId accumulate_products(DataflowBuilder& builder, Terms terms, const TensorType& type,
                           const Target& target) {
  const TensorType b = builder.type(terms.operands.back().node);
  const bool widens = b.dtype != type.dtype;
  const bool suits =
      widens ? b.elements() > 0 && terms.extents.back() % word_elements(b.dtype) == 0 : is_float(type.dtype);
  terms.on_gemm &= target.has_gemm && suits;
  if (terms.on_gemm && widens) read_in_words(builder, terms, word_elements(b.dtype));
  return accumulate_in_levels(builder, std::move(terms), type);
}

/// Lowers ArgMax or ArgMin to two reductions: one finds the extreme value, and one finds the first position
/// that holds it.
NodeId lower_arg_reduce(DataflowBuilder& builder, const Reduce& reduce, NodeId input,
                        const TensorType& type) {
  const TensorType from = builder.type(input);
  const TensorType flags{DType::Bool, from.shape};
  const Reducer extreme = reduce.reducer == Reducer::ArgMax ? Reducer::Max : Reducer::Min;
  const NodeId best = lower_reduce(builder, {extreme, reduce.axes}, input, {from.dtype, type.shape});
  NodeId found = builder.apply(Function::Equal, {input, best}, flags);
  if (is_float(from.dtype))
    found = builder.apply(Function::Or, {found, builder.apply(Function::IsNan, {input}, flags)}, flags);
  Shape along(from.shape.size(), 1);
  along[reduce.axes.front()] = from.shape[reduce.axes.front()];
  // Narrow lanes halve the work.
  const DType dtype = element_count(along) <= std::numeric_limits<int32_t>::max() ? DType::I32 : type.dtype;
  const NodeId position = builder.cast(builder.add(Iota{}, {type.dtype, along}), dtype);
  const NodeId nowhere = builder.literal(identity_of(Reducer::Min, dtype), dtype);
  const NodeId candidates = builder.apply(Function::Select, {found, position, nowhere}, {dtype, from.shape});
  return builder.cast(lower_reduce(builder, {Reducer::Min, reduce.axes}, candidates, {dtype, type.shape}),
                      type.dtype);
}

NodeId swap_last_axes(DataflowBuilder& builder, NodeId matrix) {
  View view = dense_view(builder.type(matrix).shape);
  std::iter_swap(view.shape.end() - 2, view.shape.end() - 1);
  std::iter_swap(view.strides.end() - 2, view.strides.end() - 1);
  return builder.copy(matrix, view);
}

/// Whether the node is f32, and is computed element by element from a conversion, or is one matrix that only
/// rearranges an argument.
bool is_streamed(const Dataflow& flow, NodeId id) {
  const TensorType& type = flow[id].type;
  if (type.dtype != DType::F32) return false;
  bool is_view = type.elements() == type.shape.end()[-2] * type.shape.back();
  for (; !flow[id].is(Function::Cast); id = flow[id].operands.front().node) {
    if (flow[id].operands.empty()) return is_view;
    if (flow[id].as<Accumulation>() != nullptr) return false;
    is_view &= flow[id].is_view();
  }
  return true;
}

/// Whether the node is f32, and masks the padding of an argument, as attention does with a cache of values.
bool is_masked_argument(const Dataflow& flow, NodeId id) {
  if (flow[id].type.dtype != DType::F32) return false;
  bool is_masked = false;
  while (flow[id].as<Copy>() != nullptr || flow[id].is(Function::Cast) ||
         (flow[id].is(Function::Select) && flow[flow[id].operands[0].node].as<OpenSize>() != nullptr)) {
    is_masked |= flow[id].is(Function::Select);
    id = flow[id].operands[flow[id].is(Function::Select) ? 1 : 0].node;
  }
  return is_masked && flow[id].as<Argument>() != nullptr;
}

bool only_rearranges_argument(const Dataflow& flow, NodeId id) {
  while (flow[id].as<Copy>() != nullptr) id = flow[id].operands.front().node;
  return flow[id].as<Argument>() != nullptr;
}

enum class MatmulForm : uint8_t {
  Gemm,
  DeepGemm,  ///< It has so few results that its tiles divide the depth.
  Loop,
  Bytes,      ///< A loop over words of bytes.
  OverCache,  ///< A loop whose tiles divide the depth.
};

/// The operands have had their axes swapped if the matmul transposes them.
MatmulForm choose_form(const Dataflow& flow, const Matmul& matmul, NodeId a, NodeId b, const Shape& result) {
  if (matmul.widens && flow[b].type.dtype == DType::U32) return MatmulForm::Bytes;
  const Shape& shape = flow[b].type.shape;
  const int64_t matrices = element_count({shape.begin(), shape.end() - 2});
  const int64_t uses = element_count(result) / (matrices * shape.back());
  // A GEMM would have to copy a masked B first, which takes longer than a few rows do.
  if (uses <= kFewRows && is_masked_argument(flow, b)) return MatmulForm::OverCache;
  // If each element of B is used once, a GEMM has nothing to reuse. A loop can prefetch B, and decode it in
  // registers.
  if (uses == 1 && is_streamed(flow, b)) return MatmulForm::Loop;
  // A GEMM's lanes run along the columns of B. Dot products do better than one column, or than packing B for
  // one row.
  if (result.back() == 1 || (matmul.transpose_b && result.end()[-2] == 1)) return MatmulForm::Loop;
  // A tiny matrix, such as a rotation of points, would leave most of a GEMM's lanes empty.
  const bool is_tiny =
      !matmul.widens && matrices == 1 && std::max(shape.end()[-2], shape.back()) <= kMostTinySide;
  if (is_tiny) return MatmulForm::Loop;
  const bool is_deep = !matmul.widens && shape.end()[-2] >= kLeastDividedDepth &&
                       element_count(result) <= kFewResults && only_rearranges_argument(flow, a) &&
                       only_rearranges_argument(flow, b);
  return is_deep ? MatmulForm::DeepGemm : MatmulForm::Gemm;
}

/// Returns the edge by which a product of shape `result` reads `matrix`. `summed` is the axis that the
/// product sums over, as a negative index from the end.
Edge matrix_edge(const DataflowBuilder& builder, NodeId matrix, const Shape& result, int64_t summed) {
  Edge edge{matrix, broadcast_view(builder.type(matrix).shape, result)};
  edge.inner = {std::exchange(*(edge.view.strides.end() + summed), 0)};
  return edge;
}

/// Reads the windows of `image`, for a result of shape `[N, spatial.., C]`. The padding is made in scratch.
Edge window_edge(DataflowBuilder& builder, NodeId image, const Window& window, Reducer reducer,
                 const Shape& result) {
  const auto spatial = [](Shape amounts) {
    amounts.insert(amounts.begin(), 0);
    amounts.push_back(0);
    return amounts;
  };
  const TensorType type = builder.type(image);
  const Raster pad = pad_raster(type.shape, spatial(window.pad_before), spatial(window.pad_after));
  if (pad.frame != type.shape && !pad.boxes.empty()) {
    const NodeId fill = builder.literal(identity_of(reducer, type.dtype), type.dtype);
    image = builder.raster(pad, {image, fill}, {type.dtype, pad.frame});
    builder.flow[image].placement = Placement::Tile;
  }
  Edge edge{image, {result, dense_strides(pad.frame)}};
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    edge.inner.push_back(edge.view.strides[axis + 1] * window.dilations[axis]);
    edge.view.strides[axis + 1] *= window.strides[axis];
  }
  return edge;
}

/// Replaces the last axis of `view` by two.
void split_last_axis(View& view, int64_t groups, int64_t group_stride, int64_t inner_stride) {
  const int64_t inner = view.shape.back() / groups;
  view.shape.back() = groups;
  view.strides.back() = group_stride;
  view.shape.push_back(inner);
  view.strides.push_back(inner_stride);
}

}  // namespace

NodeId lower_reduce(DataflowBuilder& builder, const Reduce& reduce, NodeId input, const TensorType& type) {
  if (reduce.reducer == Reducer::ArgMax || reduce.reducer == Reducer::ArgMin)
    return lower_arg_reduce(builder, reduce, input, type);
  const Shape from = builder.type(input).shape;
  Edge edge{input, {type.shape, dense_strides(from)}};
  Shape extents;
  for (const int64_t axis : reduce.axes) {
    extents.push_back(from[axis]);
    edge.inner.push_back(edge.view.strides[axis]);
  }
  // Tiles of a few columns each would all walk through the whole of a tall argument, as in a global pool.
  const bool is_tall = type.elements() > 1 && type.elements() == type.shape.back() &&
                       type.elements() <= kFewColumns && element_count(extents) >= kLeastTallRows &&
                       only_rearranges_argument(builder.flow, input);
  return accumulate_in_levels(
      builder,
      {.reducer = reduce.reducer, .extents = extents, .operands = {edge}, .splits_among_threads = is_tall},
      type);
}

NodeId lower_matmul(DataflowBuilder& builder, const Matmul& matmul, NodeId a, NodeId b,
                    const TensorType& type, const Target& target) {
  if (matmul.transpose_a) a = swap_last_axes(builder, a);
  if (matmul.transpose_b) b = swap_last_axes(builder, b);
  const MatmulForm form = choose_form(builder.flow, matmul, a, b, type.shape);
  return accumulate_products(
      builder,
      {.extents = {builder.type(a).shape.back()},
       .operands = {matrix_edge(builder, a, type.shape, -1), matrix_edge(builder, b, type.shape, -2)},
       .on_gemm = form == MatmulForm::Gemm || form == MatmulForm::DeepGemm,
       .of_bytes = form == MatmulForm::Bytes,
       .splits_among_threads = form == MatmulForm::OverCache || form == MatmulForm::DeepGemm,
       .may_pair = matmul.may_pair},
      type, target);
}

NodeId lower_conv(DataflowBuilder& builder, const Conv& conv, NodeId image, NodeId weights,
                  const TensorType& type, const Target& target) {
  Shape extents = builder.type(weights).shape;
  Edge filter{weights, broadcast_view({}, type.shape), dense_strides(extents)};
  extents.pop_back();
  filter.inner.pop_back();
  Edge pixels = window_edge(builder, image, conv.window, Reducer::Sum, type.shape);
  pixels.inner.push_back(1);
  const int64_t group_inputs = extents.back();
  split_last_axis(pixels.view, conv.groups, group_inputs, 0);
  split_last_axis(filter.view, conv.groups, type.shape.back() / conv.groups, 1);

  const bool is_depthwise = group_inputs == 1 && (conv.groups > 1 || type.shape.back() == 1);
  const Terms terms{.extents = extents,
                    .operands = {pixels, filter},
                    .on_gemm = !is_depthwise,
                    .may_pair = conv.may_pair,
                    .slides = is_depthwise};
  // Groups are an axis of a GEMM's result, so that tiles hold whole groups.
  const TensorType result{type.dtype, conv.groups > 1 && !is_depthwise ? pixels.view.shape : type.shape};
  const NodeId sums = accumulate_products(builder, terms, result, target);
  return result == type ? sums : builder.copy(sums, dense_view(type.shape));
}

NodeId lower_pool(DataflowBuilder& builder, const Pool& pool, NodeId image, const TensorType& type) {
  const Edge pixels = window_edge(builder, image, pool.window, pool.reducer, type.shape);
  return accumulate_in_levels(builder, {pool.reducer, pool.window.size, {pixels}}, type);
}

}  // namespace fg::planner
