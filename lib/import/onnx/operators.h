// The table of operators. To add one, write its lowering and its row in the file of its family.
#pragma once

#include <span>
#include <string_view>

#include "import/onnx/node.h"

namespace fg::importer::onnx {

/// The newest opset whose changes the lowerings follow.
constexpr int64_t kLastOpset = 29;

struct Operator {
  std::string_view type;
  /// The opset that brought the operator, or the form that it has in opset 7.
  int64_t first_opset = 0;
  Outputs (*lower)(Node&) = nullptr;
  /// For the docs, in Markdown: what must be known at compile time, and what is refused.
  std::string_view note;
  int64_t last_opset = kLastOpset;
  std::string_view domain;
};

/// ONNX Runtime's own operators, of which there is one version.
constexpr std::string_view kMicrosoftDomain = "com.microsoft";

constexpr Operator microsoft(std::string_view type, Outputs (*lower)(Node&), std::string_view note = "") {
  return {type, 1, lower, note, 1, kMicrosoftDomain};
}

std::span<const Operator> activation_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> blocked_weight_operators();
std::span<const Operator> constant_operators();
std::span<const Operator> control_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> fused_attention_operators();
std::span<const Operator> fused_normalization_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> linear_attention_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> matrix_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> ordering_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> quantized_function_operators();
std::span<const Operator> quantized_product_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> sequence_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> slicing_operators();
std::span<const Operator> withdrawn_operators();

/// `opset` is that of the default domain. An Error says why there is none.
const Operator& find_operator(const OperatorName& name, std::optional<int64_t> opset);

}  // namespace fg::importer::onnx
