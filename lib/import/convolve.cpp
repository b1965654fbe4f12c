#include "import/convolve.h"
#include "graph/infer.h"

#include <algorithm>
#include <numeric>

namespace fg::importer {
namespace {

// A transposed convolution adds tap `k` of input `i` to output `i·stride + k·dilation - pad_before`. The
// outputs with one remainder modulo the stride, a phase, all meet the same taps. So each phase is an ordinary
// convolution with those taps in reverse, and the phases interleave. No zeros are inserted.

/// One phase of a channels-last transposed convolution, with the `shape` that all phases have.
Term convolve_phase(Term x, Term filters, const TransposedConv& transposed, const Shape& phase,
                    const Sizes& shape) {
  Tracer& tracer = *x.builder;
  const auto zeros = [&] { return broadcast(scalar(x, 0), shape); };
  const Window& window = transposed.window;
  Conv form{{.strides = Shape(phase.size(), 1)}, transposed.groups};
  for (int64_t axis = 0; axis < std::ssize(phase); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t dilation = window.dilations[axis];
    const auto reach = [&](int64_t tap) { return phase[axis] + window.pad_before[axis] - tap * dilation; };
    const int64_t period = stride / std::gcd(stride, dilation);
    int64_t last_tap = window.size[axis] - 1;
    while (last_tap >= 0 && reach(last_tap) % stride != 0) --last_tap;
    if (last_tap < 0) return zeros();

    const int64_t taps = last_tap / period + 1;
    form.window.size.push_back(taps);
    form.window.dilations.push_back(dilation / std::gcd(stride, dilation));
    // The inputs that the phase reads, and those among them that exist.
    const int64_t begin = reach(last_tap) / stride;
    const Size end = begin + shape[axis + 1] - 1 + extent(form.window, axis);
    const int64_t real_begin = std::max<int64_t>(begin, 0);
    const Size real_end = tracer.is_less(x.length(axis + 1), end) ? x.length(axis + 1) : end;
    if (!tracer.is_less(real_begin, real_end)) return zeros();
    form.window.pad_before.push_back(real_begin - begin);
    form.window.pad_after.push_back(tracer.decide(end - real_end));
    x = slice(x, axis + 1, real_begin, real_end - real_begin);
    filters = slice(filters, axis, last_tap, taps, -period);
  }
  return conv(x, filters, form);
}

/// Computes and interleaves all the phases that begin with `phase`.
Term interleave_phases(Term x, Term filters, const TransposedConv& conv, const Shape& phase) {
  const Shape& strides = conv.window.strides;
  const int64_t axis = std::ssize(phase);
  if (phase.size() == strides.size()) {
    Sizes counts;
    for (const Size& output : conv.output) counts.push_back(divide_up(output, strides[counts.size()]));
    return convolve_phase(x, filters, conv, phase, chained({{x.length(0)}, counts, {filters.size(-1)}}));
  }
  std::vector<Term> parts;
  for (int64_t remainder = 0; remainder < strides[axis]; ++remainder) {
    parts.push_back(interleave_phases(x, filters, conv, joined({phase, {remainder}})));
  }
  Sizes shape = parts.front().lengths();
  shape[axis + 1] = shape[axis + 1] * strides[axis];
  return slice(reshape(stack(parts, axis + 2), shape), axis + 1, 0, conv.output[axis]);
}

/// Where the stride divides the window, all phases read the same inputs. They are then the channels of one
/// convolution, whose GEMM is that much wider. This gives nothing for any other window.
std::optional<Term> convolve_phases_together(Term x, Term filters, const TransposedConv& transposed) {
  const Window& window = transposed.window;
  const int64_t rank = x.rank() - 2;
  Shape taps;
  Sizes split;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (window.size[axis] % window.strides[axis] != 0 || window.dilations[axis] != 1 ||
        window.pad_before[axis] >= window.size[axis])
      return std::nullopt;
    taps.push_back(window.size[axis] / window.strides[axis]);
    split.insert(split.end(), {taps.back(), window.strides[axis]});
  }
  Conv form{dense_window(taps)};
  Axes to_channels;
  Axes interleaved{0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t stride = window.strides[axis];
    const Size rows = divide_up(transposed.output[axis] + window.pad_before[axis], stride);
    form.window.pad_before[axis] = taps[axis] - 1 - window.pad_before[axis] / stride;
    form.window.pad_after[axis] = std::max<int64_t>(x.builder->decide(rows - x.length(axis + 1)), 0);
    if (x.builder->is_less(x.length(axis + 1) + form.window.pad_before[axis] + form.window.pad_after[axis],
                           taps[axis]))
      return std::nullopt;
    to_channels.push_back(2 * axis);
    interleaved.insert(interleaved.end(), {axis + 1, rank + axis + 1});
  }
  const int64_t inputs = filters.size(-2);
  const int64_t outputs = filters.size(-1);
  filters = flip(reshape(filters, chained({split, {inputs, outputs}})), to_channels);
  to_channels.push_back(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) to_channels.push_back(2 * axis + 1);
  filters = reshape(transpose(filters, joined({to_channels, {2 * rank + 1}})),
                    joined({taps, {inputs, element_count(window.strides) * outputs}}));

