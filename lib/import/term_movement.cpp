// The terms that move data.
#include <algorithm>
#include <numeric>
#include <optional>

#include "graph/infer.h"
#include "import/open/axes.h"
#include "import/open/growing_inputs.h"
#include "import/term.h"
#include "support/error.h"

namespace fg::importer {
namespace {

/// Each box becomes a loop nest of its own, so past a few a gather makes the smaller kernel.
constexpr size_t kMaxRuns = 4;

/// Appending an open piece passes over all those before it, so more than a few are joined at once.
constexpr int64_t kMostAppended = 3;

/// Positions that are evenly spaced.
struct Run {
  int64_t start = 0;
  int64_t count = 1;
  int64_t step = 1;
};

std::vector<Run> runs_of(const std::vector<int64_t>& positions) {
  std::vector<Run> runs;
  for (const int64_t position : positions) {
    if (!runs.empty() && runs.back().count == 1) runs.back().step = position - runs.back().start;
    if (!runs.empty() && position == runs.back().start + runs.back().count * runs.back().step) {
      ++runs.back().count;
    } else {
      runs.push_back({position});
    }
  }
  return runs;
}

/// The `k` for which the positions name each of `size` elements `k` times in a row.
std::optional<int64_t> repeat_count(const std::vector<int64_t>& positions, int64_t size) {
  if (size == 0 || std::ssize(positions) % size != 0) return std::nullopt;
  const int64_t repeats = std::ssize(positions) / size;
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (positions[i] != i / repeats) return std::nullopt;
  }
  return repeats;
}

View run_view(const Shape& shape, int64_t axis, const Run& run) {
  View view = dense_view(shape);
  view.offset = run.start * view.strides[axis];
  view.shape[axis] = run.count;
  view.strides[axis] *= run.step;
  return view;
}

/// Nothing if one of the sizes is open.
std::optional<Shape> as_shape(const Sizes& sizes) {
  Shape shape;
  for (const Size& size : sizes) {
    if (!size.as_constant()) return std::nullopt;
    shape.push_back(*size.as_constant());
  }
  return shape;
}

Term slice_open(Term x, int64_t axis, const Size& start, const Size& count, int64_t step) {
  Tracer& tracer = *x.builder;
  x = compacted(x, axis);
  const Size kept = tracer.settled(count);
  if (kept != 0 && !tracer.has_count(kept)) {
    for (const Size& end : {start, start + (kept - 1) * step}) {
      if (tracer.is_less(end, 0) || !tracer.is_less(end, x.length(axis))) fail("a slice leaves its axis");
    }
  }
  const std::optional<int64_t> first = kept == 0 ? 0 : start.as_constant();
  if (!first || (step < 1 && !kept.as_constant()))
    return pick(x, axis, iota(tracer, kept) * number(tracer, step) + number(tracer, start));
  const Shape shape = tracer.shape(x.id);
  const int64_t length = kept.as_constant().value_or(
      std::min(tracer.capacity(kept), divide_up(shape[axis] - *first, std::max<int64_t>(step, 1))));
  Layout layout = x.layout();
  layout[axis] = {kept};
  return with_layout(x, tracer.slice(x.id, axis, *first, length, step), layout);
}

/// Joins two terms whose other axes are unified. The first is open, so the second starts inside its padding.
Term append_open(Term a, Term b, int64_t axis) {
  Tracer& tracer = *a.builder;
  Layout layout = a.layout();
  const Size start = a.length(axis);
  const Size total = start + b.length(axis);
  layout[axis] = {total};
  if (b.length(axis) == 0) return a;
  if (can_grow(a, b, axis)) return grown(a, b, axis);
  const Term shifted = pick(b, axis, max(iota(tracer, total) - number(tracer, start), 0.0));
  const Shape shape = tracer.shape(a.id);
  const Term lengthened =
      with_layout(a, tracer.raster(view_raster(dense_view(shape)), {a.id}, shape), layout);
  const Term is_first = with_layout(
      a, tracer.reshape(tracer.mask(start, {tracer.capacity(total)}), {1, tracer.capacity(total)}),
      {{1}, {total}});
  return select(along(is_first, axis, a.rank()), lengthened, shifted);
}

/// Joins many terms whose other axes are unified. They lie side by side with their padding, and one gather
/// then skips the gaps.
Term join_with_gaps(const std::vector<Term>& pieces, int64_t axis) {
  Tracer& tracer = *pieces.front().builder;
  std::vector<ValueId> ids;
  Sizes lengths;
  Shape rooms;
  std::string key;
  for (const Term piece : pieces) {
    ids.push_back(masked(piece, axis, scalar(piece, 0)).id);
    lengths.push_back(piece.length(axis));
    rooms.push_back(tracer.capacity(lengths.back()));
    key += to_string(lengths.back()) + "+";
  }
  const Term counts = numbers(tracer, lengths);
  Layout layout = pieces.front().layout();
  const int64_t room = std::accumulate(rooms.begin(), rooms.end(), int64_t{0});
  layout[axis] = {room};
  // A long sum of counts becomes one symbol, since later expressions would each repeat it.
  const Size total =
      std::ranges::any_of(lengths, [&](const Size& size) { return tracer.has_count(size); })
          ? tracer.measured_once(key,
                                 [&] {
                                   return tracer.measure(reshape(sum(counts, {0}), {}).id,
                                                         tracer.propose({Guess::Kind::Count, room, room}));
                                 })
          : std::accumulate(lengths.begin(), lengths.end(), Size());
  const Term positions = unsqueeze(iota(tracer, total), 0);
  const Term is_past = unsqueeze(scan(counts, {}), 1) <= positions;
  const Term gaps = sum(select(is_past, unsqueeze(integers(tracer, rooms) - counts, 1), 0.0), {0});
  return pick(with_layout(pieces.front(), tracer.concat(ids, axis), layout), axis,
              reshape(positions + gaps, {total}));
}

Term concat_open(std::vector<Term> pieces, int64_t axis) {
  for (Term& piece : pieces) {
    if (piece.rank() != pieces.front().rank()) fail("the pieces of a concat differ in rank");
    piece = compacted(piece, axis);
  }
  // The first piece may change its layout for a later one, so the others meet it twice.
  for (size_t turn = 0; turn < 2 * pieces.size(); ++turn) {
    Term& piece = pieces[turn % pieces.size()];
    for (int64_t other = 0; other < piece.rank() && &piece != &pieces.front(); ++other) {
      if (other != axis) unify(pieces.front(), other, piece, other);
    }
  }
  if (std::ranges::count_if(pieces, [&](Term piece) { return is_open(piece, axis); }) > kMostAppended)
    return join_with_gaps(pieces, axis);
  // The pieces up to the first that is open on the axis are side by side in memory.
  std::vector<ValueId> ids;
  Size length;
  while (ids.size() < pieces.size() && length.as_constant()) {
    length = length + pieces[ids.size()].length(axis);
    ids.push_back(pieces[ids.size()].id);
  }
  Term whole = pieces.front();
  Layout layout = whole.layout();
  layout[axis] = {length};
  if (ids.size() > 1) whole = with_layout(whole, whole.builder->concat(ids, axis), layout);
  for (size_t next = ids.size(); next < pieces.size(); ++next) whole = append_open(whole, pieces[next], axis);
  return whole;
}

}  // namespace

