#include "import/onnx/named_activation.h"

#include <algorithm>

#include "import/formulas.h"
#include "support/error.h"
#include "support/quote.h"

namespace fg::importer::onnx {

Activation named_activation(std::string name, const NextParameter& alpha, const NextParameter& beta) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "relu") return [](Term x) { return max(x, 0.0); };
  if (name == "tanh") return [](Term x) { return tanh(x); };
  if (name == "sigmoid") return sigmoid;
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "affine") return [a = alpha(1), b = beta(0)](Term x) { return x * a + b; };
  if (name == "leakyrelu") return [a = alpha(0.01)](Term x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu") return [a = alpha(1)](Term x) { return thresholded_relu(x, a); };
  if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](Term x) { return tanh(x * b) * a; };
  if (name == "hardsigmoid") return [a = alpha(0.2), b = beta(0.5)](Term x) { return hard_sigmoid(x, a, b); };
  if (name == "elu") return [a = alpha(1)](Term x) { return elu(x, a); };
  if (name == "hardswish") return [](Term x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); };
  if (name == "clip") return [a = alpha(-kInfinity), b = beta(kInfinity)](Term x) { return clamp(x, a, b); };
  fail("activation {} is not understood", quote(name));
}

}  // namespace fg::importer::onnx
