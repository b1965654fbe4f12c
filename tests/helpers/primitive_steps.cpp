#include <algorithm>
#include <numeric>

#include "test_helpers/steps.h"

namespace fg::test {
namespace {

using enum Function;

int64_t any_axis(Sketch& sketch, ValueId x) { return sketch.between(0, sketch.type(x).rank() - 1); }

/// A shape that broadcasts against `shape`. It is usually the same or smaller, and sometimes larger.
Shape broadcastable_with(Sketch& sketch, Shape shape) {
  if (sketch.chance(0.4)) return shape;
  for (int64_t& size : shape) {
    if (size == 1 && sketch.chance(0.3)) {
      size = sketch.awkward_size(17);
    } else if (sketch.chance(0.5)) {
      size = 1;
    }
  }
  if (sketch.chance(0.05)) shape.insert(shape.begin(), 2);
  if (sketch.chance(0.4)) shape.erase(shape.begin(), shape.begin() + sketch.between(0, std::ssize(shape)));
  return shape;
}

ValueId second_operand(Sketch& sketch, ValueId x, DType dtype) {
  if (sketch.chance(0.15)) return sketch.scalar(dtype, sketch.one_of({0.0, -0.0, 1.0, -1.0, 2.0, 4.0, 41.0}));
  const ValueId operand = sketch.partner({dtype, broadcastable_with(sketch, sketch.shape(x))});
  if (sketch.chance(0.9)) return operand;
  return sketch.broadcast(operand, broadcast_shapes(sketch.shape(x), sketch.shape(operand)).value());
}

ValueId with_scalar(Sketch& sketch, Function function, ValueId x, double number) {
  return sketch.apply(function, {x, sketch.scalar(sketch.dtype(x), number)});
}

ValueId at_least(Sketch& sketch, ValueId x, double least) {
  return with_scalar(sketch, Max, sketch.apply(Abs, {x}), least);
}

ValueId clipped(Sketch& sketch, ValueId x, double low, double high) {
  return with_scalar(sketch, Min, with_scalar(sketch, Max, x, low), high);
}

/// Left to chance, a function of limited domain would fill the rest of the graph with NaN.
ValueId in_domain(Sketch& sketch, Function function, ValueId x) {
  if (sketch.chance(0.1)) return x;
  switch (function) {
    case Sqrt:
    case Log:
    case Log1p:
    case Pow: return at_least(sketch, x, 0.25);
    case Acosh: return at_least(sketch, x, 1.25);
    case Asin:
    case Acos:
    case Atanh:
    case Tan: return clipped(sketch, x, -0.875, 0.875);
    default: return x;
  }
}

DType accepted_dtype(Sketch& sketch, Accepts accepts, DType dtype) {
  while (!takes(accepts, dtype)) dtype = sketch.chance(0.5) ? DType::F32 : sketch.any_dtype();
  return dtype;
}

ValueId apply_to(Sketch& sketch, Function function, ValueId x) {
  if (function == Cast) return sketch.cast(x, sketch.any_dtype());
  const DType dtype = accepted_dtype(sketch, info(function).accepts, sketch.dtype(x));
  x = in_domain(sketch, function, sketch.cast(x, dtype));
  if (info(function).arity == 1) return sketch.apply(function, {x});
  if (function == Pow && sketch.chance(0.6)) {
    return with_scalar(sketch, Pow, x, sketch.one_of({1.0, 2.0, 3.0, -1.0, 0.5, 1.5}));
  }
  ValueId y = second_operand(sketch, x, dtype);
  if (function != Pow && sketch.chance(0.3)) std::swap(x, y);
  if (function == Select) return sketch.apply(Select, {second_operand(sketch, x, DType::Bool), x, y});
  if (function == Div && is_float(dtype) && sketch.chance(0.8)) y = at_least(sketch, y, 0.5);
  return sketch.apply(function, {x, y});
}

template <typename T>
void shuffle(Sketch& sketch, std::vector<T>& list) {
  for (int64_t index = 1; index < std::ssize(list); ++index) {
    std::swap(list[index], list[sketch.between(0, index)]);
  }
}

ValueId transpose(Sketch& sketch, ValueId x) {
  std::vector<int64_t> permutation(sketch.shape(x).size());
  std::iota(permutation.begin(), permutation.end(), 0);
  shuffle(sketch, permutation);
  return sketch.transpose(x, permutation);
}

/// Regroups the prime factors of the axes, in order or else across them.
ValueId reshape(Sketch& sketch, ValueId x) {
  std::vector<int64_t> factors;
  for (int64_t size : sketch.shape(x)) {
    for (int64_t factor = 2; factor < size; ++factor) {
      for (; size % factor == 0 && size > factor; size /= factor) factors.push_back(factor);
    }
    factors.push_back(size);
  }
  if (sketch.chance(0.4)) shuffle(sketch, factors);
  Shape shape{1};
  for (const int64_t factor : factors) {
    shape.back() *= factor;
    if (shape.size() < 6 && sketch.chance(0.4)) shape.push_back(1);
  }
  return sketch.reshape(x, shape);
}

ValueId slice(Sketch& sketch, ValueId x) {
  const int64_t axis = any_axis(sketch, x);
  const int64_t size = sketch.shape(x)[axis];
  const int64_t step = sketch.one_of({1, 1, 1, 2, 3, -1, -1, -2});
  const int64_t skipped = sketch.chance(0.5) ? 0 : sketch.between(0, size - 1);
  const int64_t most = divide_up(size - skipped, std::abs(step));
  const int64_t count = sketch.chance(0.5) ? most : sketch.between(sketch.chance(0.1) ? 0 : 1, most);
  return sketch.slice(x, axis, step > 0 ? skipped : size - 1 - skipped, count, step);
}

ValueId concat(Sketch& sketch, ValueId x) {
  const int64_t axis = any_axis(sketch, x);
  std::vector<ValueId> pieces{x};
  for (int64_t left = sketch.between(1, 3); left > 0; --left) {
    TensorType type = sketch.type(x);
    if (sketch.chance(0.6)) type.shape[axis] = sketch.awkward_size(33);
    pieces.push_back(sketch.chance(0.15) ? x : sketch.partner(type));
  }
  shuffle(sketch, pieces);
  return sketch.concat(pieces, axis);
}

ValueId pad(Sketch& sketch, ValueId x) {
  const auto margins = [&] {
    Shape amounts(sketch.shape(x).size());
    for (int64_t& amount : amounts) amount = sketch.one_of({0, 0, 0, 0, 1, 1, 2, 5});
    return amounts;
  };
  const Shape before = margins();
  const Shape after = margins();
  return sketch.pad(x, before, after, sketch.leaf({sketch.dtype(x), {}}, 0.2));
}

ValueId expand(Sketch& sketch, ValueId x) {
  Shape shape = sketch.shape(x);
  const auto axis = shape.insert(shape.begin() + sketch.between(0, std::ssize(shape)), 1);
  x = sketch.reshape(x, shape);
  *axis = sketch.awkward_size(17);
  return sketch.broadcast(x, shape);
}

/// Repeats either a whole axis, or each element along it as a nearest-neighbour resize does.
ValueId tile(Sketch& sketch, ValueId x) {
  const int64_t axis = any_axis(sketch, x);
  const int64_t times = sketch.between(2, 3);
  const int64_t new_axis = axis + sketch.between(0, 1);
  Shape shape = sketch.shape(x);
  View view = dense_view(shape);
  view.shape.insert(view.shape.begin() + new_axis, times);
  view.strides.insert(view.strides.begin() + new_axis, 0);
  shape[axis] *= times;
  return sketch.raster(view_raster(view), {x}, shape);
}

Tensor gather_indices(Sketch& sketch, const TensorType& type, int64_t extent) {
  std::vector<int64_t> indices(type.elements());
  const double jump_chance = sketch.one_of({0.0, 0.1, 1.0, 1.0});
  const int64_t step = sketch.one_of({1, 1, 0, 2, -1});
  int64_t next = extent;
  for (int64_t& index : indices) {
    const bool jumps = next < -extent || next >= extent || sketch.chance(jump_chance);
    index = jumps ? sketch.between(-extent, extent - 1) : next;
    next = index + step;
  }
  return Tensor::from_integers(type, indices);
}

Reducer any_total(Sketch& sketch) {
  return sketch.one_of({Reducer::Sum, Reducer::Product, Reducer::Max, Reducer::Min});
}

ValueId scatter(Sketch& sketch, ValueId x) {
  Scatter form{any_axis(sketch, x)};
  if (sketch.chance(0.6)) form.reducer = any_total(sketch);
  TensorType updates = sketch.type(x);
  TensorType indices{sketch.one_of({DType::I32, DType::I64}), updates.shape};
  for (int64_t& size : indices.shape) size = sketch.chance(0.5) ? size : 1;
  const int64_t extent = updates.shape[form.axis];
  indices.shape[form.axis] = updates.shape[form.axis] = extent == 0 ? 0 : sketch.awkward_size(33);
  return sketch.add(form,
                    {x, sketch.leaf(gather_indices(sketch, indices, extent), 0.5), sketch.partner(updates)});
}

ValueId scan(Sketch& sketch, ValueId x) {
  return sketch.add(Scan{any_total(sketch), any_axis(sketch, x), sketch.chance(0.3), sketch.chance(0.3)},
                    {x});
}

ValueId sort(Sketch& sketch, ValueId x) {
  const int64_t axis = any_axis(sketch, x);
  const int64_t length = sketch.shape(x)[axis];
  return sketch.add(Sort{axis, sketch.chance(0.3) ? length : sketch.between(0, length), sketch.chance(0.5)},
                    {x});
}

}  // namespace

ValueId any_function(Sketch& sketch, ValueId x) {
  return apply_to(sketch, static_cast<Function>(sketch.between(0, static_cast<int64_t>(Select))), x);
}

ValueId arithmetic(Sketch& sketch, ValueId x) {
  return apply_to(sketch, sketch.one_of({Add, Add, Sub, Mul, Mul, Div, Max, Min, Select, Cast}), x);
}

ValueId activation(Sketch& sketch, ValueId x) {
  switch (sketch.between(0, 4)) {
    case 0: return clipped(sketch, x, 0, 6);
    case 1: return sketch.apply(Mul, {x, sketch.apply(Sigmoid, {x})});
    case 2: {
      const ValueId erf = sketch.apply(Erf, {with_scalar(sketch, Div, x, 1.4142135)});
      return with_scalar(sketch, Mul, sketch.apply(Mul, {x, with_scalar(sketch, Add, erf, 1)}), 0.5);
    }
    default: return with_scalar(sketch, Max, x, 0);
  }
}

ValueId diamond(Sketch& sketch, ValueId x) {
  const ValueId left = sketch.one_of({activation, arithmetic, reduction})(sketch, x);
  const ValueId right =
      sketch.chance(0.3) ? x : sketch.one_of({activation, any_function, rasters})(sketch, x);
  return sketch.apply(sketch.one_of({Add, Sub, Mul, Max}), {left, right});
}

ValueId rasters(Sketch& sketch, ValueId x) {
  do {
    x = sketch.one_of({transpose, transpose, reshape, reshape, slice, slice, concat, pad, expand, tile})(
        sketch, x);
  } while (sketch.chance(0.5));
  return x;
}

ValueId reduction(Sketch& sketch, ValueId x) {
  using R = Reducer;
  Reduce reduce{sketch.one_of({R::Sum, R::Sum, R::Sum, R::Product, R::Max, R::Min, R::ArgMax, R::ArgMin})};
  const bool takes_many = reduce.reducer < R::ArgMax && sketch.chance(0.5);
  const int64_t chosen = any_axis(sketch, x);
  for (int64_t axis = 0; axis < sketch.type(x).rank(); ++axis) {
    if (axis == chosen || (takes_many && sketch.chance(0.6))) reduce.axes.push_back(axis);
  }
  if (reduce.reducer == R::Product && is_float(sketch.dtype(x))) {
    // No partial product may overflow, whatever the order of the factors.
    const double margin = 8 / std::max(16.0, static_cast<double>(sketch.type(x).elements()));
    x = clipped(sketch, x, 1 - margin, 1 + margin);
  }
  return sketch.add(reduce, {x});
}

ValueId gather(Sketch& sketch, ValueId x) {
  const int64_t axis = any_axis(sketch, x);
  TensorType type{sketch.one_of({DType::I32, DType::I64}), sketch.shape(x)};
  const int64_t extent = type.shape[axis];
  const double keep_chance = sketch.one_of({0.0, 0.0, 0.5, 1.0});
  for (int64_t& size : type.shape) {
    if (!sketch.chance(keep_chance)) size = size == 1 && sketch.chance(0.3) ? 3 : 1;
  }
  type.shape[axis] = sketch.awkward_size(33);
  return sketch.add(Gather{axis}, {x, sketch.leaf(gather_indices(sketch, type, extent), 0.5)});
}

ValueId ordered(Sketch& sketch, ValueId x) {
  return sketch.one_of({scatter, scatter, scan, sort})(sketch, x);
}

}  // namespace fg::test
