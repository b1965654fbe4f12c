#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "kernel/target.h"

namespace fg::passes {

class SearchMemo;

/// The precision in which matmuls and convolutions read operands that are floats in the model.
/// Int8 is only for the matmuls whose weights have 8 bits or fewer.
enum class Precision : uint8_t { F32, Bf16, Int8 };

struct PipelineOptions {
  kernel::Target target;
  Precision precision = Precision::F32;
  /// The names of the passes to skip. Without "fuse", every command becomes a kernel of its own.
  std::vector<std::string> disabled;
  /// The most threads that a pass may use.
  int threads = 1;
  /// If set, this is called with the graph after each pass.
  std::function<void(std::string_view pass, const Graph& graph)> observer;
  /// If set, this holds the planner's answers from earlier, and gets the new ones.
  SearchMemo* memo = nullptr;
};

/// The names of the passes, in the order in which they first run.
std::vector<std::string_view> pass_names();

/// Runs the first part of the pipeline, which does not depend on the target. Any plugins in `graph` are
/// inlined first, so the result has none.
Graph simplify(Graph graph, const PipelineOptions& options);

/// Runs the whole pipeline. The result computes the same function as `graph`, and every command is a plugin
/// or a control command. Each pass treats a subgraph like any other graph.
Graph optimize(Graph graph, const PipelineOptions& options);

}  // namespace fg::passes
