#include "reference/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "reference/lanes.h"

namespace fg::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The distance from `number` to the next larger value of a 16-bit float type, and 0 for the wider ones.
double rounding_step(DType dtype, double number) {
  if (!is_half(dtype)) return 0;
  const int fraction_bits = dtype == DType::F16 ? 10 : 7;
  const double smallest_normal = dtype == DType::F16 ? 0x1p-14 : 0x1p-126;
  return std::ldexp(1.0, std::ilogb(std::max(std::abs(number), smallest_normal)) - fraction_bits);
}

/// Only for a difference whose error is not zero.
void record(Comparison& comparison, const Difference& difference) {
  const auto rank = [](const Difference& one) {
    return std::pair(one.allowed > 0 ? one.error / one.allowed : kInfinity, one.error);
  };
  if (difference.error > difference.allowed) ++comparison.failures;
  if (comparison.worst.error == 0 || rank(difference) > rank(comparison.worst)) comparison.worst = difference;
}

void compare_floats(const Tensor& got_tensor, const Tensor& want_tensor, Tolerance tolerance,
                    Comparison& comparison) {
  const std::vector<double> gots = widened<double>(got_tensor);
  const std::vector<double> wants = widened<double>(want_tensor);
  double largest = 0;
  for (const double want : wants) {
    if (std::isfinite(want)) largest = std::max(largest, std::abs(want));
  }
  for (int64_t position = 0; position < std::ssize(wants); ++position) {
    const double got = gots[position];
    const double want = wants[position];
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    Difference difference{position, got, want, kInfinity, 0};
    if (std::isfinite(got) && std::isfinite(want)) {
      difference.error = std::abs(got - want);
      difference.allowed = tolerance.of_element * std::max(1.0, std::abs(want)) +
                           tolerance.of_largest * largest + rounding_step(want_tensor.type().dtype, want);
    }
    record(comparison, difference);
  }
}

template <typename Lane>
void compare_integers(const Tensor& got_tensor, const Tensor& want_tensor, double steps,
                      Comparison& comparison) {
  const std::vector<Lane> gots = widened<Lane>(got_tensor);
  const std::vector<Lane> wants = widened<Lane>(want_tensor);
  for (int64_t position = 0; position < std::ssize(wants); ++position) {
    const Lane got = gots[position];
    const Lane want = wants[position];
    if (got == want) continue;
    const auto distance = static_cast<uint64_t>(minus(std::max(got, want), std::min(got, want)));
    record(comparison, {position, static_cast<double>(got), static_cast<double>(want),
                        static_cast<double>(distance), steps});
  }
}

Shape coordinates_of(int64_t position, const Shape& shape) {
  Shape coordinates = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    coordinates[axis] = position / coordinates[axis] % shape[axis];
  }
  return coordinates;
}

}  // namespace

Comparison compare(const Tensor& got, const Tensor& want, Tolerance tolerance) {
  Comparison comparison{.got_type = got.type(), .want_type = want.type()};
  if (got.type() != want.type()) return comparison;
  if (is_float(want.type().dtype)) {
    compare_floats(got, want, tolerance, comparison);
  } else if (is_signed_integer(want.type().dtype)) {
    compare_integers<int64_t>(got, want, tolerance.steps, comparison);
  } else {
    compare_integers<uint64_t>(got, want, tolerance.steps, comparison);
  }
  return comparison;
}

std::string to_string(const Comparison& comparison) {
  const auto& [got_type, want_type, failures, worst] = comparison;
  if (got_type != want_type) {
    return fmt::format("got {}, want {}", fg::to_string(got_type), fg::to_string(want_type));
  }
  if (worst.error == 0) return "equal";
  const std::string verdict = failures == 0
                                  ? "within tolerance"
                                  : fmt::format("{} of {} elements differ", failures, want_type.elements());
  return fmt::format("{}; the worst is at {}: got {:.10g}, want {:.10g} (error {:.3g}, allowed {:.3g})",
                     verdict, fg::to_string(coordinates_of(worst.position, want_type.shape)), worst.got,
                     worst.want, worst.error, worst.allowed);
}

}  // namespace fg::reference
