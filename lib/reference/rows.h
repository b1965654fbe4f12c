#pragma once

#include <span>
#include <vector>

#include "graph/raster.h"

namespace fg::reference {

/// Walks several views of one shape in step, in row-major order, a row at a time. A row is the longest run
/// that is evenly spaced in every view. The shape is not empty.
class Rows {
 public:
  explicit Rows(std::span<const View> views);

  int64_t length() const { return shape_.back(); }
  /// The row-major position at which the current row starts.
  int64_t position() const { return position_; }
  int64_t offset(size_t view) const { return offsets_[view]; }
  int64_t stride(size_t view) const { return strides_[view].back(); }

  /// Moves on to the next row, if there is one.
  bool next();

 private:
  Shape shape_;
  std::vector<Strides> strides_;
  Shape coordinates_;
  std::vector<int64_t> offsets_;
  int64_t position_ = 0;
};

}  // namespace fg::reference
