// Scatter, scan and sort. Each example holds for the reference and for the compiled kernel.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <limits>

#include "execute.h"
#include "graph/file.h"
#include "graph/text.h"
#include "reference/reference.h"
#include "support/error.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor tensor(const std::string& text) {
  const Graph graph = parse_text("output " + text);
  return graph[graph.outputs.front().value].constant.value();
}

/// Leaves out the passes, which would fold an expression of constants.
std::vector<Tensor> run_compiled(const Graph& graph) {
  const engine::CompileOptions options = options_for(32);
  return engine::Executable(plan_program(graph, options.target), options, 2).run({});
}

testing::AssertionResult gives(const std::string& expression, const std::string& result) {
  const Graph graph = parse_text(to_text(parse_text("output " + expression)));
  const std::vector<Tensor> want{tensor(result)};
  if (auto same = identical(reference::run(graph, {}), want); !same) return same << " in the reference";
  return identical(run_compiled(graph), want);
}

auto refuses(const std::string& cause) { return ThrowsMessage<Error>(HasSubstr(cause)); }

TEST(Scatter, TheLastUpdateWinsAndIndicesCountFromEitherEnd) {
  EXPECT_TRUE(gives("scatter(f32[4]{1,2,3,4}, i64[3]{1,-1,1}, f32[3]{7,8,9})", "f32[4]{1,9,3,8}"));
  EXPECT_TRUE(gives("scatter(bool[2]{false}, i32[1]{1}, bool[1]{true})", "bool[2]{false,true}"));
  EXPECT_TRUE(gives("scatter(f32[2]{1,2}, i64[0]{}, f32[0]{})", "f32[2]{1,2}"));
}

TEST(Scatter, EveryUpdateToOneElementIsJoined) {
  EXPECT_TRUE(gives("scatter_sum(i32[2]{1,2}, i64[20]{1}, i32[20]{3})", "i32[2]{1,62}"));
  EXPECT_TRUE(
      gives("scatter_product(f32[2,2]{1}, i64[3,1]{1,0,1}, f32[3,2]{2,3,4,5,6,7})", "f32[2,2]{4,5,12,21}"));
  EXPECT_TRUE(gives("scatter_max(f32[2,2]{2}, i64[2,2]{0,0,1,0}, f32[2,2]{nan,3,5,1}, axis=1)",
                    "f32[2,2]{nan,2,2,5}"));
}

TEST(Scatter, AnIndexOutOfRangeIsAnErrorThatNamesTheNode) {
  for (const char* index : {"3", "-4", "9223372036854775807"}) {
    const Graph graph = parse_text(
        fmt::format(R"(y = scatter(f32[3]{{0}}, i64[2]{{0,{}}}, f32[2]{{1}}) from "put"; output y)", index));
    EXPECT_THAT([&] { reference::run(graph, {}); }, refuses("out of range for an axis of size 3"));
    EXPECT_THAT([&] { run_compiled(graph); },
                refuses(R"(scatter from "put": an index is out of range for an axis of size 3)"));
  }
}

TEST(Scan, EachTotalIncludesItsOwnElement) {
  EXPECT_TRUE(gives("scan_sum(i64[2,3]{1,2,3,4,5,6}, axis=1)", "i64[2,3]{1,3,6,4,9,15}"));
  EXPECT_TRUE(gives("scan_product(f32[2,3]{1,2,3,4,5,6})", "f32[2,3]{1,2,3,4,10,18}"));
  EXPECT_TRUE(gives("scan_min(f32[4]{3,1,nan,0})", "f32[4]{3,1,nan,nan}"));
  EXPECT_TRUE(gives("scan_sum(u8[2]{200,100})", "u8[2]{200,44}"));
}

TEST(Scan, RunsBackwardsAndLeavesOutItsOwnElementWhenAsked) {
  EXPECT_TRUE(gives("scan_sum(i64[3]{1,2,4}, reversed=true)", "i64[3]{7,6,4}"));
  EXPECT_TRUE(gives("scan_product(f32[3]{2,3,inf}, exclusive=true)", "f32[3]{1,2,6}"));
  EXPECT_TRUE(runs_right("input x: f32[3,75,19]; output scan_sum(x, axis=1, reversed=true, exclusive=true)"));
}

TEST(Scan, CarriesItsTotalsThroughLongLines) {
  EXPECT_TRUE(runs_right(
      "input x: f32[3,75,19]; output scan_sum(x, axis=1), scan_max(reshape(x, [3,1425]), axis=1)"));
}

TEST(Scan, SmallTermsAreNotLostInALargeTotal) {
  EXPECT_TRUE(gives("scan_sum(f32[3]{16777216,1,1})", "f32[3]{16777216,16777216,16777218}"));
  EXPECT_TRUE(gives("scan_sum(f16[3]{2048,1,1})", "f16[3]{2048,2048,2050}"));
}

TEST(Sort, IsStableAndNanIsTheLargest) {
  const std::string x = "f32[7]{nan,0,-inf,-0,inf,nan,-inf}";
  EXPECT_TRUE(gives("sort(" + x + ")", "i64[7]{2,6,1,3,4,0,5}"));
  EXPECT_TRUE(gives("sort(" + x + ", descending=true)", "i64[7]{0,5,4,1,3,2,6}"));
  EXPECT_TRUE(gives("sort(u8[3,2]{255,1,0,255,255,7}, count=2)", "i64[2,2]{1,0,0,2}"));
}

TEST(Sort, TakesLongLines) {
  EXPECT_TRUE(runs_right("input x: f32[2,50257]; output sort(x, axis=1, count=50, descending=true)"));
  EXPECT_TRUE(runs_right("input x: i32[3001,2]; output sort(x)"));
}

