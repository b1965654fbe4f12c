#pragma once

#include <vector>

#include "graph/graph.h"

namespace fg::reference {

/// Stands for a pixel that lies in the padding.
constexpr int64_t kPadding = -1;

/// For each pixel of the output, the number of the input pixel under tap number `tap` of its window. Both
/// shapes are `[N, spatial.., C]`, and pixels and taps count in row-major order.
std::vector<int64_t> pixels_under(const Window& window, int64_t tap, const Shape& input, const Shape& output);

}  // namespace fg::reference
