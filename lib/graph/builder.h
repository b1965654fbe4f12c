#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace fg {

/// Appends commands to a graph and works out their types. Operands that disagree throw an Error.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(&graph) {}

  Graph& graph() const { return *graph_; }
  /// These return copies, because appending moves the graph's values.
  TensorType type(ValueId value) const { return graph_->type(value); }
  Shape shape(ValueId value) const { return graph_->shape(value); }
  DType dtype(ValueId value) const { return graph_->type(value).dtype; }

  /// The source nodes of the commands that follow.
  void set_sources(std::vector<std::string> sources) { sources_ = std::move(sources); }
  const std::vector<std::string>& sources() const { return sources_; }

  ValueId input(std::string name, TensorType type);
  void output(std::string name, ValueId value);
  ValueId constant(Tensor tensor);
  ValueId scalar(DType dtype, double number);

  /// Any command whose type follows from its operands: all but casts, rasters and plugins.
  ValueId add(Op op, std::vector<ValueId> inputs);
  /// An If or a Loop.
  std::vector<ValueId> control(Op op, std::vector<ValueId> inputs);
  ValueId apply(Function function, std::vector<ValueId> operands);
  ValueId cast(ValueId value, DType dtype);

  ValueId raster(Raster raster, std::vector<ValueId> inputs, Shape shape);
  ValueId reshape(ValueId value, Shape shape);
  ValueId transpose(ValueId value, const std::vector<int64_t>& permutation);
  ValueId broadcast(ValueId value, const Shape& shape);
  ValueId slice(ValueId value, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
  ValueId concat(const std::vector<ValueId>& values, int64_t axis);
  ValueId pad(ValueId value, const Shape& before, const Shape& after, ValueId fill);

 private:
  ValueId append(Op op, std::vector<ValueId> inputs, TensorType type);

  Graph* graph_;
  std::vector<std::string> sources_;
};

/// The command that writes a value, or null. It relies on a builder numbering values in the order of their
/// commands.
const Command* find_writer(const Graph& graph, ValueId value);

}  // namespace fg
