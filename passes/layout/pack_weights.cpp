#include "passes/layout/pack_weights.h"

#include <utility>

#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "kernel/kernel.h"
#include "passes/precision/widening.h"

namespace fg::passes {
namespace {

/// A view of the command's second operand as `[batch, depth, columns]`, if that operand is constant and the
/// planner will turn the command into a GEMM.
std::optional<View> weight_matrices(const Graph& graph, const Command& command) {
  if (!command.is_product() || is_depthwise(graph, command) || multiplies_words(graph, command))
    return std::nullopt;
  const Value& weights = graph[command.inputs[1]];
  const Shape& shape = weights.type.shape;
  if (!weights.constant || weights.type.elements() == 0) return std::nullopt;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const DType dtype = weights.type.dtype;
  const int64_t depth = command.as<Conv>() != nullptr ? rows : terms_of(graph, command);
  if (command.widens() ? depth % kernel::word_elements(dtype) != 0 : !is_float(dtype)) return std::nullopt;
  if (const auto* conv = command.as<Conv>()) {
    const int64_t group_columns = columns / conv->groups;
    return View{{conv->groups, weights.type.elements() / columns, group_columns},
                {group_columns, columns, 1}};
  }
  const int64_t batch = weights.type.elements() / (rows * columns);
  if (command.as<Matmul>()->transpose_b) return View{{batch, columns, rows}, {rows * columns, 1, columns}};
  return dense_view({batch, rows, columns});
}

}  // namespace

void append_packed(Builder& builder, Command command, const kernel::Target& target) {
  Graph& graph = builder.graph();
  const View matrices = weight_matrices(graph, command).value();
  builder.set_sources(command.sources);
  Shape shape = builder.shape(command.inputs[1]);
  const auto operand = [&](size_t index) {
    const ValueId value = command.inputs[index];
    return !command.widens() && is_half(builder.dtype(value)) ? builder.cast(value, DType::F32) : value;
  };
  const Panels panels = pack(builder, operand(1), matrices, target);
  if (auto* matmul = std::get_if<Matmul>(&command.op);
      matmul != nullptr && std::exchange(matmul->transpose_b, false)) {
    std::iter_swap(shape.end() - 2, shape.end() - 1);
  }
  const size_t first = graph.commands.size();
  const ValueId weights = builder.reshape(unpack(builder, panels, command.as<Conv>() != nullptr), shape);
  const ValueId product = builder.add(command.op, {operand(0), weights});
  builder.cast(product, builder.dtype(command.output()));
  enclose(graph, first, command.output());
}

Graph pack_weights(Graph graph, const kernel::Target& target) {
  if (!target.has_gemm && !target.is_device()) return graph;
  Builder builder(graph);
  for (Command& command : std::exchange(graph.commands, {})) {
    if (weight_matrices(graph, command)) {
      append_packed(builder, std::move(command), target);
    } else {
      graph.commands.push_back(std::move(command));
    }
  }
  return remove_dead(std::move(graph));
}

std::vector<View> panel_views(const View& matrices, int64_t word, runtime::GemmBlocking blocking) {
  const auto& [shape, strides, offset] = matrices;
  std::vector<View> views;
  int64_t done = 0;
  // Without masked loads, a last partial vector is computed by overlapping the columns before it. Those
  // columns must be in the same panel, so the last panel is made wider.
  int64_t rest = shape[2] % blocking.panel_columns();
  if (!blocking.has_masks() && rest % blocking.lanes() != 0 && rest < shape[2])
    rest += blocking.panel_columns();
  const int64_t whole = (shape[2] - rest) / blocking.panel_columns();
  for (const auto& [count, width] :
       {std::pair(whole, blocking.panel_columns()), std::pair(std::min<int64_t>(rest, 1), rest)}) {
    if (count == 0) continue;
    // The panel axis is outermost, so that a tile of columns reads contiguous memory across the whole batch.
    const View view{{count, shape[0], shape[1] / word, width, word},
                    {width * strides[2], strides[0], word * strides[1], strides[2], strides[1]},
                    offset + done * strides[2]};
    views.push_back(view);
    done += count * width;
  }
  return views;
}

Panels pack(Builder& builder, ValueId weights, const View& matrices, const kernel::Target& target) {
  const DType dtype = builder.dtype(weights);
  const runtime::GemmBlocking blocking{target.vector_bytes, runtime::word_bytes(dtype)};
  Panels panels;
  for (const View& view : panel_views(matrices, kernel::word_elements(dtype), blocking))
    panels.push_back(builder.raster(view_raster(view), {weights}, view.shape));
  return panels;
}

ValueId unpack(Builder& builder, const Panels& panels, bool depth_first) {
  std::vector<ValueId> parts;
  for (const ValueId panel : panels) {
    const Shape packed = builder.shape(panel);
    Shape shape{packed[1], packed[2] * packed[4], packed[0] * packed[3]};
    if (depth_first) std::swap(shape[0], shape[1]);
    const Shape order = depth_first ? Shape{2, 4, 1, 0, 3} : Shape{1, 2, 4, 0, 3};
    parts.push_back(builder.raster(transpose_raster(packed, order), {panel}, shape));
  }
  return parts.size() == 1 ? parts.front() : builder.concat(parts, 2);
}

}  // namespace fg::passes
