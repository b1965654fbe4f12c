#include "passes/simplify/split_windows.h"

#include <algorithm>
#include <utility>

#include "passes/rewrite.h"
#include "passes/simplify/tighten_window.h"

namespace fg::passes {
namespace {

/// A pool with two sides this long does less than half the work when it is separated.
constexpr int64_t kLeastLongSide = 5;
/// Each tap becomes a kernel, and its results pass through memory. That pays only for a few taps with long
/// sums, which spend no more than this share of their work inside the image.
constexpr int64_t kMostTaps = 9;
constexpr int64_t kLeastChannels = 128;
constexpr double kMostShareInImage = 0.7;

Window pointwise_window(size_t rank) {
  return {Shape(rank, 1), Shape(rank, 1), Shape(rank, 1), Shape(rank, 0), Shape(rank, 0)};
}

/// The first axis goes first. In an image that is stored channels-first, the last is the slowest to pool, and
/// then has the least data.
std::optional<ValueId> separate_pool(Rewriter& rewriter, const Pool& pool, ValueId x) {
  const Window& window = pool.window;
  // A partial sum must not be rounded to 16 bits.
  if (pool.reducer == Reducer::Sum && is_half(rewriter.dtype(x))) return std::nullopt;
  const auto is_long = [](int64_t size) { return size >= kLeastLongSide; };
  if (std::ranges::count_if(window.size, is_long) < 2) return std::nullopt;
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    Window along = pointwise_window(window.size.size());
    for (const auto field :
         {&Window::size, &Window::strides, &Window::dilations, &Window::pad_before, &Window::pad_after})
      (along.*field)[axis] = (window.*field)[axis];
    x = rewriter.add(Pool{pool.reducer, along}, {x});
  }
  return x;
}

/// The outputs along one axis for which a tap lies inside the image, and the input of the first.
struct Reach {
  int64_t first = 0;
  int64_t count = 0;
  int64_t input = 0;
};

Reach reach_of(const Window& window, size_t axis, int64_t tap, int64_t inputs, int64_t outputs) {
  const int64_t start = tap * window.dilations[axis] - window.pad_before[axis];
  const auto outputs_before = [&](int64_t input) {
    return std::min(divide_up(std::max<int64_t>(input - start, 0), window.strides[axis]), outputs);
  };
  const int64_t first = outputs_before(0);
  return {first, outputs_before(inputs) - first, start + first * window.strides[axis]};
}

double share_in_image(const Window& window, const Shape& image, const Shape& result) {
  double share = 1;
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    int64_t inside = 0;
    for (int64_t tap = 0; tap < window.size[axis]; ++tap)
      inside += reach_of(window, axis, tap, image[axis + 1], result[axis + 1]).count;
    share *= static_cast<double>(inside) / static_cast<double>(window.size[axis] * result[axis + 1]);
  }
  return share;
}

/// Each tap is a pointwise convolution of the part of the image that it meets, padded with zeros afterwards.
std::optional<ValueId> sum_over_taps(Rewriter& rewriter, const Command& command) {
  Conv conv = *command.as<Conv>();
  const size_t rank = conv.window.size.size();
  const Window window = std::exchange(conv.window, pointwise_window(rank));
  const Shape image = rewriter.shape(command.inputs[0]);
  const Shape result = rewriter.shape(command.output());
  const int64_t taps = element_count(window.size);
  if (rewriter.dtype(command.output()) != DType::F32 || taps == 1 || taps > kMostTaps ||
      image.back() / conv.groups < kLeastChannels ||
      share_in_image(window, image, result) > kMostShareInImage ||
      !is_finite(rewriter.known(command.inputs[1])))
    return std::nullopt;

  std::optional<ValueId> sum;
  for (int64_t number = 0; number < taps; ++number) {
    std::vector<ValueId> operands = command.inputs;
    Shape before(rank + 2, 0);
    Shape after = before;
    bool meets_image = true;
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t tap = number / dense_strides(window.size)[axis] % window.size[axis];
      const auto [first, count, input] = reach_of(window, axis, tap, image[axis + 1], result[axis + 1]);
      if (!(meets_image = count > 0)) break;
      operands[0] =
          rewriter.slice(operands[0], static_cast<int64_t>(axis) + 1, input, count, window.strides[axis]);
      operands[1] = rewriter.slice(operands[1], static_cast<int64_t>(axis), tap, 1);
      before[axis + 1] = first;
      after[axis + 1] = result[axis + 1] - first - count;
    }
    if (!meets_image) continue;
    const ValueId term =
        rewriter.pad(rewriter.add(conv, operands), before, after, rewriter.scalar(DType::F32, 0));
    sum = sum ? rewriter.apply(Function::Add, {*sum, term}) : term;
  }
  return sum;
}

std::optional<ValueId> split(Rewriter& rewriter, const Command& command) {
  if (rewriter.type(command.output()).elements() == 0) return std::nullopt;
  if (const auto* pool = command.as<Pool>()) return separate_pool(rewriter, *pool, command.inputs[0]);
  return command.as<Conv>() != nullptr ? sum_over_taps(rewriter, command) : std::nullopt;
}

}  // namespace

Graph split_windows(Graph graph) { return rewrite(std::move(graph), split); }

}  // namespace fg::passes
