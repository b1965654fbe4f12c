// Operators that read an image at coordinates that are computed at run time.
#include <numeric>

#include "import/control_flow.h"
#include "import/formulas.h"
#include "import/onnx/convolution.h"
#include "import/onnx/operators.h"
#include "import/onnx/window.h"
#include "import/open/axes.h"

namespace fg::importer::onnx {
namespace {

struct Sampler {
  std::string mode;
  std::string padding;
  bool align_corners = false;
};

/// One pixel for each sample. Where `weight` is absent it is 1, and where `inside` is absent it is true.
struct Tap {
  Term position;
  std::optional<Term> weight;
  std::optional<Term> inside;
};

/// Folds a coordinate into the image as mirrors at its two edges would.
Term reflect(Term x, double last, bool align_corners) {
  const double edge = align_corners ? 0 : -0.5;
  const double length = last - 2 * edge;
  if (length == 0) return x * 0.0;
  return (length + edge) - abs(apply(Function::Rem, {abs(x - edge), 2 * length}) - length);
}

Term apply_padding(const Sampler& sampler, Term x, double last) {
  return clamp(sampler.padding == "reflection" ? reflect(x, last, sampler.align_corners) : x, 0.0, last);
}

/// Keys's cubic filter with a = -0.75, for the four pixels around a point that is `t` past the second.
std::vector<Term> cubic_weights(Term t) {
  const auto near = [](Term d) { return (d * 1.25 - 2.25) * d * d + 1.0; };
  const Term u = 1.0 - t;
  return {t * u * u * -0.75, near(t), near(u), u * t * t * -0.75};
}

/// From coordinates that are -1 and 1 at the ends of an axis of `size`.
std::vector<Tap> axis_taps(const Sampler& sampler, Term coordinates, int64_t size) {
  const auto last = static_cast<double>(size - 1);
  Term x = sampler.align_corners ? (coordinates + 1.0) * (last / 2)
                                 : ((coordinates + 1.0) * (last + 1) - 1.0) * 0.5;
  if (sampler.padding != "zeros" && sampler.mode != "cubic") x = apply_padding(sampler, x, last);
  const auto tap_at = [&](Term position, std::optional<Term> weight) -> Tap {
    const Term bounded = apply_padding(sampler, position, last);
    return {cast(bounded, DType::I64), weight,
            sampler.padding == "zeros" ? std::optional(equal(bounded, position)) : std::nullopt};
  };
  if (sampler.mode == "nearest") return {tap_at(apply(Function::Round, {x}), std::nullopt)};

  const Term whole = apply(Function::Floor, {x});
  const Term t = x - whole;
  if (sampler.mode == "linear") return {tap_at(whole, 1.0 - t), tap_at(whole + 1.0, t)};
  const std::vector<Term> weights = cubic_weights(t);
  return {tap_at(whole - 1.0, weights[0]), tap_at(whole, weights[1]), tap_at(whole + 1.0, weights[2]),
          tap_at(whole + 2.0, weights[3])};
}

/// Every pairing of a tap on the axes so far with one on the next axis, which is of `size`.
std::vector<Tap> cross(const std::vector<Tap>& outer, const std::vector<Tap>& inner, const Size& size) {
  if (outer.empty()) return inner;
  check_unrolling(std::ssize(outer) * std::ssize(inner));
  std::vector<Tap> taps;
  for (const Tap& a : outer) {
    const Term row = a.position * number(*a.position.builder, size);
    for (const Tap& b : inner) {
      taps.push_back({row + b.position});
      if (a.weight && b.weight) taps.back().weight = *a.weight * *b.weight;
      if (a.inside && b.inside) taps.back().inside = *a.inside & *b.inside;
    }
  }
  return taps;
}

Sampler read_sampler(Node& node) {
  std::string mode = node.opset() < 20 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                       : node.choice("mode", {"linear", "nearest", "cubic"});
  if (mode.starts_with("bi")) mode.erase(0, 2);
  return {mode, node.choice("padding_mode", {"zeros", "border", "reflection"}),
          node.is_nonzero("align_corners")};
}

Outputs lower_grid_sample(Node& node) {
  const Term x = node.input(0);
  const Term grid = widen(node.input(1));
  const Sampler sampler = read_sampler(node);
  expect_rank_at_least(x, 3, "the input");
  expect_rank(grid, x.rank(), "the grid");
  const int64_t rank = x.rank() - 2;
  const Shape outputs = sizes(grid, 1, rank + 1);
  expect_shape(grid, joined({{x.size(0)}, outputs, {rank}}), "the grid");

  // A grid lists the coordinates of a point from the last axis to the first.
  std::vector<Tap> taps;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term coordinates =
        reshape(slice(grid, -1, rank - 1 - axis, 1), {x.size(0), 1, element_count(outputs)});
    taps = cross(taps, axis_taps(sampler, coordinates, x.size(axis + 2)), x.size(axis + 2));
  }

