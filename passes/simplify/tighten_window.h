#pragma once

#include <optional>

#include "passes/rewrite.h"

namespace fg::passes {

/// A rule for convolutions and pools that have taps that only ever read padding. A kernel builds its padding
/// in scratch memory, which would be huge for a dilation far larger than the image. Such taps are dropped if
/// that is exact, and are otherwise moved next to the image. For example, 3 taps with dilation and padding
/// 2000 on 4 pixels become the centre tap alone. The image and the result must not be empty.
std::optional<ValueId> tighten_window(Rewriter& rewriter, const Command& command);

/// Whether the weights are known and finite. Only then may their products with padding be left out, since
/// infinity or NaN times zero is NaN.
bool is_finite(const std::optional<Tensor>& weights);

}  // namespace fg::passes
