// Resizing works on one axis at a time. Each output is a weighted sum of a few inputs, and which inputs and
// what weights are worked out at compile time.
#include <algorithm>
#include <cmath>

#include "graph/infer.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

struct Method {
  std::string mode;
  std::string transformation = "asymmetric";
  /// Empty before opset 11, where runtimes round down to enlarge and up to shrink.
  std::string rounding;
  double cubic_coefficient = 0;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation = 0;
};

/// Kept as a fraction, so that a coordinate that is a whole number or a tie comes out as exactly that.
struct Scale {
  double numerator = 1;
  double denominator = 1;

  double value() const { return numerator / denominator; }
};

struct ResizedAxis {
  int64_t axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  Scale scale;
  /// The region that `tf_crop_and_resize` samples, as fractions of the input.
  double start = 0;
  double end = 1;
};

double source_coordinate(const Method& method, const ResizedAxis& resized, int64_t place) {
  const auto x = static_cast<double>(place);
  const auto input = static_cast<double>(resized.input);
  const auto output = static_cast<double>(resized.output);
  const auto unscale = [&](double length) {
    return length * resized.scale.denominator / resized.scale.numerator;
  };
  const std::string& name = method.transformation;
  if (name == "asymmetric") return unscale(x);
  if (name == "tf_half_pixel_for_nn") return unscale(x + 0.5);
  if (name == "half_pixel_symmetric") return (input - unscale(output)) / 2 + unscale(x + 0.5) - 0.5;
  if (name == "tf_crop_and_resize") {
    if (output == 1) return (resized.start + resized.end) * (input - 1) / 2;
    return resized.start * (input - 1) + x * (resized.end - resized.start) * (input - 1) / (output - 1);
  }
  if (output == 1 && name != "half_pixel") return 0;
  return name == "align_corners" ? x * (input - 1) / (output - 1) : unscale(x + 0.5) - 0.5;
}

int64_t clamped_position(double position, const ResizedAxis& resized) {
  return static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(resized.input - 1)));
}

Term pick_nearest(Term x, const Method& method, const ResizedAxis& resized,
                  const std::vector<double>& sources) {
  const auto rounded = [&](double source) {
    if (method.rounding == "round_prefer_floor") return std::ceil(source - 0.5);
    if (method.rounding == "round_prefer_ceil") return std::floor(source + 0.5);
    const bool up = method.rounding.empty() ? resized.scale.value() < 1 : method.rounding == "ceil";
    return up ? std::ceil(source) : std::floor(source);
  };
  std::vector<int64_t> positions(sources.size());
  std::ranges::transform(sources, positions.begin(),
                         [&](double source) { return clamped_position(rounded(source), resized); });
  return take(x, resized.axis, positions);
}

/// The triangle filter, or Keys's cubic.
double filter_weight(const Method& method, double distance) {
  const double d = std::abs(distance);
  if (method.mode == "linear") return std::max(1 - d, 0.0);
  const double a = method.cubic_coefficient;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

/// One input for each output, and its weight.
struct Tap {
  std::vector<int64_t> positions;
  std::vector<double> weights;
};

std::vector<Tap> filter_taps(const Method& method, const ResizedAxis& resized,
                             const std::vector<double>& sources) {
  const double squeeze = method.antialias ? std::min(resized.scale.value(), 1.0) : 1.0;
  const auto radius = static_cast<int64_t>(std::ceil((method.mode == "linear" ? 1 : 2) / squeeze));
  check_unrolling(2 * radius);
  check_table_size(2 * radius * resized.output);
  std::vector<Tap> taps(2 * radius);
  for (const double source : sources) {
    double position = std::floor(source) - static_cast<double>(radius);
    double total = 0;
    for (Tap& tap : taps) {
      position += 1;
      const bool outside = position < 0 || position >= static_cast<double>(resized.input);
      const double weight =
          outside && method.exclude_outside ? 0 : filter_weight(method, (position - source) * squeeze);
      // A tap of no weight reads an input that counts anyway, so that a NaN beside it does not spread.
      tap.positions.push_back(clamped_position(weight == 0 ? std::round(source) : position, resized));
      tap.weights.push_back(weight);
      total += weight;
    }
    for (Tap& tap : taps) tap.weights.back() /= total;
  }
  return taps;
}

Term along_axis(Term x, int64_t axis, DType dtype, const std::vector<double>& numbers) {
  return along(constant(*x.builder, Tensor::from_doubles({dtype, {std::ssize(numbers)}}, numbers)), axis,
               x.rank());
}

Term interpolate(Term x, const Method& method, const ResizedAxis& resized,
                 const std::vector<double>& sources) {
  if (!is_float(x.dtype())) fail("it interpolates floats and 8-bit integers, not {}", name_of(x.dtype()));
  const auto weighted = [&](const Tap& tap) {
    const Term weights = along_axis(x, resized.axis, x.dtype(), tap.weights);
    return take(x, resized.axis, tap.positions) * weights;
  };
  const std::vector<Tap> taps = filter_taps(method, resized, sources);
  Term total = weighted(taps.front());
  for (size_t place = 1; place < taps.size(); ++place) total = total + weighted(taps[place]);
  return total;
}

Term resize_axis(Term x, const Method& method, const ResizedAxis& resized) {
  if (resized.output == resized.input && resized.scale.value() == 1 && resized.start == 0 &&
      resized.end == 1) {
    return x;
  }
  check_table_size(resized.output);
  if (resized.output == 0) return slice(x, resized.axis, 0, 0);
  if (resized.input == 0) fail("axis {} is empty, so it cannot grow", resized.axis);
  std::vector<double> sources;
  std::vector<double> inside;
  for (int64_t place = 0; place < resized.output; ++place) {
    sources.push_back(source_coordinate(method, resized, place));
    inside.push_back(sources.back() >= 0 && sources.back() <= static_cast<double>(resized.input - 1) ? 1 : 0);
  }
  const Term y = (method.mode == "nearest" ? pick_nearest : interpolate)(x, method, resized, sources);
  if (method.transformation != "tf_crop_and_resize") return y;
  return select(along_axis(y, resized.axis, DType::Bool, inside), y, method.extrapolation);
}

Term resize(Term x, const Method& method, const std::vector<ResizedAxis>& axes) {
  const bool interpolates = method.mode != "nearest";
  const bool rounds = interpolates && (x.dtype() == DType::I8 || x.dtype() == DType::U8);
  Term y = rounds ? cast(x, DType::F32) : x;
  if (interpolates) y = widen(y);
  for (const ResizedAxis& resized : axes) y = resize_axis(y, method, resized);
  return cast(rounds ? apply(Function::Round, {y}) : y, x.dtype());
}

/// A scale in a file is the f32 nearest to what was meant, such as 6/5. This recovers the fraction.
Scale as_fraction(double scale) {
  constexpr int kMaxDenominator = 4096;
  for (int count = 1; count <= kMaxDenominator; ++count) {
    const Scale fraction{std::round(scale * count), static_cast<double>(count)};
    if (static_cast<float>(fraction.value()) == scale) return fraction;
  }
  return {scale, 1};
}

std::vector<ResizedAxis> by_scales(Term x, const Axes& axes, const std::vector<double>& scales) {
  expect_length(scales.size(), std::ssize(axes), "the scales");
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t input = x.size(axes[i]);
    if (!std::isfinite(scales[i]) || scales[i] <= 0) fail("a scale is {}", scales[i]);
    // The product is rounded to f32, as the scale was, so that 10 by 0.7 gives 7.
    const double product = static_cast<float>(static_cast<double>(input) * scales[i]);
    const int64_t output = scales[i] == 1 ? input : Tensor::scalar(DType::I64, product).to_integers().front();
    resized.push_back({axes[i], input, output, as_fraction(scales[i])});
  }
  return resized;
}