  const Term pixels = reshape(x, {x.size(0), x.size(1), element_count(sizes(x, 2, x.rank()))});
  const auto sample = [&](const Tap& tap) {
    Term value = widen(gather(pixels, tap.position, 2));
    if (tap.inside) value = select(*tap.inside, value, 0.0);
    if (tap.weight && !is_float(x.dtype())) fail("interpolating integers is not supported");
    return tap.weight ? value * cast(*tap.weight, value.dtype()) : value;
  };
  Term total = sample(taps.front());
  for (size_t place = 1; place < taps.size(); ++place) total = total + sample(taps[place]);
  return {reshape(cast(total, x.dtype()), joined({sizes(x, 0, 2), outputs}))};
}

/// The coordinates of the pixels of an axis, from -1 to 1.
Term pixel_centres(Tracer& builder, DType dtype, int64_t size, bool align_corners) {
  check_table_size(size);
  const auto length = static_cast<double>(size);
  std::vector<double> centres;
  for (int64_t pixel = 0; pixel < size; ++pixel) {
    const auto x = static_cast<double>(pixel);
    centres.push_back(align_corners ? 2 * x / std::max(length - 1, 1.0) - 1 : (2 * x + 1) / length - 1);
  }
  return constant(builder, Tensor::from_doubles({dtype, {size}}, centres));
}

Outputs lower_affine_grid(Node& node) {
  const Term theta = widen(node.input(0));
  const Shape size = node.known_integers(1);
  const bool align_corners = node.is_nonzero("align_corners");
  const int64_t rank = std::ssize(size) - 2;
  if (rank != 2 && rank != 3) fail("the size must have 4 or 5 entries, not {}", size.size());
  expect_shape(theta, {size[0], rank, rank + 1}, "theta");
  const auto column = [&](int64_t place) {
    return reshape(slice(theta, 2, place, 1), joined({{size[0]}, Shape(rank, 1), {rank}}));
  };
  Term grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term centres = pixel_centres(node.builder(), theta.dtype(), size[axis + 2], align_corners);
    const Term laid = along(centres, axis + 1, rank + 2);
    grid = grid + laid * column(rank - 1 - axis);
  }
  return {cast(grid, node.input(0).dtype())};
}

/// The two pixels around each coordinate on an axis of `size`. One that is outside the axis counts as zero.
std::vector<Tap> linear_taps(Term x, const Size& size) {
  const Term last = cast(number(*x.builder, size - 1), x.dtype());
  const auto tap_at = [&](Term position, Term weight) -> Tap {
    const Term bounded = clamp(position, 0.0, last);
    return {cast(bounded, DType::I64), weight, equal(bounded, position)};
  };
  const Term whole = apply(Function::Floor, {x});
  const Term t = x - whole;
  return {tap_at(whole, 1.0 - t), tap_at(whole + 1.0, t)};
}

/// Each tap's weighted row of the matrix `pixels`, counted from the row `origin`, on a new last axis.
std::vector<Term> weighted_pixels(Term pixels, Term origin, const std::vector<Tap>& taps) {
  std::vector<Term> parts;
  for (const Tap& tap : taps) {
    const Term rows = origin + tap.position;
    const Term picked = gather(pixels, reshape(rows, {product(rows.lengths()), 1}), 0);
    const Term values = reshape(widen(picked), chained({rows.lengths(), {pixels.length(1)}}));
    parts.push_back(
        select(unsqueeze(tap.inside.value(), -1), values * unsqueeze(tap.weight.value(), -1), 0.0));
  }
  return parts;
}

Term total_of(const std::vector<Term>& parts) {
  return std::accumulate(parts.begin() + 1, parts.end(), parts.front(), [](Term a, Term b) { return a + b; });
}

