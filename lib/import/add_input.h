#pragma once

#include "import/evaluator.h"
#include "import/options.h"
#include "import/term.h"

namespace fg::importer {

/// An input of the graph, or the constant that the options freeze it to.
inline Term add_input(const std::string& name, const TensorType& type, const ImportOptions& options,
                      Builder& builder, Evaluator& evaluator) {
  if (options.constants.contains(name)) {
    return {&builder, builder.graph().add({type, name, options.constants.at(name)})};
  }
  const ValueId input = builder.input(name, type);
  if (options.examples.contains(name)) evaluator.offer(input, options.examples.at(name));
  return {&builder, input};
}

}  // namespace fg::importer
