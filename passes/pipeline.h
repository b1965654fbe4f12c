#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "kernel/target.h"

namespace fg::passes {

/// Of the operands of matmuls and convolutions, where the model has floats.
enum class Precision : uint8_t { F32, Bf16 };

struct PipelineOptions {
  kernel::Target target;
  Precision precision = Precision::F32;
  std::vector<std::string> disabled;
  /// Sees the graph after each pass.
  std::function<void(std::string_view pass, const Graph& graph)> observer;
};

/// In the order in which they first run. Without "fuse", every command is a kernel of its own.
std::vector<std::string_view> pass_names();

/// The graph of plugin ops that computes what `graph` does. Plugins in `graph` are opened and fused anew.
Graph optimize(Graph graph, const PipelineOptions& options);

}  // namespace fg::passes
