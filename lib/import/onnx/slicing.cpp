// Operators that cut tensors, join them, or add margins.
#include "import/onnx/slicing.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "import/onnx/operators.h"
#include "import/spans.h"

namespace fg::importer::onnx {
namespace {

/// A piece of length 0 adds nothing, so its other sizes need not match. An empty cache is often given so.
Outputs lower_concat(Node& node) {
  const Term first = node.input(0);
  const int64_t axis = resolve_axis(node.required<int64_t>("axis"), first.rank());
  std::vector<Term> pieces = node.inputs();
  std::erase_if(pieces, [&](Term piece) {
    return piece.dtype() == first.dtype() && piece.rank() == first.rank() && piece.length(axis) == 0;
  });
  return {pieces.empty() ? first : concat(pieces, axis)};
}

Sizes split_lengths(Node& node, const Size& size) {
  const int64_t count = node.output_count();
  if (const auto given = node.moved_sizes("split", 1, 13); given && !given->empty()) return *given;
  const bool may_be_uneven = node.opset() >= 18 && node.has_attribute("num_outputs");
  if (may_be_uneven && node.required<int64_t>("num_outputs") != count) {
    fail("num_outputs is not the number of outputs, {}", count);
  }
  Sizes parts(count, divide_up(size, count));
  if (may_be_uneven) parts.back() = size - parts.front() * (count - 1);
  return parts;
}

Outputs lower_split(Node& node) {
  const Term x = node.input(0);
  const int64_t axis = node.axis(0, x.rank());
  const Sizes parts = split_lengths(node, x.length(axis));
  expect_length(parts.size(), node.output_count(), "the split");
  const std::vector<Term> pieces = split(x, axis, parts);
  return {pieces.begin(), pieces.end()};
}

Outputs lower_slice(Node& node) {
  Term x = node.input(0);
  const auto bounds = [&](std::string_view name, size_t place) {
    return node.opset() < 10 ? integers(node.builder(), node.required<Shape>(name))
                             : node.list_of_integers(place);
  };
  const Term starts = bounds("starts", 1);
  const Term ends = bounds("ends", 2);
  const int64_t count = starts.elements();
  const Axes axes = resolve_axes(node.moved_list("axes", 3, 10).value_or(axis_range(0, count)), x.rank());
  const Shape steps = node.optional_known_integers(4).value_or(Shape(count, 1));
  expect_length(ends.elements(), count, "the ends");
  expect_length(axes.size(), count, "the axes");
  expect_length(steps.size(), count, "the steps");
  SizeEvaluator& sizes = node.sizes();
  for (int64_t i = 0; i < count; ++i) {
    const Term start = reshape(starts.with(sizes.entry(starts.id, i)), {});
    const Term end = reshape(ends.with(sizes.entry(ends.id, i)), {});
    if (node.is_data(start) || node.is_data(end)) {
      x = slice_from_data(sizes, x, {axes[i], start, end, steps[i], sizes.distance(start.id, end.id)});
    } else {
      x = slice(x, {{axes[i], node.size_of(start, "a start"), node.size_of(end, "an end"), steps[i]}});
    }
  }
  return {x};
}

/// Takes off the margins whose amounts are negative, and sets those amounts to zero.
Term crop_margins(Term x, Sizes& before, Sizes& after) {
  Tracer& tracer = *x.builder;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Size size = x.length(axis);
    // A margin that takes more than the whole axis takes the rest from the padding on the other side.
    for (const auto& [near, far] :
         {std::tie(before[axis], after[axis]), std::tie(after[axis], before[axis])}) {
      if (tracer.is_less(near, 0 - size)) far = far + std::exchange(near, 0 - size) + size;
    }
    const Size head = tracer.is_less(before[axis], 0) ? before[axis] : 0;
    const Size tail = tracer.is_less(after[axis], 0) ? after[axis] : 0;
    if (tracer.is_less(size + head + tail, 0))
      fail("negative pads take more than the {} elements of axis {}", x.size(axis), axis);
    x = slice(x, axis, 0 - head, size + head + tail);
    before[axis] = before[axis] - head;
    after[axis] = after[axis] - tail;
  }
  return x;
}

/// The element of an axis of `size` that the padding repeats at `position`.
int64_t padded_position(std::string_view mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

/// The same at run time, for an axis whose size or margins are open.
Term padded_positions(std::string_view mode, Term positions, const Size& size) {
  Tracer& tracer = *positions.builder;
  if (mode == "edge") return clamp(positions, 0.0, number(tracer, size - 1));
  // A remainder by 0 is 0, which is right for an axis of one element.
  const Term period = number(tracer, mode == "wrap" ? size : 2 * (size - 1));
  const Term phase = apply(Function::Mod, {positions, period});
  return select(phase < number(tracer, size), phase, period - phase);
}

Term pad_from_within(Term x, std::string_view mode, const Sizes& before, const Sizes& after) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const Size size = x.length(axis);
    if (size == 0) fail("axis {} is empty, so {} padding has nothing to repeat", axis, mode);
    const Size total = before[axis] + size + after[axis];
    if (!size.as_constant() || !before[axis].as_constant() || !after[axis].as_constant()) {
      const Term positions = iota(*x.builder, total) - number(*x.builder, before[axis]);
      x = gather(x, along(padded_positions(mode, positions, size), axis, x.rank()), axis);
      continue;
    }
    check_table_size(*total.as_constant());
    std::vector<int64_t> positions =
        axis_range(-*before[axis].as_constant(), *(size + after[axis]).as_constant());
    for (int64_t& position : positions) position = padded_position(mode, position, x.size(axis));
    x = take(x, axis, positions);
  }
  return x;
}

