#include "import/open/tracer.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "graph/open_sizes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/quote.h"

namespace fg::importer {
namespace {

/// A size with this few values gives few graphs however it is decided.
constexpr int64_t kFewValues = 4;

}  // namespace

Size product(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies());
}

Tracer::Tracer(Graph& graph, Lessons lessons)
    : Builder(graph),
      ranges_(symbol_ranges(graph)),
      examples_(example_values(graph)),
      lessons_(std::move(lessons)) {}

Shape Tracer::example(const Sizes& sizes) const {
  Shape shape;
  for (const Size& size : sizes) shape.push_back(example(size));
  return shape;
}

int64_t Tracer::capacity(const Parts& parts) const {
  Size total = 1;
  for (const Size& part : parts) total = total * capacity(part);
  return *total.as_constant();
}

Shape Tracer::capacities(const Layout& layout) const {
  Shape shape;
  for (const Parts& parts : layout) shape.push_back(capacity(parts));
  return shape;
}

void Tracer::require(const Size& condition) {
  if (condition.range(ranges_).low >= 0) return;
  for (const size_t index : condition.symbols()) {
    const Symbol& symbol = graph().symbols[index];
    if (is_guessed(symbol)) deciding_guesses_[symbol.name] = symbol.example;
    const std::optional<int64_t> most = (condition + Size::symbol(index)).as_constant();
    if (most && symbol.kind == Symbol::Kind::Input) throw Retrace{Retrace::Narrow{index, *most}};
  }
  if (scope_.conditions.insert(to_string(condition)).second) graph().conditions.push_back(condition);
}

bool Tracer::is_less(const Size& a, const Size& b) {
  // The bounds of a slice may be the ends of the integers, which nothing can be subtracted from.
  const Interval left = a.range(ranges_);
  const Interval right = b.range(ranges_);
  if (left.high < right.low || left.low >= right.high) return left.high < right.low;
  const bool holds = example(a) < example(b);
  require(holds ? b - a - 1 : a - b);
  return holds;
}

bool Tracer::is_equal(const Size& a, const Size& b) {
  if (a == b) return true;
  const Interval left = a.range(ranges_);
  const Interval right = b.range(ranges_);
  if (left.high < right.low || left.low > right.high) return false;
  if (example(a) != example(b)) {
    require(max(a - b, b - a) - 1);
    return false;
  }
  if (!is_measured(a) && !is_measured(b)) {
    if (a.as_symbol() && b.as_symbol()) throw Retrace{Retrace::Merge{*a.as_symbol(), *b.as_symbol()}};
    if (a.as_symbol() && b.as_constant()) throw Retrace{Retrace::Fix{a}};
    if (b.as_symbol() && a.as_constant()) throw Retrace{Retrace::Fix{b}};
  }
  require(a - b);
  require(b - a);
  return true;
}

Size Tracer::smaller(const Size& a, const Size& b) {
  const bool overlap = range(a).high > range(b).low && range(b).high > range(a).low;
  if (overlap && (has_count(a) || has_count(b)))
    return a.is_at_most(b, ranges_) ? a : b.is_at_most(a, ranges_) ? b : min(a, b);
  return range(b).high <= range(a).low || is_less(b, a) ? b : a;
}

Size Tracer::larger(const Size& a, const Size& b) {
  const Size least = smaller(a, b);
  return least == a ? b : least == b ? a : max(a, b);
}

bool Tracer::is_made_equal(const Size& a, const Size& b) {
  for (const auto& [size, other] : {std::tie(b, a), std::tie(a, b)}) {
    if (example(a) == example(b) || !size.as_symbol()) continue;
    const Symbol& symbol = graph().symbols[*size.as_symbol()];
    const int64_t wanted = example(other);
    if (is_guessed(symbol) && !lessons_.supposed.contains(symbol.name) && wanted >= 1 &&
        wanted <= symbol.capacity)
      throw Retrace{Retrace::Suppose{symbol.name, wanted}};
  }
  if (is_equal(a, b)) return true;
  // The range of a guess may rule equality out with no condition, as when the other size is 0.
  for (const size_t index : (a - b).symbols()) {
    const Symbol& symbol = graph().symbols[index];
    if (is_guessed(symbol)) deciding_guesses_[symbol.name] = symbol.example;
  }
  return false;
}

void Tracer::expect_equal(const Size& a, const Size& b) {
  if (is_made_equal(a, b)) return;
  if (!mismatch_ && scope_.depth == 0 && !is_measured(a) && !is_measured(b)) mismatch_ = {a, b};
  fail("the sizes {} and {} differ", example(a), example(b));
}

void Tracer::note_specialization(const Size& size) {
  const auto [low, high] = size.range(ranges_);
  if (high - low >= kFewValues && example(size) > 1 && !is_measured(size) && specializing_node_.empty() &&
      !sources().empty())
    specializing_node_ = sources().front();
}

int64_t Tracer::decide(const Size& size) {
  if (size.as_constant()) return *size.as_constant();
  note_specialization(size);
  is_equal(size, example(size));
  return example(size);
}

int64_t Tracer::decide_remainder(const Size& size, int64_t divisor) {
  const Size remainder = size - divide_down(size, divisor) * divisor;
  is_equal(remainder, example(remainder));
  return example(remainder);
}

Size Tracer::settled(const Size& size) {
  if (size.as_constant()) return size;
  if (has_count(size) && example(size) >= 1 && !is_less(size, 0)) return size;
  if (is_less(size, 1) || capacity(size) == 1 || lessons_.fixed.contains(to_string(size))) {
    is_equal(size, example(size));
    return example(size);
  }
  return size;
}

int64_t Tracer::fixed(const Size& size) {
  if (size.as_constant()) return *size.as_constant();
  note_specialization(size);
  Retrace::Pin pin;
  for (const size_t symbol : size.symbols()) {
    if (is_measured(Size::symbol(symbol))) pin.names.push_back(graph().symbols[symbol].name);
  }
  if (!pin.names.empty()) {
    log::debug("{} needs the size {} as a number", quote(sources().empty() ? "" : sources().front()),
               quote(pin.names.front()));
    throw Retrace{pin};
  }
  throw Retrace{Retrace::Fix{size}};
}

ValueId Tracer::number(const Size& size, int64_t rank) {
  const TensorType type{DType::I64, Shape(rank, 1)};
  if (const std::optional<int64_t> known = size.as_constant())
    return constant(Tensor::from_integers(type, {&*known, 1}));
  return size_value(type, size);
}

ValueId Tracer::mask(const Size& size, const Shape& shape) { return size_value({DType::Bool, shape}, size); }

ValueId Tracer::size_value(const TensorType& type, const Size& size) {
  const auto [entry, is_new] = size_values_.try_emplace({to_string(type), to_string(size)});
  if (is_new) entry->second = graph().add({.type = type, .size = size});
  return entry->second;
}

Layout Tracer::layout(ValueId value) const {
  if (is_open(value)) return layouts_.at(value);
  Layout layout;
  for (const int64_t size : graph().shape(value)) layout.push_back({size});
  return layout;
}

void Tracer::set_layout(ValueId value, Layout layout) {
  ensure(capacities(layout) == graph().shape(value), "a value has the capacities of its layout");
  const auto is_fixed = [](const Parts& parts) { return product(parts).as_constant().has_value(); };
  if (!std::ranges::all_of(layout, is_fixed)) layouts_[value] = std::move(layout);
}

}  // namespace fg::importer
