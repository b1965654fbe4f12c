// The model itself is rewritten, and not its command graph. So the source that a file holds is as small as
// the file's graphs, and gives the same weights when it is imported for other sizes.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "graph/weight_blocks.h"
#include "import/block_quantization.h"
#include "import/onnx/protobuf.h"
#include "reference/reference.h"
#include "support/parallel.h"

namespace fg::importer::onnx {
namespace {

using ::onnx::GraphProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;

constexpr int kUint4 = 21;
constexpr double kLargestHalf = 65504;

/// An operator that multiplies by one of its inputs, and the attribute that transposes that input.
struct Product {
  std::string_view type;
  int input = 1;
  std::string_view transposes;
};
constexpr auto kProducts = std::to_array<Product>({{"MatMul", 1},
                                                   {"Gemm", 1, "transB"},
                                                   {"FusedMatMul", 1, "transB"},
                                                   {"FusedGemm", 1, "transB"},
                                                   {"Attention", 1}});

void visit_graphs(GraphProto& graph, const std::function<void(GraphProto&)>& visit) {
  for (NodeProto& node : *graph.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) visit_graphs(*attribute.mutable_g(), visit);
    }
  }
  visit(graph);
}

const ::onnx::AttributeProto* find_attribute(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &::onnx::AttributeProto::name);
  return found != node.attribute().end() ? &*found : nullptr;
}

int64_t integer_of(const NodeProto& node, std::string_view name) {
  const auto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->i() : 0;
}

NodeProto make_node(const std::string& domain, const std::string& type,
                    const std::vector<std::string>& inputs, const std::string& output,
                    const std::map<std::string, int64_t>& attributes = {}) {
  NodeProto node;
  node.set_name(output);
  node.set_domain(domain);
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  for (const auto& [name, number] : attributes) {
    auto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(::onnx::AttributeProto::INT);
    attribute.set_i(number);
  }
  return node;
}

/// A large matrix of floats among the initializers.
struct Weights {
  GraphProto* graph = nullptr;
  TensorProto* proto = nullptr;
  size_t position = 0;
  /// Whether its blocks run down its columns, as they do for a plain MatMul. Nothing if it has no suitable
  /// use.
  std::optional<bool> is_transposed;
  bool gives_output = false;
  /// The Gather nodes that pick its rows.
  std::vector<std::pair<GraphProto*, NodeProto*>> lookups;

  int bits = 16;
  std::optional<Tensor> halves;
  std::optional<BlockQuantized> quantized;

  /// With the blocks along the second axis.
  Shape shape() const {
    return is_transposed == true ? Shape{proto->dims(1), proto->dims(0)}
                                 : Shape{proto->dims(0), proto->dims(1)};
  }
};

class Narrower {
 public:
  Narrower(GraphProto& graph, std::vector<Tensor>& tensors) : tensors_(tensors) {
    visit_graphs(graph, [&](GraphProto& part) { add_definitions(part); });
    visit_graphs(graph, [&](GraphProto& part) { add_uses(part); });
    std::erase_if(weights_, [](const auto& entry) { return !entry.second.is_transposed; });
  }

  void narrow(WeightFormat format, int threads) {
    // Errors in the last layer reach the user undamped. So it keeps 8 bits, and so does a table that may be
    // tied to it.
    std::set<Shape> last_layers;
    std::vector<Weights*> all;
    for (auto& [name, weights] : weights_) {
      if (weights.gives_output) last_layers.insert(weights.shape());
      all.push_back(&weights);
    }
    parallel_for("quantizing weights", threads, all.size(), [&](size_t index) {
      Weights& weights = *all[index];
      const Tensor& matrix = tensors_[weights.position];
      if (format == WeightFormat::F16) {
        weights.halves = as_halves(matrix);
        return;
      }
      const bool is_last =
          weights.gives_output || (!weights.lookups.empty() && last_layers.contains(weights.shape()));
      weights.bits = format == WeightFormat::Int8 || is_last ? 8 : 4;
      weights.quantized = quantize_blocks(matrix, weights.is_transposed.value(), weights.bits);
    });
    for (Weights* weights : all) {
      if (weights->halves || weights->quantized) replace(*weights);
    }
  }

 private:
  void add_definitions(GraphProto& graph) {
    for (TensorProto& proto : *graph.mutable_initializer()) {
      ++definitions_[proto.name()];
      const auto dtype = decode_dtype(proto.data_type());
      if (proto.dims_size() != 2 || proto.external_data_size() != 1 || !std::holds_alternative<DType>(dtype))
        continue;
      const size_t position = std::stoul(proto.external_data(0).value());
      const TensorType& type = tensors_[position].type();
      if (is_float(type.dtype) && type.dtype != DType::F64 && type.elements() >= kLeastNarrowElements)
        weights_[proto.name()] = {&graph, &proto, position};
    }
    for (const NodeProto& node : graph.node()) {
      for (const std::string& output : node.output()) {
        ++definitions_[output];
        producers_[output] = &node;
      }
    }
  }

  /// The producer of a value, if it is of one of these types and no other subgraph uses the value's name.
  const NodeProto* producer(const std::string& value, std::initializer_list<std::string_view> types) {
    const auto found = producers_.find(value);
    return found != producers_.end() && definitions_[value] == 1 && found->second->input_size() > 0 &&
                   std::ranges::count(types, found->second->op_type()) > 0
               ? found->second
               : nullptr;
  }

