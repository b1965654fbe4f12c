#include "conformance.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <set>
#include <sstream>

#include "support/mapped_file.h"
#include "support/output_file.h"

namespace fg::onnx_case {
namespace {

namespace fs = std::filesystem;

/// These cases depart from the specification, so their results may differ from ours.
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

/// The expected outputs of these are one draw from NumPy's generator, which no other runtime can repeat.
constexpr std::string_view kRandomCases = "test_bernoulli";

/// A folder of cases, and the file that lists those that must pass by their paths inside that folder.
struct CaseSet {
  std::string root;
  std::string list;
};

CaseSet chosen_set() {
  if (const char* root = std::getenv("FUSE_GRAPH_ONNX_CASES"))
    return {root, FG_MUST_PASS "/python_package.txt"};
  return {FG_ONNX_TEST_DATA, FG_MUST_PASS "/debian.txt"};
}

std::set<std::string> read_list(const std::string& path) {
  std::istringstream text(std::string(map_file(path).text()));
  return {std::istream_iterator<std::string>(text), std::istream_iterator<std::string>()};
}

}  // namespace

void expect_conformance(const Runner& runner) {
  const auto [root, list] = chosen_set();
  std::set<std::string> listed = read_list(list);
  std::set<std::string> not_found = listed;
  std::vector<std::string> newly_passing;
  const std::vector<std::string> folders = find_cases(root);
  int passed = 0;
  for (const fs::path folder : folders) {
    const std::string name = fs::relative(folder, root);
    if (folder.filename().string().starts_with(kRandomCases)) continue;
    const Outcome outcome = run_case(folder, runner);
    not_found.erase(name);
    if (outcome.verdict == Verdict::Passed) {
      ++passed;
      if (!listed.contains(name)) newly_passing.push_back(name);
    } else if (listed.contains(name)) {
      ADD_FAILURE() << name << " is listed in " << list << ", but does not pass:\n" << outcome.detail;
    } else if (outcome.verdict == Verdict::Wrong &&
               std::ranges::count(kFaultyCases, folder.filename().string()) == 0) {
      ADD_FAILURE() << name << " gives a wrong result:\n" << outcome.detail;
    }
  }
  std::cout << passed << " of " << folders.size() << " cases pass\n";
  EXPECT_GT(passed, 0);
  EXPECT_EQ(not_found, std::set<std::string>()) << "These listed cases are not in " << root;

  if (std::getenv("FUSE_GRAPH_UPDATE_CASES") != nullptr) {
    listed.insert(newly_passing.begin(), newly_passing.end());
    write_file(list, fmt::format("{}\n", fmt::join(listed, "\n")));
  } else {
    EXPECT_EQ(newly_passing, std::vector<std::string>())
        << "These cases now pass. Run with FUSE_GRAPH_UPDATE_CASES=1 to add them to " << list;
  }
}

}  // namespace fg::onnx_case
