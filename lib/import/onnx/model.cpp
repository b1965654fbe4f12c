#include "import/onnx/model.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "graph/infer.h"
#include "import/onnx/protobuf.h"
#include "import/onnx/sparse.h"
#include "support/error.h"
#include "support/mistaken_file.h"
#include "support/quote.h"

namespace fg::importer::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::TensorProto;
template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

// Numbers of fields that are newer than some versions of the library.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

/// What the tensors of one file share while they are decoded.
struct Storage {
  ExternalData external;
  SparseExpander sparse = {};
};

/// The payloads of a string or message field, whether or not the library knows it.
std::vector<std::string> field_payloads(const google::protobuf::Message& message, int number) {
  const auto* reflection = message.GetReflection();
  std::vector<std::string> payloads;
  if (const auto* known = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!known->is_repeated()) return {reflection->GetString(message, known)};
    for (int i = 0; i < reflection->FieldSize(message, known); ++i) {
      payloads.push_back(reflection->GetRepeatedMessage(message, known, i).SerializeAsString());
    }
  }
  const auto& unknown = reflection->GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    const auto& field = unknown.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      payloads.emplace_back(field.length_delimited());
    }
  }
  return payloads;
}

std::string string_field(const google::protobuf::Message& message, int number) {
  const std::vector<std::string> payloads = field_payloads(message, number);
  return payloads.empty() ? "" : payloads.back();
}

template <typename Message>
Message parse_file(std::string_view bytes, std::string_view kind) {
  if (bytes.empty()) fail("it is empty");
  if (bytes.size() > std::numeric_limits<int>::max()) {
    fail("it is over protobuf's limit of 2 GiB; save the model with external data");
  }
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail("it is not {}, or it is cut short or damaged", kind);
  }
  return message;
}

/// A field of numbers that are as wide as the elements, or wider: a half float comes as its bits in an int32.
template <typename Number>
Tensor from_field(const TensorType& type, const google::protobuf::RepeatedField<Number>& numbers) {
  if (numbers.size() != type.elements()) {
    fail("{} needs {} numbers, but it has {}", to_string(type), type.elements(), numbers.size());
  }
  auto bytes = std::make_shared<std::string>();
  bytes->reserve(type.bytes());
  for (const Number& number : numbers)
    bytes->append(reinterpret_cast<const char*>(&number), size_of(type.dtype));
  return tensor_over(type, bytes);
}

Tensor decode_data(const TensorType& type, TensorProto& proto, ExternalData& external) {
  if (proto.has_segment()) fail("it is stored in segments");
  if (proto.data_location() == TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return external.read(type, entries);
  }
  if (proto.has_raw_data()) return tensor_over(type, std::shared_ptr<std::string>(proto.release_raw_data()));
  switch (type.dtype) {
    case DType::F32: return from_field(type, proto.float_data());
    case DType::F64: return from_field(type, proto.double_data());
    case DType::I64: return from_field(type, proto.int64_data());
    case DType::U32:
    case DType::U64: return from_field(type, proto.uint64_data());
    default: return from_field(type, proto.int32_data());
  }
}

std::variant<Unsupported, Tensor> decode_sparse(::onnx::SparseTensorProto& proto, Storage& storage) {
  auto values = decode_tensor(*proto.mutable_values(), storage.external);
  if (std::holds_alternative<Unsupported>(values)) return values;
  try {
    // A tensor of all zeros may leave its indices out.
    const Tensor indices =
        proto.has_indices()
            ? supported(decode_tensor(*proto.mutable_indices(), storage.external), "its index list")
            : Tensor({DType::I64, {0}});
    return storage.sparse.expand(std::get<Tensor>(values), indices,
                                 {proto.dims().begin(), proto.dims().end()});
  } catch (const Error& error) {
    fail("sparse tensor {}: {}", quote(proto.values().name()), error.what());
  }
}

Declaration decode_declaration(const ::onnx::ValueInfoProto& proto) {
  Declaration declaration{proto.name(), Unsupported{"a value of no type"}};
  if (proto.type().has_sequence_type()) declaration.dtype = Unsupported{"a sequence"};
  if (proto.type().has_map_type()) declaration.dtype = Unsupported{"a map"};
  if (proto.type().has_optional_type()) declaration.dtype = Unsupported{"an optional value"};
  if (proto.type().has_sparse_tensor_type()) declaration.dtype = Unsupported{"a sparse tensor"};
  if (!proto.type().has_tensor_type()) return declaration;

  const auto& tensor = proto.type().tensor_type();
  declaration.dtype = decode_dtype(tensor.elem_type());
  if (!tensor.has_shape()) return declaration;
  auto& dimensions = declaration.dimensions.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    // Converters write -1 and "?" for a size that they do not know, which ties it to no other.
    Dimension& dimension = dimensions.emplace_back();
    if (dim.has_dim_value() && dim.dim_value() >= 0) dimension.size = dim.dim_value();
    if (dim.dim_param() != "?") dimension.symbol = dim.dim_param();
  }
  return declaration;
}

Body decode_body(::onnx::GraphProto& proto, Storage& storage);

