// Operators that pick elements by their positions.
#include <algorithm>

#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

/// One index that the file spells out, as in `x[:, 0]`, is a slice.
std::optional<int64_t> literal_index(Term indices, int64_t size) {
  const std::optional<Tensor>& tensor = indices.builder->graph()[indices.id].constant;
  if (!tensor || indices.elements() != 1 || !is_integer(indices.dtype())) return std::nullopt;
  const int64_t index = tensor->to_integers().front();
  if (index < -size || index >= size) fail("index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

Outputs lower_gather(Node& node) {
  const Term data = node.input(0);
  const Term indices = node.input(1);
  const int64_t axis = node.axis(0, data.rank());
  const std::optional<int64_t> index = literal_index(indices, data.size(axis));
  const Term picked =
      index ? slice(data, axis, *index, 1) : gather(data, along(indices, axis, data.rank()), axis);
  return {
      reshape(picked, joined({sizes(data, 0, axis), indices.shape(), sizes(data, axis + 1, data.rank())}))};
}

Outputs lower_gather_elements(Node& node) {
  Term data = node.input(0);
  const Term indices = node.input(1);
  const int64_t axis = node.axis(0, data.rank());
  expect_rank(indices, data.rank(), "the indices");
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other == axis) continue;
    if (indices.size(other) > data.size(other))
      fail("the indices are larger than the data on axis {}", other);
    data = slice(data, other, 0, indices.size(other));
  }
  return {gather(data, indices, axis)};
}

/// For `tuples` of shape [batch, count, depth], the place of each in a dense block of `shape`.
Term flat_positions(Term tuples, const Shape& shape) {
  if (shape.size() == 1) return tuples;
  // Unlike arithmetic, looking an index up in a table checks its range and resolves a negative one.
  const auto component = [&](int64_t axis) {
    return gather(along(iota(*tuples.builder, shape[axis]), 2, 3), slice(tuples, 2, axis, 1), 2);
  };
  Term flat = component(0);
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis) {
    flat = flat * static_cast<double>(shape[axis]);
    flat = flat + component(axis);
  }
  return flat;
}

Outputs lower_gather_nd(Node& node) {
  const Term data = node.input(0);
  const Term indices = node.input(1);
  const int64_t batch_rank = node.integer("batch_dims", 0);
  const int64_t depth = indices.size(-1);
  if (batch_rank < 0 || batch_rank >= indices.rank() || depth < 1 || batch_rank + depth > data.rank() ||
      sizes(data, 0, batch_rank) != sizes(indices, 0, batch_rank)) {
    fail("indices of shape {} do not suit data of shape {} with batch_dims {}", to_string(indices.shape()),
         to_string(data.shape()), batch_rank);
  }
  const int64_t batch = element_count(sizes(data, 0, batch_rank));
  const Shape indexed = sizes(data, batch_rank, batch_rank + depth);
  const Shape rest = sizes(data, batch_rank + depth, data.rank());
  const Term tuples =
      reshape(indices, {batch, element_count(sizes(indices, batch_rank, indices.rank() - 1)), depth});
  const Term rows = reshape(data, {batch, element_count(indexed), element_count(rest)});
  return {reshape(gather(rows, flat_positions(tuples, indexed), 1),
                  joined({sizes(indices, 0, indices.rank() - 1), rest}))};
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
  const Term rows = along(iota(node.builder(), x.size(-2)), 0, 2);
  const Term diagonals = iota(node.builder(), x.size(-1)) - rows;
  const std::optional<Term> given = node.optional_input(1);
  const Term k = given ? as_scalar(*given, "k") : scalar(diagonals, 0);
  return {select(node.flag("upper", true) ? k <= diagonals : diagonals <= k, x, 0.0)};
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
    {"OneHot", 9, lower_one_hot, "Static: `depth`."},
    {"ReverseSequence", 10, lower_reverse_sequence},
    {"Trilu", 14, lower_trilu},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kOperators; }

}  // namespace fg::importer::onnx
