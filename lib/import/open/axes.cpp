#include "import/open/axes.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace fg::importer {
namespace {

/// A constant part lies wholly inside the part before it, so the two are one run of live elements. After this
/// only the first part can be a constant.
Parts merged(const Parts& parts) {
  Parts result;
  for (const Size& part : parts) {
    if (part == 1) continue;
    if (part.as_constant() && !result.empty()) {
      result.back() = result.back() * part;
    } else {
      result.push_back(part);
    }
  }
  return result.empty() ? Parts{1} : result;
}

Parts all_parts(const Layout& layout) {
  Parts parts;
  for (const Parts& axis : layout) parts.insert(parts.end(), axis.begin(), axis.end());
  return merged(parts);
}

/// The same memory under another layout. It is always a new value, so that it has a layout of its own.
Term relabelled(Term x, Layout layout) {
  const Shape shape = x.builder->capacities(layout);
  const ValueId id = x.builder->raster(view_raster(dense_view(shape)), {x.id}, shape);
  return with_layout(x, id, std::move(layout));
}

/// The number `n` for which `whole` is `n` runs of `part`, if there is one.
std::optional<int64_t> runs_in(Tracer& tracer, const Size& whole, const Size& part) {
  if (whole.as_constant().has_value() != part.as_constant().has_value()) return std::nullopt;
  const int64_t runs = tracer.example(whole) / tracer.example(part);
  if (tracer.capacity(whole) != runs * tracer.capacity(part) ||
      tracer.example(whole) != runs * tracer.example(part))
    return std::nullopt;
  // A model that splits an axis into windows computes their number as a quotient, and assumes that it is
  // exact.
  const bool is_split = divide_down(whole, runs) == part;
  return whole == part * runs || (is_split && tracer.is_equal(whole, part * runs)) ? std::optional(runs)
                                                                                   : std::nullopt;
}

/// Deals the parts of a tensor out to axes of the given sizes, if no part has to be cut through its padding.
std::optional<Layout> regrouped(Tracer& tracer, Parts parts, const Sizes& sizes) {
  std::ranges::reverse(parts);
  Layout layout;
  for (Size wanted : sizes) {
    Parts axis;
    while (wanted != 1) {
      while (!parts.empty() && parts.back() == 1) parts.pop_back();
      if (parts.empty()) return std::nullopt;
      if (const std::optional<int64_t> rest = runs_in(tracer, parts.back(), wanted)) {
        axis.push_back(std::exchange(wanted, 1));
        parts.back() = *rest;
        continue;
      }
      // The axis takes all of this part, and more.
      const std::optional<Size> quotient = divide_exactly(wanted, parts.back());
      if (!quotient) return std::nullopt;
      axis.push_back(std::exchange(parts.back(), 1));
      wanted = *quotient;
    }
    layout.push_back(merged(axis));
  }
  if (product(parts) != 1) return std::nullopt;
  return layout;
}

}  // namespace

Layout layout_of(const Sizes& sizes) {
  Layout layout;
  for (const Size& size : sizes) layout.push_back({size});
  return layout;
}

ValueId resized(Tracer& tracer, ValueId id, const Shape& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t length = tracer.graph().shape(id)[axis];
    if (shape[axis] < length) id = tracer.slice(id, axis, 0, shape[axis]);
    if (shape[axis] <= length) continue;
    Shape after(shape.size(), 0);
    after[axis] = shape[axis] - length;
    id = tracer.pad(id, Shape(shape.size(), 0), after, tracer.scalar(tracer.dtype(id), 0));
  }
  return id;
}

Term with_layout(Term like, ValueId id, Layout layout) {
  Tracer& tracer = *like.builder;
  for (Parts& parts : layout) {
    if (parts.size() == 1) parts = {tracer.settled(parts.front())};
  }
  id = resized(tracer, id, tracer.capacities(layout));
  tracer.set_layout(id, std::move(layout));
  return like.with(id);
}

Term masked(Term x, int64_t axis, Term fill) {
  if (!is_open(x, axis)) return x;
  Tracer& tracer = *x.builder;
  const Layout layout = x.layout();
  const Parts& parts = layout[axis];
  Shape split = tracer.shape(x.id);
  split.erase(split.begin() + axis);
  const Shape capacities = tracer.capacities(layout_of(parts));
  split.insert(split.begin() + axis, capacities.begin(), capacities.end());
  ValueId id = tracer.reshape(x.id, split);
  for (size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].as_constant()) continue;
    Shape along(split.size(), 1);
    along[axis + part] = capacities[part];
    id = tracer.apply(Function::Select, {tracer.mask(parts[part], along), id, fill.id});
  }
  return with_layout(x, tracer.reshape(id, tracer.shape(x.id)), layout);
}

Term chunk_of(Term x, int64_t axis, int64_t first, int64_t end) {
  x = compacted(x, axis);
  if (first == 0 && end == x.builder->shape(x.id)[axis]) return x;
  Layout layout = x.layout();
  const Size live = min(x.length(axis) - first, end - first);
  layout[axis] = {first == 0 ? live : max(live, 1)};
  return with_layout(x, x.builder->slice(x.id, axis, first, end - first), layout);
}

