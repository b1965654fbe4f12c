#include "import/onnx/embed.h"

#include "graph/builder.h"
#include "import/onnx/protobuf.h"

namespace fg::importer::onnx {
namespace {

using ::onnx::TensorProto;

/// A smaller tensor stays in the message.
constexpr size_t kLeastBytes = 1024;

/// Moves the large tensors anywhere in the message to the end of `tensors`.
void move_tensors_out(google::protobuf::Message& message, ExternalData& external,
                      std::vector<Tensor>& tensors) {
  if (message.GetDescriptor() == TensorProto::descriptor()) {
    auto& proto = static_cast<TensorProto&>(message);
    if (proto.data_location() != TensorProto::EXTERNAL && proto.ByteSizeLong() < kLeastBytes) return;
    const std::optional<Nibbles> nibbles = decode_nibbles(proto, external);
    const auto decoded = nibbles ? nibbles->bytes : decode_tensor(proto, external);
    if (const auto* tensor = std::get_if<Tensor>(&decoded)) {
      refer_to_output(proto, tensors.size());
      tensors.push_back(*tensor);
    }
    return;
  }
  const auto& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated())
      move_tensors_out(*reflection.MutableMessage(&message, field), external, tensors);
    for (int index = 0; field->is_repeated() && index < reflection.FieldSize(message, field); ++index)
      move_tensors_out(*reflection.MutableRepeatedMessage(&message, field, index), external, tensors);
  }
}

void fix_sizes(::onnx::ValueInfoProto& port, const ImportOptions& options) {
  if (!port.type().has_tensor_type()) return;
  auto& type = *port.mutable_type()->mutable_tensor_type();
  if (options.shapes.contains(port.name())) {
    type.mutable_shape()->Clear();
    for (const int64_t size : options.shapes.at(port.name()))
      type.mutable_shape()->add_dim()->set_dim_value(size);
  }
  if (!type.has_shape()) return;
  for (auto& dim : *type.mutable_shape()->mutable_dim()) {
    if (options.dims.contains(dim.dim_param())) dim.set_dim_value(options.dims.at(dim.dim_param()));
  }
}

/// Writes the user's choices into the model, so that it needs none when it is opened again.
void apply_options(::onnx::GraphProto& graph, const ImportOptions& options, std::vector<Tensor>& tensors) {
  auto& initializers = *graph.mutable_initializer();
  const auto is_replaced = [&](const TensorProto& tensor) {
    return options.shapes.contains(tensor.name()) || options.constants.contains(tensor.name());
  };
  initializers.erase(std::remove_if(initializers.begin(), initializers.end(), is_replaced),
                     initializers.end());
  for (auto& output : *graph.mutable_output()) fix_sizes(output, options);
  for (auto& input : *graph.mutable_input()) {
    fix_sizes(input, options);
    if (!options.constants.contains(input.name())) continue;
    const Tensor& constant = options.constants.at(input.name());
    TensorProto& initializer = *initializers.Add();
    initializer.set_name(input.name());
    initializer.set_data_type(input.type().tensor_type().elem_type());
    for (const int64_t size : constant.type().shape) initializer.add_dims(size);
    refer_to_output(initializer, tensors.size());
    tensors.push_back(constant);
  }
}

}  // namespace

void refer_to_output(TensorProto& proto, size_t position) {
  TensorProto reference;
  reference.set_name(proto.name());
  reference.set_data_type(proto.data_type());
  *reference.mutable_dims() = proto.dims();
  reference.set_data_location(TensorProto::EXTERNAL);
  auto& location = *reference.add_external_data();
  location.set_key("location");
  location.set_value(std::to_string(position));
  proto = std::move(reference);
}

Graph embed(std::string_view file, ExternalData external, const ImportOptions& options,
            std::optional<WeightFormat> format, int threads) {
  ::onnx::ModelProto model = parse_model(file);
  // The first place is for the message itself.
  std::vector<Tensor> tensors{Tensor({DType::U8, {0}})};
  move_tensors_out(model, external, tensors);
  apply_options(*model.mutable_graph(), options, tensors);
  if (format) narrow_initializers(*model.mutable_graph(), *format, tensors, threads);
  model.mutable_graph()->clear_value_info();
  const auto message = std::make_shared<const std::string>(model.SerializeAsString());
  tensors.front() = tensor_over({DType::U8, {std::ssize(*message)}}, message);
  return graph_of_tensors(tensors);
}

Graph graph_of_tensors(std::span<const Tensor> tensors) {
  Graph graph;
  Builder builder(graph);
  for (const Tensor& tensor : tensors)
    builder.output(std::to_string(graph.outputs.size()), builder.constant(tensor));
  return graph;
}

}  // namespace fg::importer::onnx
