#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/type.h"

namespace fg {

/// A strided window on dense data: element `i` of `shape` is at `offset + i · strides`.
struct View {
  Shape shape;
  Strides strides;
  int64_t offset = 0;

  bool operator==(const View&) const = default;
};

View dense_view(const Shape& shape);
/// Reads a tensor of shape `from` as if it were stretched to `to`.
View broadcast_view(const Shape& from, const Shape& to);
/// A view of the same elements in the same order, with adjacent axes merged where possible.
View coalesced(const View& view);

/// Whether the view walks through consecutive elements from the first on.
inline bool is_dense(const View& view) { return coalesced(view) == coalesced(dense_view(view.shape)); }

/// A rectangle of a raster's frame, from `origin` and of the view's shape, read from one input. A fill is a
/// box that reads a one-element constant with strides of zero.
struct Box {
  Shape origin;
  int32_t input = 0;
  View view;

  bool operator==(const Box&) const = default;
};

/// Moves data. The output, reshaped to `frame`, is covered by disjoint boxes, none of them empty.
struct Raster {
  Shape frame;
  std::vector<Box> boxes;

  bool operator==(const Raster&) const = default;
};

/// The raster that reads its one input through `view`.
Raster view_raster(View view);
/// Axis `i` of the result is axis `permutation[i]` of `shape`.
Raster transpose_raster(const Shape& shape, std::span<const int64_t> permutation);
/// Takes `counts[i]` elements along axis `i`, from `starts[i]` in steps of `steps[i]`.
Raster slice_raster(const Shape& shape, const Shape& starts, const Shape& counts, const Strides& steps);
Raster concat_raster(std::span<const Shape> shapes, int64_t axis);
/// Surrounds input 0 with the one element of input 1. No amount is negative.
Raster pad_raster(const Shape& shape, const Shape& before, const Shape& after);

/// Whether the raster reads consecutive elements of one input in order, as a reshape does.
bool is_contiguous(const Raster& raster);

}  // namespace fg
