// Operators that pick or place elements by their positions.
#include <algorithm>

#include "import/formulas.h"
#include "import/onnx/operators.h"
#include "import/onnx/window.h"
#include "import/tuples.h"

namespace fg::importer::onnx {
namespace {

/// One index that the file spells out, as in `x[:, 0]`, is a slice.
std::optional<Size> literal_index(Term indices, const Size& size) {
  Tracer& tracer = *indices.builder;
  const std::optional<Tensor>& tensor = tracer.graph()[indices.id].constant;
  if (!tensor || indices.elements() != 1 || !is_integer(indices.dtype())) return std::nullopt;
  const int64_t index = tensor->to_integers().front();
  if (tracer.is_less(index, 0 - size) || !tracer.is_less(index, size))
    fail("index {} is out of range for an axis of size {}", index, tracer.example(size));
  return index < 0 ? index + size : index;
}

Outputs lower_gather(Node& node) {
  const Term data = node.input(0);
  const Term indices = node.input(1);
  const int64_t axis = node.axis(0, data.rank());
  const std::optional<Size> index = literal_index(indices, data.length(axis));
  const Term picked =
      index ? slice(data, axis, *index, 1) : gather(data, along(indices, axis, data.rank()), axis);
  return {reshape(
      picked, chained({lengths(data, 0, axis), indices.lengths(), lengths(data, axis + 1, data.rank())}))};
}

Outputs lower_gather_elements(Node& node) {
  Term data = node.input(0);
  const Term indices = node.input(1);
  const int64_t axis = node.axis(0, data.rank());
  expect_rank(indices, data.rank(), "the indices");
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other == axis) continue;
    if (node.builder().is_less(data.length(other), indices.length(other)))
      fail("the indices are larger than the data on axis {}", other);
    data = slice(data, other, 0, indices.length(other));
  }
  return {gather(data, indices, axis)};
}

Outputs lower_gather_nd(Node& node) {
  const Term data = node.input(0);
  const Term indices = node.input(1);
  const int64_t batch_rank = node.integer("batch_dims", 0);
  const int64_t depth = indices.size(-1);
  const auto is_equal = [&](const Size& a, const Size& b) { return node.builder().is_made_equal(a, b); };
  if (batch_rank < 0 || batch_rank >= indices.rank() || batch_rank + depth > data.rank() ||
      !std::ranges::equal(lengths(data, 0, batch_rank), lengths(indices, 0, batch_rank), is_equal)) {
    fail("indices of shape {} do not suit data of shape {} with batch_dims {}", to_string(indices.shape()),
         to_string(data.shape()), batch_rank);
  }
  const Sizes indexed = lengths(data, batch_rank, batch_rank + depth);
  const Sizes rest = lengths(data, batch_rank + depth, data.rank());
  const Sizes places = lengths(indices, batch_rank, indices.rank() - 1);
  const Term tuples = reshape(indices, {product(lengths(indices, 0, batch_rank)), product(places), depth});
  const Term rows = reshape(data, {product(lengths(data, 0, batch_rank)), product(indexed), product(rest)});
  return {reshape(gather(rows, flat_positions(tuples, indexed), 1),
                  chained({lengths(indices, 0, batch_rank), places, rest}))};
}

/// Scatters updates into data at a node's indices, and joins each to what is there with a reducer, if any.
using Scatterer = std::function<Term(Term data, Term updates, std::optional<Reducer>)>;

/// Each element becomes the mean of itself and its updates. That of integers is rounded down.
Term scatter_mean(Term data, Term updates, const Scatterer& scatterer) {
  if (data.dtype() == DType::Bool) fail("a mean needs numbers, not bool");
  const Summation add_up = [&](const auto& part) {
    const Term start = part(data);
    return scatterer(start, part(updates), Reducer::Sum);
  };
  const Term one = constant(*data.builder, Tensor::scalar(DType::I64, 1));
  const Term counts = add_up([&](Term x) { return broadcast(one, x.lengths()); });
  if (is_integer(data.dtype())) return divide_sums(data.dtype(), add_up, counts).quotient;
  // In f64, a sum of finite f32 values stays finite.
  const Term sums = add_up([](Term x) { return cast(x, DType::F64); });
  return cast(sums / cast(counts, DType::F64), data.dtype());
}

/// Scatters input 2 into input 0, as the attribute `reduction` says.
Term scatter_with_reduction(Node& node, const Scatterer& scatterer) {
  const Term data = node.input(0);
  const Term updates = node.input(2);
  const std::string name =
      node.opset() < 16 ? "none" : node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (name == "none") return scatterer(data, updates, std::nullopt);
  if (name == "add") return scatterer(data, updates, Reducer::Sum);
  if (name == "mul") return scatterer(data, updates, Reducer::Product);
  if (name == "mean") return scatter_mean(data, updates, scatterer);
  return scatterer(data, updates, name == "max" ? Reducer::Max : Reducer::Min);
}

/// On each axis but the scatter's, the updates may reach only the start of the data.
Term scatter_into_corner(const Scatter& form, Term data, Term indices, Term updates) {
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const Size reached = indices.length(axis);
    if (axis == form.axis || data.builder->is_equal(reached, data.length(axis))) continue;
    if (data.builder->is_less(data.length(axis), reached))
      fail("the indices are larger than the data on axis {}", axis);
    const Term corner = scatter_into_corner(form, slice(data, axis, 0, reached), indices, updates);
    return concat({corner, slice(data, axis, reached, data.length(axis) - reached)}, axis);
  }
  return scatter(form, data, indices, updates);
}