/// The regions along image axis 2 or 3. Terms have the axes `[regions, height, width, samples, samples]`.
class RegionAxis {
 public:
  RegionAxis(Node& node, int64_t axis, int64_t bins) : size_(node.input(0).length(axis)) {
    const bool is_half_pixel =
        (node.opset() < 16 ? "output_half_pixel"
                           : node.choice("coordinate_transformation_mode",
                                         {"half_pixel", "output_half_pixel"})) == "half_pixel";
    const Term corners = widen(node.input(1)) * node.real("spatial_scale", 1) - (is_half_pixel ? 0.5 : 0.0);
    const Term start = along(slice(corners, 1, 3 - axis, 1), 0, 5);
    const Term length = along(slice(corners, 1, 5 - axis, 1), 0, 5) - start;
    bin_length_ = (is_half_pixel ? length : max(length, 1.0)) / static_cast<double>(bins);
    bin_starts_ = start + along(cast(iota(node.builder(), bins), start.dtype()), axis - 1, 5) * bin_length_;
  }

  /// As many samples in each bin as it has pixels.
  Term adaptive_samples() const { return max(cast(apply(Function::Ceil, {bin_length_}), DType::I32), 0.0); }

  /// For the sample at that index among so many in each bin. Both are integers.
  std::vector<Tap> taps(Term index, Term samples) const {
    const DType dtype = bin_length_.dtype();
    const Term x = bin_starts_ + (cast(index, dtype) + 0.5) * bin_length_ / cast(samples, dtype);
    // A sample up to one pixel outside the image takes the value at the border.
    const Term end = cast(number(*x.builder, size_), dtype);
    std::vector<Tap> taps = linear_taps(clamp(x, 0.0, end - 1.0), size_);
    for (Tap& tap : taps) tap.inside = (-1.0 <= x) & (x <= end);
    return taps;
  }

 private:
  Size size_;
  Term bin_length_;
  Term bin_starts_;
};

/// Each region has its own number of samples, so a loop takes one sample of every region that has one left.
Term pool_adaptively(Node& node, const std::array<RegionAxis, 2>& axes, const Sizes& shape, bool is_mean,
                     const std::function<Term(const std::vector<Tap>&, const std::vector<Tap>&)>& sample) {
  const Term rows = axes[0].adaptive_samples();
  const Term columns = axes[1].adaptive_samples();
  const Term counts = cast(rows, DType::I64) * cast(columns, DType::I64);
  const auto step = [&](Term index, const Terms& pooled) {
    const Term width = cast(columns, DType::I64);
    const Term value = sample(axes[0].taps(index / width, rows),
                              axes[1].taps(apply(Function::Rem, {index, width}), columns));
    const Term joined = is_mean ? pooled[0] + value : select(equal(index, 0.0), value, max(pooled[0], value));
    return Terms{select(unsqueeze(index < counts, -1), joined, pooled[0])};
  };
  const Term most = reshape(reduce(Reducer::Max, counts, {0}), {});
  const Term pooled =
      loop(node.sizes(), {most, {broadcast(scalar(widen(node.input(0)), 0), shape)}}, step).front();
  return is_mean ? pooled / cast(unsqueeze(max(counts, 1.0), -1), pooled.dtype()) : pooled;
}

Outputs lower_roi_align(Node& node) {
  Tracer& tracer = node.builder();
  const Term x = node.input(0);
  expect_floats(x);
  expect_rank(x, 4, "the input");
  expect_rank(node.input(2), 1, "the batch indices");
  const Size regions = node.input(2).length(0);
  expect_shape(node.input(1), {regions, 4}, "the regions");
  const int64_t height = node.integer("output_height", 1);
  const int64_t width = node.integer("output_width", 1);
  const int64_t samples = node.integer("sampling_ratio", 0);
  if (height < 1 || width < 1) fail("the output's height and width must be at least 1");
  if (samples < 0) fail("sampling_ratio is {}", samples);
  const bool is_mean = node.choice("mode", {"avg", "max"}) == "avg";

  const Term given = along(cast(node.input(2), DType::I64), 0, 5);
  const Size area = x.length(2) * x.length(3);
  const Term origins =
      min(refusing_negatives(given, x.length(0)), number(tracer, x.length(0))) * number(tracer, area);
  const Term pixels = compacted(reshape(to_channels_last(x), {x.length(0) * area, x.length(1)}), 0);
  const auto sample = [&](const std::vector<Tap>& down, const std::vector<Tap>& across) {
    const std::vector<Term> parts = weighted_pixels(pixels, origins, cross(down, across, x.length(3)));
    // ONNX takes the largest of the weighted pixels, and not of the samples that they add up to.
    return is_mean ? total_of(parts) : max(max(parts[0], parts[1]), max(parts[2], parts[3]));
  };
  const std::array axes{RegionAxis(node, 2, height), RegionAxis(node, 3, width)};
  const auto all_at_once = [&] {
    const auto taps = [&](int64_t axis) {
      return axes[axis].taps(along(iota(tracer, samples), 3 + axis, 5), number(tracer, samples));
    };
    const Term values = sample(taps(0), taps(1));
    return is_mean ? mean(values, {3, 4}) : reduce(Reducer::Max, values, {3, 4});
  };
  const Term pooled =
      samples > 0 ? all_at_once()
                  : pool_adaptively(node, axes, {regions, height, width, 1, 1, x.length(1)}, is_mean, sample);
  return {cast(to_channels_first(reshape(pooled, {regions, height, width, x.length(1)})), x.dtype())};
}

