#include "passes/layout/split_wide_rasters.h"

#include <utility>

#include "passes/rewrite.h"

namespace fg::passes {
namespace {

/// Replaces each `size` consecutive operands by one that holds all their elements.
void group_operands(Builder& builder, Raster& raster, std::vector<ValueId>& operands, size_t size) {
  std::vector<ValueId> groups;
  std::vector<int64_t> starts;
  for (size_t first = 0; first < operands.size(); first += size) {
    std::vector<ValueId> members;
    int64_t elements = 0;
    for (const ValueId operand :
         std::span(operands).subspan(first, std::min(size, operands.size() - first))) {
      starts.push_back(elements);
      members.push_back(builder.reshape(operand, {builder.type(operand).elements()}));
      elements += builder.type(operand).elements();
    }
    groups.push_back(builder.concat(members, 0));
  }
  for (Box& box : raster.boxes) {
    box.view.offset += starts[box.input];
    box.input /= size;
  }
  operands = std::move(groups);
}

}  // namespace

Graph split_wide_rasters(Graph graph, const kernel::Target& target) {
  if (!target.is_device()) return graph;
  const auto most = static_cast<size_t>(target.groups.most_arguments - 1);
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Command& command) -> std::optional<ValueId> {
    if (command.as<Raster>() == nullptr || command.inputs.size() <= most) return std::nullopt;
    Raster raster = *command.as<Raster>();
    std::vector<ValueId> operands = command.inputs;
    while (operands.size() > most) group_operands(rewriter, raster, operands, most);
    return rewriter.raster(std::move(raster), operands, rewriter.shape(command.output()));
  });
}

}  // namespace fg::passes
