#include "planner/lower/prefixes.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace fg::planner {
namespace {

/// A union whose length is longer than this, as text, is dropped. Each union could otherwise double it.
constexpr size_t kLongestLength = 200;

}  // namespace

Demand demand_of(const Graph& graph, const Port& port) {
  const Shape& shape = graph.shape(port.value);
  const Strides strides = dense_strides(shape);
  if (element_count(shape) > 0 && std::ranges::count(port.sizes, Size(0)) > 0)
    return {{element_count(shape), 0}};
  Demand demand;
  for (size_t axis = 0; axis < port.sizes.size() && element_count(shape) > 0; ++axis) {
    if (port.sizes[axis] != shape[axis] && shape[axis] > 1)
      demand.push_back({shape[axis] * strides[axis], port.sizes[axis] * strides[axis]});
  }
  return demand;
}

Demand either(const Demand& a, const Demand& b, std::span<const Interval> symbols) {
  Demand demand;
  for (const auto& [period, length] : a) {
    const auto other = std::ranges::find(b, period, &Prefix::period);
    if (other == b.end()) continue;
    // The common factor stays outside, where it shows that whole rows are demanded.
    const int64_t unit =
        std::max<int64_t>(std::gcd(length.known_divisor(), other->length.known_divisor()), 1);
    const Size own = divide_down(length, unit);
    const Size others = divide_down(other->length, unit);
    if (others.is_at_most(own, symbols)) {
      demand.push_back({period, length});
    } else if (own.is_at_most(others, symbols)) {
      demand.push_back(*other);
    } else {
      const Size longer = max(own, others) * unit;
      if (to_string(longer).size() <= kLongestLength) demand.push_back({period, longer});
    }
  }
  return demand;
}

Demand within(Demand demand, const Prefix& prefix, std::span<const Interval> symbols) {
  const auto same = std::ranges::find(demand, prefix.period, &Prefix::period);
  if (same == demand.end()) {
    demand.push_back(prefix);
  } else if (!same->length.is_at_most(prefix.length, symbols)) {
    *same = prefix;
  }
  return demand;
}

Access::Access(const View& view, const Shape& inner_extents, const Strides& inner_strides)
    : offset_(view.offset) {
  for (size_t axis = 0; axis < inner_extents.size(); ++axis)
    digits_.push_back(
        {inner_extents[axis], inner_strides[axis], 0, inner_extents[axis], 0, inner_extents[axis]});
  const Strides places = dense_strides(view.shape);
  for (size_t axis = 0; axis < places.size(); ++axis)
    digits_.push_back(
        {view.shape[axis], view.strides[axis], places[axis], view.shape[axis], 0, view.shape[axis]});
}

Access::Access(const Box& box, const Shape& frame) : offset_(box.view.offset) {
  const auto& [shape, strides, offset] = box.view;
  const Strides places = dense_strides(frame);
  for (size_t axis = 0; axis < frame.size(); ++axis)
    digits_.push_back({shape[axis], strides[axis], places[axis], frame[axis], box.origin[axis], shape[axis]});
}

void Access::restrict_to(const Demand& demand) {
  // Shorter periods come first, so that a digit is split before it gets a count.
  Demand prefixes = demand;
  std::ranges::sort(prefixes, {}, &Prefix::period);
  for (const auto& [period, length] : prefixes) {
    const auto digit = std::ranges::find_if(digits_, [&, end = period](const Digit& candidate) {
      return candidate.place < end && end <= candidate.place * candidate.frame;
    });
    if (digit == digits_.end() || period % digit->place != 0) continue;
    const size_t index = digit - digits_.begin();
    const int64_t steps = period / digit->place;
    const bool wraps = digit->origin % steps + digit->extent > steps;
    if (wraps && !split(index, steps)) continue;
    digits_[index].count = divide_up(length, digits_[index].place) - digits_[index].origin % steps;
  }
}

Demand Access::reads(const Shape& operand) const {
  Access forward = *this;
  forward.reverse_negative_strides();
  const int64_t elements = element_count(operand);
  const Strides strides = dense_strides(operand);
  std::set<int64_t> periods(strides.begin(), strides.end());
  periods.insert(elements);
  for (const Digit& digit : forward.digits_) periods.insert(digit.stride);

  Demand demand;
  for (const int64_t period : periods) {
    const std::optional<Reach> reach =
        period > 1 && elements % period == 0 ? forward.reach_within(period) : std::nullopt;
    if (!reach) continue;
    Size length = reach->rest + 1;
    if (reach->digit) {
      const Digit& digit = forward.digits_[*reach->digit];
      length = (digit.count + reach->rest / digit.stride) * digit.stride;
    }
    if (length.as_constant().value_or(0) < period) demand.push_back({period, length});
  }
  return demand;
}

std::optional<Access::Exit> Access::exit_from(const Prefix& prefix) const {
  Access fine = *this;
  for (size_t index = 0; index < digits_.size(); ++index) {
    const Digit& digit = digits_[index];
    if (digit.stride < 0) return std::nullopt;
    const bool crosses = digit.stride < prefix.period && prefix.period < digit.stride * digit.extent;
    if (crosses && prefix.period % digit.stride == 0) fine.split(index, prefix.period / digit.stride);
  }
  const std::optional<Reach> reach = fine.reach_within(prefix.period);
  if (!reach || !reach->digit) return std::nullopt;
  const Digit& digit = fine.digits_[*reach->digit];
  const bool is_inner_axis =
      digit.place == 0 && *reach->digit < digits_.size() && digit.extent == digits_[*reach->digit].extent;
  return Exit{digit, divide_up(prefix.length, digit.stride), is_inner_axis ? reach->digit : std::nullopt};
}

std::optional<Access::Reach> Access::reach_within(int64_t period) const {
  Reach reach{.rest = offset_ % period};
  int64_t farthest = 0;
  for (size_t index = 0; index < digits_.size(); ++index) {
    const Digit& digit = digits_[index];
    if (digit.stride % period == 0) continue;
    const int64_t distance = (digit.extent - 1) * digit.stride;
    reach.rest += distance;
    if (distance > farthest) reach.digit = index;
    farthest = std::max(farthest, distance);
  }
  if (reach.rest >= period) return std::nullopt;
  reach.rest -= farthest;
  return reach;
}

bool Access::split(size_t digit, int64_t extent) {
  const Digit whole = digits_[digit];
  if (whole.origin % extent != 0 || whole.extent % extent != 0 || whole.frame % extent != 0) return false;
  const int64_t repeats = whole.extent / extent;
  digits_[digit] = {extent, whole.stride, whole.place, extent, 0, extent};
  digits_.push_back({repeats, whole.stride * extent, whole.place * extent, whole.frame / extent,
                     whole.origin / extent, repeats});
  return true;
}

void Access::reverse_negative_strides() {
  for (Digit& digit : digits_) {
    if (digit.stride >= 0) continue;
    offset_ += digit.stride * (digit.extent - 1);
    digit.stride = -digit.stride;
    digit.count = digit.extent;
  }
}

}  // namespace fg::planner
