// The activations that recurrent layers and ONNX Runtime's fused operators name in an attribute.
#pragma once

#include <functional>
#include <string>

#include "import/term.h"

namespace fg::importer::onnx {

using Activation = std::function<Term(Term)>;
/// Gives the node's next parameter of one kind, or its argument if there is none.
using NextParameter = std::function<double(double fallback)>;

/// The name is that of an operator, in any letter case.
Activation named_activation(std::string name, const NextParameter& alpha, const NextParameter& beta);

}  // namespace fg::importer::onnx
