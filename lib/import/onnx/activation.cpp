#include <cmath>
#include <numbers>

#include "import/formulas.h"
#include "import/onnx/convolution.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

/// Applies a formula to the node's input, and gives the result the input's type.
template <Term (*Formula)(Node&, Term)>
Outputs activation(Node& node) {
  const Term x = node.input(0);
  return {cast(Formula(node, x), x.dtype())};
}

Outputs lower_relu(Node& node) { return {max(node.input(0), 0.0)}; }

Outputs lower_sigmoid(Node& node) { return {sigmoid(node.input(0))}; }

Outputs lower_tanh(Node& node) { return {tanh(node.input(0))}; }

Outputs lower_prelu(Node& node) { return {leaky_relu(node.input(0), node.input(1))}; }

Term lower_leaky_relu(Node& node, Term x) { return leaky_relu(x, node.real("alpha", 0.01F)); }

Term lower_thresholded_relu(Node& node, Term x) { return thresholded_relu(x, node.real("alpha", 1)); }

Term lower_elu(Node& node, Term x) { return elu(x, node.real("alpha", 1)); }

Term lower_selu(Node& node, Term x) {
  return elu(x, node.real("alpha", 1.6732632F)) * node.real("gamma", 1.050701F);
}

Term lower_celu(Node& node, Term x) {
  const double alpha = node.real("alpha", 1);
  return select(x < 0.0, (exp(x / alpha) - 1.0) * alpha, x);
}

Term lower_hard_sigmoid(Node& node, Term x) {
  return hard_sigmoid(x, node.real("alpha", 0.2F), node.real("beta", 0.5F));
}

Term lower_hard_swish(Node& /*node*/, Term x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Term lower_swish(Node& node, Term x) {
  const double alpha = node.real("alpha", 1);
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}

Term lower_softplus(Node& /*node*/, Term x) { return softplus(x); }

Term lower_softsign(Node& /*node*/, Term x) { return softsign(x); }

/// With e = exp(x) and n = e·(e + 2), tanh(softplus(x)) is n / (n + 2), which is 1 even in f64 from x = 20.
Term lower_mish(Node& /*node*/, Term x) {
  const Term e = exp(min(x, 20.0));
  const Term n = e * (e + 2.0);
  return x * (n / (n + 2.0));
}

Term gelu(Term x, bool by_tanh) {
  const double root = std::sqrt(2 / std::numbers::pi);
  const Term curve = by_tanh ? tanh(x * (x * x * (0.044715 * root) + root))
                             : apply(Function::Erf, {x * (1 / std::numbers::sqrt2)});
  return x * (curve * 0.5 + 0.5);
}

Term lower_gelu(Node& node, Term x) {
  return gelu(x, node.choice("approximate", {"none", "tanh"}) == "tanh");
}

template <bool kByTanh>
Term lower_biased_gelu(Node& node, Term x) {
  return gelu(add_bias(node, 1, x), kByTanh);
}

Term lower_quick_gelu(Node& node, Term x) { return x * sigmoid(x * node.real("alpha", 1.702F)); }

Term lower_shrink(Node& node, Term input) {
  const Term x = is_float(input.dtype()) ? input : cast(input, DType::F64);
  const double bias = node.real("bias", 0);
  const double threshold = node.real("lambd", 0.5F);
  const Term upper = select(threshold < x, x - bias, 0.0);
  return select(x < -threshold, x + bias, upper);
}

/// Before opset 13, the axis and all that follow it count as one.
Axes softmax_axes(Node& node, Term x) {
  if (node.opset() >= 13) return {node.axis(-1, x.rank())};
  return axis_range(node.axis(1, x.rank()), x.rank());
}

Term lower_softmax(Node& node, Term x) { return softmax(x, softmax_axes(node, x)); }

Term lower_log_softmax(Node& node, Term x) { return log_softmax(x, softmax_axes(node, x)); }

Term lower_hardmax(Node& node, Term x) {
  const Axes axes = softmax_axes(node, x);
  if (x.elements() == 0) return x;
  const int64_t length = element_count(sizes(x, axes.front(), axes.back() + 1));
  const Term rows = reshape(x, {element_count(sizes(x, 0, axes.front())), length,
                                element_count(sizes(x, axes.back() + 1, x.rank()))});
  const Term best = reduce(Reducer::ArgMax, rows, {1});
  return reshape(equal(best, along(iota(node.builder(), length), 1, 3)), x.shape());
}

constexpr Operator kOperators[] = {
    {"Celu", 12, activation<lower_celu>},
    {"Elu", 6, activation<lower_elu>},
    {"Gelu", 20, activation<lower_gelu>},
    {"HardSigmoid", 6, activation<lower_hard_sigmoid>},
    {"HardSwish", 14, activation<lower_hard_swish>},
    {"Hardmax", 1, activation<lower_hardmax>},
    {"LeakyRelu", 6, activation<lower_leaky_relu>},
    {"LogSoftmax", 1, activation<lower_log_softmax>},
    {"Mish", 18, activation<lower_mish>},
    {"PRelu", 7, lower_prelu},
    {"Relu", 6, lower_relu},
    {"Selu", 6, activation<lower_selu>},
    {"Shrink", 9, activation<lower_shrink>},
    {"Sigmoid", 6, lower_sigmoid},
    {"Softmax", 1, activation<lower_softmax>},
    {"Softplus", 1, activation<lower_softplus>},
    {"Softsign", 1, activation<lower_softsign>},
    {"Swish", 24, activation<lower_swish>},
    {"Tanh", 6, lower_tanh},
    {"ThresholdedRelu", 1, activation<lower_thresholded_relu>},
    microsoft("BiasGelu", activation<lower_biased_gelu<false>>),
    microsoft("FastGelu", activation<lower_biased_gelu<true>>),
    microsoft("Gelu", activation<lower_gelu>),
    microsoft("QuickGelu", activation<lower_quick_gelu>),
};

}  // namespace

std::span<const Operator> activation_operators() { return kOperators; }

}  // namespace fg::importer::onnx
