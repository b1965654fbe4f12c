// A node's level is the most foreign stretches on any path from it to an output, and our nodes of one level
// form a group. Here F is foreign:
//
//     a ─▶ b ─▶ F ─▶ c ─▶ d          a and b have level 1
//     └───▶ e ────────────┘          c, d and e have level 0
//
// So each node runs as late as it can. That keeps the arithmetic on shapes in one group with the Reshape that
// reads it, where it is done at compile time.
#include "partition.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "import/onnx/onnx.h"
#include "serialize.h"

namespace fg::provider {
namespace {

/// `nodes` are in topological order.
std::vector<Nodes> group(const Nodes& nodes, const std::set<size_t>& foreign) {
  std::map<std::string, size_t> levels_of_values;
  std::map<size_t, Nodes> groups;
  for (size_t index = nodes.size(); index-- > 0;) {
    const Ort::ConstNode& node = nodes[index];
    size_t level = 0;
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (output != nullptr) level = std::max(level, levels_of_values[output.GetName()]);
    }
    const bool is_foreign = foreign.contains(node.GetId());
    if (!is_foreign) groups[level].push_back(node);
    for (const Ort::ConstValueInfo& input : values_read_by(node)) {
      size_t& needed = levels_of_values[input.GetName()];
      needed = std::max(needed, level + (is_foreign ? 1 : 0));
    }
  }
  std::vector<Nodes> ordered;
  for (const auto& [level, group] : std::views::reverse(groups))
    ordered.emplace_back(group.rbegin(), group.rend());
  return ordered;
}

/// The ids of the nodes of a group that the importer refuses.
std::vector<size_t> find_refused(Ort::ConstGraph graph, const Nodes& members) {
  const Ort::Graph view = graph.GetGraphView(members);
  const Ort::ConstGraph part{view};
  const Nodes in_order = part.GetNodes();
  std::vector<size_t> ids;
  for (const size_t place : refused_onnx_nodes(serialize(part))) ids.push_back(in_order.at(place).GetId());
  return ids;
}

}  // namespace

std::vector<Nodes> partition(Ort::ConstGraph graph) {
  const Nodes nodes = graph.GetNodes();
  std::set<size_t> foreign;
  for (const Ort::ConstNode& node : nodes) {
    if (!node.GetEpName().empty() || !can_serialize(node)) foreign.insert(node.GetId());
  }
  // The importer cannot see past a node that it refuses. Once that node is foreign, what follows it is the
  // start of another group, with the shapes that ONNX Runtime has inferred.
  std::set<std::vector<size_t>> accepted;
  for (;;) {
    std::vector<Nodes> groups = group(nodes, foreign);
    const size_t known = foreign.size();
    for (const Nodes& members : groups) {
      std::vector<size_t> ids;
      for (const Ort::ConstNode& node : members) ids.push_back(node.GetId());
      if (accepted.contains(ids)) continue;
      const std::vector<size_t> refused = find_refused(graph, members);
      foreign.insert(refused.begin(), refused.end());
      if (refused.empty()) accepted.insert(ids);
    }
    if (foreign.size() == known) return groups;
  }
}

}  // namespace fg::provider
