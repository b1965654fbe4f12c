// Checks the form of the kernels that the planner builds, so that code which is right but slow fails too.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "engine/optimize.h"
#include "graph/text.h"
#include "kernel/hoist.h"
#include "kernel/verify.h"
#include "planner/planner.h"

namespace fg::kernel {
namespace {

using testing::ElementsAre;

constexpr std::string_view kSoftmax =
    "input x: f32[64,300]  e = exp(sub(x, reduce_max(x, [1])))  output div(e, reduce_sum(e, [1]))";

/// Optimizes and plans a graph for AVX2 and caches of a fixed size, whatever the CPU that runs the test.
Kernel only_kernel(std::string_view text) {
  Program program = engine::prepare(parse_text(text), {.target = Target{}});
  EXPECT_EQ(program.steps.size(), 1) << text;
  verify(program.kernels.at(0));
  return std::move(program.kernels.at(0));
}

/// Returns the nests of one region of the last phase.
std::vector<Nest> nests_of(const Kernel& kernel) {
  std::vector<Nest> nests;
  for (const Stage& stage : kernel.phases.back().regions.back().stages) {
    if (const auto* nest = std::get_if<Nest>(&stage)) nests.push_back(*nest);
  }
  return nests;
}

/// Returns the strides of all of a nest's accesses along one axis.
std::set<int64_t> strides_along(const Nest& nest, Axis axis) {
  std::set<int64_t> strides;
  for_each_address(
      nest, [&](const Address& address, bool /*written*/) { strides.insert(address.index.stride(axis.id)); });
  return strides;
}

/// Returns, for each use of `function` in the nests, the number of loops that it is hoisted out of.
std::vector<size_t> loops_left_by(Function function, const std::vector<Nest>& nests) {
  std::vector<size_t> counts;
  for (const Nest& nest : nests) {
    for (size_t id = 0; id < nest.expressions.size(); ++id) {
      if (nest.expressions[id].form == Expression::Form(function))
        counts.push_back(all_axes(nest).size() - hoisted_depths(nest)[id]);
    }
  }
  return counts;
}

TEST(KernelForm, DenseOperandsOfAnyRankAreOneFlatLoopWithoutScratch) {
  const Kernel kernel =
      only_kernel("input a: f32[2,3,2,5,2,3,7], b: f32[2,3,2,5,2,3,7]  output mul(add(a, b), 3)");
  const std::vector<Nest> nests = nests_of(kernel);
  ASSERT_EQ(nests.size(), 1);
  ASSERT_EQ(nests[0].loops.size(), 1);
  EXPECT_THAT(strides_along(nests[0], nests[0].loops[0]), ElementsAre(1));
  EXPECT_EQ(kernel.scratch_bytes, 0);
}

TEST(KernelForm, AReductionsLanesAreContiguousWhicheverAxisItReduces) {
  for (const int axis : {0, 1}) {
    const Nest nest =
        nests_of(only_kernel(fmt::format("input x: f32[100,200]  output reduce_sum(x, [{}])", axis))).at(0);
    EXPECT_EQ(nest.reduction.value().across_lanes, axis == 1);
    EXPECT_EQ(index_used_by(nest.expressions.at(0))->stride(lane_axis(nest).value().id), 1);
  }
}

TEST(KernelForm, ASoftmaxIsOnePhaseWithTwoReductionsAndOneExponential) {
  const Kernel kernel = only_kernel(kSoftmax);
  const std::vector<Nest> nests = nests_of(kernel);
  EXPECT_EQ(kernel.phases.size(), 1);
  EXPECT_GE(nests.size(), 4);
  EXPECT_EQ(std::ranges::count_if(nests, [](const Nest& nest) { return nest.reduction.has_value(); }), 2);
  EXPECT_EQ(loops_left_by(Function::Exp, nests).size(), 1);
  EXPECT_LE(kernel.scratch_bytes, Target().l1_bytes);
  for (const Nest& nest : nests) EXPECT_EQ(*strides_along(nest, lane_axis(nest).value()).rbegin(), 1);
}

TEST(KernelForm, WorkOnABroadcastColumnLeavesTheInnerLoop) {
  const Kernel kernel = only_kernel("input x: f32[8,512], s: f32[8,1]  output add(x, abs(s))");
  const std::vector<Nest> nests = nests_of(kernel);
  ASSERT_EQ(nests.size(), 1);
  EXPECT_THAT(loops_left_by(Function::Abs, nests), ElementsAre(1));
  EXPECT_THAT(loops_left_by(Function::Add, nests), ElementsAre(0));
}

TEST(KernelForm, AWholeTensorSumIsTwoPhases) {
  for (const char* shape : {"512,512", "1,300007"}) {
    const Kernel kernel =
        only_kernel(fmt::format("input x: f32[{}]  output reduce_sum(abs(x), [0,1])", shape));
    ASSERT_EQ(kernel.phases.size(), 2);
    EXPECT_GT(kernel.phases[0].tiles(), 1);
    EXPECT_EQ(kernel.phases[1].tiles(), 1);
  }
}

TEST(KernelForm, ATransposeGoesThroughRegisterTiles) {
  const Kernel kernel = only_kernel("input x: f32[100,77]  output transpose(x, [1,0])");
  EXPECT_EQ(nests_of(kernel).at(0).unroll, 8);
  EXPECT_EQ(kernel.scratch_bytes, 0);
}

TEST(KernelForm, ADenseLayerIsOneGemmOnItsArgumentsAndOneEpilogue) {
  const Kernel kernel = only_kernel("input x: f32[96,128]  output max(matmul(x, f32[128,256] random(1)), 0)");
  const std::vector<Stage>& stages = kernel.phases.at(0).regions.at(0).stages;
  ASSERT_EQ(stages.size(), 2) << to_text(kernel);
  const Gemm& gemm = std::get<Gemm>(stages[0]);
  EXPECT_TRUE(gemm.a.buffer.is<ArgumentId>());
  EXPECT_TRUE(gemm.b.buffer.is<ArgumentId>());
  EXPECT_EQ(gemm.shape.depth.extent, 128);
  EXPECT_GE(gemm.shape.rows.extent, 6);
  EXPECT_EQ(gemm.shape.columns, 32) << "a packed panel is four vectors wide";
  EXPECT_EQ(gemm.shape.depth.b, 32) << "the rows of a panel are adjacent";
}

TEST(KernelForm, EveryFormOfFloatMatmulIsAGemm) {
  for (const int form : {0, 1, 2, 3}) {
    for (const char* weights : {"input b: f32[3,{}]", "b = f32[3,{}] random(1)"}) {
      const bool transpose_a = (form & 1) != 0;
      const bool transpose_b = (form & 2) != 0;
      const std::string graph = fmt::format(
          "input a: f32[2,1,{}]  {}  output matmul(a, b, transpose_a={}, transpose_b={})",
          transpose_a ? "211,37" : "37,211",
          fmt::format(fmt::runtime(weights), transpose_b ? "75,211" : "211,75"), transpose_a, transpose_b);
      EXPECT_FALSE(only_kernel(graph).gemms.empty()) << graph;
    }
  }
}

TEST(KernelForm, ARunTimeMatrixWhoseRowsShareCacheSetsIsCopied) {
  const Kernel kernel = only_kernel("input a: f32[40,48], b: f32[48,1024]  output matmul(a, b)");
  ASSERT_FALSE(kernel.gemms.empty());
  for (const GemmShape& shape : kernel.gemms) EXPECT_NE(shape.depth.b % 256, 0);
}

Kernel convolution(const char* weights, const char* attributes) {
  return only_kernel(
      fmt::format("input x: f32[2,23,30,48]  output max(conv(x, f32[{}] random(1), {}), f32[]{{0}})", weights,
                  attributes));
}

TEST(KernelForm, DeepConvolutionsAreGemmsUnlessDepthwise) {
  EXPECT_FALSE(convolution("7,7,48,33", "strides=2, pad=3").gemms.empty());
  EXPECT_FALSE(convolution("4,3,16,15", "groups=3, dilations=[9,2], pad=9").gemms.empty());
  EXPECT_TRUE(convolution("3,3,1,48", "groups=48, pad=1").gemms.empty());
  EXPECT_TRUE(convolution("11,11,1,96", "groups=48, pad=5").gemms.empty());
}

TEST(KernelForm, AShallowProductGoesFromRegistersIntoItsActivation) {
  const Kernel kernel = convolution("1,1,48,64", "strides=1");
  EXPECT_TRUE(kernel.gemms.empty());
  EXPECT_EQ(kernel.scratch_bytes, 0);
  for (const Nest& nest : nests_of(kernel)) EXPECT_GE(nest.unroll * nest.vectors, 8);
}

TEST(KernelForm, ALargeDepthwiseWindowSharesLoadsBetweenNeighbours) {
  int64_t windows = 0;
  for (const Nest& nest : nests_of(convolution("13,13,1,48", "groups=48"))) {
    if (!nest.reduction) continue;
    ++windows;
    EXPECT_EQ(nest.reduction->axes.size(), 1);
    EXPECT_GT(nest.unroll, 1);
  }
  EXPECT_GT(windows, 0);
}

TEST(KernelForm, AGemmPrefetchesTheNextRowsOnlyOfALargeInput) {
  const auto next_a = [](int rows) {
    return only_kernel(fmt::format("input a: f32[{},400]  output matmul(a, f32[400,32] random(1))", rows))
        .gemms.back()
        .next_a;
  };
  EXPECT_GT(next_a(4096), 0);
  EXPECT_EQ(next_a(64), 0);
}

TEST(KernelForm, AVeryLongAttentionNeverStoresItsScores) {
  const Kernel kernel = only_kernel(R"(input q: f32[100000,64], k: f32[100000,64], v: f32[100000,64]
      s = matmul(q, k, transpose_b=true)
      e = exp(sub(s, reduce_max(s, [1])))
      output matmul(div(e, reduce_sum(e, [1])), v))");
  EXPECT_LT(kernel.scratch_bytes + kernel.shared_bytes, 100 << 20);
}

TEST(KernelForm, AProductOfFloat64IsAGemm) {
  const Kernel kernel = only_kernel("input a: f64[40,48]  output matmul(a, f64[48,100] random(1))");
  ASSERT_FALSE(kernel.gemms.empty());
  EXPECT_EQ(kernel.gemms.front().dtype, DType::F64);
}

TEST(KernelForm, AReciprocalIsUsedOnlyWhereItChangesNothingThatMatters) {
  const auto divides = [](const char* text) {
    return !loops_left_by(Function::Div, nests_of(only_kernel(text))).empty();
  };
  EXPECT_FALSE(divides("input x: f32[64]  output div(x, 41)"));
  EXPECT_TRUE(divides("input x: f32[64]  output floor(div(x, 41))"));
  EXPECT_TRUE(divides("input x: f32[64]  output div(x, 1e-40)"));
}

TEST(Schedules, TuningHasSeveralToChooseFrom) {
  const Graph body = parse_text("input a: f32[200,64], b: f32[64,160]  output exp(matmul(a, b))");
  const std::vector<std::vector<int64_t>> schedules = planner::promising_schedules(body, {}, 5);
  EXPECT_EQ(std::set(schedules.begin(), schedules.end()).size(), 5);
  for (const std::vector<int64_t>& schedule : schedules) {
    const planner::Plan plan = planner::plan_as_scheduled(body, {}, schedule).value();
    EXPECT_EQ(plan.schedule, schedule);
    verify(plan.kernel);
  }
}

}  // namespace
}  // namespace fg::kernel
