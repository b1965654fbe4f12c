// Sizes that are known only when a graph runs.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fg {

/// The whole numbers from `low` to `high`, both included.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;

  bool operator==(const Interval&) const = default;
};

/// An integer expression over a graph's symbols: a polynomial whose variables are symbols, quotients, minima
/// and maxima. It is canonical from construction, so `past + new - past` is the same as `new`.
///
/// Equality is of the expressions, not of their values. Arithmetic that overflows throws an Error, and so
/// does an expression that grows longer than any real model needs.
class Size {
 public:
  Size(int64_t number = 0) : constant_(number) {}
  static Size symbol(size_t index);

  std::optional<int64_t> as_constant() const;
  std::optional<size_t> as_symbol() const;
  /// The symbols that it depends on.
  std::set<size_t> symbols() const;
  bool depends_on(size_t symbol) const { return symbols().contains(symbol); }
  /// The largest number that is known to divide every value. It is 0 for the constant 0.
  int64_t known_divisor() const;

  /// Its value. `range` must have shown that nothing overflows for these symbols.
  int64_t evaluate(std::span<const int64_t> symbols) const;
  /// A quotient rounds down, and is 0 if the divisor is below 1.
  enum class Operation : uint8_t { Sum, Product, Quotient, Minimum, Maximum };

  /// Rebuilds the expression as a `Result`, such as code, from `number(n)`, `symbol(index)` and
  /// `apply(operation, a, b)`.
  template <typename Result>
  Result fold(const auto& number, const auto& symbol, const auto& apply) const {
    const auto fold_variable = [&](const Variable& variable) -> Result {
      if (variable.kind == Kind::Symbol) return symbol(variable.symbol);
      const Operation operation = variable.kind == Kind::Quotient  ? Operation::Quotient
                                  : variable.kind == Kind::Minimum ? Operation::Minimum
                                                                   : Operation::Maximum;
      Result first = variable.operands->front().fold<Result>(number, symbol, apply);
      return apply(operation, first, variable.operands->back().fold<Result>(number, symbol, apply));
    };
    std::optional<Result> total;
    if (constant_ != 0 || terms_.empty()) total = number(constant_);
    for (const auto& [factors, coefficient] : terms_) {
      Result product = coefficient != 1 ? number(coefficient) : fold_variable(factors.front());
      for (const Variable& factor : std::span(factors).subspan(coefficient != 1 ? 0 : 1))
        product = apply(Operation::Product, product, fold_variable(factor));
      total = total ? apply(Operation::Sum, *total, product) : product;
    }
    return *total;
  }

  /// Holds all its values while the symbols stay in their intervals. A symbol that has none is an Error.
  Interval range(std::span<const Interval> symbols) const;

  /// Whether it is known never to exceed `other`. Unlike comparing ranges, this sees that both sides grow
  /// together, as `div(s0+15,16)` and `2*div(s0+31,32)` do.
  bool is_at_most(const Size& other, std::span<const Interval> symbols) const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  /// Rounds down. A divisor below 1 gives 0.
  friend Size divide_down(const Size& dividend, const Size& divisor);
  /// The quotient, if the polynomials divide with no remainder.
  friend std::optional<Size> divide_exactly(const Size& dividend, const Size& divisor);
  friend Size min(const Size& a, const Size& b);
  friend Size max(const Size& a, const Size& b);

  /// "2*s0*s1+div(s2+1,2)-1"
  friend std::string to_string(const Size& size);

  bool operator==(const Size&) const = default;

 private:
  enum class Kind : uint8_t { Symbol, Quotient, Minimum, Maximum };

  /// A variable of the polynomial. Its text identifies it.
  struct Variable {
    Kind kind = Kind::Symbol;
    size_t symbol = 0;
    std::shared_ptr<const std::vector<Size>> operands;
    std::string text;

    bool operator==(const Variable& other) const { return text == other.text; }
    std::strong_ordering operator<=>(const Variable& other) const { return text <=> other.text; }
  };

  struct Term {
    /// In order, and at least one.
    std::vector<Variable> factors;
    int64_t coefficient = 1;

    auto operator<=>(const Term&) const = default;
  };

  static Size call(Kind kind, const Size& a, const Size& b);
  /// The operands, if the size is nothing but one call of that kind, and otherwise none.
  std::span<const Size> operands_of(Kind kind) const;
  static Size extreme(Kind kind, const Size& a, const Size& b);
  static Size divide_by_number(const Size& dividend, int64_t divisor);
  static Interval range_of(const Variable& variable, std::span<const Interval> symbols);
  void add(const Term& term);

  /// In the order of their factors. No coefficient is 0.
  std::vector<Term> terms_;
  int64_t constant_ = 0;
};

Size divide_up(const Size& dividend, const Size& divisor);

/// Reads what `to_string` writes, with or without spaces.
Size parse_size(std::string_view text);

}  // namespace fg
