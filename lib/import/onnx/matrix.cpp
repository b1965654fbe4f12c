#include "import/onnx/matrix.h"

#include "import/einsum.h"
#include "import/onnx/named_activation.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

Outputs lower_matmul(Node& node) {
  const Term a = node.input(0);
  const Term b = node.input(1);
  const Term left = as_left_matrix(a);
  return {drop_vector_axes(matmul(left, as_right_matrix(b)), a, b)};
}

Term scaled(Term x, double factor) { return factor == 1 ? x : x * factor; }

Outputs lower_gemm(Node& node) {
  const Term a = node.input(0);
  const Term b = node.input(1);
  if (node.opset() < 29) expect_rank(a, 2, "A");
  expect_rank_at_least(a, 1, "A");
  expect_rank(b, 2, "B");
  const Matmul form{node.is_nonzero("transA") && a.rank() > 1, node.is_nonzero("transB")};
  const Term y = scaled(drop_vector_axes(matmul(as_left_matrix(a), b, form), a, b), node.real("alpha", 1));
  const double beta = node.real("beta", 1);
  const std::optional<Term> c = node.optional_input(2);
  if (c) expect_broadcasts_to(*c, y.lengths(), "C");
  // As in BLAS, a beta of zero leaves C unread.
  return {c && beta != 0 ? y + scaled(*c, beta) : y};
}

Outputs lower_fused_gemm(Node& node) {
  const auto parameter = [&](std::string_view name) {
    return [&node, name](double fallback) { return node.real(name, static_cast<float>(fallback)); };
  };
  const Activation activation = named_activation(node.required<std::string>("activation"),
                                                 parameter("activation_alpha"), parameter("activation_beta"));
  return {activation(as_tensor(lower_gemm(node).front(), "the product"))};
}

/// An operand of FusedMatMul, whose rows may lie outside its batch axes.
Term read_fused_operand(Node& node, size_t place, std::string_view name) {
  Term x = node.input(place);
  if (node.is_nonzero(fmt::format("transBatch{}", name))) {
    expect_rank_at_least(x, 3, name);
    x = move_axis(x, 0, x.rank() - 2);
  }
  return node.is_nonzero(fmt::format("trans{}", name)) && x.rank() > 1
             ? move_axis(x, x.rank() - 1, x.rank() - 2)
             : x;
}

Outputs lower_fused_matmul(Node& node) {
  const Term a = read_fused_operand(node, 0, "A");
  const Term b = read_fused_operand(node, 1, "B");
  const Term left = as_left_matrix(a);
  return {scaled(drop_vector_axes(matmul(left, as_right_matrix(b)), a, b), node.real("alpha", 1))};
}

Outputs lower_einsum(Node& node) { return {einsum(node.required<std::string>("equation"), node.inputs())}; }

constexpr Operator kOperators[] = {
    {"Einsum", 12, lower_einsum, "Operands are multiplied from left to right."},
    {"Gemm", 7, lower_gemm},
    {"MatMul", 1, lower_matmul},
    microsoft("FusedGemm", lower_fused_gemm),
    microsoft("FusedMatMul", lower_fused_matmul),
};

}  // namespace

Term drop_vector_axes(Term product, Term a, Term b) {
  Sizes shape = product.lengths();
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  return reshape(product, shape);
}

std::span<const Operator> matrix_operators() { return kOperators; }

}  // namespace fg::importer::onnx
