#include "graph/raster.h"

#include <utility>

namespace fg {
namespace {

void add_box(Raster& raster, Box box) {
  if (element_count(box.view.shape) > 0) raster.boxes.push_back(std::move(box));
}

}  // namespace

View dense_view(const Shape& shape) { return {shape, dense_strides(shape)}; }

View broadcast_view(const Shape& from, const Shape& to) {
  Strides strides = dense_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return {to, std::move(strides)};
}

View coalesced(const View& view) {
  View result{.offset = view.offset};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t size = view.shape[axis];
    if (size == 1) continue;
    if (!result.shape.empty() && result.strides.back() == size * view.strides[axis]) {
      result.shape.back() *= size;
      result.strides.back() = view.strides[axis];
    } else {
      result.shape.push_back(size);
      result.strides.push_back(view.strides[axis]);
    }
  }
  return result;
}

Raster view_raster(View view) {
  Raster raster{.frame = view.shape};
  add_box(raster, {.origin = Shape(raster.frame.size(), 0), .view = std::move(view)});
  return raster;
}

Raster transpose_raster(const Shape& shape, std::span<const int64_t> permutation) {
  const Strides strides = dense_strides(shape);
  View view;
  for (const int64_t axis : permutation) {
    view.shape.push_back(shape.at(axis));
    view.strides.push_back(strides.at(axis));
  }
  return view_raster(std::move(view));
}

Raster slice_raster(const Shape& shape, const Shape& starts, const Shape& counts, const Strides& steps) {
  View view{counts, dense_strides(shape)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    view.offset += starts[axis] * view.strides[axis];
    view.strides[axis] *= counts[axis] > 1 ? steps[axis] : 1;
  }
  return view_raster(std::move(view));
}

Raster concat_raster(std::span<const Shape> shapes, int64_t axis) {
  Raster raster{.frame = shapes.front()};
  Shape origin(raster.frame.size(), 0);
  for (int32_t input = 0; input < std::ssize(shapes); ++input) {
    add_box(raster, {origin, input, dense_view(shapes[input])});
    origin[axis] += shapes[input][axis];
  }
  raster.frame[axis] = origin[axis];
  return raster;
}

Raster pad_raster(const Shape& shape, const Shape& before, const Shape& after) {
  Raster raster{.frame = shape};
  for (size_t axis = 0; axis < shape.size(); ++axis) raster.frame[axis] += before[axis] + after[axis];
  add_box(raster, {before, 0, dense_view(shape)});
  // Peels the two margins off each axis in turn; what is left in the end is the input's box.
  Box margin{Shape(shape.size(), 0), 1, {raster.frame, Strides(shape.size(), 0)}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    margin.view.shape[axis] = before[axis];
    add_box(raster, margin);
    margin.origin[axis] = before[axis] + shape[axis];
    margin.view.shape[axis] = after[axis];
    add_box(raster, margin);
    margin.origin[axis] = before[axis];
    margin.view.shape[axis] = shape[axis];
  }
  return raster;
}

bool is_contiguous(const Raster& raster) {
  if (raster.boxes.size() != 1) return false;
  const View view = coalesced(raster.boxes.front().view);
  return view.strides.empty() || view.strides == Strides{1};
}

}  // namespace fg
