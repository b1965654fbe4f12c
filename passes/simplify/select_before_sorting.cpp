// A line is cut into groups of neighbours, and each group is represented by its element that sorts first. The
// first k elements of the line lie in the first k groups, since each of those has an element that precedes
// all elements of the later ones. For the 2 largest, in groups of 3:
//
//     line         4 1 2 | 0 3 3 | 9 0 8 | 1 2 1
//     maxima         4       3       9       2         so groups 0 and 2 are kept
//     candidates   4 1 2           9 0 8               and the first two are 9 and 8
//
// The elements after the last whole group are always candidates.
// Groups of √(n / k) leave two sorts of √(n · k) elements, which are shortened in the same way.
#include "passes/simplify/select_before_sorting.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "passes/rewrite.h"

namespace fg::passes {
namespace {

using enum Function;

/// Smaller groups, or shorter lines, save less than the further kernels cost.
constexpr int64_t kLeastGroup = 8;
constexpr int64_t kLeastLength = 256;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The size of a group, or 0 if the line is best sorted whole.
int64_t group_size(int64_t length, int64_t count) {
  if (length < kLeastLength || length > std::numeric_limits<uint32_t>::max() || count == 0) return 0;
  const auto size = static_cast<int64_t>(std::bit_floor(
      static_cast<uint64_t>(std::sqrt(static_cast<double>(length) / static_cast<double>(count)))));
  return size >= kLeastGroup ? size : 0;
}

/// A column of `count` positions, from `first` on.
ValueId counting(Builder& builder, int64_t first, int64_t count) {
  std::vector<int64_t> steps(count);
  std::iota(steps.begin(), steps.end(), first);
  return builder.constant(Tensor::from_integers({DType::I64, {count, 1}}, steps));
}

ValueId without_nan(Builder& builder, ValueId x) {
  return builder.apply(Select, {builder.apply(IsNan, {x}), builder.scalar(builder.dtype(x), kInfinity), x});
}

/// The element that sorts first along axis 2.
ValueId first_of_groups(Builder& builder, ValueId groups, bool descending) {
  const DType dtype = builder.dtype(groups);
  const auto reduce = [&](Reducer reducer, ValueId x) { return builder.add(Reduce{reducer, {2}}, {x}); };
  if (descending || !is_float(dtype)) return reduce(descending ? Reducer::Max : Reducer::Min, groups);
  // NaN sorts last, so it represents only a group that has nothing else.
  const ValueId is_nan = builder.apply(IsNan, {groups});
  const ValueId least = reduce(Reducer::Min, without_nan(builder, groups));
  const ValueId all_nan = builder.cast(reduce(Reducer::Min, builder.cast(is_nan, DType::I32)), DType::Bool);
  return builder.apply(Select, {all_nan, builder.scalar(dtype, kNan), least});
}

/// The positions of the first `count` elements along axis 1 of `[outer, length, inner]`.
ValueId first_positions(Builder& builder, ValueId x, int64_t count, bool descending) {
  const Shape shape = builder.shape(x);
  const auto [outer, length, inner] = std::tuple(shape[0], shape[1], shape[2]);
  const int64_t size = group_size(length, count);
  if (size == 0) return builder.add(Sort{1, count, descending}, {x});

  const int64_t groups = length / size;
  const int64_t rest = length % size;
  const auto grouped = [&] {
    return builder.raster(
        view_raster({{outer, groups, size, inner}, {length * inner, size * inner, inner, 1}}), {x},
        {outer, groups, size, inner});
  };
  const ValueId firsts =
      builder.reshape(first_of_groups(builder, grouped(), descending), {outer, groups, inner});
  ValueId kept = first_positions(builder, firsts, count, descending);
  // The candidates keep their order in the line, which decides ties.
  kept = builder.add(Gather{1}, {kept, builder.add(Sort{1, count}, {builder.cast(kept, DType::U32)})});
  kept = builder.reshape(kept, {outer, count, 1, inner});

  const ValueId starts = builder.apply(Mul, {kept, builder.scalar(DType::I64, static_cast<double>(size))});
  const Shape flat{outer, count * size, inner};
  ValueId positions = builder.reshape(builder.apply(Add, {starts, counting(builder, 0, size)}), flat);
  ValueId candidates = builder.reshape(builder.add(Gather{1}, {grouped(), kept}), flat);
  if (rest > 0) {
    const ValueId last = builder.broadcast(counting(builder, length - rest, rest), {outer, rest, inner});
    positions = builder.concat({positions, last}, 1);
    candidates = builder.concat({candidates, builder.slice(x, 1, length - rest, rest)}, 1);
  }
  return builder.add(Gather{1}, {positions, first_positions(builder, candidates, count, descending)});
}

ValueId first_position(Builder& builder, ValueId x, const Sort& sort) {
  const auto reduce = [&](Reducer reducer, ValueId y) {
    return builder.add(Reduce{reducer, {sort.axis}}, {y});
  };
  if (sort.descending || !is_float(builder.dtype(x)))
    return reduce(sort.descending ? Reducer::ArgMax : Reducer::ArgMin, x);
  // NaN would win an arg min. Here it equals nothing, and a line of NaN alone gives 0.
  const ValueId is_least = builder.apply(Equal, {x, reduce(Reducer::Min, without_nan(builder, x))});
  return reduce(Reducer::ArgMax, builder.cast(is_least, DType::I32));
}

std::optional<ValueId> shorten_sort(Rewriter& rewriter, const Command& command) {
  const auto* sort = command.as<Sort>();
  if (sort == nullptr) return std::nullopt;
  const Shape shape = rewriter.shape(command.inputs[0]);
  if (sort->count == 1) return first_position(rewriter, command.inputs[0], *sort);
  if (group_size(shape[sort->axis], sort->count) == 0 || element_count(shape) == 0) return std::nullopt;
  const std::span<const int64_t> sizes = shape;
  const ValueId lines =
      rewriter.reshape(command.inputs[0], {element_count(sizes.first(sort->axis)), shape[sort->axis],
                                           element_count(sizes.subspan(sort->axis + 1))});
  return rewriter.reshape(first_positions(rewriter, lines, sort->count, sort->descending),
                          rewriter.shape(command.output()));
}

}  // namespace

Graph select_before_sorting(Graph graph) { return rewrite(std::move(graph), shorten_sort); }

}  // namespace fg::passes
