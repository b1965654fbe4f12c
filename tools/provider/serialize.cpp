#include "serialize.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cassert>
#include <optional>
#include <set>

#define ORT_EP_UTILS_ORT_GRAPH_TO_PROTO_IMPL
#include <ort_graph_to_proto.h>

#include "import/onnx/embed.h"
#include "import/onnx/model.h"

namespace fg::provider {
namespace {

/// A smaller weight stays in the message.
constexpr size_t kLeastBytes = 1024;

/// Weights of 4 bits are taken too, though no input or output may have that type.
bool has_known_type(const Ort::ConstValueInfo& value) {
  if (value.TypeInfo() == nullptr || value.TypeInfo().GetONNXType() != ONNX_TYPE_TENSOR) return false;
  const ONNXTensorElementDataType type = value.TypeInfo().GetTensorTypeAndShapeInfo().GetElementType();
  const bool is_nibble =
      type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 || type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4;
  return std::holds_alternative<DType>(importer::onnx::decode_dtype(type)) ||
         (is_nibble && value.IsConstantInitializer());
}

bool is_serializable(const Ort::ConstOpAttr& attribute) {
  onnx::AttributeProto proto;
  return attribute.GetType() == ORT_OP_ATTR_GRAPH || OrtEpUtils::OrtOpAttrToProto(attribute, proto).IsOK();
}

/// An initializer that the caller may override is an input, which ONNX Runtime supplies in either case. A
/// constant one is not, though old models list it among the inputs.
void separate_inputs_from_constants(Ort::ConstGraph part, onnx::GraphProto& graph) {
  std::set<std::string> defined;
  for (const Ort::ConstNode& node : part.GetNodes()) {
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (output != nullptr) defined.insert(output.GetName());
    }
  }
  std::set<std::string> inputs;
  graph.clear_input();
  for (const Ort::ConstNode& node : part.GetNodes()) {
    for (const Ort::ConstValueInfo& value : values_read_by(node)) {
      if (value.IsConstantInitializer() || defined.contains(value.GetName())) continue;
      if (inputs.insert(value.GetName()).second)
        Ort::ThrowOnError(OrtEpUtils::OrtValueInfoToProto(value, *graph.add_input()));
    }
  }
  auto& initializers = *graph.mutable_initializer();
  const auto is_input = [&](const onnx::TensorProto& tensor) { return inputs.contains(tensor.name()); };
  initializers.erase(std::remove_if(initializers.begin(), initializers.end(), is_input), initializers.end());
}

void inline_weights(onnx::GraphProto& graph, const Graph& tensors) {
  for (onnx::TensorProto& weight : *graph.mutable_initializer()) {
    if (weight.data_location() != onnx::TensorProto::EXTERNAL) continue;
    const auto bytes = tensors[tensors.outputs.at(std::stoul(weight.external_data(0).value())).value]
                           .constant.value()
                           .bytes();
    weight.set_raw_data(bytes.data(), bytes.size());
    weight.clear_external_data();
    weight.clear_data_location();
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) inline_weights(*attribute.mutable_g(), tensors);
    }
  }
}

}  // namespace

std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs();
  std::ranges::copy(node.GetImplicitInputs(), std::back_inserter(values));
  std::erase_if(values, [](const Ort::ConstValueInfo& value) { return value == nullptr; });
  return values;
}

bool can_serialize(Ort::ConstNode node) {
  const auto is_known = [](const Ort::ConstValueInfo& value) {
    return value == nullptr || has_known_type(value);
  };
  const auto has_known_nodes = [&](const Ort::AttrNameSubgraph& branch) {
    return std::ranges::all_of(branch.sub_graph.GetInputs(), is_known) &&
           std::ranges::all_of(branch.sub_graph.GetInitializers(), is_known) &&
           std::ranges::all_of(branch.sub_graph.GetNodes(),
                               [](Ort::ConstNode inner) { return can_serialize(inner); });
  };
  return std::ranges::all_of(values_read_by(node), is_known) &&
         std::ranges::all_of(node.GetOutputs(), is_known) &&
         std::ranges::all_of(node.GetAttributes(), is_serializable) &&
         std::ranges::all_of(node.GetSubgraphs(), has_known_nodes);
}

Graph serialize(Ort::ConstGraph part) {
  std::vector<Tensor> weights;
  const auto borrow = [&](const OrtValueInfo* value, const void* data, size_t size, bool& is_external,
                          std::string& location, int64_t& offset) {
    is_external = size >= kLeastBytes;
    if (!is_external) return Ort::Status(nullptr);
    // With their own types, weights can be shared with the graphs that are imported from them.
    const auto info = Ort::ConstValueInfo(value).TypeInfo().GetTensorTypeAndShapeInfo();
    const auto dtype = importer::onnx::decode_dtype(info.GetElementType());
    const TensorType type = std::holds_alternative<DType>(dtype)
                                ? TensorType{std::get<DType>(dtype), info.GetShape()}
                                : TensorType{DType::U8, {static_cast<int64_t>(size)}};
    weights.emplace_back(
        type, std::shared_ptr<const std::byte>(std::shared_ptr<void>(), static_cast<const std::byte*>(data)));
    location = std::to_string(weights.size());
    offset = 0;
    return Ort::Status(nullptr);
  };
  onnx::ModelProto model;
  Ort::ThrowOnError(OrtEpUtils::OrtGraphToProto(*part, model, borrow));
  separate_inputs_from_constants(part, *model.mutable_graph());
  model.mutable_graph()->clear_value_info();

  const auto message = std::make_shared<const std::string>(model.SerializeAsString());
  weights.insert(weights.begin(), importer::onnx::tensor_over({DType::U8, {std::ssize(*message)}}, message));
  return importer::onnx::graph_of_tensors(weights);
}

std::string whole_model(const Graph& tensors) {
  const std::span<const std::byte> message = tensors[tensors.outputs.front().value].constant.value().bytes();
  onnx::ModelProto model;
  ensure(model.ParseFromArray(message.data(), static_cast<int>(message.size())), "a serialized model parses");
  onnx::GraphProto& graph = *model.mutable_graph();
  inline_weights(graph, tensors);
  for (auto* ports : {graph.mutable_input(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& port : *ports) port.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  return model.SerializeAsString();
}

}  // namespace fg::provider
