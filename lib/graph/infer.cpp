#include "graph/infer.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "graph/check_raster.h"
#include "graph/limits.h"
#include "graph/names.h"
#include "support/error.h"

namespace fg {
namespace {

/// Whether the product of the sizes exceeds `limit`. A size of 0 counts as 1.
bool has_more_elements(std::span<const int64_t> shape, int64_t limit) {
  int64_t elements = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(elements, std::max<int64_t>(size, 1), &elements)) return true;
  }
  return elements > limit;
}

/// The operands of one command, with the checks that most ops make of them.
class Operands {
 public:
  Operands(const Graph& graph, const Op& op, std::span<const ValueId> ids)
      : graph_(&graph), op_(&op), ids_(ids) {}

  const TensorType& operator[](size_t position) const { return graph_->type(ids_[position]); }

  /// Throws an Error of the form "add(f32[2], i32[2]): cause".
  template <typename... Arguments>
  [[noreturn]] void refuse(fmt::format_string<Arguments...> cause, Arguments&&... arguments) const {
    std::string types;
    for (const ValueId id : ids_) types += (types.empty() ? "" : ", ") + to_string(graph_->type(id));
    fail("{}({}): {}", op_name(*op_), types, fmt::format(cause, std::forward<Arguments>(arguments)...));
  }

  void expect_count(size_t count) const {
    if (ids_.size() != count) refuse("it takes {} operand{}", count, count == 1 ? "" : "s");
  }

  /// The dtype that the operands from `first` on have in common.
  DType common_dtype(Accepts accepts, size_t first = 0) const {
    const DType dtype = (*this)[first].dtype;
    for (const ValueId id : ids_.subspan(first)) {
      if (graph_->type(id).dtype != dtype) refuse("the operands differ in dtype");
    }
    constexpr std::array kKinds{"",
                                "numbers",
                                "floats",
                                "integers",
                                "unsigned integers",
                                "f32, f64, u32 or u64",
                                "integers or bools"};
    if (!takes(accepts, dtype)) refuse("it takes {}", kKinds.at(index_of(accepts)));
    return dtype;
  }

  /// The dtype of the result of a matmul or a convolution.
  DType product_dtype(bool widens) const {
    if (!widens) return common_dtype(Accepts::Numbers);
    const std::pair dtypes((*this)[0].dtype, (*this)[1].dtype);
    if (dtypes == std::pair(DType::BF16, DType::BF16)) return DType::F32;
    if (dtypes == std::pair(DType::U8, DType::I8)) return DType::I32;
    if (dtypes == std::pair(DType::I32, DType::U32) && std::holds_alternative<Matmul>(*op_))
      return DType::I32;
    refuse("one that widens takes bf16 and bf16, or u8 and i8, and a matmul also i32 and u32");
  }

  void expect_axis(int64_t axis) const {
    if (axis < 0 || axis >= (*this)[0].rank()) refuse("there is no axis {}", axis);
  }

  /// Checks that the second operand can hold indices along `axis` of the first.
  void expect_indices(int64_t axis) const {
    const TensorType& indices = (*this)[1];
    if (indices.dtype != DType::I32 && indices.dtype != DType::I64) refuse("indices are i32 or i64");
    if ((*this)[0].rank() != indices.rank()) refuse("the data and the indices differ in rank");
    expect_axis(axis);
  }

  void expect_total(Reducer reducer) const {
    if (reducer == Reducer::ArgMax || reducer == Reducer::ArgMin)
      refuse("it takes a sum, a product, a max or a min");
    if ((*this)[0].dtype == DType::Bool) refuse("it takes numbers");
  }

  Shape broadcast(const Shape& a, const Shape& b) const {
    std::optional<Shape> shape = broadcast_shapes(a, b);
    if (!shape) refuse("the shapes do not broadcast");
    return std::move(*shape);
  }

 private:
  const Graph* graph_;
  const Op* op_;
  std::span<const ValueId> ids_;
};

TensorType infer(const Elementwise& op, const Operands& operands) {
  const FunctionInfo& function = info(op.function);
  operands.expect_count(function.arity);
  const bool selects = op.function == Function::Select;
  if (selects && operands[0].dtype != DType::Bool) operands.refuse("the condition must be bool");
  const DType dtype = operands.common_dtype(function.accepts, selects ? 1 : 0);
  Shape shape = operands[0].shape;
  for (int position = 1; position < function.arity; ++position) {
    if (operands[position].shape != shape) shape = operands.broadcast(shape, operands[position].shape);
  }
  return {result_dtype(op.function, dtype), std::move(shape)};
}

TensorType infer(const Reduce& op, const Operands& operands) {
  operands.expect_count(1);
  TensorType result{operands.common_dtype(Accepts::Numbers), operands[0].shape};
  if (std::ranges::adjacent_find(op.axes, std::greater_equal()) != op.axes.end()) {
    operands.refuse("the axes {} are not in rising order", to_string(op.axes));
  }
  for (const int64_t axis : op.axes) {
    operands.expect_axis(axis);
    result.shape[axis] = 1;
  }
  if (op.reducer == Reducer::ArgMax || op.reducer == Reducer::ArgMin) {
    if (op.axes.size() != 1) operands.refuse("it takes one axis, not {}", to_string(op.axes));
    if (operands[0].shape[op.axes.front()] == 0) operands.refuse("axis {} is empty", op.axes.front());
    result.dtype = DType::I64;
  }
  return result;
}