Attribute as_attribute(const std::variant<Unsupported, Tensor>& tensor) {
  return std::visit([](const auto& kind) -> Attribute { return kind; }, tensor);
}

Attribute decode_attribute(AttributeProto& proto, Storage& storage) {
  if (!proto.ref_attr_name().empty()) return Reference{proto.ref_attr_name()};
  switch (proto.type()) {
    case AttributeProto::INT: return proto.i();
    case AttributeProto::FLOAT: return proto.f();
    case AttributeProto::STRING: return proto.s();
    case AttributeProto::INTS: return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS: return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case AttributeProto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case AttributeProto::TENSOR: return as_attribute(decode_tensor(*proto.mutable_t(), storage.external));
    case AttributeProto::SPARSE_TENSOR:
      return as_attribute(decode_sparse(*proto.mutable_sparse_tensor(), storage));
    case AttributeProto::GRAPH: return std::make_shared<const Body>(decode_body(*proto.mutable_g(), storage));
    default: return Unsupported{"an attribute of type " + AttributeProto::AttributeType_Name(proto.type())};
  }
}

void add_attribute(Attributes& attributes, AttributeProto& proto, Storage& storage) {
  const auto [entry, is_new] = attributes.emplace(proto.name(), decode_attribute(proto, storage));
  if (!is_new) entry->second = Unsupported{"a repeated attribute"};
}

std::string decode_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::vector<NodeDefinition> decode_nodes(Repeated<::onnx::NodeProto>& protos, Storage& storage) {
  std::vector<NodeDefinition> nodes;
  for (auto& proto : protos) {
    NodeDefinition node{proto.name(),
                        {decode_domain(proto.domain()), proto.op_type(), string_field(proto, kNodeOverload)},
                        {proto.input().begin(), proto.input().end()},
                        {proto.output().begin(), proto.output().end()}};
    for (auto& attribute : *proto.mutable_attribute()) add_attribute(node.attributes, attribute, storage);
    nodes.push_back(std::move(node));
  }
  return nodes;
}

/// Tools that merge graphs may write one initializer twice, which is ambiguous only if the two differ.
void add_initializer(Body& body, const std::string& name, const std::variant<Unsupported, Tensor>& value) {
  const auto [entry, is_new] =
      std::visit([&](const auto& kind) { return body.initializers.emplace(name, kind); }, value);
  if (is_new) return;
  const auto* first = std::get_if<Tensor>(&entry->second);
  const auto* second = std::get_if<Tensor>(&value);
  if (first == nullptr || second == nullptr || first->type() != second->type() ||
      !std::ranges::equal(first->bytes(), second->bytes())) {
    fail("two different initializers are named {}", quote(name));
  }
}

Body decode_body(::onnx::GraphProto& proto, Storage& storage) {
  Body body{decode_nodes(*proto.mutable_node(), storage)};
  for (auto& tensor : *proto.mutable_initializer()) {
    const std::optional<Nibbles> nibbles = decode_nibbles(tensor, storage.external);
    if (!nibbles || !body.initializers.emplace(tensor.name(), *nibbles).second)
      add_initializer(body, tensor.name(), decode_tensor(tensor, storage.external));
  }
  for (auto& tensor : *proto.mutable_sparse_initializer()) {
    const auto dense = decode_sparse(tensor, storage);
    add_initializer(body, tensor.values().name(), dense);
  }
  for (const auto& input : proto.input()) body.inputs.push_back(decode_declaration(input));
  for (const auto& output : proto.output()) body.outputs.push_back(decode_declaration(output));
  return body;
}

/// Of several versions, the specification takes the highest and ONNX Runtime the last, so they must be the
/// same.
std::optional<int64_t> default_opset(const Repeated<::onnx::OperatorSetIdProto>& imports) {
  std::optional<int64_t> last;
  std::optional<int64_t> highest;
  for (const auto& entry : imports) {
    if (!decode_domain(entry.domain()).empty()) continue;
    last = entry.version();
    highest = std::max(highest, last);
  }
  if (last && highest && *last != *highest) fail("it asks for both opset {} and opset {}", *highest, *last);
  return last;
}

LocalFunction decode_function(::onnx::FunctionProto& proto, Storage& storage) {
  LocalFunction function{{decode_nodes(*proto.mutable_node(), storage)},
                         default_opset(proto.opset_import()),
                         {proto.attribute().begin(), proto.attribute().end()}};
  for (const auto& name : proto.input()) function.body.inputs.push_back({name});
  for (const auto& name : proto.output()) function.body.outputs.push_back({name});
  for (const std::string& payload : field_payloads(proto, kFunctionDefaults)) {
    AttributeProto attribute;
    if (!attribute.ParseFromString(payload)) fail("function {} is damaged", quote(proto.name()));
    function.attribute_names.push_back(attribute.name());
    add_attribute(function.defaults, attribute, storage);
  }
  return function;
}

