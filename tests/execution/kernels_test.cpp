// Checks that each path through the planner gives right results. The form of the kernels is checked in
// tests/planner.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "execute.h"
#include "graph/text.h"
#include "reference/reference.h"
#include "support/error.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

using testing::HasSubstr;

TEST(Kernels, ASoftmaxRunsRight) {
  EXPECT_TRUE(runs_right(
      "input x: f32[64,300]  e = exp(sub(x, reduce_max(x, [1])))  output div(e, reduce_sum(e, [1]))"));
}

TEST(Kernels, AProductOfFloat64RunsRight) {
  EXPECT_TRUE(runs_right(
      "input a: f64[37,300], b: f64[300,21]  output matmul(a, b), matmul(a, f64[300,75] random(1))"));
  EXPECT_TRUE(runs_right("input x: f64[1,9,11,5]  output conv(x, f64[3,3,5,35] random(1), pad=1)"));
}

TEST(Kernels, ADeepProductWithFewResultsRunsRight) {
  EXPECT_TRUE(runs_right("input a: f32[9,17011], b: f32[20,17011]  output matmul(a, b, transpose_b=true)"));
}

TEST(Kernels, ALongFilterOverOneChannelRunsRight) {
  for (const char* stride : {"1", "3"})
    EXPECT_TRUE(runs_right(
        fmt::format("input x: f32[1,900,1]  output conv(x, f32[251,1,70] random(1), strides={})", stride)));
}

TEST(Kernels, ALargeDepthwiseWindowRunsRight) {
  for (const char* window : {"13,11,1,20", "101,1,1,20"})
    EXPECT_TRUE(runs_right(fmt::format(
        "input x: f32[1,110,19,20]  output conv(x, f32[{}] random(1), groups=20, pad=5)", window)));
}

TEST(Kernels, AWholeTensorSumRunsRight) {
  for (const char* shape : {"512,512", "1,300007"}) {
    const std::string graph = fmt::format("input x: f32[{}]  output reduce_sum(abs(x), [0,1])", shape);
    EXPECT_TRUE(runs_right(graph));
  }
}

TEST(Kernels, ALongSumDoesNotDrift) {
  const Graph graph =
      parse_text("input x: f32[]  output reduce_sum(add(broadcast(x, [400000,1]), f32[40]{0}), [0])");
  EXPECT_TRUE(runs_right(graph, std::array{Tensor::scalar(DType::F32, 0.1)}));
}

TEST(Kernels, NorDoesALongPoolOrProduct) {
  for (const char* sum : {"pool_sum(broadcast(x, [1,700,700,3]), size=700)",
                          "matmul(broadcast(x, [5,400009]), broadcast(x, [400009,8]))",
                          "conv(broadcast(x, [1,5,5,20000]), broadcast(x, [5,4,20000,9]))"}) {
    EXPECT_TRUE(runs_right(parse_text(fmt::format("input x: f32[]  output {}", sum)),
                           std::array{Tensor::scalar(DType::F32, 0.1)}))
        << sum;
  }
  EXPECT_TRUE(runs_right("input x: f32[4,20011]  output matmul(x, f32[20011,37] random(1))"));
}

TEST(Kernels, AConstantNanReachesAnExtremeFromARaggedVector) {
  EXPECT_TRUE(runs_right(
      "input x: f32[20]  y = pad(x, nan, after=[7])  output reduce_max(y, [0]), reduce_min(y, [0])"));
}

TEST(Kernels, NestedSelectsRunOnAnyRaggedEnd) {
  for (int size = 49; size < 64; ++size) {
    EXPECT_TRUE(runs_right(fmt::format(R"(
      input row: f32[{}], column: f32[3,1]
      distance = sub(row, column)
      same = equal(distance, 0)
      output select(same, 0, select(not(same), -100, distance)))",
                                       size)))
        << size;
  }
}

TEST(Kernels, ATransposeWithRaggedEndsRunsRight) {
  const char* graph = "input x: f32[100,77]  output transpose(x, [1,0])";
  EXPECT_TRUE(runs_right(graph));
}

