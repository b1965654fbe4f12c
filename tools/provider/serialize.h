// Turns a part of ONNX Runtime's graph back into ONNX, for the importer.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "graph/graph.h"

namespace fg::provider {

/// The node's inputs, and the values that its branches take from outside.
std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node);

/// Whether all the values and attributes of the node and its branches are of types that can be passed on.
bool can_serialize(Ort::ConstNode node);

/// Gives the tensors of an EmbeddedSource. The first is the model, and the others borrow ONNX Runtime's
/// weights, which live only as long as its graph.
Graph serialize(Ort::ConstGraph part);

/// The model as one message with its weights inside, which takes inputs of any shape.
std::string whole_model(const Graph& tensors);

}  // namespace fg::provider
