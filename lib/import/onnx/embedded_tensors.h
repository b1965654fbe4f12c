// A file stores a weight of its source as commands that unpack it, if its graphs have that weight packed.
#pragma once

#include <mutex>

#include "graph/graph.h"
#include "support/mapped_file.h"

namespace fg::importer::onnx {

/// Gives the outputs of an EmbeddedSource's tensors. Any number of threads may use it at once.
class EmbeddedTensors {
 public:
  explicit EmbeddedTensors(Graph graph) : graph_(std::move(graph)), computed_(graph_.outputs.size()) {}

  /// With zeros for those that would have to be computed. They take address space, but no memory.
  std::vector<SharedBytes> hollow() const;
  /// Each that is computed is shared with earlier callers, for as long as one of them keeps it.
  std::vector<SharedBytes> whole();

 private:
  Graph graph_;
  std::mutex computing_;
  std::vector<std::weak_ptr<const Tensor>> computed_;
};

}  // namespace fg::importer::onnx
