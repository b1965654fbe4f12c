// Makes an ONNX model part of a graph file. Its large tensors become constants, so that the file's graphs can
// share them.
#pragma once

#include "import/onnx/stored_bytes.h"
#include "import/options.h"

namespace fg::importer::onnx {

/// The tensors of an EmbeddedSource, with the shapes, dimensions and constants of `options` written into the
/// model. If there is a format, that many threads narrow its large weights.
Graph embed(std::string_view file, ExternalData external, const ImportOptions& options,
            std::optional<WeightFormat> format = {}, int threads = 1);

/// A graph with no inputs, whose outputs are these constants.
Graph graph_of_tensors(std::span<const Tensor> tensors);

}  // namespace fg::importer::onnx
