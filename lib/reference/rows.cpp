#include "reference/rows.h"

namespace fg::reference {

Rows::Rows(std::span<const View> views) : shape_{1}, strides_(views.size(), Strides{0}) {
  for (const View& view : views) offsets_.push_back(view.offset);
  for (size_t axis = 0; axis < views.front().shape.size(); ++axis) {
    const int64_t size = views.front().shape[axis];
    if (size == 1) continue;
    bool continues = true;
    for (size_t view = 0; view < views.size(); ++view) {
      continues = continues && stride(view) == size * views[view].strides[axis];
    }
    if (!continues) {
      shape_.push_back(1);
      for (Strides& strides : strides_) strides.emplace_back();
    }
    shape_.back() *= size;
    for (size_t view = 0; view < views.size(); ++view) strides_[view].back() = views[view].strides[axis];
  }
  coordinates_.resize(shape_.size());
}

bool Rows::next() {
  position_ += length();
  for (size_t axis = shape_.size() - 1; axis-- > 0;) {
    const int64_t step = coordinates_[axis] + 1 < shape_[axis] ? 1 : -coordinates_[axis];
    coordinates_[axis] += step;
    for (size_t view = 0; view < offsets_.size(); ++view) offsets_[view] += step * strides_[view][axis];
    if (step == 1) return true;
  }
  return false;
}

}  // namespace fg::reference