Term from_chunks(const std::vector<Term>& chunks, int64_t axis, const Size& length) {
  if (chunks.size() == 1) return chunks.front();
  std::vector<ValueId> ids(chunks.size());
  std::ranges::transform(chunks, ids.begin(), &Term::id);
  Layout layout = chunks.front().layout();
  layout[axis] = {length};
  return with_layout(chunks.front(), chunks.front().builder->concat(ids, axis), layout);
}

Term with_padding_unread(Term x) {
  for (int64_t axis = 0; axis < x.rank() && x.is_open(); ++axis) x = masked(x, axis, scalar(x, 0));
  return x;
}

Term pick(Term x, int64_t axis, Term positions) {
  Layout layout = x.layout();
  layout[axis] = positions.layout().front();
  const Term indices = along(masked(positions, 0, scalar(positions, 0)), axis, x.rank());
  return with_layout(x, x.builder->add(Gather{axis}, {with_padding_unread(x).id, indices.id}), layout);
}

Term with_parts(Term x, int64_t axis, const Parts& parts) {
  Tracer& tracer = *x.builder;
  Layout layout = x.layout();
  const Parts present = std::exchange(layout[axis], parts);
  if (present == parts) return x;
  if (present.size() == 1 && parts.size() == 1) {
    const Shape shape = tracer.shape(x.id);
    return with_layout(x, tracer.raster(view_raster(dense_view(shape)), {x.id}, shape), layout);
  }
  // Each live element of the result is numbered without the padding, and that number is then split into the
  // parts that `x` has.
  Term count = number(tracer, 0);
  for (const Size& part : parts) count = unsqueeze(count * number(tracer, part), -1) + iota(tracer, part);
  count = relabelled(count, {parts});
  Term positions = number(tracer, 0);
  int64_t stride = 1;
  for (size_t part = present.size(); part-- > 0;) {
    const Term length = number(tracer, present[part]);
    positions =
        positions + (part == 0 ? count : apply(Function::Rem, {count, length})) * number(tracer, stride);
    count = count / length;
    stride *= tracer.capacity(present[part]);
  }
  return pick(x, axis, positions);
}

Term compacted(Term x, int64_t axis) { return x.is_open() ? with_parts(x, axis, {x.length(axis)}) : x; }

void unify(Term& a, int64_t a_axis, Term& b, int64_t b_axis) {
  const Parts a_parts = a.layout()[a_axis];
  const Parts b_parts = b.layout()[b_axis];
  a.builder->expect_equal(product(a_parts), product(b_parts));
  // A number is the better choice, and else the layout that spares the larger term a move.
  const bool prefers_b = !is_open(b_parts) || (is_open(a_parts) && b.builder->type(b.id).elements() >
                                                                       a.builder->type(a.id).elements());
  if (prefers_b) {
    a = with_parts(a, a_axis, b_parts);
  } else {
    b = with_parts(b, b_axis, a_parts);
  }
}

Layout unify_broadcast(std::span<Term> terms, int64_t skipped) {
  Tracer& tracer = *terms.front().builder;
  const int64_t rank = std::ranges::max(terms, {}, &Term::rank).rank();
  Layout layout(rank - skipped, Parts{1});
  for (int64_t from_end = skipped + 1; from_end <= rank; ++from_end) {
    std::vector<Term*> long_ones;
    for (Term& term : terms) {
      if (term.rank() >= from_end && term.length(-from_end) != 1) long_ones.push_back(&term);
    }
    const auto is_one = [&](const Term* term) { return tracer.example(term->length(-from_end)) == 1; };
    // An open size that is 1 in the example stretches, and so must be 1 always.
    if (!std::ranges::all_of(long_ones, is_one)) {
      for (const Term* term : long_ones) {
        if (is_one(term)) fix_size(*term, -from_end);
      }
    }
    // The first term may change its layout for a later one, so the others meet it twice.
    for (size_t turn = 0; long_ones.size() > 1 && turn < 2 * long_ones.size(); ++turn) {
      Term& other = *long_ones[turn % long_ones.size()];
      Term& first = *long_ones.front();
      if (&other != &first) unify(first, first.rank() - from_end, other, other.rank() - from_end);
    }
    if (!long_ones.empty()) layout[rank - from_end] = long_ones.front()->layout().end()[-from_end];
  }
  return layout;
}

Term reshape_open(Term x, const Sizes& asked) {
  Tracer& tracer = *x.builder;
  Sizes sizes;
  for (const Size& size : asked) sizes.push_back(tracer.settled(size));
  if (sizes == x.lengths()) return x;
  tracer.expect_equal(product(sizes), product(x.lengths()));
  if (product(sizes) == 0) return relabelled(x, layout_of(sizes));
  const Parts parts = all_parts(x.layout());
  if (std::optional<Layout> layout = regrouped(tracer, parts, sizes))
    return relabelled(x, *std::move(layout));
  const Layout layout = layout_of(sizes);
  return relabelled(with_parts(relabelled(x, {parts}), 0, all_parts(layout)), layout);
}

}  // namespace fg::importer
