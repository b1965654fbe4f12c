// For an axis of fixed size, the inputs and the weights of each output are worked out at compile time. For an
// open one, they are computed as the graph runs.
#include "import/onnx/resize_axis.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace fg::importer::onnx {
namespace {

struct FixedAxis {
  int64_t axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  Scale scale;
  double start = 0;
  double end = 1;
};

double source_coordinate(const ResizeMethod& method, const FixedAxis& resized, int64_t place) {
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

int64_t clamped_position(double position, const FixedAxis& resized) {
  return static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(resized.input - 1)));
}

Term pick_nearest(Term x, const ResizeMethod& method, const FixedAxis& resized,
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
double filter_weight(const ResizeMethod& method, double distance) {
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

std::vector<Tap> filter_taps(const ResizeMethod& method, const FixedAxis& resized,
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

Term interpolate(Term x, const ResizeMethod& method, const FixedAxis& resized,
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

Term resize_fixed_axis(Term x, const ResizeMethod& method, const FixedAxis& resized) {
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

/// Whether each output of an enlargement by a whole factor is the input that it lies in.
bool repeats_inputs(const ResizeMethod& method) {
  const bool is_centred =
      method.transformation == "half_pixel" || method.transformation == "pytorch_half_pixel";
  if (method.mode != "nearest") return false;
  return is_centred ? method.rounding.starts_with("round_prefer")
                    : method.transformation == "asymmetric" &&
                          (method.rounding.empty() || method.rounding == "floor");
}

bool suits_open_axes(const ResizeMethod& method, const ResizedAxis& resized) {
  const std::string& name = method.transformation;
  if (name == "tf_crop_and_resize" || name == "half_pixel_symmetric" || method.antialias) return false;
  return method.mode == "nearest" ? !method.rounding.empty() || resized.scale : method.mode == "linear";
}

/// As `source_coordinate`, for all outputs.
Term source_coordinates(Term x, const ResizeMethod& method, const ResizedAxis& resized) {
  Tracer& tracer = *x.builder;
  const auto real = [&](const Size& size) { return cast(number(tracer, size), DType::F64); };
  const Term positions = cast(iota(tracer, resized.output), DType::F64);
  const Size input = x.length(resized.axis);
  const auto unscale = [&](Term length) {
    return resized.scale ? length * resized.scale->denominator / resized.scale->numerator
                         : length * real(input) / real(resized.output);
  };
  const std::string& name = method.transformation;
  if (name == "asymmetric") return unscale(positions);
  if (name == "tf_half_pixel_for_nn") return unscale(positions + 0.5);
  if (name != "half_pixel" && !tracer.is_less(1, resized.output)) return positions;
  return name == "align_corners" ? positions * real(input - 1) / real(resized.output - 1)
                                 : unscale(positions + 0.5) - 0.5;
}

Term resize_open_axis(Term x, const ResizeMethod& method, const ResizedAxis& resized) {
  Tracer& tracer = *x.builder;
  const Size input = x.length(resized.axis);
  const std::optional<Size> quotient = divide_exactly(resized.output, input);
  const std::optional<int64_t> factor = quotient ? quotient->as_constant() : std::nullopt;
  const bool is_whole = factor && (!resized.scale || resized.scale->value() == static_cast<double>(*factor));
  if (is_whole && repeats_inputs(method)) return repeat_each(x, resized.axis, *factor);

  const auto floor = [](Term y) { return apply(Function::Floor, {y}); };
  const auto ceil = [](Term y) { return apply(Function::Ceil, {y}); };
  const auto at = [&](Term positions) {
    const Term inside = clamp(cast(positions, DType::I64), 0.0, number(tracer, input - 1));
    return gather(x, along(inside, resized.axis, x.rank()), resized.axis);
  };
  const Term sources = source_coordinates(x, method, resized);
  if (method.mode == "nearest") {
    if (method.rounding == "round_prefer_floor") return at(ceil(sources - 0.5));
    if (method.rounding == "round_prefer_ceil") return at(floor(sources + 0.5));
    const bool up = method.rounding.empty() ? resized.scale->value() < 1 : method.rounding == "ceil";
    return at(up ? ceil(sources) : floor(sources));
  }
  if (!is_float(x.dtype())) fail("it interpolates floats and 8-bit integers, not {}", name_of(x.dtype()));
  // Where a source is a whole number, both taps read it, so that a NaN beside it does not spread.
  const Term fraction = sources - floor(sources);
  const auto weight = [&](Term numbers) { return along(cast(numbers, x.dtype()), resized.axis, x.rank()); };
  return at(floor(sources)) * weight(1.0 - fraction) + at(ceil(sources)) * weight(fraction);
}

}  // namespace

Term resize_axis(Term x, const ResizeMethod& method, const ResizedAxis& resized) {
  const Size input = x.length(resized.axis);
  const bool is_unchanged = resized.output == input && (!resized.scale || resized.scale->value() == 1);
  if (is_unchanged && resized.start == 0 && resized.end == 1) return x;
  const bool is_open = !input.as_constant() || !resized.output.as_constant();
  if (is_open && input != 0 && suits_open_axes(method, resized)) return resize_open_axis(x, method, resized);
  const int64_t from = x.size(resized.axis);
  const int64_t to = x.builder->decide(resized.output);
  const Scale scale = resized.scale.value_or(Scale{static_cast<double>(to), static_cast<double>(from)});
  return resize_fixed_axis(x, method, {resized.axis, from, to, scale, resized.start, resized.end});
}

}  // namespace fg::importer::onnx
