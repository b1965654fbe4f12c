// What the steps that order and unroll loops share.
#pragma once

#include <algorithm>

#include "planner/kernel_ir.h"

namespace fg::planner {

inline void move_to_end(std::vector<Axis>& axes, Axis axis) {
  std::erase(axes, axis);
  axes.push_back(axis);
}

/// Returns a divisor of `extent` between half of `most` and `most`. If there is none, it returns the largest
/// factor allowed.
inline int64_t even_factor(int64_t extent, int64_t most) {
  for (int64_t factor = std::min(extent, most); factor * 2 >= most; --factor) {
    if (extent % factor == 0) return factor;
  }
  return std::min(extent, most);
}

}  // namespace fg::planner
