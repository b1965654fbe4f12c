// Notation in which importers write an operator as a formula: `exp(x - top) / total` appends three commands.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "import/open/tracer.h"

namespace fg::importer {

using Axes = std::vector<int64_t>;

/// A value, with the builder that appends what is computed from it.
///
/// A term of type f16 or bf16 may be held in an f32 value, and then so is all that is computed from it. A
/// formula sees the model's types, while its commands neither round nor overflow as half precision would.
struct Term {
  Tracer* builder = nullptr;
  ValueId id{};
  /// The term's type, where that is of half precision and the value `id` is f32.
  std::optional<DType> half_dtype = std::nullopt;

  DType dtype() const { return half_dtype.value_or(builder->dtype(id)); }
  int64_t rank() const { return builder->graph().type(id).rank(); }

  bool is_open() const { return builder->is_open(id); }
  Layout layout() const { return builder->layout(id); }
  /// The size of an axis, which may be open. A negative axis counts from the end, and one out of range is an
  /// Error.
  Size length(int64_t axis) const;
  Sizes lengths() const;

  // These give sizes as numbers, and never as capacities. Asking for an open size ties the graph to the
  // example's, so a lowering that uses them is right for any sizes, but is compiled anew for each.

  int64_t size(int64_t axis) const;
  Shape shape() const;
  TensorType type() const { return {dtype(), shape()}; }
  int64_t elements() const { return element_count(shape()); }

  /// A value that is computed from this term, and that stands for half precision if this term does.
  Term with(ValueId other) const {
    return {builder, other, builder->dtype(other) == DType::F32 ? half_dtype : std::nullopt};
  }
};

/// A number takes the dtype of the terms beside it.
using Operand = std::variant<Term, double>;

/// The place of an axis that may count from the end. One out of range is an Error.
int64_t resolve_axis(int64_t axis, int64_t rank);
/// In the order given. A repeated axis is an Error.
Axes resolve_axes(const Axes& axes, int64_t rank);
/// In rising order, and each once however often it is named.
Axes resolve_axis_set(Axes axes, int64_t rank);
/// From `first` up to, but without, `end`.
Axes axis_range(int64_t first, int64_t end);
/// The sizes of the axes from `first` up to, but without, `end`.
Shape sizes(Term x, int64_t first, int64_t end);
Shape joined(std::initializer_list<Shape> parts);
/// The same for sizes that may be open.
Sizes lengths(Term x, int64_t first, int64_t end);
Sizes chained(std::initializer_list<Sizes> parts);

/// Throws an Error that calls the term by its `role`, as in "the bias".
void expect_shape(Term x, const Sizes& shape, std::string_view role);

/// Sizes from a model may be any number, so arithmetic on them gives an Error where it would overflow.
int64_t checked_sum(int64_t a, int64_t b);
int64_t checked_product(const Shape& factors);
/// Refuses, before the work is done, a table of indices or weights that is longer than any real model needs.
void check_table_size(int64_t entries);
/// Likewise for a loop whose every step appends commands.
void check_unrolling(int64_t steps);

/// The model's own tensors have names, and the tables that a lowering makes have none.
Term constant(Tracer& builder, Tensor tensor, std::string name = {});
Term integers(Tracer& builder, const std::vector<int64_t>& numbers);
/// 0, 1, ..., count - 1, as i64.
Term iota(Tracer& builder, const Size& count);
/// An i64 of rank 0.
Term number(Tracer& builder, const Size& size);
/// A vector of i64.
Term numbers(Tracer& builder, const Sizes& sizes);
/// Of rank 0 and of the dtype of `like`. A fraction for an integer dtype is an Error.
Term scalar(Term like, double number);

Term apply(Function function, const std::vector<Operand>& operands);
/// Converts as the `cast` command does, except that a half-precision result is held in f32 and is not
/// rounded.
Term cast(Term x, DType dtype);
/// Gives a half-precision term the type f32, for a formula that mixes it with floats of other types.
Term widen(Term x);
/// The same term, held in f32 if it is of half precision.
Term held_in_f32(Term x);
/// The term in a value of its own type. This is where one that is held in f32 is rounded.
Term rounded(Term x);

Term operator+(Operand a, Operand b);
Term operator-(Operand a, Operand b);
Term operator*(Operand a, Operand b);
Term operator/(Operand a, Operand b);
Term operator<(Operand a, Operand b);
Term operator<=(Operand a, Operand b);
Term operator&(Term a, Term b);
Term operator-(Term x);
Term equal(Operand a, Operand b);
Term max(Term a, Operand b);
Term min(Term a, Operand b);
Term clamp(Term x, Operand low, Operand high);
Term select(Term condition, Operand if_true, Operand if_false);
Term abs(Term x);
Term exp(Term x);
Term log(Term x);
Term sqrt(Term x);
Term tanh(Term x);
Term sigmoid(Term x);

/// Over axes in any order, which stay with size 1. No axes leave `x` as it is.
Term reduce(Reducer reducer, Term x, Axes axes);
Term sum(Term x, const Axes& axes);
Term matmul(Term a, Term b, Matmul form = {});
Term gather(Term data, Term indices, int64_t axis);
/// The indices, as i64, with negative ones counted from the end of an axis of that size. One that is out of
/// range becomes `outside`.
Term checked_indices(Term indices, const Size& size, int64_t outside);
/// For indices that may not count from the end: a negative one becomes `size`, and so is out of range.
Term refusing_negatives(Term indices, const Size& size);
/// Of a channels-last image, with filters of `[window.., channels / groups, outputs]`.
Term conv(Term image, Term filters, const Conv& form);
Term pool(Term image, const Pool& form);
Term scan(Term x, const Scan& form);
/// The positions of the first `count` elements along the axis, once they are in order.
Term sort(Term x, int64_t axis, const Size& count, bool descending = false);
Term scatter(const Scatter& form, Term data, Term indices, Term updates);

// The functions that move data append nothing where they would change nothing.

Term reshape(Term x, const Sizes& sizes);
Term unsqueeze(Term x, int64_t axis);
/// Lays a vector along one axis of `rank`, for broadcasting.
Term along(Term vector, int64_t axis, int64_t rank);
Term transpose(Term x, const Axes& permutation);
Term move_axis(Term x, int64_t from, int64_t to);
Term broadcast(Term x, const Sizes& sizes);
Term slice(Term x, int64_t axis, const Size& start, const Size& count, int64_t step = 1);
Term flip(Term x, const Axes& axes);
Term concat(const std::vector<Term>& pieces, int64_t axis);
/// Joins terms of one shape along a new axis.
Term stack(const std::vector<Term>& pieces, int64_t axis);
/// Pads one axis. No amount is negative.
Term pad(Term x, int64_t axis, const Size& before, const Size& after, double fill);
/// Pads every axis, with a fill of rank 0.
Term pad(Term x, const Sizes& before, const Sizes& after, Term fill);
/// Reads `x` through `view`, and gives the result `shape`.
Term read_view(Term x, View view, const Shape& shape);
/// `x[.., positions[i], ..]`: a raster where the positions are regular, and otherwise a gather.
Term take(Term x, int64_t axis, const std::vector<int64_t>& positions);
/// Each element along the axis, that many times in a row.
Term repeat_each(Term x, int64_t axis, int64_t times);

}  // namespace fg::importer
