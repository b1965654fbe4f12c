// Chooses the nodes of ONNX Runtime's graph that fuse-graph takes, and groups them.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <vector>

namespace fg::provider {

using Nodes = std::vector<Ort::ConstNode>;

/// No path leads out of a group and back into it, so each can become one node.
std::vector<Nodes> partition(Ort::ConstGraph graph);

}  // namespace fg::provider