TensorType infer(const Gather& op, const Operands& operands) {
  operands.expect_count(2);
  const TensorType& data = operands[0];
  const TensorType& indices = operands[1];
  operands.expect_indices(op.axis);
  Shape one_pick = data.shape;
  one_pick[op.axis] = 1;
  return {data.dtype, operands.broadcast(one_pick, indices.shape)};
}

TensorType infer(const Scatter& op, const Operands& operands) {
  operands.expect_count(3);
  operands.expect_indices(op.axis);
  if (op.reducer) operands.expect_total(*op.reducer);
  TensorType updates = operands[0];
  updates.shape[op.axis] = operands[1].shape[op.axis];
  if (operands[2] != updates) operands.refuse("the updates must be {}", to_string(updates));
  if (broadcast_shapes(operands[1].shape, updates.shape) != updates.shape)
    operands.refuse("the indices do not broadcast to the updates");
  return operands[0];
}

TensorType infer(const Scan& op, const Operands& operands) {
  operands.expect_count(1);
  operands.expect_total(op.reducer);
  operands.expect_axis(op.axis);
  return operands[0];
}

TensorType infer(const Sort& op, const Operands& operands) {
  operands.expect_count(1);
  operands.common_dtype(Accepts::Numbers);
  operands.expect_axis(op.axis);
  Shape shape = operands[0].shape;
  if (op.count < 0 || op.count > shape[op.axis])
    operands.refuse("the count {} must be from 0 to {}", op.count, shape[op.axis]);
  shape[op.axis] = op.count;
  return {DType::I64, std::move(shape)};
}

struct MatrixStack {
  Shape batch;
  int64_t rows;
  int64_t columns;
};

MatrixStack as_matrices(const Shape& shape, bool transposed) {
  const auto matrix = shape.end() - 2;
  return {{shape.begin(), matrix}, matrix[transposed ? 1 : 0], matrix[transposed ? 0 : 1]};
}

TensorType infer(const Matmul& op, const Operands& operands) {
  operands.expect_count(2);
  const DType dtype = operands.product_dtype(op.widens);
  if (operands[0].rank() < 2 || operands[1].rank() < 2) operands.refuse("it takes rank 2 or more");
  const MatrixStack a = as_matrices(operands[0].shape, op.transpose_a);
  const MatrixStack b = as_matrices(operands[1].shape, op.transpose_b);
  if (a.columns != b.rows) operands.refuse("the inner sizes {} and {} differ", a.columns, b.rows);
  Shape shape = operands.broadcast(a.batch, b.batch);
  shape.insert(shape.end(), {a.rows, b.columns});
  return {dtype, std::move(shape)};
}

void check_window(const Window& window, const Operands& operands) {
  const int64_t axes = operands[0].rank() - 2;
  if (axes < 1) operands.refuse("the input must be [batch, spatial.., channels]");
  const auto check = [&](const char* name, const Shape& numbers, int64_t least) {
    if (std::ssize(numbers) != axes) {
      operands.refuse("{} {} must have one entry for each of {} spatial axes", name, to_string(numbers),
                      axes);
    }
    if (std::ranges::min(numbers) < least || std::ranges::max(numbers) > kMaxWindowSize) {
      operands.refuse("{} {} must be from {} to {}", name, to_string(numbers), least, kMaxWindowSize);
    }
  };
  check("size", window.size, 1);
  check("strides", window.strides, 1);
  check("dilations", window.dilations, 1);
  check("pad_before", window.pad_before, 0);
  check("pad_after", window.pad_after, 0);
  if (has_more_elements(window.size, kMaxWindowElements)) {
    operands.refuse("the window {} is over the limit of {} elements", to_string(window.size),
                    kMaxWindowElements);
  }
}

/// The first operand's shape, with each spatial size replaced by the number of positions of the window.
Shape slide(const Window& window, const Operands& operands) {
  check_window(window, operands);
  Shape padded = operands[0].shape;
  Shape result = padded;
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    const int64_t room = padded[axis + 1] += window.pad_before[axis] + window.pad_after[axis];
    const int64_t reach = (window.size[axis] - 1) * window.dilations[axis] + 1;
    if (reach > room) {
      operands.refuse("the window spans {} on axis {}, where the padded input has {}", reach, axis + 1, room);
    }
    result[axis + 1] = (room - reach) / window.strides[axis] + 1;
  }
  if (has_more_elements(padded, kMaxElements)) {
    operands.refuse("the padded input {} is over the limit of {} elements", to_string(padded), kMaxElements);
  }
  return result;
}

