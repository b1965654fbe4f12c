#pragma once

#include <unordered_set>

#include "import/onnx/model.h"

namespace fg::importer::onnx {

/// What it takes to compute some of a body's values.
struct Schedule {
  /// The places of the needed nodes, each after those that it reads, and otherwise in the file's order.
  std::vector<size_t> nodes;
  /// The needed names that no node of the body writes: inputs, initializers and values of outer bodies.
  std::unordered_set<std::string> leaves;
};

/// A cycle, or a name that is defined twice, is an Error.
Schedule schedule(const Body& body, const std::vector<std::string>& wanted);

std::vector<std::string> output_names(const Body& body);

}  // namespace fg::importer::onnx
