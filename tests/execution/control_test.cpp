// Branches, loops and measured sizes, in the reference and in compiled code.
#include <gmock/gmock.h>

#include "execute.h"
#include "graph/size_checks.h"
#include "graph/text.h"
#include "reference/reference.h"
#include "test_helpers/control_graphs.h"
#include "test_helpers/files.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

engine::Executable compiled(std::string_view text) { return {program_of(text), options_for(32), 2}; }

TEST(Control, EveryExampleGivesItsKnownResults) {
  for (const ControlCase& example : control_cases()) {
    SCOPED_TRACE(to_text(example.graph));
    EXPECT_TRUE(identical(reference::run(example.graph, example.inputs), example.outputs));
    EXPECT_TRUE(runs_to(example.graph, example.inputs, example.outputs));
  }
}

TEST(Control, ABodyIsFusedLikeAnyGraph) {
  constexpr std::string_view kText = R"(
    input h0: f32[1,32], x: f32[1,32]
    steps, last = loop(i64{5}, h0, x, carried=1) {
      input i: i64, h: f32[1,32], bias: f32[1,32]
      output tanh(mul(add(matmul(h, f32[32,32] random(1)), bias), 0.25))
    }
    output last)";
  EXPECT_TRUE(runs_as(2, kText));
}

TEST(Control, OnlyTheSmallStepsOfALoopStayOnOneThread) {
  const auto is_serial = [](int64_t width) {
    constexpr std::string_view kText = R"(
      input h0: f32[1,{0}]
      steps, last = loop(i64{{5}}, h0, carried=1) {{
        input i: i64, h: f32[1,{0}]
        output matmul(h, f32[{0},{0}] random(1))
      }}
      output last)";
    return program_of(fmt::format(kText, width)).steps.back().is_serial;
  };
  EXPECT_TRUE(is_serial(128));
  EXPECT_FALSE(is_serial(1024));
}

TEST(Control, AFaultInALaterStepNamesItsNode) {
  const engine::Executable executable = compiled(R"(
    input n: i64
    steps, last = loop(n, f32{0}, carried=1) {
      input i: i64, total: f32
      term = gather(f32[3]{1, 2, 4}, reshape(i, [1])) from "lookup"
      output add(total, reshape(term, []))
    }
    output last)");
  EXPECT_THAT([&] { executable.run({{tensor("i64{4}")}}); }, refuses("lookup"));
  EXPECT_TRUE(identical(executable.run({{tensor("i64{3}")}}), {{tensor("f32{7}")}}));
}

TEST(Control, ASizeBeyondItsCapacityStopsTheRunAndIsReported) {
  const engine::Executable executable = compiled(kMeasuredPrefix);
  try {
    executable.run({{tensor("i64{9}"), tensor("f32[4]{1}")}});
    ADD_FAILURE() << "the run went on";
  } catch (const UnmetSizes& stop) {
    EXPECT_THAT(stop.what(), testing::HasSubstr("\"kept\""));
  }
}

}  // namespace
}  // namespace fg::test