std::vector<ResizedAxis> by_sizes(Term x, const Axes& axes, const Shape& outputs, std::string_view policy) {
  expect_length(outputs.size(), std::ssize(axes), "the sizes");
  check_shape(outputs);
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t input = x.size(axes[i]);
    resized.push_back(
        {axes[i], input, outputs[i], {static_cast<double>(outputs[i]), static_cast<double>(input)}});
  }
  if (policy == "stretch") return resized;
  const auto [least, most] =
      std::ranges::minmax(resized, {}, [](const ResizedAxis& entry) { return entry.scale.value(); });
  for (ResizedAxis& entry : resized) {
    entry.scale = policy == "not_larger" ? least.scale : most.scale;
    const double length = static_cast<double>(entry.input) * entry.scale.numerator / entry.scale.denominator;
    entry.output = Tensor::scalar(DType::I64, length + 0.5).to_integers().front();
  }
  return resized;
}

void read_region(Node& node, std::vector<ResizedAxis>& axes) {
  const std::vector<double> region = node.known(1).to_doubles();
  expect_length(region.size(), 2 * std::ssize(axes), "roi");
  if (!std::ranges::all_of(region, [](double bound) { return std::abs(bound) < 1e9; }))
    fail("roi is out of range");
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].start = region[i];
    axes[i].end = region[axes.size() + i];
  }
}

Method read_method(Node& node) {
  return {node.choice("mode", {"nearest", "linear", "cubic"}),
          node.choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
          node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          node.real("cubic_coeff_a", -0.75F),
          node.flag("exclude_outside"),
          node.flag("antialias"),
          node.real("extrapolation_value", 0)};
}

Outputs lower_upsample(Node& node) {
  const Term x = node.input(0);
  const auto stated = node.opset() < 9 ? node.required<std::vector<float>>("scales") : std::vector<float>();
  const auto scales =
      node.opset() < 9 ? std::vector<double>(stated.begin(), stated.end()) : node.known(1).to_doubles();
  return {
      resize(x, {node.choice("mode", {"nearest", "linear"})}, by_scales(x, axis_range(0, x.rank()), scales))};
}

Outputs lower_resize(Node& node) {
  if (node.opset() < 11) return lower_upsample(node);
  const Term x = node.input(0);
  const Method method = read_method(node);
  const Axes axes = resolve_axes(node.list("axes", axis_range(0, x.rank())), x.rank());
  const std::string policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto is_given = [&](size_t place) {
    return node.optional_input(place) && node.input(place).elements() > 0;
  };
  const bool has_region = is_given(1);
  const bool has_scales = is_given(2);
  if (has_scales == is_given(3)) fail("it needs either scales or sizes");
  std::vector<ResizedAxis> resized = has_scales ? by_scales(x, axes, node.known(2).to_doubles())
                                                : by_sizes(x, axes, node.known_integers(3), policy);
  if (method.transformation == "tf_crop_and_resize" && has_region) {
    if (has_scales)
      fail("with roi and scales, the specification and its runtimes differ on the output's size");
    read_region(node, resized);
  }
  return {resize(x, method, resized)};
}

constexpr Operator kOperators[] = {
    {"Resize", 10, lower_resize,
     "Static: all but the data. 8-bit integers are interpolated to the nearest, where ONNX Runtime may "
     "truncate; wider ones take `nearest` only. `tf_crop_and_resize` needs `sizes`."},
    {"Upsample", 7, lower_upsample, "Static: `scales`. Integers are taken as by Resize.", 9},
};

}  // namespace

std::span<const Operator> resize_operators() { return kOperators; }

}  // namespace fg::importer::onnx
