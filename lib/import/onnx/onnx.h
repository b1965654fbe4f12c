#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "import/foreign_model.h"
#include "import/options.h"
#include "support/mapped_file.h"

namespace fg {

/// The verified command graph of an ONNX model. One Error lists all the nodes that are refused.
Graph import_onnx(const std::string& path, const ImportOptions& options = {});

/// Reads the model once, to be imported any number of times.
ForeignModel open_onnx(const std::string& path, const OpenFile& open_file = map_file);

/// The model as the tensors of an EmbeddedSource. If there is a format, the large weights of its matmuls and
/// gathers are narrowed to it.
Graph embedded_onnx(const std::string& path, std::optional<WeightFormat> format, const OpenFile& open_file,
                    int threads);
/// Opens the tensors of an EmbeddedSource. The path only names the model in errors.
ForeignModel open_embedded_onnx(const Graph& tensors, const std::string& path);
/// The places of the nodes of an embedded model that are known to be refused before it is given any inputs.
std::set<size_t> refused_onnx_nodes(const Graph& tensors);

/// The model's inputs in order, without those that have an initializer. It opens no external data.
std::vector<ModelInput> onnx_inputs(const std::string& path, const OpenFile& open_file = map_file);

/// Reads a file that holds one TensorProto.
Tensor read_onnx_tensor(const std::string& path, const OpenFile& open_file = map_file);

/// A model and a tensor, from the contents of a file. The path only locates external data.
Graph parse_onnx(std::string_view content, const std::string& path, const ImportOptions& options = {});
Tensor parse_onnx_tensor(std::string_view content, const std::string& path);

/// The table of supported operators, in Markdown.
std::string onnx_operator_table();

}  // namespace fg
