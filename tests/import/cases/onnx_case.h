// Runs the test cases that ONNX publishes: a folder with model.onnx and test_data_set_N/{input,output}_K.pb.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace fg::onnx_case {

/// The reference, or anything else that runs a graph.
using Runner = std::function<std::vector<Tensor>(const Graph&, std::span<const Tensor>)>;

enum class Verdict : uint8_t { Passed, Refused, Wrong };

struct Outcome {
  Verdict verdict = Verdict::Passed;
  /// The importer's message, or how an output differs.
  std::string detail;
};

/// The cases in and below `root`, sorted.
std::vector<std::string> find_cases(const std::string& root);

Outcome run_case(const std::string& folder, const Runner& runner);

}  // namespace fg::onnx_case
