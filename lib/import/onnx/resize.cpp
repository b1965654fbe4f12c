// Reads the attributes and inputs of Resize and Upsample, and resizes one axis at a time.
#include <algorithm>
#include <cmath>

#include "graph/infer.h"
#include "graph/scalar.h"
#include "import/onnx/operators.h"
#include "import/onnx/resize_axis.h"

namespace fg::importer::onnx {
namespace {

Term resize(Term x, const ResizeMethod& method, const std::vector<ResizedAxis>& axes) {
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

/// The product is rounded to f32, as the scale was, so that 10 by 0.7 gives 7.
int64_t scaled_number(int64_t size, double scale) {
  return convert<int64_t>(static_cast<float>(static_cast<double>(size) * scale));
}

Size scaled_size(Term x, int64_t axis, double scale) {
  constexpr int64_t kMostTried = 1 << 20;
  if (scale == 1) return x.length(axis);
  const Size size = x.length(axis);
  const auto [numerator, denominator] = as_fraction(scale);
  if (size.as_constant() || numerator != std::trunc(numerator) || numerator > 1024)
    return scaled_number(x.size(axis), scale);
  // An open size is scaled by the fraction, if that gives the same result for every value that it can have.
  const auto by_fraction = [above = static_cast<int64_t>(numerator),
                            below = static_cast<int64_t>(denominator)](const Size& length) {
    return divide_down(length * above, below);
  };
  const int64_t step = size.known_divisor();
  const int64_t capacity = x.builder->capacity(size);
  bool agrees = numerator / denominator == scale || capacity / step <= kMostTried;
  for (int64_t value = step; agrees && numerator / denominator != scale && value <= capacity; value += step)
    agrees = by_fraction(value) == scaled_number(value, scale);
  return agrees ? by_fraction(size) : scaled_number(x.size(axis), scale);
}

std::vector<ResizedAxis> by_scales(Term x, const Axes& axes, const std::vector<double>& scales) {
  expect_length(scales.size(), std::ssize(axes), "the scales");
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!std::isfinite(scales[i]) || scales[i] <= 0) fail("a scale is {}", scales[i]);
    resized.push_back({axes[i], scaled_size(x, axes[i], scales[i]), as_fraction(scales[i])});
  }
  return resized;
}

std::vector<ResizedAxis> by_sizes(Term x, const Axes& axes, const Sizes& outputs, std::string_view policy) {
  expect_length(outputs.size(), std::ssize(axes), "the sizes");
  check_shape(x.builder->example(outputs));
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back({axes[i], outputs[i]});
  if (policy == "stretch") return resized;
  std::vector<Scale> scales;
  for (const ResizedAxis& entry : resized)
    scales.push_back(
        {static_cast<double>(x.builder->decide(entry.output)), static_cast<double>(x.size(entry.axis))});
  const auto [least, most] = std::ranges::minmax(scales, {}, &Scale::value);
  const Scale scale = policy == "not_larger" ? least : most;
  for (ResizedAxis& entry : resized) {
    const double length = static_cast<double>(x.size(entry.axis)) * scale.numerator / scale.denominator;
    entry = {entry.axis, Tensor::scalar(DType::I64, length + 0.5).to_integers().front(), scale};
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

ResizeMethod read_method(Node& node) {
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
  const ResizeMethod method = read_method(node);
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
                                                : by_sizes(x, axes, node.known_sizes(3), policy);
  if (method.transformation == "tf_crop_and_resize" && has_region) {
    if (has_scales)
      fail("with roi and scales, the specification and its runtimes differ on the output's size");
    read_region(node, resized);
  }
  return {resize(x, method, resized)};
}

constexpr Operator kOperators[] = {
    {"Resize", 10, lower_resize,
     "Static: `scales` and `roi`. 8-bit integers are interpolated to the nearest, where ONNX Runtime may "
     "truncate; wider ones take `nearest` only. `tf_crop_and_resize` needs `sizes`."},
    {"Upsample", 7, lower_upsample, "Static: `scales`. Integers are taken as by Resize.", 9},
};

}  // namespace

std::span<const Operator> resize_operators() { return kOperators; }

}  // namespace fg::importer::onnx
