#include "import/half_precision.h"

#include <algorithm>

namespace fg::importer {

std::optional<ValueId> half_source(const Graph& graph, ValueId value) {
  const Command* command = find_writer(graph, value);
  if (command == nullptr || command->op != Op(Elementwise{Function::Cast})) return std::nullopt;
  const ValueId source = command->inputs.front();
  const bool widens = is_half(graph.type(source).dtype) && graph.type(value).dtype == DType::F32;
  return widens ? std::optional(source) : std::nullopt;
}

std::optional<ValueId> half_table(Builder& builder, ValueId table) {
  const Graph& graph = builder.graph();
  const Command* command = find_writer(graph, table);
  if (command == nullptr || command->as<Raster>() == nullptr || command->inputs.size() != 1) {
    return half_source(graph, table);
  }
  const std::optional<ValueId> source = half_source(graph, command->inputs.front());
  if (!source) return std::nullopt;
  return builder.raster(*command->as<Raster>(), {*source}, builder.shape(table));
}

}  // namespace fg::importer
