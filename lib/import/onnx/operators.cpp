#include "import/onnx/operators.h"

#include "import/onnx/onnx.h"
#include "support/quote.h"

namespace fg::importer::onnx {
namespace {

/// By domain and type.
using Table = std::map<std::pair<std::string_view, std::string_view>, const Operator*>;

const Table& operator_table() {
  static const auto table = [] {
    Table rows;
    for (const auto family : {activation_operators(),
                              attention_operators(),
                              blocked_weight_operators(),
                              constant_operators(),
                              control_operators(),
                              convolution_operators(),
                              elementwise_operators(),
                              fused_attention_operators(),
                              fused_normalization_operators(),
                              indexing_operators(),
                              linear_attention_operators(),
                              loss_operators(),
                              matrix_operators(),
                              normalization_operators(),
                              ordering_operators(),
                              pooling_operators(),
                              quantization_operators(),
                              quantized_function_operators(),
                              quantized_product_operators(),
                              random_operators(),
                              recurrent_operators(),
                              reduction_operators(),
                              resize_operators(),
                              sampling_operators(),
                              selection_operators(),
                              sequence_operators(),
                              shape_operators(),
                              signal_operators(),
                              slicing_operators(),
                              withdrawn_operators()}) {
      for (const Operator& row : family)
        ensure(rows.emplace(std::pair(row.domain, row.type), &row).second, "an operator has one row");
    }
    return rows;
  }();
  return table;
}

}  // namespace

const Operator& find_operator(const OperatorName& name, std::optional<int64_t> opset) {
  if (!name.domain.empty() && name.domain != kMicrosoftDomain) {
    fail("operators of domain {} are not supported", quote(name.domain));
  }
  const auto found = operator_table().find({name.domain, name.type});
  if (found == operator_table().end() || !name.overload.empty()) {
    fail("the operator is not supported{}", name.domain.empty() ? "" : " in domain " + quote(name.domain));
  }
  const Operator& row = *found->second;
  if (!row.domain.empty()) return row;
  if (!opset) fail("the model names no opset for the default domain");
  if (*opset < row.first_opset || *opset > row.last_opset) {
    fail("the operator is supported in opsets {} to {}, and the model has opset {}", row.first_opset,
         row.last_opset, *opset);
  }
  return row;
}

}  // namespace fg::importer::onnx

std::string fg::onnx_operator_table() {
  std::string text = "| Operator | Opsets | Notes |\n| --- | --- | --- |\n";
  for (const auto& [name, row] : importer::onnx::operator_table()) {
    const std::string opsets = row->domain.empty() ? fmt::format("{}-{}", row->first_opset, row->last_opset)
                                                   : std::string(row->domain);
    text += fmt::format("| {} | {} | {} |\n", row->type, opsets, row->note);
  }
  return text;
}
