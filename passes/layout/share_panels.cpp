#include "passes/layout/share_panels.h"

#include <utility>

#include "graph/builder.h"
#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "passes/layout/panel_index.h"
#include "reference/reference.h"

namespace fg::passes {
namespace {

using enum Function;

/// Whether the command picks whole rows of a constant, each by one index.
bool picks_rows(const Graph& graph, const Command& command) {
  const auto* gather = command.as<Gather>();
  if (gather == nullptr || !graph[command.inputs[0]].constant || graph.type(command.output()).elements() == 0)
    return false;
  const std::span<const int64_t> table = graph.shape(command.inputs[0]);
  const std::span<const int64_t> indices = graph.shape(command.inputs[1]);
  return element_count(table.first(gather->axis)) == 1 &&
         element_count(indices.subspan(gather->axis + 1)) == 1;
}

/// The rows, as [index, depth, 1]. `row` is [index, 1, 1], and is in range.
ValueId rows_from(Builder& builder, const PanelMatch& match, ValueId row) {
  const auto number = [&](int64_t value) { return builder.scalar(DType::I64, static_cast<double>(value)); };
  std::optional<ValueId> rows;
  int64_t first = 0;
  for (const Tensor& run : match.runs) {
    const int64_t width = run.type().shape[2];
    const int64_t count = run.type().shape[0] * width;
    const ValueId offset = builder.apply(Sub, {row, number(first)});
    const ValueId own = builder.apply(Min, {builder.apply(Max, {offset, number(0)}), number(count - 1)});
    const ValueId panel = builder.apply(Div, {own, number(width)});
    const ValueId column = builder.apply(Sub, {own, builder.apply(Mul, {panel, number(width)})});
    const ValueId picked =
        builder.add(Gather{2}, {builder.add(Gather{0}, {builder.constant(run), panel}), column});
    rows = rows ? builder.apply(Select, {builder.apply(Less, {row, number(first)}), *rows, picked}) : picked;
    first += count;
  }
  return rows.value();
}

void append_lookup(Builder& builder, const Command& gather, const PanelMatch& match, int64_t count) {
  const size_t first = builder.graph().commands.size();
  const TensorType type = builder.type(gather.output());
  const ValueId given = builder.reshape(gather.inputs[1], {builder.type(gather.inputs[1]).elements(), 1, 1});
  const ValueId index = builder.cast(given, DType::I64);
  // This gather raises the table's own error for an index out of range. Otherwise it gives the table's
  // length.
  const ValueId length = builder.add(
      Gather{0},
      {builder.broadcast(builder.scalar(DType::I64, static_cast<double>(count)), {count, 1, 1}), index});
  const ValueId is_negative = builder.apply(Less, {index, builder.scalar(DType::I64, 0)});
  ValueId rows = rows_from(builder, match,
                           builder.apply(Select, {is_negative, builder.apply(Add, {index, length}), index}));
  if (type.dtype == DType::U8) {
    const ValueId shifts = builder.constant(Tensor::from_integers({DType::U32, {4}}, {{0, 8, 16, 24}}));
    rows = builder.apply(ShiftRight, {rows, shifts});
  }
  builder.reshape(builder.cast(rows, type.dtype), type.shape);
  enclose(builder.graph(), first, gather.output());
}

ValueId unpacked(Builder& builder, const PanelMatch& match) {
  std::vector<ValueId> parts;
  for (const Tensor& run : match.runs) {
    const Shape& shape = run.type().shape;
    const int64_t columns = shape[0] * shape[2];
    parts.push_back(builder.raster(
        transpose_raster(shape, match.is_transposed ? Shape{0, 2, 1} : Shape{1, 0, 2}),
        {builder.constant(run)}, match.is_transposed ? Shape{columns, shape[1]} : Shape{shape[1], columns}));
  }
  return parts.size() == 1 ? parts.front() : builder.concat(parts, match.is_transposed ? 0 : 1);
}

}  // namespace

Graph share_tables(Graph graph) {
  PanelIndex panels;
  panels.add(graph);
  Builder builder(graph);
  const auto try_to_append = [&](const Command& command) {
    if (!picks_rows(graph, command)) return false;
    const std::optional<PanelMatch> match = panels.find(graph[command.inputs[0]].constant.value());
    if (!match || !match->is_transposed) return false;
    int64_t count = 0;
    for (const Tensor& run : match->runs) count += run.type().elements() / match->depth();
    if (count != graph.shape(command.inputs[0])[command.as<Gather>()->axis]) return false;
    builder.set_sources(command.sources);
    append_lookup(builder, command, *match, count);
    return true;
  };
  for (Command& command : std::exchange(graph.commands, {})) {
    if (!try_to_append(command)) graph.commands.push_back(std::move(command));
  }
  return remove_dead(std::move(graph));
}

Graph unpack_source(const Graph& tensors, std::span<const Graph> graphs) {
  PanelIndex panels;
  for (const Graph& graph : graphs) panels.add(graph);
  Graph result;
  Builder builder(result);
  for (const Tensor& tensor : reference::run(tensors, {})) {
    // The first tensor is the model's message, which must stay a constant.
    const std::optional<PanelMatch> match = result.outputs.empty() ? std::nullopt : panels.find(tensor);
    ValueId value = match ? unpacked(builder, *match) : builder.constant(tensor);
    if (is_float(tensor.type().dtype)) value = builder.cast(value, tensor.type().dtype);
    builder.output(std::to_string(result.outputs.size()), value);
  }
  return result;
}

}  // namespace fg::passes