/// The fields have the names that ONNX Runtime gives them.
Metadata decode_metadata(const ::onnx::ModelProto& proto) {
  Metadata metadata{
      .about = {{"producer_name", proto.producer_name()},
                {"domain", proto.domain()},
                {"description", proto.doc_string()},
                {"version", proto.has_model_version() ? std::to_string(proto.model_version()) : ""},
                {"graph_name", proto.graph().name()},
                {"graph_description", proto.graph().doc_string()}}};
  std::erase_if(metadata.about, [](const auto& field) { return field.second.empty(); });
  for (const auto& entry : proto.metadata_props()) metadata.custom[entry.key()] = entry.value();
  return metadata;
}

}  // namespace

::onnx::ModelProto parse_model(std::string_view file) {
  refuse_mistaken_file(file);
  auto model = parse_file<::onnx::ModelProto>(file, "an ONNX model");
  if (!model.has_graph()) fail("it is not an ONNX model: it holds no graph");
  return model;
}

std::variant<Unsupported, Tensor> decode_tensor(TensorProto& proto, ExternalData& external) {
  const auto dtype = decode_dtype(proto.data_type());
  if (const auto* unsupported = std::get_if<Unsupported>(&dtype)) return *unsupported;
  try {
    const TensorType type{std::get<DType>(dtype), {proto.dims().begin(), proto.dims().end()}};
    check_shape(type.shape);
    return decode_data(type, proto, external);
  } catch (const Error& error) {
    fail("tensor {}: {}", quote(proto.name()), error.what());
  }
}

std::optional<Nibbles> decode_nibbles(TensorProto& proto, ExternalData& external) {
  constexpr int kUint4 = 21;
  constexpr int kInt4 = 22;
  if (proto.data_type() != kUint4 && proto.data_type() != kInt4) return std::nullopt;
  return in_context("tensor " + quote(proto.name()), [&] {
    const Shape shape(proto.dims().begin(), proto.dims().end());
    check_shape(shape);
    const TensorType stored{DType::U8, {divide_up(element_count(shape), 2)}};
    return Nibbles{decode_data(stored, proto, external), shape, proto.data_type() == kInt4};
  });
}

std::variant<Unsupported, DType> decode_dtype(int64_t code) {
  constexpr auto kNewerTypes =
      std::to_array<std::string_view>({"float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
                                       "uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2"});
  switch (code) {
    case TensorProto::BOOL: return DType::Bool;
    case TensorProto::INT8: return DType::I8;
    case TensorProto::UINT8: return DType::U8;
    case TensorProto::INT16: return DType::I16;
    case TensorProto::UINT16: return DType::U16;
    case TensorProto::INT32: return DType::I32;
    case TensorProto::UINT32: return DType::U32;
    case TensorProto::INT64: return DType::I64;
    case TensorProto::UINT64: return DType::U64;
    case TensorProto::FLOAT16: return DType::F16;
    case TensorProto::BFLOAT16: return DType::BF16;
    case TensorProto::FLOAT: return DType::F32;
    case TensorProto::DOUBLE: return DType::F64;
    case TensorProto::STRING: return Unsupported{"a tensor of strings"};
    case TensorProto::COMPLEX64:
    case TensorProto::COMPLEX128: return Unsupported{"a tensor of complex numbers"};
    default: break;
  }
  if (code > TensorProto::BFLOAT16 && code - TensorProto::BFLOAT16 <= std::ssize(kNewerTypes)) {
    return Unsupported{fmt::format("a tensor of {}", kNewerTypes.at(code - TensorProto::BFLOAT16 - 1))};
  }
  return Unsupported{fmt::format("a tensor of data type {}", code)};
}

SourceModel read_model(std::string_view file, ExternalData external) {
  ::onnx::ModelProto proto = parse_model(file);
  Storage storage{std::move(external)};
  SourceModel model{decode_body(*proto.mutable_graph(), storage), default_opset(proto.opset_import())};
  model.metadata = decode_metadata(proto);
  for (auto& function : *proto.mutable_functions()) {
    const OperatorName name{decode_domain(function.domain()), function.name(),
                            string_field(function, kFunctionOverload)};
    if (!model.functions.emplace(name, decode_function(function, storage)).second) {
      fail("two functions are named {}", quote(name.type));
    }
  }
  return model;
}

std::vector<Declaration> read_inputs(std::string_view file) {
  const ::onnx::ModelProto proto = parse_model(file);
  std::set<std::string> initialized;
  for (const auto& tensor : proto.graph().initializer()) initialized.insert(tensor.name());
  for (const auto& tensor : proto.graph().sparse_initializer()) initialized.insert(tensor.values().name());
  std::vector<Declaration> inputs;
  for (const auto& input : proto.graph().input()) {
    if (!initialized.contains(input.name())) inputs.push_back(decode_declaration(input));
  }
  return inputs;
}

Tensor read_tensor(std::string_view file, const std::string& path, const OpenFile& open_file) {
  auto proto = parse_file<TensorProto>(file, "an ONNX tensor");
  if (proto.data_type() == TensorProto::UNDEFINED) fail("it is not an ONNX tensor: it has no data type");
  Storage storage{ExternalData(path, open_file)};
  return supported(decode_tensor(proto, storage.external), "it");
}

}  // namespace fg::importer::onnx