TensorType infer(const Conv& op, const Operands& operands) {
  operands.expect_count(2);
  TensorType result{operands.product_dtype(op.widens), slide(op.window, operands)};
  const Shape& weights = operands[1].shape;
  if (window_size_of(weights) != op.window.size) {
    operands.refuse("the weights must be [window.., channels / groups, filters], for the window {}",
                    to_string(op.window.size));
  }
  const int64_t channels = operands[0].shape.back();
  const int64_t filters = weights.back();
  if (op.groups < 1 || op.groups > kMaxElements || channels % op.groups != 0 || filters % op.groups != 0) {
    operands.refuse("{} channels and {} filters do not divide into {} groups", channels, filters, op.groups);
  }
  if (const int64_t given = weights[weights.size() - 2]; given != channels / op.groups) {
    operands.refuse("each group has {} channels, but the weights are for {}", channels / op.groups, given);
  }
  result.shape.back() = filters;
  return result;
}

TensorType infer(const Pool& op, const Operands& operands) {
  operands.expect_count(1);
  if (op.reducer != Reducer::Sum && op.reducer != Reducer::Max)
    operands.refuse("a pool takes a sum or a max");
  return {operands.common_dtype(Accepts::Numbers), slide(op.window, operands)};
}

TensorType infer(const Raster&, const Operands&) { throw InternalError("a raster's type is stated"); }

TensorType infer(const Plugin&, const Operands&) { throw InternalError("a plugin's types are its body's"); }
TensorType infer(const If&, const Operands&) { throw InternalError("an if's types are its branches'"); }
TensorType infer(const Loop&, const Operands&) { throw InternalError("a loop's types are its body's"); }

TensorType infer(const Measure&, const Operands& operands) {
  operands.expect_count(1);
  if (operands[0] != TensorType{DType::I64, {}}) operands.refuse("it takes an i64 of rank 0");
  return operands[0];
}

bool is_cast(const Op& op) {
  const auto* elementwise = std::get_if<Elementwise>(&op);
  return elementwise != nullptr && elementwise->function == Function::Cast;
}

/// Infers the type of the result. A cast states its own dtype, so for a cast this returns the operand's type.
TensorType infer_any(const Op& op, const Operands& operands) {
  return std::visit([&](const auto& kind) { return infer(kind, operands); }, op);
}

void check_ports(const char* kind, const Graph& graph, const std::vector<ValueId>& values, const Graph& body,
                 const std::vector<Port>& ports) {
  if (values.size() != ports.size()) {
    fail("the plugin has {} {}s, but its body has {}", values.size(), kind, ports.size());
  }
  for (size_t index = 0; index < values.size(); ++index) {
    const TensorType& outer = graph.type(values[index]);
    const TensorType& inner = body.type(ports[index].value);
    if (outer != inner)
      fail("{} {} is {}, but {} in the body", kind, index, to_string(outer), to_string(inner));
  }
}

}  // namespace

void check_shape(std::span<const int64_t> shape) {
  if (std::ssize(shape) > kMaxRank) fail("rank {} is over the limit of {}", shape.size(), kMaxRank);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail("the shape {} has a negative size", to_string(shape));
  }
  if (has_more_elements(shape, kMaxElements)) {
    fail("the shape {} is over the limit of {} elements", to_string(shape), kMaxElements);
  }
}

TensorType infer_type(const Graph& graph, const Op& op, std::span<const ValueId> inputs) {
  ensure(!is_cast(op), "a cast's type is stated");
  TensorType result = infer_any(op, Operands(graph, op, inputs));
  check_shape(result.shape);
  return result;
}

void check_result(const Graph& graph, const Op& op, std::span<const ValueId> inputs,
                  const TensorType& result) {
  check_shape(result.shape);
  if (const auto* raster = std::get_if<Raster>(&op)) {
    check_raster(graph, *raster, inputs, result);
    return;
  }
  const Operands operands(graph, op, inputs);
  TensorType expected = infer_any(op, operands);
  if (is_cast(op)) expected.dtype = result.dtype;
  if (result != expected) operands.refuse("it gives {}, not {}", to_string(expected), to_string(result));
}

void check_signature(const Graph& graph, const Plugin& plugin, const Command& command) {
  if (plugin.kernel < 0) fail("the kernel index {} is negative", plugin.kernel);
  check_ports("input", graph, command.inputs, *plugin.body, plugin.body->inputs);
  check_ports("output", graph, command.outputs, *plugin.body, plugin.body->outputs);
  for (const Boundary& boundary : plugin.boundaries) {
    if (boundary.input < 0 || boundary.input >= std::ssize(command.inputs)) {
      fail("a boundary is at input {}, but the plugin has {}", boundary.input, command.inputs.size());
    }
  }
}

Shape window_size_of(Shape weights) {
  weights.resize(std::max<size_t>(weights.size(), 2) - 2);
  return weights;
}

Window dense_window(Shape size) {
  const Shape ones(size.size(), 1);
  const Shape zeros(size.size(), 0);
  return {std::move(size), ones, ones, zeros, zeros};
}

}  // namespace fg
