// The rules for branches, loops and measured sizes.
#include <fmt/format.h>
#include "graph/limits.h"
#include "graph/text.h"
#include "graph/verify.h"
#include "support.h"
#include "test_helpers/control_graphs.h"

namespace fg {
namespace {

testing::AssertionResult is_refused(const std::string& text, std::string_view cause) {
  return fails_with(cause, [&] { parse_text(text); });
}

TEST(Control, BranchesTakeTheirOperandsAndAgreeOnTheirOutputs) {
  const auto choice = [](std::string_view operands, std::string_view second) {
    return fmt::format(R"(input c: bool[1], x: f32[2], many: bool[2]
                          y = if({}) {{ input a: f32[2]; output a }} else {{ output {} }}
                          output y)",
                       operands, second);
  };
  EXPECT_NO_THROW(parse_text(choice("c, x", "f32[2]{0}")));
  EXPECT_TRUE(is_refused(choice("many, x", "f32[2]{0}"), "a bool of one element"));
  EXPECT_TRUE(is_refused(choice("c", "f32[2]{0}"), "its inputs number 1, but must number 2"));
  EXPECT_TRUE(is_refused(choice("c, many", "f32[2]{0}"), "input 1 is bool[2], but must be f32[2]"));
  EXPECT_TRUE(is_refused(choice("c, x", "f32[3]{0}"), "output 0 is f32[3], but must be f32[2]"));
}

TEST(Control, ALoopGivesBackTheTypesThatItCarries) {
  const auto loop = [](std::string_view arguments, std::string_view result) {
    return fmt::format(R"(input n: i64, x: f32[2]
                          steps, y = loop({}) {{ input i: i64, a: f32[2]; output {} }}
                          output y)",
                       arguments, result);
  };
  const Graph stacking = parse_text(loop("n, x, rows=7", "a"));
  EXPECT_EQ(stacking.shape(stacking.outputs.front().value), (Shape{7, 2}));
  EXPECT_TRUE(is_refused(loop("x, x, carried=1", "a"), "its count must be an i64"));
  EXPECT_TRUE(is_refused(loop("n, x, carried=1", "i"), "output 0 is i64[], but must be f32[2]"));
  EXPECT_TRUE(is_refused(loop("n, x, carried=2", "a"), "does not have 2 inputs and outputs"));
  EXPECT_TRUE(is_refused(loop("n, x, carried=1, has_condition=true", "a"), "a bool of one element"));
  EXPECT_TRUE(is_refused(loop("n, x, rows=-1", "a"), "negative"));
}

TEST(Control, ASymbolIsUsedOnlyAfterItIsMeasuredAndInTheSameSubgraph) {
  const std::string start = R"(measured("m", 0, 4, 2)  input n: i64  m: i64 = size("s0") )";
  EXPECT_NO_THROW(parse_text(start + "k = measure(n, symbol=0)  output neg(m)"));
  EXPECT_TRUE(is_refused(start + "y = neg(m)  k = measure(n, symbol=0)  output y", "not been measured"));
  EXPECT_TRUE(is_refused(start + "output measure(measure(n, symbol=0), symbol=0)", "still to be measured"));
  EXPECT_TRUE(is_refused(start + "steps, rows = loop(n, rows=1) { input i: i64  output measure(i, symbol=0) }"
                                 "output m",
                         "not been measured"));
}

TEST(Control, NestingHasALimit) {
  Graph graph = parse_text("output 1");
  for (int64_t depth = 0; depth < kMaxSubgraphNesting; ++depth) graph = test::nested_in_control(graph, 0);
  EXPECT_NO_THROW(verify(graph));
  EXPECT_TRUE(fails_with("nested over the limit", [&] { verify(test::nested_in_control(graph, 0)); }));
}

}  // namespace
}  // namespace fg
