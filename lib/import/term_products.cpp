// The terms whose elements each depend on many others: reductions, products, windows and lookups.
#include <algorithm>
#include <array>

#include "graph/identities.h"
#include "import/half_precision.h"
#include "import/open/axes.h"
#include "import/term.h"
#include "support/error.h"

namespace fg::importer {
namespace {

Term identity_for(Reducer reducer, Term x) { return scalar(x, identity_number(reducer)); }

Term reduce_at_once(Reducer reducer, Term x, const Axes& axes) {
  if (axes.empty()) return x;
  const ValueId result = x.builder->add(Reduce{reducer, axes}, {x.id});
  if (!x.is_open()) return x.with(result);
  Layout layout = x.layout();
  for (const int64_t axis : axes) layout[axis] = {1};
  return with_layout(x, result, layout);
}

/// Each part of the axis is masked and reduced by a command of its own, whose loop can then stop at its size.
Term reduce_open_axis(Reducer reducer, Term x, int64_t axis) {
  if (reducer == Reducer::ArgMax || reducer == Reducer::ArgMin) x = compacted(x, axis);
  const Parts parts = x.layout()[axis];
  const Sizes before = lengths(x, 0, axis);
  const Sizes after = lengths(x, axis + 1, x.rank());
  x = reshape(x, chained({before, parts, after}));
  for (int64_t part = axis + std::ssize(parts); part-- > axis;)
    x = reduce_at_once(reducer, masked(x, part, identity_for(reducer, x)), {part});
  return reshape(x, chained({before, {1}, after}));
}

/// Makes the padding of an image's open axes what a window takes its own padding to be, and gives the layout
/// of the window's results, with the image's channels.
Layout prepare_window(Term& image, const Window& window, Reducer reducer) {
  if (std::ssize(window.size) != image.rank() - 2) fail("the window does not have the image's rank");
  Layout layout = image.layout();
  for (int64_t axis = 0; axis < std::ssize(window.size); ++axis) {
    image = compacted(image, axis + 1);
    if (window.pad_after[axis] > 0) image = masked(image, axis + 1, identity_for(reducer, image));
    const int64_t reach = (window.size[axis] - 1) * window.dilations[axis] + 1;
    const Size slack = image.length(axis + 1) + window.pad_before[axis] + window.pad_after[axis] - reach;
    if (image.builder->is_less(slack, 0)) fail("the window is longer than the padded image");
    layout[axis + 1] = {divide_down(slack, window.strides[axis]) + 1};
  }
  return layout;
}

Term gather_open(Term data, Term indices, int64_t axis) {
  if (data.rank() != indices.rank() || !is_integer(indices.dtype())) fail("the indices do not suit the data");
  if (is_open(data, axis)) {
    data = compacted(data, axis);
    indices = checked_indices(indices, data.length(axis), data.builder->shape(data.id)[axis]);
  }
  Layout layout;
  for (int64_t other = 0; other < data.rank(); ++other) {
    const bool both_are_long = data.length(other) != 1 && indices.length(other) != 1;
    if (other != axis && both_are_long) unify(data, other, indices, other);
    layout.push_back((other == axis || data.length(other) == 1 ? indices : data).layout()[other]);
  }
  // Indices in the padding must be in range too.
  const ValueId table = is_open(data, axis) ? with_padding_unread(data).id : data.id;
  return with_layout(data, data.builder->add(Gather{axis}, {table, with_padding_unread(indices).id}), layout);
}

}  // namespace

Term checked_indices(Term indices, const Size& size, int64_t outside) {
  Tracer& tracer = *indices.builder;
  const Term length = number(tracer, size);
  const Term given = cast(indices, DType::I64);
  const Term index = select(given < 0.0, given + length, given);
  return select((0.0 <= index) & (index < length), index, number(tracer, outside));
}

Term refusing_negatives(Term indices, const Size& size) {
  return select(indices < 0.0, number(*indices.builder, size), indices);
}

Term reduce(Reducer reducer, Term x, Axes axes) {
  axes = resolve_axes(axes, x.rank());
  std::ranges::sort(axes);
  Axes open_axes;
  const auto is_open_axis = [&](int64_t axis) { return is_open(x, axis); };
  std::ranges::copy_if(axes, std::back_inserter(open_axes), is_open_axis);
  std::erase_if(axes, is_open_axis);
  x = reduce_at_once(reducer, x, axes);
  for (size_t index = open_axes.size(); index-- > 0;) x = reduce_open_axis(reducer, x, open_axes[index]);
  return x;
}

Term sum(Term x, const Axes& axes) { return reduce(Reducer::Sum, x, axes); }

Term matmul(Term a, Term b, Matmul form) {
  if (!a.is_open() && !b.is_open()) return a.with(a.builder->add(form, {a.id, b.id}));
  if (a.rank() < 2 || b.rank() < 2) fail("a matmul takes rank 2 or more");
  std::array both{a, b};
  Layout layout = unify_broadcast(both, 2);
  auto& [left, right] = both;
  const int64_t left_depth = left.rank() - (form.transpose_a ? 2 : 1);
  const int64_t right_depth = right.rank() - (form.transpose_b ? 1 : 2);
  unify(left, left_depth, right, right_depth);
  layout.push_back(left.layout().end()[form.transpose_a ? -1 : -2]);
  layout.push_back(right.layout().end()[form.transpose_b ? -2 : -1]);
  // Both are masked, since zero times a NaN in the other's padding would be NaN.
  left = masked(left, left_depth, scalar(left, 0));
  right = masked(right, right_depth, scalar(right, 0));
  return with_layout(a, a.builder->add(form, {left.id, right.id}), layout);
}

Term gather(Term data, Term indices, int64_t axis) {
  Tracer& builder = *data.builder;
  // Only the elements that are picked are widened, so that an embedding table keeps its size.
  const Term table{&builder, data.is_open() ? data.id : half_table(builder, data.id).value_or(data.id)};
  const Term picked = table.is_open() || indices.is_open()
                          ? gather_open(table, indices, axis)
                          : table.with(builder.add(Gather{axis}, {table.id, indices.id}));
  return data.with(table.id == data.id ? picked.id : widen(picked).id);
}

Term conv(Term image, Term filters, const Conv& form) {
  const int64_t outputs = filters.shape().back();
  if (!image.is_open()) return image.with(image.builder->add(form, {image.id, filters.id}));
  fix_size(image, -1);
  Layout layout = prepare_window(image, form.window, Reducer::Sum);
  layout.back() = {outputs};
  // A fast algorithm mixes neighbouring pixels and tests all images at once, so it must know all the padding.
  if (form.groups == 1 && std::ranges::count(form.window.pad_after, 0) < std::ssize(form.window.pad_after)) {
    for (int64_t axis = 0; axis + 1 < image.rank(); ++axis) {
      if (axis == 0 || form.window.pad_after[axis - 1] == 0) image = masked(image, axis, scalar(image, 0));
    }
  }
  return with_layout(image, image.builder->add(form, {image.id, filters.id}), layout);
}

Term pool(Term image, const Pool& form) {
  if (!image.is_open()) return image.with(image.builder->add(form, {image.id}));
  const Layout layout = prepare_window(image, form.window, form.reducer);
  return with_layout(image, image.builder->add(form, {image.id}), layout);
}

Term scan(Term x, const Scan& form) {
  x = with_padding_unread(compacted(x, form.axis));
  if (form.reversed) x = masked(x, form.axis, identity_for(form.reducer, x));
  return with_layout(x, x.builder->add(form, {x.id}), x.layout());
}

Term sort(Term x, int64_t axis, const Size& count, bool descending) {
  Tracer& tracer = *x.builder;
  if (tracer.is_less(count, 0) || tracer.is_less(x.length(axis), count))
    fail("the count {} must be from 0 to {}", tracer.example(count), tracer.example(x.length(axis)));
  const Sort form{axis, std::min(tracer.capacity(count), tracer.capacity(x.length(axis))), descending};
  x = with_padding_unread(compacted(x, form.axis));
  // The padding must come last. Equal elements keep their order.
  if (is_open(x, axis)) x = masked(x, axis, scalar(x, last_in_order(x.dtype(), descending)));
  Layout layout = x.layout();
  layout[form.axis] = {count};
  return with_layout(x, x.builder->add(form, {x.id}), layout);
}

Term scatter(const Scatter& form, Term data, Term indices, Term updates) {
  Tracer& tracer = *data.builder;
  if (!data.is_open() && !indices.is_open() && !updates.is_open())
    return data.with(tracer.add(form, {data.id, indices.id, updates.id}));
  if (data.rank() != indices.rank() || data.rank() != updates.rank() || !is_integer(indices.dtype()))
    fail("the indices and the updates do not suit the data");
  data = compacted(data, form.axis);
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const auto adopt = [&](Term& term, Term other) {
      tracer.expect_equal(term.length(axis), other.length(axis));
      term = with_parts(term, axis, other.layout()[axis]);
    };
    if (axis == form.axis) updates = compacted(updates, axis);
    if (axis != form.axis) adopt(updates, data);
    if (axis == form.axis || indices.length(axis) != 1) adopt(indices, updates);
  }
  // The updates in the padding go to a spare slot after the data, and an index out of range lies beyond that.
  Shape room = tracer.shape(data.id);
  const int64_t spare = room[form.axis]++;
  indices = checked_indices(indices, data.length(form.axis), spare + 1);
  for (int64_t axis = 0; axis < data.rank(); ++axis) indices = masked(indices, axis, number(tracer, spare));
  const ValueId target = resized(tracer, with_padding_unread(data).id, room);
  return with_layout(data, tracer.add(form, {target, indices.id, with_padding_unread(updates).id}),
                     data.layout());
}

}  // namespace fg::importer
