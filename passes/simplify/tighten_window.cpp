#include "passes/simplify/tighten_window.h"

#include <algorithm>
#include <cmath>

namespace fg::passes {
namespace {

/// One axis of a window, over an image that starts at 0.
struct Axis {
  int64_t size = 0;
  int64_t dilation = 0;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t image = 0;
  /// The length of the range that one tap covers as the window slides, from its first read to its last.
  int64_t sweep = 0;

  int64_t start_of(int64_t tap) const { return tap * dilation - pad_before; }
  /// The number of taps whose first read is before `position`.
  int64_t taps_before(int64_t position) const {
    return std::clamp<int64_t>((position + pad_before + dilation - 1) / dilation, 0, size);
  }
  int64_t taps_before_image() const { return taps_before(1 - sweep); }
  int64_t taps_after_image() const { return size - taps_before(image); }
};

/// Drops the taps at either end that only ever read padding, and returns the index of the first tap kept. At
/// least one tap stays, and a tap is not dropped if that would make the padding negative.
int64_t drop_outer_taps(Axis& axis) {
  const int64_t before = std::min({axis.taps_before_image(), axis.pad_before / axis.dilation, axis.size - 1});
  const int64_t after =
      std::min({axis.taps_after_image(), axis.pad_after / axis.dilation, axis.size - 1 - before});
  axis.size -= before + after;
  axis.pad_before -= before * axis.dilation;
  axis.pad_after -= after * axis.dilation;
  return before;
}

/// Reduces a huge dilation. Beyond `image + sweep`, only one tap can touch the image, and the others read
/// only padding however far away they are.
void pull_in_outer_taps(Axis& axis) {
  const int64_t enough = axis.image + axis.sweep;
  if (axis.size == 1 || axis.dilation <= enough) return;
  const int64_t nearest = std::min(axis.taps_before_image(), axis.size - 1);
  const int64_t start = std::clamp(axis.start_of(nearest), -axis.sweep, axis.image);
  axis.dilation = enough;
  axis.pad_before = nearest * enough - start;
  axis.pad_after = std::max<int64_t>(axis.start_of(axis.size - 1) + axis.sweep - axis.image, 0);
}

}  // namespace

bool is_finite(const std::optional<Tensor>& weights) {
  return weights &&
         std::ranges::all_of(weights->to_doubles(), [](double weight) { return std::isfinite(weight); });
}

std::optional<ValueId> tighten_window(Rewriter& rewriter, const Command& command) {
  const auto* conv = command.as<Conv>();
  const auto* pool = command.as<Pool>();
  if (conv == nullptr && pool == nullptr) return std::nullopt;
  const Window& original = conv != nullptr ? conv->window : pool->window;
  const Shape image = rewriter.shape(command.inputs[0]);
  const Shape result = rewriter.shape(command.output());

  Window window = original;
  std::vector<ValueId> operands = command.inputs;
  for (size_t index = 0; index < window.size.size(); ++index) {
    Axis axis{.size = window.size[index],
              .dilation = window.dilations[index],
              .pad_before = window.pad_before[index],
              .pad_after = window.pad_after[index],
              .image = image[index + 1],
              .sweep = (result[index + 1] - 1) * window.strides[index] + 1};
    if (axis.taps_before_image() + axis.taps_after_image() == 0) continue;
    if (conv == nullptr) {
      drop_outer_taps(axis);
    } else if (is_finite(rewriter.known(command.inputs[1]))) {
      const int64_t first = drop_outer_taps(axis);
      operands[1] = rewriter.slice(operands[1], static_cast<int64_t>(index), first, axis.size);
    }
    pull_in_outer_taps(axis);
    window.size[index] = axis.size;
    window.dilations[index] = axis.dilation;
    window.pad_before[index] = axis.pad_before;
    window.pad_after[index] = axis.pad_after;
  }
  if (window == original) return std::nullopt;
  if (conv == nullptr) return rewriter.add(Pool{pool->reducer, window}, operands);
  Conv tight = *conv;
  tight.window = window;
  return rewriter.add(tight, operands);
}

}  // namespace fg::passes