Term read_fill(Node& node, Term x) {
  if (node.opset() < 11) return scalar(x, node.real("value", 0));
  const std::optional<Term> fill = node.optional_input(2);
  return fill ? as_scalar(*fill, "the constant value") : scalar(x, 0);
}

Outputs lower_pad(Node& node) {
  const Term x = node.input(0);
  const Axes axes = resolve_axes(node.optional_known_integers(3).value_or(axis_range(0, x.rank())), x.rank());
  const Sizes pads = node.moved_sizes("pads", 1, 11).value_or(Sizes());
  expect_length(pads.size(), 2 * std::ssize(axes), "the pads");
  Sizes before(x.rank(), 0);
  Sizes after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  const Term kept = crop_margins(x, before, after);
  const Term fill = read_fill(node, x);
  const std::string mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  return {mode == "constant" ? pad(kept, before, after, fill) : pad_from_within(kept, mode, before, after)};
}

Outputs lower_center_crop_pad(Node& node) {
  const Term x = node.input(0);
  const Axes axes = resolve_axes(node.list("axes", axis_range(0, x.rank())), x.rank());
  const Shape wanted = node.known_integers(1);
  expect_length(wanted.size(), std::ssize(axes), "the shape");
  Sizes before(x.rank(), 0);
  Sizes after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = checked_sum(wanted[i], -x.size(axes[i]));
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  const Term kept = crop_margins(x, before, after);
  return {pad(kept, before, after, scalar(x, 0))};
}

constexpr Operator kOperators[] = {
    {"CenterCropPad", 18, lower_center_crop_pad, "Static: `shape`."},
    {"Concat", 4, lower_concat},
    {"Pad", 2, lower_pad, "Static: `axes`. Negative pads crop first."},
    {"Slice", 1, lower_slice, "Static: `axes` and `steps`."},
    {"Split", 2, lower_split},
};

}  // namespace

std::vector<Term> split(Term x, int64_t axis, const Sizes& parts) {
  Tracer& tracer = *x.builder;
  const Size size = x.length(axis);
  std::vector<Term> pieces;
  Size start;
  for (const Size& length : parts) {
    if (tracer.is_less(length, 0) || tracer.is_less(size - start, length)) break;
    pieces.push_back(slice(x, axis, start, length));
    start = start + length;
  }
  const Size total = std::accumulate(parts.begin(), parts.end(), Size());
  if (!tracer.is_made_equal(total, size) || pieces.size() != parts.size()) {
    fail("an axis of size {} does not split into {}", x.size(axis), to_string(tracer.example(parts)));
  }
  return pieces;
}

std::span<const Operator> slicing_operators() { return kOperators; }

}  // namespace fg::importer::onnx