Term reshape(Term x, const Sizes& sizes) {
  const std::optional<Shape> shape = x.is_open() ? std::nullopt : as_shape(sizes);
  return shape ? x.with(x.builder->reshape(x.id, *shape)) : reshape_open(x, sizes);
}

Term unsqueeze(Term x, int64_t axis) {
  Sizes sizes = x.lengths();
  sizes.insert(sizes.begin() + resolve_axis(axis, x.rank() + 1), 1);
  return reshape(x, sizes);
}

Term along(Term vector, int64_t axis, int64_t rank) {
  Sizes sizes(rank, 1);
  sizes[resolve_axis(axis, rank)] = product(vector.lengths());
  return reshape(vector, sizes);
}

Term transpose(Term x, const Axes& permutation) {
  const ValueId result = x.builder->transpose(x.id, permutation);
  if (!x.is_open()) return x.with(result);
  Layout layout;
  for (const int64_t axis : permutation) layout.push_back(x.layout()[axis]);
  return with_layout(x, result, layout);
}

Term move_axis(Term x, int64_t from, int64_t to) {
  Axes permutation = axis_range(0, x.rank());
  from = resolve_axis(from, x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + resolve_axis(to, x.rank()), from);
  return transpose(x, permutation);
}

Term broadcast(Term x, const Sizes& sizes) {
  Tracer& tracer = *x.builder;
  if (const std::optional<Shape> shape = x.is_open() ? std::nullopt : as_shape(sizes))
    return x.with(tracer.broadcast(x.id, *shape));
  if (x.rank() > std::ssize(sizes)) fail("a broadcast cannot lower the rank");
  Layout layout;
  for (const Size& size : sizes) layout.push_back({tracer.settled(size)});
  for (int64_t axis = -x.rank(); axis < 0; ++axis) {
    Parts& parts = layout.end()[axis];
    if (tracer.example(x.length(axis)) == 1 && tracer.example(parts.front()) != 1) fix_size(x, axis);
    if (x.length(axis) == 1) continue;
    tracer.expect_equal(x.length(axis), parts.front());
    parts = x.layout().end()[axis];
  }
  const Shape shape = tracer.capacities(layout);
  check_shape(shape);
  return with_layout(x, tracer.raster(view_raster(broadcast_view(tracer.shape(x.id), shape)), {x.id}, shape),
                     layout);
}

Term slice(Term x, int64_t axis, const Size& start, const Size& count, int64_t step) {
  if (start == 0 && count == x.length(axis) && step == 1) return x;
  axis = resolve_axis(axis, x.rank());
  const std::optional<Shape> numbers = x.is_open() ? std::nullopt : as_shape({start, count});
  if (!numbers) return slice_open(x, axis, start, count, step);
  return x.with(x.builder->slice(x.id, axis, numbers->front(), numbers->back(), step));
}

