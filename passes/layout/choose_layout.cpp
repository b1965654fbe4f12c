// Importers wrap each convolution and pool in transposes, because those commands work on channels-last data.
// This pass rewrites the commands in between to work on channels-last data too:
//
//   before:  conv -> to_first -> max -> to_last -> conv
//   after:   conv -> to_first -> to_last -> max -> to_first -> to_last -> conv
//
// Each adjacent pair of transposes then cancels in `compose_rasters`, which leaves conv -> max -> conv.
//
// The pass keeps no record of layouts. A value is channels-last when it is a view, with the right strides, of
// another value.
#include "passes/layout/choose_layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "passes/layout/movement.h"

namespace fg::passes {
namespace {

/// An image has at least a batch axis, a channel axis and one spatial axis.
constexpr int64_t kLeastRank = 3;

std::vector<int64_t> to_last_order(int64_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// The permutation back to channels-first. Entry `i` is also the channels-last number of channels-first axis
/// `i`.
std::vector<int64_t> to_first_order(int64_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Shape last_shape(Shape shape) {
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

/// An operand of lower rank first gains the leading axes that broadcasting would give it.
ValueId to_last(Builder& builder, ValueId value, int64_t rank) {
  Shape shape = builder.shape(value);
  if (shape.empty()) return value;
  shape.insert(shape.begin(), rank - std::ssize(shape), 1);
  return builder.transpose(builder.reshape(value, shape), to_last_order(rank));
}

ValueId to_first(Builder& builder, ValueId value) {
  return builder.transpose(value, to_first_order(builder.type(value).rank()));
}

/// The distance in memory, in elements, between the view's first element and its element number `position`.
int64_t distance_to(const View& view, int64_t position) {
  int64_t distance = 0;
  for (size_t axis = view.shape.size(); axis-- > 0; position /= view.shape[axis]) {
    distance += position % view.shape[axis] * view.strides[axis];
  }
  return std::abs(distance);
}

/// Whether `value`, whose shape is channels-first, is a view of data that is stored channels-last.
bool lies_channels_last(const Rewriter& rewriter, ValueId value, int64_t rank) {
  const Shape shape = rewriter.shape(value);
  const std::optional<Movement> movement = movement_of(rewriter, value);
  if (!movement || std::ssize(shape) != rank) return false;
  const Box& box = movement->raster.boxes.front();
  // With one channel or one pixel, the transpose shows only in the shapes.
  if (is_contiguous(movement->raster)) {
    const bool moves_nothing = shape[1] == 1 || dense_strides(shape)[1] == 1;
    return moves_nothing && rewriter.shape(movement->inputs[box.input]) == last_shape(shape);
  }
  // Otherwise the channels must be innermost: no other axis may step within the memory that the channels of
  // one pixel span.
  const View view = coalesced(box.view);
  const int64_t span = distance_to(view, (shape[1] - 1) * dense_strides(shape)[1]);
  int64_t elements_within = 1;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t step = std::abs(view.strides[axis]);
    if (step > 0 && step <= span) elements_within *= view.shape[axis];
  }
  return span > 0 && elements_within <= shape[1];
}

/// For each value, whether it reaches a convolution or a pool without passing through a matmul.
std::vector<bool> feeds_window(const Graph& graph) {
  std::vector<bool> feeds(graph.values.size());
  for (size_t index = graph.commands.size(); index-- > 0;) {
    const Command& command = graph.commands[index];
    if (command.as<Conv>() || command.as<Pool>()) {
      feeds[index_of(command.inputs.front())] = true;
    } else if (!command.as<Matmul>() && !command.as<Plugin>() && feeds[index_of(command.output())]) {
      for (const ValueId input : command.inputs) feeds[index_of(input)] = true;
    }
  }
  return feeds;
}

/// Whether to make the command channels-last. That is free if all its large operands are stored so. If only
/// some are, the others need a transpose, which is worthwhile only if a convolution or a pool follows.
bool pays(const Rewriter& rewriter, const Command& command, int64_t rank, bool window_follows) {
  const auto elements = [&](ValueId value) { return rewriter.graph().type(value).elements(); };
  std::vector<ValueId> operands = command.inputs;
  std::erase_if(operands, [&](ValueId value) { return rewriter.graph()[value].constant.has_value(); });
  if (command.as<Gather>()) {
    // A gather that enlarges an image, as in a resize, would leave more to be transposed after it.
    if (!window_follows && elements(command.output()) > elements(command.inputs.front())) return false;
    operands = {command.inputs.front()};
  }
  if (command.as<Elementwise>() && !operands.empty()) {
    const int64_t largest = elements(std::ranges::max(operands, {}, elements));
    std::erase_if(operands, [&](ValueId value) { return elements(value) < largest; });
  }
  const int64_t ready = std::ranges::count_if(
      operands, [&](ValueId value) { return lies_channels_last(rewriter, value, rank); });
  return ready > 0 && (ready == std::ssize(operands) || window_follows);
}

/// Makes a concat or a pad channels-last. It is composed with its transposes right here, because
/// `compose_rasters` would not do that if it had several readers.
std::optional<ValueId> move_boxes(Rewriter& rewriter, const Movement& original, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  const std::optional<Movement> outer = composed(transpose_raster(shape, to_last_order(rank)), original);
  if (!outer) return std::nullopt;
  const std::optional<Movement> moved = composed(*outer, [&](ValueId input) -> std::optional<Movement> {
    if (!lies_channels_last(rewriter, input, rank)) return std::nullopt;
    const ValueId stored = to_last(rewriter, input, rank);
    return Movement{transpose_raster(rewriter.shape(stored), to_first_order(rank)), {stored}};
  });
  if (!moved) return std::nullopt;
  return to_first(rewriter, build(rewriter, *moved, last_shape(shape)));
}

ValueId move_computation(Rewriter& rewriter, Command command, int64_t rank) {
  const std::vector<int64_t> new_axes = to_first_order(rank);
  if (auto* gather = std::get_if<Gather>(&command.op)) gather->axis = new_axes[gather->axis];
  if (auto* reduce = std::get_if<Reduce>(&command.op)) {
    for (int64_t& axis : reduce->axes) axis = new_axes[axis];
    std::ranges::sort(reduce->axes);
  }
  for (ValueId& input : command.inputs) input = to_last(rewriter, input, rank);
  return to_first(rewriter, rewriter.repeat(command, command.inputs));
}

std::optional<ValueId> move(Rewriter& rewriter, const Command& command, bool window_follows) {
  const TensorType type = rewriter.type(command.output());
  if (type.elements() == 0) return std::nullopt;
  const auto* raster = command.as<Raster>();
  if (raster != nullptr && raster->boxes.size() == 1) {
    // A slice or a shuffle of a channels-last view is composed with it, so that its readers see the layout.
    const std::optional<Movement> view =
        composed({*raster, command.inputs}, [&](ValueId input) { return movement_of(rewriter, input); });
    if (!view) return std::nullopt;
    return build(rewriter, *view, type.shape);
  }
  if (raster == nullptr && !command.as<Elementwise>() && !command.as<Reduce>() && !command.as<Gather>()) {
    return std::nullopt;
  }
  if (type.rank() < kLeastRank || !pays(rewriter, command, type.rank(), window_follows)) return std::nullopt;
  if (raster != nullptr) return move_boxes(rewriter, {*raster, command.inputs}, type.shape);
  return move_computation(rewriter, command, type.rank());
}

}  // namespace

Graph choose_layout(Graph graph) {
  const std::vector<bool> feeds = feeds_window(graph);
  if (std::ranges::find(feeds, true) == feeds.end()) return graph;
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Command& command) {
    return move(rewriter, command, feeds[index_of(command.output())]);
  });
}

}  // namespace fg::passes
