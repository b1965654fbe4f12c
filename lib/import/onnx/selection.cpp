// Operators that keep some of their input, so that the data decides the size of their output.
#include "import/control_flow.h"
#include "import/formulas.h"
#include "import/onnx/operators.h"
#include "import/open/axes.h"

namespace fg::importer::onnx {
namespace {

Term flattened(Term x) { return reshape(x, {product(x.lengths())}); }
Term negation(Term flags) { return apply(Function::Not, {flags}); }
/// Whether some flag along the axes is true. They stay with size 1.
Term any(Term flags, const Axes& axes) {
  return cast(reduce(Reducer::Max, cast(flags, DType::U8), axes), DType::Bool);
}
Term take_along(Term x, int64_t axis, Term positions) {
  return gather(x, along(positions, axis, x.rank()), axis);
}

/// The positions at which a vector of bools is true, in rising order. A running count gives each its place,
/// and the others all go to a spare one.
Term true_positions(SizeEvaluator& sizes, Term flags) {
  Tracer& tracer = sizes.tracer();
  flags = compacted(flags, 0);
  const int64_t most = tracer.capacity(flags.length(0));
  const Term ones = cast(flags, most <= INT32_MAX ? DType::I32 : DType::I64);
  const Size count = sizes.measure(sum(ones, {0}).id, {.kind = Guess::Kind::Count, .most = most});
  const int64_t spare = tracer.capacity(count);
  const Term places = select(flags, scan(ones, {}) - 1.0, static_cast<double>(spare));
  const Term zeros = broadcast(number(tracer, 0), {spare + 1});
  return slice(scatter({}, zeros, places, iota(tracer, flags.length(0))), 0, 0, count);
}

/// For positions in a flattened tensor of that shape, their coordinates on each of its axes.
Terms coordinates(Term positions, const Sizes& shape) {
  Terms all(shape.size(), positions);
  for (size_t axis = shape.size(); axis-- > 1;) {
    const Term length = number(*positions.builder, shape[axis]);
    all[axis - 1] = all[axis] / length;
    all[axis] = all[axis] - all[axis - 1] * length;
  }
  return all;
}

Outputs lower_non_zero(Node& node) {
  const Term x = node.input(0);
  const Term positions = true_positions(node.sizes(), flattened(cast(x, DType::Bool)));
  if (x.rank() == 0) return {slice(unsqueeze(positions, 0), 0, 0, 0)};
  return {stack(coordinates(positions, x.lengths()), 0)};
}

Outputs lower_compress(Node& node) {
  const Term x = node.has_attribute("axis") ? node.input(0) : flattened(node.input(0));
  const int64_t axis = node.axis(0, x.rank());
  const Term flags = node.input(1);
  expect_rank(flags, 1, "the condition");
  if (flags.dtype() != DType::Bool) fail("the condition must be of bool, not {}", name_of(flags.dtype()));
  const Term reached = slice(flags, 0, 0, node.builder().smaller(flags.length(0), x.length(axis)));
  return {take_along(x, axis, true_positions(node.sizes(), reached))};
}

/// The order of the rows of a matrix, by their first column, then their second, and so on. Sorts are stable,
/// so it sorts by each column in turn, from the last.
Term order_of_rows(SizeEvaluator& sizes, Term rows) {
  const Size count = rows.length(0);
  if (rows.length(1) == 1) return sort(flattened(rows), 0, count);
  const Term columns = compacted(flip(transpose(rows, {1, 0}), {0}), 0);
  const auto step = [&](Term index, const Terms& order) {
    const Term keys = gather(row(columns, index), order.front(), 0);
    return Terms{gather(order.front(), sort(keys, 0, count), 0)};
  };
  return loop(sizes, {rows.length(1), {iota(sizes.tracer(), count)}}, step).front();
}

/// The vector `y` for which `y[permutation[i]]` is `x[i]`.
Term unpermuted(Term x, Term permutation) { return scatter({}, x, permutation, x); }

Outputs lower_unique(Node& node) {
  Tracer& tracer = node.builder();
  const Term x = node.has_attribute("axis") ? node.input(0) : flattened(node.input(0));
  const int64_t axis = node.axis(0, x.rank());
  const Size length = x.length(axis);
  const Term slices = move_axis(x.dtype() == DType::Bool ? cast(x, DType::U8) : x, axis, 0);
  const Term rows = compacted(reshape(slices, {length, product(lengths(slices, 1, x.rank()))}), 0);

  // Equal rows are neighbours once they are in order, and the first of each run is the earliest in the input.
  const Term order = order_of_rows(node.sizes(), rows);
  const Term places = iota(tracer, length);
  const Term previous = take_along(rows, 0, gather(order, max(places - 1.0, 0.0), 0));
  const Term differs = flattened(any(negation(equal(take_along(rows, 0, order), previous)), {1}));
  const Term is_start = apply(Function::Or, {differs, equal(places, 0.0)});
  const Term starts = true_positions(node.sizes(), is_start);
  const Term runs = iota(tracer, starts.length(0));
  const Term ends = gather(concat({starts, numbers(tracer, {length})}, 0), runs + 1.0, 0);

  Term firsts = gather(order, starts, 0);
  Term inverse = unpermuted(scan(cast(is_start, DType::I64), {}) - 1.0, order);
  Term counts = ends - starts;
  if (!node.flag("sorted", true)) {
    const Term by_appearance = sort(firsts, 0, firsts.length(0));
    firsts = gather(firsts, by_appearance, 0);
    inverse = gather(unpermuted(runs, by_appearance), inverse, 0);
    counts = gather(counts, by_appearance, 0);
  }
  return {take_along(x, axis, firsts), firsts, inverse, counts};
}

/// The lower and the upper ends of boxes on each of two axes. Each term is `[batch, 1, boxes]`.
struct Boxes {
  std::array<Term, 2> low;
  std::array<Term, 2> high;

