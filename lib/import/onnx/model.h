// An ONNX file as plain C++ data, so that nothing but its reader includes protobuf.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "import/inputs.h"
#include "import/onnx/nibbles.h"
#include "import/onnx/stored_bytes.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace fg::importer::onnx {

/// Something that is valid ONNX but has no place in a command graph. It does harm only if it is used.
struct Unsupported {
  /// "a sequence"
  std::string what;
};

/// The value, or an Error saying that `subject` is something unsupported.
template <typename Kind>
Kind supported(const std::variant<Unsupported, Kind>& value, std::string_view subject) {
  if (const auto* other = std::get_if<Unsupported>(&value)) {
    fail("{} is {}, which is not supported", subject, other->what);
  }
  return std::get<Kind>(value);
}

/// In a function's body, an attribute that the caller supplies.
struct Reference {
  std::string name;
};

struct Body;

using Attribute =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, Tensor, std::shared_ptr<const Body>, Reference, Unsupported>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// Tells one operator or function from another. The default domain is the empty string.
struct OperatorName {
  std::string domain;
  std::string type;
  std::string overload;

  auto operator<=>(const OperatorName&) const = default;
};

/// An empty name among the inputs or outputs leaves that one out.
struct NodeDefinition {
  std::string name;
  OperatorName op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

/// An input or output of a body. A file may leave an output's type out.
struct Declaration {
  std::string name;
  std::variant<Unsupported, DType> dtype;
  std::optional<std::vector<Dimension>> dimensions;
};

/// The main graph, a branch of a node, or a function's body.
struct Body {
  std::vector<NodeDefinition> nodes;
  std::map<std::string, std::variant<Unsupported, Tensor, Nibbles>> initializers;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
};

struct LocalFunction {
  Body body;
  std::optional<int64_t> opset;
  /// Those that a caller may give.
  std::vector<std::string> attribute_names;
  Attributes defaults;
};

struct SourceModel {
  Body body;
  /// Of the default domain, if the model uses it.
  std::optional<int64_t> opset;
  std::map<OperatorName, LocalFunction> functions;
  Metadata metadata;
};

/// From the contents of a file. Tensors share their bytes with the parsed message, or with the external data.
SourceModel read_model(std::string_view file, ExternalData external);
/// The inputs that have no initializer.
std::vector<Declaration> read_inputs(std::string_view file);
Tensor read_tensor(std::string_view file, const std::string& path, const OpenFile& open_file);

/// For a number of TensorProto.DataType.
std::variant<Unsupported, DType> decode_dtype(int64_t code);

}  // namespace fg::importer::onnx
