#include "graph/builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/infer.h"
#include "graph/subgraphs.h"
#include "support/error.h"

namespace fg {
namespace {

void check_axis(const char* action, const TensorType& type, int64_t axis) {
  if (axis < 0 || axis >= type.rank())
    fail("cannot {} {}: there is no axis {}", action, to_string(type), axis);
}

bool slice_fits(int64_t size, int64_t start, int64_t count, int64_t step) {
  if (count <= 0) return count == 0;
  const __int128_t last = start + __int128_t{step} * (count - 1);
  return start >= 0 && start < size && last >= 0 && last < size;
}

}  // namespace

ValueId Builder::input(std::string name, TensorType type) {
  check_shape(type.shape);
  const ValueId value = graph_->add({std::move(type), name});
  graph_->inputs.push_back({std::move(name), value});
  return value;
}

void Builder::output(std::string name, ValueId value) { graph_->outputs.push_back({std::move(name), value}); }

ValueId Builder::constant(Tensor tensor) {
  return graph_->add({.type = tensor.type(), .constant = std::move(tensor)});
}

ValueId Builder::scalar(DType dtype, double number) { return constant(Tensor::scalar(dtype, number)); }

ValueId Builder::add(Op op, std::vector<ValueId> inputs) {
  TensorType result = infer_type(*graph_, op, inputs);
  return append(std::move(op), std::move(inputs), std::move(result));
}

std::vector<ValueId> Builder::control(Op op, std::vector<ValueId> inputs) {
  std::vector<ValueId> outputs;
  for (const TensorType& type : infer_control_types(*graph_, op, inputs))
    outputs.push_back(graph_->add({type}));
  graph_->commands.push_back({std::move(op), std::move(inputs), outputs, sources_});
  return outputs;
}

ValueId Builder::apply(Function function, std::vector<ValueId> operands) {
  return add(Elementwise{function}, std::move(operands));
}

ValueId Builder::cast(ValueId value, DType dtype) {
  if (graph_->type(value).dtype == dtype) return value;
  return append(Elementwise{Function::Cast}, {value}, {dtype, shape(value)});
}

ValueId Builder::raster(Raster raster, std::vector<ValueId> inputs, Shape shape) {
  if (inputs.empty()) fail("a raster takes at least one operand");
  Op op = std::move(raster);
  TensorType result{dtype(inputs.front()), std::move(shape)};
  check_result(*graph_, op, inputs, result);
  return append(std::move(op), std::move(inputs), std::move(result));
}

ValueId Builder::reshape(ValueId value, Shape shape) {
  const TensorType from = type(value);
  if (shape == from.shape) return value;
  check_shape(shape);
  if (element_count(shape) != from.elements())
    fail("cannot reshape {} to {}", to_string(from), to_string(shape));
  Raster moves = view_raster(dense_view(shape));
  return raster(std::move(moves), {value}, std::move(shape));
}

ValueId Builder::transpose(ValueId value, const std::vector<int64_t>& permutation) {
  const TensorType from = type(value);
  std::vector<int64_t> axes(from.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (permutation == axes) return value;
  if (!std::is_permutation(axes.begin(), axes.end(), permutation.begin(), permutation.end())) {
    fail("cannot transpose {}: {} is not a permutation of its axes", to_string(from), to_string(permutation));
  }
  const Raster moves = transpose_raster(from.shape, permutation);
  return raster(moves, {value}, moves.frame);
}

ValueId Builder::broadcast(ValueId value, const Shape& shape) {
  const TensorType from = type(value);
  if (shape == from.shape) return value;
  check_shape(shape);
  if (broadcast_shapes(from.shape, shape) != shape) {
    fail("cannot broadcast {} to {}", to_string(from), to_string(shape));
  }
  return raster(view_raster(broadcast_view(from.shape, shape)), {value}, shape);
}

ValueId Builder::slice(ValueId value, int64_t axis, int64_t start, int64_t count, int64_t step) {
  const TensorType from = type(value);
  check_axis("slice", from, axis);
  if (!slice_fits(from.shape[axis], start, count, step)) {
    fail("cannot slice {}: axis {} does not have {} elements from {} in steps of {}", to_string(from), axis,
         count, start, step);
  }
  Shape starts(from.shape.size(), 0);
  Shape counts = from.shape;
  Strides steps(from.shape.size(), 1);
  starts[axis] = count > 0 ? start : 0;
  counts[axis] = count;
  steps[axis] = step;
  check_shape(counts);
  return raster(slice_raster(from.shape, starts, counts, steps), {value}, counts);
}

ValueId Builder::concat(const std::vector<ValueId>& values, int64_t axis) {
  if (values.empty()) fail("a concat takes at least one operand");
  const TensorType first = type(values.front());
  check_axis("concatenate", first, axis);
  std::vector<Shape> shapes;
  Shape joined = first.shape;
  joined[axis] = 0;
  for (const ValueId value : values) {
    TensorType piece = type(value);
    shapes.push_back(piece.shape);
    if (piece.rank() == first.rank()) joined[axis] += std::exchange(piece.shape[axis], first.shape[axis]);
    if (piece != first) {
      fail("cannot concatenate {} and {} along axis {}", to_string(first), to_string(type(value)), axis);
    }
    check_shape(joined);
  }
  return raster(concat_raster(shapes, axis), values, joined);
}

ValueId Builder::pad(ValueId value, const Shape& before, const Shape& after, ValueId fill) {
  const TensorType from = type(value);
  if (type(fill).elements() != 1) fail("cannot pad with {}: a fill is one element", to_string(type(fill)));
  Shape padded = from.shape;
  bool fits = before.size() == padded.size() && after.size() == padded.size();
  for (size_t axis = 0; fits && axis < padded.size(); ++axis) {
    fits = before[axis] >= 0 && after[axis] >= 0 &&
           !__builtin_add_overflow(padded[axis], before[axis], &padded[axis]) &&
           !__builtin_add_overflow(padded[axis], after[axis], &padded[axis]);
  }
  if (!fits) fail("cannot pad {} by {} and {}", to_string(from), to_string(before), to_string(after));
  check_shape(padded);
  return raster(pad_raster(from.shape, before, after), {value, fill}, padded);
}

ValueId Builder::append(Op op, std::vector<ValueId> inputs, TensorType type) {
  const ValueId output = graph_->add({std::move(type)});
  graph_->commands.push_back({std::move(op), std::move(inputs), {output}, sources_});
  return output;
}

const Command* find_writer(const Graph& graph, ValueId value) {
  const auto last_output = [](const Command& command) { return command.outputs.back(); };
  const auto found = std::ranges::lower_bound(graph.commands, value, {}, last_output);
  return found != graph.commands.end() && found->output() <= value ? &*found : nullptr;
}

}  // namespace fg