TEST(Sort, TakesAnyNumberOfLinesAlongEitherAxis) {
  for (const char* dtype : {"f32", "i8", "u32", "f64"}) {
    EXPECT_TRUE(
        runs_right(fmt::format("input x: {}[2,131,6]; output sort(x, axis=2, count=3), sort(x, axis=0), "
                               "sort(x, axis=1, descending=true)",
                               dtype)))
        << dtype;
  }
}

TEST(Sort, FindsTheOneFirstElementWithoutSorting) {
  const Graph graph = parse_text(
      "input x: f32[4,3]; output sort(x, axis=1, count=1), sort(x, axis=1, count=1, descending=true)");
  const Tensor x = tensor("f32[4,3]{nan,inf,inf, nan,nan,nan, 0,-0,nan, 2,-inf,-inf}");
  EXPECT_TRUE(runs_to(graph, {&x, 1}, std::array{tensor("i64[4,1]{1,0,0,1}"), tensor("i64[4,1]{0,0,2,0}")}));
  for (const kernel::Kernel& kernel : program_of(to_text(graph)).kernels) EXPECT_NE(kernel.kind, "sort");
}

TEST(Sort, OrdersTheExtremesOfEachType) {
  EXPECT_TRUE(gives("sort(u32[3]{4294967295,0,2147483648})", "i64[3]{1,2,0}"));
  EXPECT_TRUE(gives("sort(i32[3]{2147483647,-2147483648,2147483647})", "i64[3]{1,0,2}"));
  EXPECT_TRUE(
      gives("sort(i64[3]{-9223372036854775808,9223372036854775807,-9223372036854775808}, descending=true)",
            "i64[3]{1,0,2}"));
  EXPECT_TRUE(gives("sort(f64[5]{nan,0,1e-320,-0,-1e-320})", "i64[5]{4,1,3,2,0}"));
}

TEST(Sort, SortsOnlyAFewCandidatesForTheFirstOfALongLine) {
  const Program program = program_of("input x: f32[50257]; output sort(x, count=5, descending=true)");
  for (const kernel::Kernel& kernel : program.kernels) {
    if (kernel.kind == "sort") EXPECT_LT(kernel.arguments.front().elements, 256);
  }
}

TEST(Sort, FindsTheFirstOfALongLineAmongTiesInfinitiesAndNan) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const char* order : {"false", "true"}) {
    for (const char* dtype : {"f32", "f16", "i8"}) {
      const Graph graph = parse_text(
          fmt::format("input x: {}[4,1003,2]; output sort(x, axis=1, count=7, descending={})", dtype, order));
      // Each line is one common value, with fewer others than are asked for. They lie towards its end.
      const std::array common{std::nan(""), kInfinity, -kInfinity, 0.0};
      const std::array rare{kInfinity, -0.0, std::nan(""), -kInfinity, 3.0};
      std::vector<double> numbers;
      for (int index = 0; index < 4 * 2006; ++index) {
        const int left = 2005 - index % 2006;
        numbers.push_back(left % 101 == 0 && left < 1000 ? rare[left / 202] : common[index / 2006]);
      }
      const Tensor x = Tensor::from_doubles(graph.type(graph.inputs[0].value), numbers);
      EXPECT_TRUE(runs_right(graph, {&x, 1})) << dtype << " " << order;
    }
  }
}

TEST(Ordered, TakeEveryTypeOfNumber) {
  for (const char* dtype : {"i8", "u16", "u64", "f16", "bf16", "f64"}) {
    EXPECT_TRUE(runs_right(fmt::format(R"(input x: {}[3,11]
        output scan_sum(x), scatter_sum(x, i32[3,1]{{2,0,2}}, x), sort(x, axis=1, count=5))",
                                       dtype)))
        << dtype;
  }
}

TEST(Ordered, OperandsMustSuitTheCommand) {
  const auto parsing = [](const std::string& call) {
    return [call] { parse_text("input x: f32[2,3], i: i64[2,1], b: bool[2]; output " + call); };
  };
  EXPECT_THAT(parsing("scatter(x, i, x, axis=1)"), refuses("the updates must be f32[2,1]"));
  EXPECT_THAT(parsing("scatter(x, i64[2,2]{0}, x)"), refuses("the indices do not broadcast"));
  EXPECT_THAT(parsing("scatter_argmax(x, i, x)"), refuses("it takes a sum"));
  EXPECT_THAT(parsing("scan_sum(b)"), refuses("it takes numbers"));
  EXPECT_THAT(parsing("scan_sum(x, axis=2)"), refuses("there is no axis 2"));
  EXPECT_THAT(parsing("sort(x, count=3)"), refuses("the count 3 must be from 0 to 2"));
}

constexpr const char* kAllThree = R"(
    input x: f32[5,19], y: f32[5,19]
    order = sort(neg(x), axis=1, count=19, descending=true)
    output concat(scan_max(scatter(x, order, y, axis=1)), scatter_sum(y, order, y, axis=1), axis=1))";

TEST(Ordered, EachIsAKernelOfItsOwn) { EXPECT_TRUE(runs_as(6, kAllThree)); }

TEST(Ordered, SurviveAFile) {
  const std::string path = testing::TempDir() + "fuse-graph-ordered-" + std::to_string(getpid()) + ".fb";
  write_model({{parse_text(kAllThree)}}, path);
  EXPECT_EQ(to_text(read_model(path).graphs.front()), to_text(parse_text(kAllThree)));
  std::remove(path.c_str());
}

}  // namespace
}  // namespace fg::test
