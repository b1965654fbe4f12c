#include "conformance.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "import/onnx/onnx.h"

namespace fg::onnx_case {
namespace {

/// Cases that depart from the specification.
constexpr std::string_view kFaultyCases[] = {
    // They align the corners of an output whose length has not been rounded down to a whole number.
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
    // Its indices are not positions in an output of the shape that it asks for.
    "test_maxunpool_export_with_output_shape",
    // In ONNX 1.12, their data does not have the shape that their models declare.
    "test_castlike_BFLOAT16_to_FLOAT",
    "test_castlike_BFLOAT16_to_FLOAT_expanded",
    "test_castlike_FLOAT_to_BFLOAT16",
    "test_castlike_FLOAT_to_BFLOAT16_expanded",
};

/// All that may keep out a case whose operators are in the table.
constexpr std::string_view kListedReasons[] = {
    "a sequence",         "an optional value",   "a tensor of strings",   "a tensor of float8",
    "a tensor of float4", "a tensor of int4",    "a tensor of uint4",     "a tensor of int2",
    "a tensor of uint2",  "operators of domain", "the model has opset 6", "training is not supported",
};

/// The smallest set, that of ONNX 1.12, has more than this that pass. Fewer means that cases went missing.
constexpr int kLeastPassed = 790;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_listed(const std::string& line) {
  static const std::string table = onnx_operator_table();
  if (line.ends_with("the operator is not supported")) {
    std::string type;
    std::istringstream(line) >> type;
    return !contains(table, "| " + type + " |");
  }
  return line.ends_with(" refused:") ||
         std::ranges::any_of(kListedReasons, [&](std::string_view reason) { return contains(line, reason); });
}

bool is_acceptable(const std::string& folder, const Outcome& outcome) {
  if (std::ranges::count(kFaultyCases, folder.substr(folder.rfind('/') + 1)) > 0) return true;
  if (outcome.verdict == Verdict::Wrong) return false;
  std::istringstream lines(outcome.detail);
  for (std::string line; std::getline(lines, line);) {
    if (!is_listed(line)) return false;
  }
  return true;
}

}  // namespace

void expect_conformance(const Runner& runner) {
  const char* chosen = std::getenv("FUSE_GRAPH_ONNX_CASES");
  const std::vector<std::string> folders = find_cases(chosen != nullptr ? chosen : FG_ONNX_TEST_DATA);
  int passed = 0;
  for (const std::string& folder : folders) {
    const Outcome outcome = run_case(folder, runner);
    EXPECT_TRUE(is_acceptable(folder, outcome)) << folder << "\n" << outcome.detail;
    if (outcome.verdict == Verdict::Passed) ++passed;
  }
  std::cout << passed << " of " << folders.size() << " cases pass\n";
  EXPECT_GE(passed, kLeastPassed);
}

}  // namespace fg::onnx_case
