#pragma once

#include <functional>
#include <set>

#include "graph/graph.h"
#include "import/inputs.h"

namespace fg {

/// An input or output, as far as a model declares it.
struct DeclaredPort {
  std::string name;
  std::optional<DType> dtype;
  std::optional<std::vector<importer::Dimension>> dimensions;
};

/// A foreign model in memory, with its sizes still open.
struct ForeignModel {
  /// Those that a caller must supply. Each has a dtype.
  std::vector<DeclaredPort> inputs;
  std::vector<DeclaredPort> outputs;
  Metadata metadata;
  /// Gives a verified graph, which shares the model's weights. An Error names the file.
  std::function<Graph(const ImportOptions&)> import;
  /// Throws the Error that lists the refused nodes, if the model has a node that is refused whatever its
  /// inputs are. It needs no sizes.
  std::function<void()> check_operators = [] {};
  /// The model as the tensors of an EmbeddedSource, with the shapes, dimensions and constants of the options
  /// written into it.
  std::function<Graph(const ImportOptions&)> embed;
  /// The names of the inputs and weights that these values depend on.
  std::function<std::set<std::string>(const std::vector<std::string>& values)> inputs_for;
};

}  // namespace fg
