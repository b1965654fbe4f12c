#include "import/term.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "import/half_precision.h"
#include "import/open/axes.h"
#include "support/error.h"

namespace fg::importer {
namespace {

constexpr int64_t kMaxTableSize = int64_t{1} << 24;
constexpr int64_t kIotaRow = 1024;
constexpr int64_t kMaxUnrolling = int64_t{1} << 14;
ValueId converted(Term x, DType dtype) {
  const ValueId result = x.builder->cast(x.id, dtype);
  if (x.is_open()) x.builder->set_layout(result, x.layout());
  return result;
}

}  // namespace

Size Term::length(int64_t axis) const {
  axis = resolve_axis(axis, rank());
  return is_open() ? product(layout()[axis]) : builder->graph().shape(id)[axis];
}

Sizes Term::lengths() const { return importer::lengths(*this, 0, rank()); }

int64_t Term::size(int64_t axis) const {
  axis = resolve_axis(axis, rank());
  if (is_open()) {
    const Parts parts = layout()[axis];
    for (const Size& part : parts) builder->fixed(part);
  }
  return builder->graph().shape(id)[axis];
}

Shape Term::shape() const { return is_open() ? sizes(*this, 0, rank()) : builder->shape(id); }

int64_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Axes resolve_axes(const Axes& axes, int64_t rank) {
  Axes resolved;
  std::vector<bool> seen(rank);
  for (const int64_t axis : axes) {
    resolved.push_back(resolve_axis(axis, rank));
    if (seen[resolved.back()]) fail("the axes {} name one axis twice", to_string(axes));
    seen[resolved.back()] = true;
  }
  return resolved;
}

Axes resolve_axis_set(Axes axes, int64_t rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Axes axis_range(int64_t first, int64_t end) {
  Axes axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape sizes(Term x, int64_t first, int64_t end) {
  Shape shape;
  for (int64_t axis = first; axis < end; ++axis) shape.push_back(x.size(axis));
  return shape;
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape whole;
  for (const Shape& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Sizes lengths(Term x, int64_t first, int64_t end) {
  Sizes sizes;
  for (int64_t axis = first; axis < end; ++axis) sizes.push_back(x.length(axis));
  return sizes;
}

Sizes chained(std::initializer_list<Sizes> parts) {
  Sizes whole;
  for (const Sizes& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

void expect_shape(Term x, const Sizes& shape, std::string_view role) {
  Tracer& tracer = *x.builder;
  const auto is_equal = [&](const Size& a, const Size& b) { return tracer.is_made_equal(a, b); };
  if (!std::ranges::equal(x.lengths(), shape, is_equal))
    fail("{} must have shape {}, not {}", role, to_string(tracer.example(shape)),
         to_string(tracer.example(x.lengths())));
}

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t total = 0;
  if (__builtin_add_overflow(a, b, &total)) fail("the sum of the sizes {} and {} is too large", a, b);
  return total;
}

int64_t checked_product(const Shape& factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product)) {
      fail("the product of the sizes {} is too large", to_string(factors));
    }
  }
  return product;
}

void check_table_size(int64_t entries) {
  if (entries < 0 || entries > kMaxTableSize) {
    fail("it needs a table of {} entries, and the limit is {}", entries, kMaxTableSize);
  }
}

void check_unrolling(int64_t steps) {
  if (steps > kMaxUnrolling) fail("it unrolls to {} steps, and the limit is {}", steps, kMaxUnrolling);
}

Term constant(Tracer& builder, Tensor tensor, std::string name) {
  const ValueId id = builder.constant(std::move(tensor));
  builder.graph().values[index_of(id)].name = std::move(name);
  return {&builder, id};
}

Term integers(Tracer& builder, const std::vector<int64_t>& numbers) {
  return constant(builder, Tensor::from_integers({DType::I64, {std::ssize(numbers)}}, numbers));
}

Term iota(Tracer& builder, const Size& count) {
  const int64_t capacity = builder.capacity(count);
  const auto short_table = [&](int64_t length) {
    check_table_size(length);
    return integers(builder, axis_range(0, length));
  };
  // A long one is the sums of two short ones, which a kernel computes as fast as it would load them.
  const int64_t rows = divide_up(capacity, kIotaRow);
  const Term table = rows <= kIotaRow / 16
                         ? short_table(capacity)
                         : slice(reshape(unsqueeze(short_table(rows) * static_cast<double>(kIotaRow), 1) +
                                             short_table(kIotaRow),
                                         {rows * kIotaRow}),
                                 0, 0, capacity);
  // A constant is never open, so that code which finds one can read all of it.
  return count.as_constant() ? table : slice(table, 0, 0, count);
}

Term number(Tracer& builder, const Size& size) { return {&builder, builder.number(size)}; }

Term numbers(Tracer& builder, const Sizes& sizes) {
  const auto is_open = [](const Size& size) { return !size.as_constant(); };
  if (std::ranges::none_of(sizes, is_open)) return integers(builder, builder.example(sizes));
  std::vector<Term> elements;
  for (const Size& size : sizes) elements.push_back(number(builder, size));
  return stack(elements, 0);
}

Term scalar(Term like, double number) {
  if (!is_float(like.dtype()) && number != std::trunc(number)) {
    fail("it needs floats, not {}", name_of(like.dtype()));
  }
  return like.with(like.builder->scalar(like.builder->dtype(like.id), number));
}

Term apply(Function function, const std::vector<Operand>& operands) {
  // The last term is never Select's condition, unless both choices are numbers.
  const auto last = std::find_if(operands.rbegin(), operands.rend(), [](const Operand& operand) {
    return std::holds_alternative<Term>(operand);
  });
  ensure(last != operands.rend(), "an operand is a term");
  const Term like = std::get<Term>(*last);
  std::vector<Term> terms;
  for (const Operand& operand : operands) {
    const auto* literal = std::get_if<double>(&operand);
    terms.push_back(literal != nullptr ? scalar(like, *literal) : std::get<Term>(operand));
  }
  const bool has_open = std::ranges::any_of(terms, &Term::is_open);
  const Layout layout = has_open ? unify_broadcast(terms) : Layout();
  std::vector<ValueId> ids(terms.size());
  std::ranges::transform(terms, ids.begin(), &Term::id);
  const ValueId result = like.builder->apply(function, std::move(ids));
  return has_open ? with_layout(like, result, layout) : like.with(result);
}

Term cast(Term x, DType dtype) {
  const ValueId result = converted(x, is_half(dtype) ? DType::F32 : dtype);
  return {x.builder, result, is_half(dtype) ? std::optional(dtype) : std::nullopt};
}

Term widen(Term x) { return is_half(x.dtype()) ? cast(x, DType::F32) : x; }

Term held_in_f32(Term x) { return cast(x, x.dtype()); }

Term rounded(Term x) {
  const std::optional<ValueId> source = half_source(x.builder->graph(), x.id);
  if (source && x.builder->dtype(*source) == x.dtype()) return {x.builder, *source};
  return {x.builder, converted(x, x.dtype())};
}

Term operator+(Operand a, Operand b) { return apply(Function::Add, {a, b}); }
Term operator-(Operand a, Operand b) { return apply(Function::Sub, {a, b}); }
Term operator*(Operand a, Operand b) { return apply(Function::Mul, {a, b}); }
Term operator/(Operand a, Operand b) { return apply(Function::Div, {a, b}); }
Term operator<(Operand a, Operand b) { return apply(Function::Less, {a, b}); }
Term operator<=(Operand a, Operand b) { return apply(Function::LessEqual, {a, b}); }
Term operator&(Term a, Term b) { return apply(Function::And, {a, b}); }
Term operator-(Term x) { return apply(Function::Neg, {x}); }
Term equal(Operand a, Operand b) { return apply(Function::Equal, {a, b}); }
Term max(Term a, Operand b) { return apply(Function::Max, {a, b}); }
Term min(Term a, Operand b) { return apply(Function::Min, {a, b}); }
Term clamp(Term x, Operand low, Operand high) { return min(max(x, low), high); }
Term select(Term condition, Operand if_true, Operand if_false) {
  return apply(Function::Select, {condition, if_true, if_false});
}
Term abs(Term x) { return apply(Function::Abs, {x}); }
Term exp(Term x) { return apply(Function::Exp, {x}); }
Term log(Term x) { return apply(Function::Log, {x}); }
Term sqrt(Term x) { return apply(Function::Sqrt, {x}); }
Term tanh(Term x) { return apply(Function::Tanh, {x}); }
Term sigmoid(Term x) { return apply(Function::Sigmoid, {x}); }

}  // namespace fg::importer