  /// Notes a use in which the blocks of the value run down its columns or along its rows. Returns the weights
  /// that the value is, if their blocks run that way.
  Weights* use(std::string value, bool is_transposed) {
    if (const NodeProto* node = producer(value, {"Transpose"})) {
      const auto* order = find_attribute(*node, "perm");
      is_transposed ^= order == nullptr || order->ints_size() == 0 || order->ints(0) == 1;
      value = node->input(0);
    }
    const auto found = weights_.find(value);
    if (found == weights_.end() || definitions_[value] != 1) return nullptr;
    Weights& weights = found->second;
    if (!weights.is_transposed) weights.is_transposed = is_transposed;
    return weights.is_transposed == is_transposed ? &weights : nullptr;
  }

  void add_uses(GraphProto& graph) {
    std::set<std::string> results;
    for (const auto& output : graph.output()) {
      std::string value = output.name();
      while (results.insert(value).second) {
        if (const NodeProto* node = producer(value, {"Cast", "Identity"})) value = node->input(0);
      }
      // One of these may be a bias.
      if (const NodeProto* sum = producer(value, {"Add"}))
        results.insert(sum->input().begin(), sum->input().end());
    }
    for (NodeProto& node : *graph.mutable_node()) {
      if (node.input_size() < 2 || node.output_size() == 0) continue;
      const auto* product = std::ranges::find(kProducts, node.op_type(), &Product::type);
      if (product != kProducts.end()) {
        Weights* weights = use(node.input(product->input), integer_of(node, product->transposes) == 0);
        if (weights != nullptr) weights->gives_output |= results.contains(node.output(0));
      } else if (node.op_type() == "Gather" && integer_of(node, "axis") == 0) {
        if (Weights* weights = use(node.input(0), false)) weights->lookups.emplace_back(&graph, &node);
      }
    }
  }

  static std::optional<Tensor> as_halves(const Tensor& matrix) {
    const auto is_too_large = [](float weight) {
      return std::isfinite(weight) && std::abs(weight) > kLargestHalf;
    };
    if (matrix.type().dtype != DType::F32 || std::ranges::any_of(matrix.as<float>(), is_too_large))
      return std::nullopt;
    return reference::evaluate_as({DType::F16, matrix.type().shape}, {Elementwise{Function::Cast}},
                                  {&matrix, 1});
  }

  std::string add_initializer(GraphProto& graph, const std::string& name, int type, const Shape& shape,
                              const Tensor& data) {
    TensorProto& proto = *graph.add_initializer();
    proto.set_name(name);
    proto.set_data_type(type);
    for (const int64_t size : shape) proto.add_dims(size);
    refer_to_output(proto, tensors_.size());
    tensors_.push_back(data);
    return name;
  }

  /// The initializer's name passes to a node that decodes the narrow form.
  void replace(Weights& weights) {
    GraphProto& graph = *weights.graph;
    const std::string name = weights.proto->name();
    const int type = weights.proto->data_type();
    if (weights.halves) {
      const Tensor& halves = *weights.halves;
      const std::string stored =
          add_initializer(graph, name + " in f16", TensorProto::FLOAT16, halves.type().shape, halves);
      *graph.add_node() = make_node("", "Cast", {stored}, name, {{"to", type}});
    } else {
      add_decoding(weights, weights.quantized.value());
    }
    tensors_[weights.position] = Tensor({DType::U8, {0}});
    // Erasing from a repeated field moves only pointers, so the other weights keep their addresses.
    const auto erase_named = [&](auto& list) {
      const auto found = std::ranges::find_if(list, [&](const auto& entry) { return entry.name() == name; });
      if (found != list.end()) list.erase(found);
    };
    erase_named(*graph.mutable_input());
    erase_named(*graph.mutable_initializer());
  }

  void add_decoding(const Weights& weights, const BlockQuantized& quantized) {
    GraphProto& graph = *weights.graph;
    const auto& [bytes, scales, block] = quantized;
    const std::string& name = weights.proto->name();
    const int type = weights.proto->data_type();
    const std::vector<std::string> inputs{
        add_initializer(graph, name + " codes", weights.bits == 4 ? kUint4 : TensorProto::UINT8,
                        weights.shape(), bytes),
        add_initializer(graph, name + " scales", TensorProto::BFLOAT16, scales.type().shape, scales),
        add_initializer(graph, name + " zero", TensorProto::UINT8, {},
                        Tensor::scalar(DType::U8, 1 << (weights.bits - 1)))};
    const std::string rows = weights.is_transposed.value() ? name + " transposed" : name;
    *graph.add_node() = make_node("com.microsoft", "DequantizeLinear", inputs, rows,
                                  {{"axis", 1}, {"block_size", block}, {"output_dtype", type}});
    if (rows != name) *graph.add_node() = make_node("", "Transpose", {rows}, name);
    if (weights.lookups.empty()) return;

    const std::string table =
        add_initializer(graph, name + " bytes", TensorProto::UINT8, bytes.type().shape, bytes);
    for (const auto& [part, node] : weights.lookups) {
      const std::string picked = node->output(0) + " decoded";
      *part->add_node() = make_node("", "Cast", {picked}, node->output(0), {{"to", type}});
      const std::string label = node->name();
      *node = make_node("com.microsoft", "GatherBlockQuantized", {table, node->input(1), inputs[1]}, picked,
                        {{"bits", weights.bits}, {"block_size", block}});
      if (!label.empty()) node->set_name(label);
    }
  }

  std::vector<Tensor>& tensors_;
  std::map<std::string, Weights> weights_;
  std::map<std::string, const NodeProto*> producers_;
  /// How often each name is defined, in all subgraphs together.
  std::map<std::string, int> definitions_;
};

}  // namespace

void narrow_initializers(GraphProto& graph, WeightFormat format, std::vector<Tensor>& tensors, int threads) {
  Narrower(graph, tensors).narrow(format, threads);
}

}  // namespace fg::importer::onnx
