#include "graph/size.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "support/error.h"

namespace fg {
namespace {

constexpr size_t kMostTerms = 64;
constexpr size_t kMostFactors = 16;
constexpr size_t kLongestVariable = 2048;

void check_complexity(bool is_within_limits) {
  if (!is_within_limits) fail("a size is too complicated an expression");
}

int64_t sum(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a) || a == INT64_MIN) fail("a size is too large");
  return a;
}

int64_t product(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a) || a == INT64_MIN) fail("a size is too large");
  return a;
}

int64_t floor_quotient(int64_t dividend, int64_t divisor) {
  return divisor < 1 ? 0 : dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

/// For a function that is monotonic in each operand while the other stays fixed.
Interval over_corners(Interval a, Interval b, int64_t (*function)(int64_t, int64_t)) {
  const auto [low, high] = std::minmax(
      {function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

}  // namespace

Size Size::symbol(size_t index) {
  Size size;
  size.terms_.push_back({{{.symbol = index, .text = fmt::format("s{}", index)}}});
  return size;
}

Size Size::call(Kind kind, const Size& a, const Size& b) {
  constexpr std::array kNames{"", "div", "min", "max"};
  if (kind != Kind::Quotient && to_string(b) < to_string(a)) return call(kind, b, a);
  std::string text = fmt::format("{}({},{})", kNames[static_cast<size_t>(kind)], to_string(a), to_string(b));
  check_complexity(text.size() <= kLongestVariable);
  Size size;
  size.terms_.push_back(
      {{{kind, 0, std::make_shared<const std::vector<Size>>(std::vector{a, b}), std::move(text)}}});
  return size;
}

std::optional<int64_t> Size::as_constant() const {
  return terms_.empty() ? std::optional(constant_) : std::nullopt;
}

std::optional<size_t> Size::as_symbol() const {
  if (terms_.empty() || terms_[0].factors[0].kind != Kind::Symbol) return std::nullopt;
  const size_t index = terms_[0].factors[0].symbol;
  return *this == symbol(index) ? std::optional(index) : std::nullopt;
}

std::set<size_t> Size::symbols() const {
  std::set<size_t> found;
  const auto note = [&](size_t index) { return found.insert(index).second; };
  fold<bool>([](int64_t) { return false; }, note, [](Operation, bool, bool) { return false; });
  return found;
}

int64_t Size::known_divisor() const {
  int64_t divisor = std::abs(constant_);
  for (const Term& term : terms_) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

int64_t Size::evaluate(std::span<const int64_t> symbols) const {
  const auto apply = [](Operation operation, int64_t a, int64_t b) {
    switch (operation) {
      case Operation::Sum: return a + b;
      case Operation::Product: return a * b;
      case Operation::Quotient: return floor_quotient(a, b);
      case Operation::Minimum: return std::min(a, b);
      case Operation::Maximum: break;
    }
    return std::max(a, b);
  };
  return fold<int64_t>([](int64_t number) { return number; }, [&](size_t index) { return symbols[index]; },
                       apply);
}

Interval Size::range_of(const Variable& variable, std::span<const Interval> symbols) {
  if (variable.kind == Kind::Symbol) {
    if (variable.symbol >= symbols.size()) fail("there is no symbol {}", variable.text);
    return symbols[variable.symbol];
  }
  const Interval a = variable.operands->front().range(symbols);
  const Interval b = variable.operands->back().range(symbols);
  if (variable.kind == Kind::Minimum) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (variable.kind == Kind::Maximum) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  const Interval quotients =
      over_corners(a, {std::max<int64_t>(b.low, 1), std::max<int64_t>(b.high, 1)}, floor_quotient);
  if (b.low >= 1) return quotients;
  return {std::min<int64_t>(quotients.low, 0), std::max<int64_t>(quotients.high, 0)};
}

Interval Size::range(std::span<const Interval> symbols) const {
  Interval total{constant_, constant_};
  for (const Term& term : terms_) {
    Interval values{term.coefficient, term.coefficient};
    for (const Variable& factor : term.factors)
      values = over_corners(values, range_of(factor, symbols), product);
    total = {sum(total.low, values.low), sum(total.high, values.high)};
  }
  return total;
}

void Size::add(const Term& term) {
  if (term.factors.empty()) {
    constant_ = sum(constant_, term.coefficient);
    return;
  }
  auto position = std::ranges::lower_bound(terms_, term.factors, {}, &Term::factors);
  if (position == terms_.end() || position->factors != term.factors)
    position = terms_.insert(position, {term.factors, 0});
  position->coefficient = sum(position->coefficient, term.coefficient);
  if (position->coefficient == 0) terms_.erase(position);
  check_complexity(terms_.size() <= kMostTerms && term.factors.size() <= kMostFactors);
}

Size operator+(const Size& a, const Size& b) {
  Size result = a;
  result.constant_ = sum(a.constant_, b.constant_);
  for (const Size::Term& term : b.terms_) result.add(term);
  return result;
}

Size operator*(const Size& a, const Size& b) {
  Size result = product(a.constant_, b.constant_);
  for (const Size::Term& term : b.terms_) result.add({term.factors, product(term.coefficient, a.constant_)});
  for (const Size::Term& left : a.terms_) {
    result.add({left.factors, product(left.coefficient, b.constant_)});
    for (const Size::Term& right : b.terms_) {
      Size::Term both{.coefficient = product(left.coefficient, right.coefficient)};
      std::ranges::merge(left.factors, right.factors, std::back_inserter(both.factors));
      result.add(both);
    }
  }
  return result;
}

// Long division, with terms ordered by their degree and then by their factors.
std::optional<Size> divide_exactly(const Size& dividend, const Size& divisor) {
  const auto leading = [](const Size& size) -> Size::Term {
    if (size.terms_.empty()) return {{}, size.constant_};
    return std::ranges::max(size.terms_, [](const Size::Term& a, const Size::Term& b) {
      return a.factors.size() != b.factors.size() ? a.factors.size() < b.factors.size()
                                                  : b.factors < a.factors;
    });
  };
  if (divisor == 0) return std::nullopt;
  const Size::Term head = leading(divisor);
  Size quotient;
  for (Size rest = dividend; rest != 0;) {
    const Size::Term next = leading(rest);
    if (next.coefficient % head.coefficient != 0 || !std::ranges::includes(next.factors, head.factors))
      return std::nullopt;
    Size::Term ratio{.coefficient = next.coefficient / head.coefficient};
    std::ranges::set_difference(next.factors, head.factors, std::back_inserter(ratio.factors));
    Size step;
    step.add(ratio);
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  return quotient;
}

// Whole multiples of the divisor come out of the quotient, and a quotient of a quotient is one quotient. So
// the size after five convolutions of stride 2 is still `div(s0+31,32)`.
Size Size::divide_by_number(const Size& dividend, int64_t divisor) {
  Size whole = floor_quotient(dividend.constant_, divisor);
  for (const Term& term : dividend.terms_) {
    if (term.coefficient % divisor == 0) whole.add({term.factors, term.coefficient / divisor});
  }
  Size rest = dividend - whole * divisor;
  if (rest.terms_.empty()) return whole;
  int64_t common = divisor;
  for (const Term& term : rest.terms_) common = std::gcd(common, term.coefficient);
  for (Term& term : rest.terms_) term.coefficient /= common;
  rest.constant_ /= common;
  divisor /= common;

  const Term& first = rest.terms_.front();
  const Variable& inner = first.factors.front();
  const bool is_nested = rest.terms_.size() == 1 && first.coefficient == 1 && first.factors.size() == 1 &&
                         inner.kind == Kind::Quotient && inner.operands->back().terms_.empty();
  if (!is_nested) return whole + call(Kind::Quotient, rest, divisor);
  const Size& inner_divisor = inner.operands->back();
  return whole +
         divide_down(inner.operands->front() + inner_divisor * rest.constant_, inner_divisor * divisor);
}

Size divide_down(const Size& dividend, const Size& divisor) {
  const std::optional<int64_t> number = divisor.as_constant();
  if (!number) return Size::call(Size::Kind::Quotient, dividend, divisor);
  return *number < 1 ? 0 : Size::divide_by_number(dividend, *number);
}

Size divide_up(const Size& dividend, const Size& divisor) {
  return divide_down(dividend + divisor - 1, divisor);
}

std::span<const Size> Size::operands_of(Kind kind) const {
  const bool is_variable =
      constant_ == 0 && terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].factors.size() == 1;
  if (!is_variable || terms_[0].factors[0].kind != kind) return {};
  return *terms_[0].factors[0].operands;
}

Size Size::extreme(Kind kind, const Size& a, const Size& b) {
  if (const std::optional<int64_t> difference = (a - b).as_constant())
    return (*difference < 0) == (kind == Kind::Minimum) ? a : b;
  for (const auto& [outer, other] : {std::tie(a, b), std::tie(b, a)}) {
    const std::span<const Size> operands = outer.operands_of(kind);
    if (std::ranges::find(operands, other) != operands.end()) return outer;
  }
  return call(kind, a, b);
}

Size min(const Size& a, const Size& b) { return Size::extreme(Size::Kind::Minimum, a, b); }

Size max(const Size& a, const Size& b) { return Size::extreme(Size::Kind::Maximum, a, b); }

std::string to_string(const Size& size) {
  std::string text;
  const auto append_sign = [&](int64_t number) { text += number < 0 ? "-" : text.empty() ? "" : "+"; };
  for (const auto& [factors, coefficient] : size.terms_) {
    append_sign(coefficient);
    if (std::abs(coefficient) != 1) text += fmt::format("{}*", std::abs(coefficient));
    for (const Size::Variable& factor : factors)
      text += factor.text + (&factor == &factors.back() ? "" : "*");
  }
  if (text.empty()) return std::to_string(size.constant_);
  return size.constant_ == 0 ? text : text + fmt::format("{:+}", size.constant_);
}

}  // namespace fg