Outputs lower_scatter_elements(Node& node) {
  const Term indices = node.input(1);
  expect_rank(indices, node.input(0).rank(), "the indices");
  expect_shape(node.input(2), indices.lengths(), "the updates");
  return {scatter_with_reduction(node, [&](Term data, Term updates, std::optional<Reducer> reducer) {
    return scatter_into_corner({node.axis(0, data.rank()), reducer}, data, indices, updates);
  })};
}

Outputs lower_scatter_nd(Node& node) {
  return {scatter_with_reduction(node, [&](Term data, Term updates, std::optional<Reducer> reducer) {
    return scatter_at_tuples(data, node.input(1), updates, reducer);
  })};
}

Outputs lower_tensor_scatter(Node& node) {
  const Term cache = node.input(0);
  const Term update = node.input(1);
  const int64_t axis = node.axis(-2, cache.rank());
  if (axis == 0) fail("the sequence axis is also the batch axis");
  if (update.size(axis) > cache.size(axis)) fail("the update is longer than the cache");
  Term positions = along(iota(node.builder(), update.size(axis)), axis, cache.rank());
  if (const std::optional<Term> starts = node.optional_input(2)) {
    expect_shape(*starts, {cache.size(0)}, "the write indices");
    positions = positions + along(*starts, 0, cache.rank());
  }
  if (node.choice("mode", {"linear", "circular"}) == "circular")
    positions = apply(Function::Mod, {positions, static_cast<double>(cache.size(axis))});
  return {scatter({axis}, cache, positions, update)};
}

Outputs lower_max_unpool(Node& node) {
  const Term x = node.input(0);
  expect_rank_at_least(x, 3, "the input");
  expect_shape(node.input(1), x.shape(), "the indices");
  const auto size = node.required<Shape>("kernel_shape");
  expect_length(size.size(), x.rank() - 2, "attribute kernel_shape");
  const Window window = read_explicit_window(node, size);
  Shape shape = x.shape();
  for (size_t axis = 0; axis < size.size(); ++axis) {
    shape[axis + 2] =
        checked_sum(checked_product({shape[axis + 2] - 1, window.strides[axis]}), extent(window, axis)) -
        checked_sum(window.pad_before[axis], window.pad_after[axis]);
  }
  shape = node.optional_known_integers(2).value_or(shape);
  expect_length(shape.size(), x.rank(), "the output's shape");
  const Term zeros = reshape(broadcast(scalar(x, 0), shape), {checked_product(shape)});
  const Term indices = reshape(node.input(1), {x.elements()});
  return {reshape(scatter({}, zeros, indices, reshape(x, {x.elements()})), shape)};
}

Outputs lower_one_hot(Node& node) {
  const int64_t depth = node.known_integer(1);
  const Term values = node.input(2);
  expect_shape(values, {2}, "the values");
  const int64_t axis = node.axis(-1, node.input(0).rank() + 1);
  Term indices = unsqueeze(cast(node.input(0), DType::I64), axis);
  if (node.opset() >= 11) {
    const Term from_end = indices + static_cast<double>(depth);
    indices = select(indices < 0.0, from_end, indices);
  }
  const Term hot = equal(indices, along(iota(node.builder(), depth), axis, indices.rank()));
  const Term off = slice(values, 0, 0, 1);
  return {select(hot, slice(values, 0, 1, 1), off)};
}

Outputs lower_trilu(Node& node) {
  const Term x = node.input(0);
  expect_rank_at_least(x, 2, "the input");
  const Term rows = along(iota(node.builder(), x.length(-2)), 0, 2);
  const Term diagonals = iota(node.builder(), x.length(-1)) - rows;
  const std::optional<Term> given = node.optional_input(1);
  const Term k = given ? as_scalar(*given, "k") : scalar(diagonals, 0);
  return {select(node.is_nonzero("upper", true) ? k <= diagonals : diagonals <= k, x, 0.0)};
}

Outputs lower_reverse_sequence(Node& node) {
  const Term x = node.input(0);
  const int64_t time = node.flag("time_axis") ? 1 : 0;
  const int64_t batch = node.flag("batch_axis", true) ? 1 : 0;
  if (time == batch) fail("the time axis is also the batch axis");
  expect_shape(node.input(1), {x.size(batch)}, "the lengths");
  const Term last = along(node.input(1), batch, x.rank()) - 1.0;
  const Term steps = along(iota(node.builder(), x.size(time)), time, x.rank());
  const Term mirrored = last - steps;
  return {gather(x, select(steps <= last, mirrored, steps), time)};
}

constexpr Operator kOperators[] = {
    {"Gather", 1, lower_gather},
    {"GatherElements", 11, lower_gather_elements},
    {"GatherND", 11, lower_gather_nd},
    {"MaxUnpool", 9, lower_max_unpool, "Static: `output_shape`. Indices are positions in the whole output."},
    {"OneHot", 9, lower_one_hot, "Static: `depth`."},
    {"ReverseSequence", 10, lower_reverse_sequence},
    {"Scatter", 9, lower_scatter_elements, "", 10},
    {"ScatterElements", 11, lower_scatter_elements, "Of updates to one element, the last wins."},
    {"ScatterND", 11, lower_scatter_nd, "Of updates to one element, the last wins."},
    {"TensorScatter", 24, lower_tensor_scatter},
    {"Trilu", 14, lower_trilu},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kOperators; }

}  // namespace fg::importer::onnx