  Term y = conv(x, filters, form);
  Sizes shape = lengths(y, 0, rank + 1);
  y = transpose(reshape(y, chained({shape, window.strides, {outputs}})),
                joined({interleaved, {2 * rank + 1}}));
  for (int64_t axis = 0; axis < rank; ++axis) shape[axis + 1] = shape[axis + 1] * window.strides[axis];
  y = reshape(y, chained({shape, {outputs}}));
  for (int64_t axis = 0; axis < rank; ++axis)
    y = slice(y, axis + 1, window.pad_before[axis] % window.strides[axis], transposed.output[axis]);
  return y;
}

/// Multiplies each input by all taps, and gives `[N, spatial.., window.., outputs]`.
Term products_with_taps(Term x, Term filters, const TransposedConv& transposed) {
  const Shape& window = transposed.window.size;
  const int64_t rank = std::ssize(window);
  const Sizes pixels = lengths(x, 0, rank + 1);
  const int64_t groups = transposed.groups;
  const int64_t inputs = filters.size(-2);
  const int64_t outputs = filters.size(-1);
  if (inputs == 1 && outputs == groups) {
    return reshape(x, chained({pixels, Sizes(rank, 1), {groups}})) *
           reshape(filters, joined({window, {outputs}}));
  }
  const int64_t taps = element_count(window);
  filters = transpose(reshape(filters, {taps, inputs, groups, outputs / groups}), {1, 2, 0, 3});
  const Term y = conv(x, reshape(filters, joined({Shape(rank, 1), {inputs, taps * outputs}})),
                      {dense_window(Shape(rank, 1)), groups});
  return reshape(move_axis(reshape(y, chained({pixels, {groups, taps, outputs / groups}})), -3, -2),
                 chained({pixels, window, {outputs}}));
}

/// Adds up the products that overlap, one axis at a time. Each `stride` of taps is a block, which lands one
/// input further on than the block before it.
Term overlap_and_add(Term products, const TransposedConv& conv) {
  const Window& window = conv.window;
  const int64_t taps_axis = std::ssize(window.size) + 1;
  for (int64_t axis = 0; axis < std::ssize(window.size); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t blocks = divide_up(window.size[axis], stride);
    std::optional<Term> sum;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t taps = std::min(stride, window.size[axis] - block * stride);
      const Term part =
          pad(pad(slice(products, taps_axis, block * stride, taps), taps_axis, 0, stride - taps, 0), axis + 1,
              block, blocks - 1 - block, 0);
      sum = sum ? *sum + part : part;
    }
    Sizes shape = sum->lengths();
    shape[axis + 1] = shape[axis + 1] * stride;
    shape.erase(shape.begin() + taps_axis);
    products = reshape(move_axis(*sum, taps_axis, axis + 2), shape);
    const int64_t missing =
        products.builder->decide(window.pad_before[axis] + conv.output[axis] - shape[axis + 1]);
    products = slice(pad(products, axis + 1, 0, std::max<int64_t>(missing, 0), 0), axis + 1,
                     window.pad_before[axis], conv.output[axis]);
  }
  return products;
}

/// Many phases take long to compile, and narrow ones leave most of a GEMM's lanes empty.
bool suits_overlapping(const TransposedConv& conv, int64_t outputs) {
  constexpr int64_t kFewPhases = 4;
  constexpr int64_t kNarrowOutputs = 8;
  constexpr int64_t kMostBlocks = 8;
  const Window& window = conv.window;
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    if (window.dilations[axis] != 1 || window.pad_before[axis] < 0 ||
        window.size[axis] > kMostBlocks * window.strides[axis])
      return false;
  }
  return element_count(window.strides) > kFewPhases || outputs < kNarrowOutputs;
}

}  // namespace

int64_t extent(const Window& window, size_t axis) {
  return (window.size[axis] - 1) * window.dilations[axis] + 1;
}

Term convolve(Term x, Term weights, const Conv& form) {
  const Term filters = transpose(weights, joined({axis_range(2, x.rank()), {1, 0}}));
  return conv(x, filters, form);
}

Term convolve_transposed(Term x, Term weights, const TransposedConv& conv) {
  check_unrolling(checked_product(conv.window.strides));
  // From [groups · inputs, outputs, window..] to [window.., inputs, groups · outputs].
  const int64_t inputs = weights.size(0) / conv.groups;
  const Term grouped = reshape(weights, joined({{conv.groups, inputs, weights.size(1)}, conv.window.size}));
  const Term filters = reshape(transpose(grouped, joined({axis_range(3, grouped.rank()), {1, 0, 2}})),
                               joined({conv.window.size, {inputs, conv.groups * weights.size(1)}}));
  const std::optional<Term> together =
      conv.groups == 1 ? convolve_phases_together(x, filters, conv) : std::nullopt;
  if (together) return *together;
  if (suits_overlapping(conv, filters.size(-1)))
    return overlap_and_add(products_with_taps(x, filters, conv), conv);
  return interleave_phases(x, filters, conv, {});
}

}  // namespace fg::importer