Term flip(Term x, const Axes& axes) {
  if (x.is_open()) {
    for (const int64_t axis : resolve_axes(axes, x.rank()))
      x = slice(x, axis, x.length(axis) - 1, x.length(axis), -1);
    return x;
  }
  View view = dense_view(x.shape());
  for (const int64_t axis : resolve_axes(axes, x.rank())) {
    if (view.shape[axis] <= 1) continue;
    view.offset += (view.shape[axis] - 1) * view.strides[axis];
    view.strides[axis] *= -1;
  }
  return read_view(x, std::move(view), x.shape());
}

Term concat(const std::vector<Term>& pieces, int64_t axis) {
  const Term first = pieces.at(0);
  axis = resolve_axis(axis, first.rank());
  if (pieces.size() == 1) return first;
  if (std::ranges::any_of(pieces, &Term::is_open)) return concat_open(pieces, axis);
  std::vector<ValueId> ids(pieces.size());
  std::ranges::transform(pieces, ids.begin(), &Term::id);
  return first.with(first.builder->concat(ids, axis));
}

Term stack(const std::vector<Term>& pieces, int64_t axis) {
  std::vector<Term> raised(pieces.size());
  std::ranges::transform(pieces, raised.begin(), [&](Term piece) { return unsqueeze(piece, axis); });
  return concat(raised, axis);
}

Term pad(Term x, int64_t axis, const Size& before, const Size& after, double fill) {
  if (before == 0 && after == 0) return x;
  Sizes befores(x.rank(), 0);
  Sizes afters(x.rank(), 0);
  befores[resolve_axis(axis, x.rank())] = before;
  afters[resolve_axis(axis, x.rank())] = after;
  return pad(x, befores, afters, scalar(x, fill));
}

Term pad(Term x, const Sizes& before, const Sizes& after, Term fill) {
  if (before == Sizes(x.rank(), 0) && after == before) return x;
  Tracer& tracer = *x.builder;
  if (!x.is_open() && as_shape(before) && as_shape(after))
    return x.with(tracer.pad(x.id, *as_shape(before), *as_shape(after), fill.id));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    if (!before[axis].as_constant()) {
      Sizes margin = x.lengths();
      margin[axis] = before[axis];
      x = concat({broadcast(fill, margin), x}, axis);
    }
    // The margin after an open axis starts in its padding.
    x = after[axis] == 0 ? compacted(x, axis) : masked(compacted(x, axis), axis, fill);
    Layout layout = x.layout();
    Shape head(x.rank(), 0);
    Shape tail(x.rank(), 0);
    head[axis] = before[axis].as_constant().value_or(0);
    const Size length = x.length(axis) + head[axis] + after[axis];
    tail[axis] = std::max<int64_t>(tracer.capacity(length) - head[axis] - tracer.shape(x.id)[axis], 0);
    layout[axis] = {length};
    x = with_layout(x, tracer.pad(x.id, head, tail, fill.id), layout);
  }
  return x;
}

Term read_view(Term x, View view, const Shape& shape) {
  check_shape(view.shape);
  fix_sizes(x);
  if (x.shape() == shape && coalesced(view) == coalesced(dense_view(shape))) return x;
  return x.with(x.builder->raster(view_raster(std::move(view)), {x.id}, shape));
}

Term take(Term x, int64_t axis, const std::vector<int64_t>& positions) {
  const auto gathered = [&] {
    return gather(x, along(integers(*x.builder, positions), axis, x.rank()), axis);
  };
  if (is_open(x, axis)) return gathered();
  Tracer& tracer = *x.builder;
  const Shape from = tracer.shape(x.id);
  Layout layout = x.layout();
  layout[axis] = {std::ssize(positions)};
  const Shape shape = tracer.capacities(layout);
  check_shape(shape);
  const auto moved = [&](Raster raster) {
    return with_layout(x, tracer.raster(std::move(raster), {x.id}, shape), layout);
  };
  if (element_count(shape) == 0) return moved(view_raster(dense_view(shape)));
  if (const auto repeats = repeat_count(positions, from[axis])) return repeat_each(x, axis, *repeats);

  const std::vector<Run> runs = runs_of(positions);
  if (runs.size() > kMaxRuns) return gathered();
  Raster raster{.frame = shape};
  Shape origin(shape.size(), 0);
  for (const Run& run : runs) {
    raster.boxes.push_back({origin, 0, run_view(from, axis, run)});
    origin[axis] += run.count;
  }
  return moved(std::move(raster));
}

Term repeat_each(Term x, int64_t axis, int64_t times) {
  if (times == 1) return x;
  x = compacted(x, axis);
  Layout layout = x.layout();
  layout[axis] = {x.length(axis) * times};
  View view = dense_view(x.builder->shape(x.id));
  view.shape.insert(view.shape.begin() + axis + 1, times);
  view.strides.insert(view.strides.begin() + axis + 1, 0);
  check_shape(view.shape);
  return with_layout(x, x.builder->raster(view_raster(view), {x.id}, x.builder->capacities(layout)), layout);
}

}  // namespace fg::importer