TEST(Kernels, BlockedChannelsAreJustARaster) {
  EXPECT_TRUE(runs_as(1, R"(
    input x: f32[2,3,5,7,16], scale: f32[48,1,1]
    plain = reshape(transpose(x, [0,1,4,2,3]), [2,48,5,7])
    output transpose(reshape(mul(plain, scale), [2,3,16,5,7]), [0,1,3,4,2]))"));
}

TEST(Kernels, EveryFormOfFloatMatmulRunsRight) {
  for (const int form : {0, 1, 2, 3}) {
    for (const char* weights : {"input b: f32[3,{}]", "b = f32[3,{}] random(1)"}) {
      const bool transpose_a = (form & 1) != 0;
      const bool transpose_b = (form & 2) != 0;
      const std::string graph = fmt::format(
          "input a: f32[2,1,{}]  {}  output matmul(a, b, transpose_a={}, transpose_b={})",
          transpose_a ? "211,37" : "37,211",
          fmt::format(fmt::runtime(weights), transpose_b ? "75,211" : "211,75"), transpose_a, transpose_b);
      EXPECT_TRUE(runs_right(graph)) << graph;
    }
  }
}

TEST(Kernels, AMatmulThatCopiesItsMatrixRunsRight) {
  const char* graph = "input a: f32[40,48], b: f32[48,1024]  output matmul(a, b)";
  EXPECT_TRUE(runs_right(graph));
}

TEST(Kernels, ConvolutionsTakeIntegers) {
  for (const char* operands :
       {"i32[3,3,12,17] random(1), strides=2, pad=1", "i32[3,2,4,15] random(2), groups=3, dilations=[2,1]",
        "i32[3,3,1,12] random(3), groups=12, pad=1"}) {
    EXPECT_TRUE(runs_right(fmt::format("input x: i32[2,9,10,12]  output conv(x, {})", operands))) << operands;
  }
}

TEST(Kernels, DenseGroupedAndDepthwiseConvolutionsRunRight) {
  const auto conv = [](const char* weights, const char* attributes) {
    return fmt::format("input x: f32[2,23,30,12]  output conv(x, f32[{}] random(1), {})", weights,
                       attributes);
  };
  for (const std::string& graph :
       {conv("7,7,12,33", "strides=2, pad=3"), conv("3,2,4,15", "groups=3, dilations=[9,2], pad=9"),
        conv("1,1,12,70", "strides=3"), conv("3,3,1,12", "groups=12, pad=1"),
        conv("11,11,1,24", "groups=12, pad=5")}) {
    EXPECT_TRUE(runs_right(graph)) << graph;
  }
}

TEST(Kernels, DividingByADenormalRowMaximumDoesNotOverflow) {
  const Graph tiny = parse_text("input x: f32[4,64]  output div(x, reduce_max(x, [1]))");
  EXPECT_TRUE(runs_right(
      tiny, std::array{Tensor::from_doubles({DType::F32, {4, 64}}, std::vector<double>(256, 1e-41))}));
}

TEST(Kernels, AnyScheduleGivesTheRightResult) {
  for (const char* schedule : {"32,0,3,7", "32,0,40,1", "32,7,5,5", "32,0,0,-4", "64,0,40,50",
                               "32,0,999999999999,2", "32", "32,0,3,7,9"}) {
    EXPECT_TRUE(runs_right(fmt::format(R"(
      input x: f32[40,50], w: f32[50,50]
      y = plugin(x, w, schedule=[{}]) {{ input a: f32[40,50], b: f32[50,50]  p = matmul(a, b)  output sub(p, reduce_max(p, [0])) }}
      output y)",
                                       schedule)))
        << schedule;
  }
}

TEST(Kernels, ABodyThatThePlannerRefusesIsSplit) {
  EXPECT_TRUE(runs_as(2, R"(
    input x: f32[9]
    y = plugin(x) { input a: f32[9]  output exp(add(a, f32[9] random(1))) }
    output y)"));
}

TEST(Kernels, AnIndexOutOfRangeIsAnErrorThatNamesTheNode) {
  const Graph graph =
      parse_text(R"(input x: f32[5], i: i32[19]  y = gather(x, i, axis=0) from "lookup"  output exp(y))");
  const engine::Executable executable(engine::prepare(graph, options_for(32)), options_for(32), 1);
  for (const int64_t bad : {5, -6, 1 << 30}) {
    std::vector<int64_t> indices(19, -5);
    indices.back() = bad;
    const std::array inputs{seeded_inputs(graph)[0], Tensor::from_integers({DType::I32, {19}}, indices)};
    EXPECT_THAT([&] { executable.run(inputs); }, testing::ThrowsMessage<Error>(HasSubstr("lookup")));
  }
}

}  // namespace
}  // namespace fg::test