/// Where a window reads along one spatial axis before its offsets, on the axes `[batch, outputs.., taps, 1]`.
Term window_positions(Tracer& tracer, const Window& window, int64_t axis, const Size& outputs) {
  const int64_t rank = std::ssize(window.size) + 3;
  const int64_t inner_taps = element_count(Shape(window.size.begin() + axis + 1, window.size.end()));
  std::vector<int64_t> taps = axis_range(0, element_count(window.size));
  for (int64_t& tap : taps)
    tap = tap / inner_taps % window.size[axis] * window.dilations[axis] - window.pad_before[axis];
  return along(iota(tracer, outputs) * static_cast<double>(window.strides[axis]), axis + 1, rank) +
         along(integers(tracer, taps), -2, rank);
}

/// Samples the input at each tap of each window, which leaves a convolution along the taps.
Outputs lower_deform_conv(Node& node) {
  Tracer& tracer = node.builder();
  const Term x = node.input(0);
  const Term weights = node.input(1);
  expect_floats(x);
  const Conv conv = read_conv(node, x, weights);
  const Window& window = conv.window;
  const int64_t rank = x.rank() - 2;
  const int64_t tap_count = element_count(window.size);
  check_table_size(tap_count);
  const int64_t groups = node.integer("offset_group", 1);
  if (groups < 1 || x.size(1) % groups != 0)
    fail("{} channels do not make {} offset groups", x.size(1), groups);
  Sizes outer{x.length(0)};
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Size slack =
        x.length(axis + 2) + window.pad_before[axis] + window.pad_after[axis] - extent(window, axis);
    outer.push_back(divide_down(slack, window.strides[axis]) + 1);
  }
  // Gives an input the axes `[batch, outputs.., taps, groups, entries]`.
  const auto by_tap = [&](Term input, int64_t entries, std::string_view role) {
    Sizes shape = outer;
    shape.insert(shape.begin() + 1, checked_product({groups, tap_count, entries}));
    expect_shape(input, shape, role);
    return move_axis(reshape(to_channels_last(widen(input)), chained({outer, {groups, tap_count, entries}})),
                     -3, -2);
  };

  const Term offsets = by_tap(node.input(2), rank, "the offsets");
  std::vector<Tap> taps;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term shift = reshape(slice(offsets, -1, axis, 1), chained({outer, {tap_count, groups}}));
    const Term coordinates =
        cast(window_positions(tracer, window, axis, outer[axis + 1]), shift.dtype()) + shift;
    taps = cross(taps, linear_taps(coordinates, x.length(axis + 2)), x.length(axis + 2));
  }
  // A row of pixels holds the channels of one offset group.
  for (Tap& tap : taps) tap.position = tap.position * static_cast<double>(groups);
  const Size rows = product(lengths(x, 2, x.rank())) * groups;
  const Term origin =
      along(iota(tracer, x.length(0)) * number(tracer, rows), 0, rank + 3) + iota(tracer, groups);
  Term samples = total_of(
      weighted_pixels(reshape(to_channels_last(x), {x.length(0) * rows, x.size(1) / groups}), origin, taps));
  if (const std::optional<Term> mask = node.optional_input(4))
    samples = samples * by_tap(*mask, 1, "the mask");

  const Term y = convolve(reshape(cast(samples, x.dtype()), {product(outer), tap_count, x.size(1)}),
                          reshape(weights, {weights.size(0), weights.size(1), tap_count}),
                          {{{tap_count}, {1}, {1}, {0}, {0}}, conv.groups});
  return {to_channels_first(add_bias(node, 3, reshape(y, chained({outer, {weights.size(0)}}))))};
}

constexpr Operator kOperators[] = {
    {"AffineGrid", 20, lower_affine_grid, "Static: `size`."},
    {"DeformConv", 19, lower_deform_conv},
    {"GridSample", 16, lower_grid_sample, "Integers take `nearest` only."},
    {"RoiAlign", 10, lower_roi_align},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kOperators; }

}  // namespace fg::importer::onnx
