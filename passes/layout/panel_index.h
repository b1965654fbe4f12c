// Finds the packed panels that hold the same numbers as some other tensor, so that they can stand in for it.
#pragma once

#include <set>

#include "graph/graph.h"

namespace fg::passes {

/// A matrix of [depth, columns] as one or two runs of panels, each of [panel, depth, column].
struct PanelMatch {
  std::vector<Tensor> runs;
  /// Whether the tensor is that matrix's transpose, with a row for each column.
  bool is_transposed = false;

  int64_t depth() const { return runs.front().type().shape[1]; }
  DType dtype() const { return runs.front().type().dtype; }
};

class PanelIndex {
 public:
  /// Takes note of the constants that the graph's plugins read, in subgraphs too.
  void add(const Graph& graph);

  /// Panels of u32 may hold a tensor's bytes as words, and panels of 16-bit floats its exact values in f32.
  /// Other panels have the tensor's own type.
  std::optional<PanelMatch> find(const Tensor& tensor) const;

 private:
  std::vector<Tensor> runs_;
  std::set<const std::byte*> seen_;
};

}  // namespace fg::passes
