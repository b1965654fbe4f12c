// Proves that one size is at most another, by bounding their difference with a linear function. A quotient by
// `d` is the exact quotient less something from 0 to `(d - 1) / d`. For example,
//
//     2·div(s + 31, 32) - div(s + 15, 16)  ≥  2·s / 32 - (s + 15) / 16  =  -15 / 16
//
// and a whole number above -1 is not negative.
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "graph/size.h"

namespace fg {
namespace {

/// Below this, the rounding of doubles is far less than `kMargin`.
constexpr double kLargest = 0x1p36;
constexpr double kMargin = 0x1p-12;

/// Stands for `Σ slope · symbol` plus something from `low` to `high`.
struct Linear {
  std::map<size_t, double> slopes;
  double low = 0;
  double high = 0;

  bool is_number() const { return slopes.empty() && low == high; }
};
using Bound = std::optional<Linear>;

Linear scaled(Linear line, double factor) {
  for (auto& [symbol, slope] : line.slopes) slope *= factor;
  std::tie(line.low, line.high) =
      std::pair<double, double>(std::minmax(line.low * factor, line.high * factor));
  return line;
}

Bound combine(Size::Operation operation, Bound a, const Bound& b) {
  using enum Size::Operation;
  if (!a || !b) return std::nullopt;
  if (operation == Sum) {
    for (const auto& [symbol, slope] : b->slopes) a->slopes[symbol] += slope;
    return Linear{a->slopes, a->low + b->low, a->high + b->high};
  }
  if (operation == Product && a->is_number()) return scaled(*b, a->low);
  if (operation != Quotient || !b->is_number() || b->low < 1) return std::nullopt;
  a->low -= b->low - 1;
  return scaled(*a, 1 / b->low);
}

}  // namespace

bool Size::is_at_most(const Size& other, std::span<const Interval> symbols) const {
  const Size difference = other - *this;
  if (difference.range(symbols).low >= 0) return true;
  const auto is_within = [&](const Size& operand) { return is_at_most(operand, symbols); };
  const auto is_below = [&](const Size& operand) { return operand.is_at_most(other, symbols); };
  if (std::ranges::any_of(other.operands_of(Kind::Maximum), is_within) ||
      std::ranges::any_of(operands_of(Kind::Minimum), is_below))
    return true;

  const auto number = [](int64_t value) -> Bound {
    return Linear{{}, static_cast<double>(value), static_cast<double>(value)};
  };
  const Bound line =
      divide_down(difference, difference.known_divisor())
          .fold<Bound>(number, [](size_t index) { return Bound(Linear{{{index, 1}}}); }, combine);
  if (!line) return false;
  double least = line->low;
  double magnitude = std::abs(least);
  for (const auto& [symbol, slope] : line->slopes) {
    least += slope * static_cast<double>(slope < 0 ? symbols[symbol].high : symbols[symbol].low);
    magnitude += (1 + std::abs(slope)) * std::max(-static_cast<double>(symbols[symbol].low),
                                                  static_cast<double>(symbols[symbol].high));
  }
  return magnitude < kLargest && least > kMargin - 1;
}

}  // namespace fg