  Term area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  Boxes at(Term positions) const {
    const auto picked = [&](Term all) { return gather(all, positions, 2); };
    return {{picked(low[0]), picked(low[1])}, {picked(high[0]), picked(high[1])}};
  }
};

Boxes read_boxes(Node& node) {
  const Term columns = unsqueeze(transpose(node.input(0), {0, 2, 1}), 1);
  const bool is_centred = node.flag("center_point_box");
  Boxes boxes;
  for (const int64_t axis : {0, 1}) {
    const auto column = [&](int64_t index) {
      return reshape(slice(columns, 2, index, 1), {columns.length(0), 1, columns.length(3)});
    };
    const Term first = column(axis);
    const Term second = column(axis + 2);
    boxes.low[axis] = is_centred ? first - second / 2.0 : min(first, second);
    boxes.high[axis] = is_centred ? first + second / 2.0 : max(first, second);
  }
  return boxes;
}

/// Whether the intersection over union is above the threshold. Boxes that do not intersect never are.
Term overlaps(const Boxes& a, const Boxes& b, Term threshold) {
  const auto common = [&](int64_t axis) {
    return max(min(a.high[axis], b.high[axis]) - max(a.low[axis], b.low[axis]), 0.0);
  };
  const Term intersection = common(0) * common(1);
  return (0.0 < intersection) & (threshold < intersection / (a.area() + b.area() - intersection));
}

/// Each step takes the best box that is left of every class, and suppresses those that overlap it.
Outputs lower_non_max_suppression(Node& node) {
  Tracer& tracer = node.builder();
  const Term scores = node.input(1);
  expect_floats(scores);
  expect_rank(scores, 3, "the scores");
  expect_shape(node.input(0), {scores.length(0), scores.length(2), 4}, "the boxes");
  const auto setting = [&](size_t place, Term fallback) {
    const std::optional<Term> given = node.optional_input(place);
    return given && given->elements() > 0 ? as_scalar(*given, fmt::format("input {}", place)) : fallback;
  };
  const Term limit = cast(setting(2, number(tracer, 0)), DType::I64);
  const Term threshold = setting(3, scalar(scores, 0));
  const Term lowest = scalar(scores, -kInfinity);
  const Term least_score = setting(4, lowest);
  Boxes boxes = read_boxes(node);
  if (product(scores.lengths()) == 0) return {broadcast(number(tracer, 0), {0, 3})};

  // A box that is out of the running has the key -infinity, and one that is out for all classes is dropped.
  const Term passes = least_score.id == lowest.id ? lowest <= scores : least_score < scores;
  const Term candidates = least_score.id == lowest.id
                              ? iota(tracer, scores.length(2))
                              : true_positions(node.sizes(), flattened(any(passes, {0, 1})));
  Term keys = select(passes, max(scores, -largest_finite(DType::F32)), lowest);
  if (least_score.id != lowest.id) {
    keys = take_along(keys, 2, candidates);
    boxes = boxes.at(along(candidates, 2, 3));
  }
  const Size count = candidates.length(0);
  if (count == 0) return {broadcast(number(tracer, 0), {0, 3})};

  const auto step = [&](Term /*index*/, const Terms& carried) {
    const Term left = carried[1];
    const Term best = reduce(Reducer::ArgMax, left, {2});
    const Term is_found = lowest < gather(left, best, 2);
    const Term is_best = equal(cast(along(iota(tracer, count), 2, 3), DType::I32), cast(best, DType::I32));
    const Term is_out = apply(Function::Or, {is_best, overlaps(boxes.at(best), boxes, threshold)});
    return Terms{reshape(any(is_found, {0, 1}), {}), select(is_out, lowest, left),
                 select(is_found, best, -1.0)};
  };
  const bool has_limit = node.sizes().evaluator().origins(limit.id).is_constant();
  const int64_t most =
      std::min(tracer.capacity(count),
               has_limit ? std::max<int64_t>(node.known_value(limit, "the limit").to_integers().front(), 0)
                         : kMaxElements);
  const Terms start{constant(tracer, Tensor::scalar(DType::Bool, 1)), keys};
  const Term chosen = move_axis(
      loop(node.sizes(), {min(limit, number(tracer, count)), start, true, most}, step).back(), 0, 2);

  const Term all = flattened(chosen);
  const Term positions = true_positions(node.sizes(), 0.0 <= all);
  Terms columns = coordinates(positions, lengths(chosen, 0, 3));
  columns.back() = gather(candidates, gather(all, positions, 0), 0);
  return {stack(columns, 1)};
}

constexpr Operator kOperators[] = {
    {"Compress", 9, lower_compress},
    {"NonMaxSuppression", 10, lower_non_max_suppression, "A box whose score is NaN is never chosen."},
    {"NonZero", 9, lower_non_zero},
    {"Unique", 11, lower_unique, "No NaN is equal to another."},
};

}  // namespace

std::span<const Operator> selection_operators() { return kOperators; }

}  // namespace fg::importer::onnx
