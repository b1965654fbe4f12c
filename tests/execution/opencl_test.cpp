// The OpenCL back end, on the first device. The random graphs also run there.
#include <gmock/gmock.h>

#include "execute.h"
#include "graph/text.h"
#include "jit/opencl/print.h"
#include "reference/reference.h"
#include "test_helpers/control_graphs.h"
#include "test_helpers/files.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

using jit::opencl::kTypicalGpu;
using testing::HasSubstr;
using testing::Not;

engine::Executable compiled(const Graph& graph, bool as_gpu = true) {
  const engine::CompileOptions options = device_options(as_gpu);
  return {engine::prepare(graph, options), options, 1};
}

Program planned(std::string_view text) {
  return engine::prepare(parse_text(text), {.target = jit::opencl::target_for(kTypicalGpu)});
}

std::string source_of(const Program& program) {
  return jit::opencl::print_kernels(program.kernels, jit::opencl::target_for(kTypicalGpu).groups);
}

/// Checks that the graph is one launch that gives the reference's results, and returns its source.
std::string one_launch(std::string_view text) {
  const Graph graph = parse_text(text);
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  const engine::Executable executable = compiled(graph);
  EXPECT_TRUE(agree(executable.run(inputs), reference::run(graph, inputs)));
  EXPECT_EQ(executable.program().steps.size(), 1);
  EXPECT_EQ(executable.program().kernels.at(0).phases.size(), 1);
  return source_of(executable.program());
}

TEST(OpenCl, BroadcastsTypesScalesAndPostOpsAreOneKernelOnVectors) {
  const std::string source = one_launch(R"(
    input a: i8[2,1,3,1,2,5,64], b: f16[1,3,1,2,1,5,64], chooses: bool[2,3,1,1,2,1,64]
    sum = add(mul(cast(a, f32), 0.5), mul(cast(b, f32), 3))
    output cast(select(chooses, max(sum, 0), neg(sum)), bf16))");
  EXPECT_THAT(source, HasSubstr("vload4"));
  EXPECT_THAT(source, HasSubstr("vstore4"));
  EXPECT_THAT(source, Not(HasSubstr("barrier")));
}

TEST(OpenCl, ChannelsInBlocksOfSixteenMeetAPlainOperandInOneKernel) {
  one_launch(R"(
    input blocked: f32[2,4,49,16], bias: f32[64]
    plain = reshape(transpose(blocked, [0,2,1,3]), [2,49,64])
    output transpose(reshape(max(add(plain, bias), 0), [2,49,4,16]), [0,2,1,3]))");
}

TEST(OpenCl, ATransposeGoesThroughLocalMemory) {
  EXPECT_THAT(one_launch("input x: f32[1024,512]  output neg(transpose(x, [1,0]))"),
              HasSubstr("__local uchar scratch"));
}

TEST(OpenCl, TheItemsOfAGroupShareEachRowOfASoftmax) {
  const std::string source = one_launch(R"(
    input x: f32[300,1000]
    e = exp(sub(x, reduce_max(x, [1])))
    output div(e, reduce_sum(e, [1])))");
  EXPECT_THAT(source, HasSubstr("__local uchar partials"));
}

TEST(OpenCl, AProductKeepsSeveralRowsInRegistersAndAppliesItsEpilogue) {
  const std::string source = one_launch(R"(
    input x: f32[512,96]
    output tanh(add(matmul(x, f32[96,1024] random(1)), f32[1024] random(2))))");
  EXPECT_THAT(source, HasSubstr("sum1 = fma("));
  EXPECT_THAT(source, Not(HasSubstr("barrier")));
}

TEST(OpenCl, IndicesAreLongOnlyWhereABufferNeedsThem) {
  const auto source_for = [](int rows) {
    return source_of(planned(fmt::format("input a: u8[{},1], b: u8[1,32768]  output add(a, b)", rows)));
  };
  EXPECT_THAT(source_for(65000), HasSubstr("typedef int index_t"));
  EXPECT_THAT(source_for(66000), HasSubstr("typedef long index_t"));
}

TEST(OpenCl, AConcatMayHaveMoreOperandsThanAKernelTakes) {
  const Graph graph = parse_text(R"(
    input a: i32[2,3], b: i32[2,1], c: i32[2,2], d: i32[2,1], e: i32[2,4], f: i32[2,1], g: i32[2,5]
    output concat(a, b, c, d, e, f, g, axis=1))");
  engine::CompileOptions options = device_options(true);
  options.target.groups.most_arguments = 3;
  const engine::Executable executable(engine::prepare(graph, options), options, 1);
  for (const kernel::Kernel& kernel : executable.program().kernels) EXPECT_LE(kernel.arguments.size(), 3);
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  EXPECT_TRUE(identical(executable.run(inputs), reference::run(graph, inputs)));
}

TEST(OpenCl, NanAndIntegersFollowTheRulesOfTheCpu) {
  const Graph graph = parse_text(R"(
    input x: f32[8], y: f32[8], a: i32[8], b: i32[8]
    output max(x, y), min(y, x), div(x, y), cast(x, i8), div(a, b), rem(a, b), mul(a, a), sub(mul(x, x), y))");
  const std::vector inputs{tensor("f32[8]{nan, 1, inf, -inf, 1e-40, 300, -0.0, 1.0000001}"),
                           tensor("f32[8]{1, nan, inf, 0, 3, 7, 5, 1.0000002}"),
                           tensor("i32[8]{-2147483648, 7, -7, 7, 0, 2147483647, -1, 9}"),
                           tensor("i32[8]{-1, 0, 2, -2, 0, 3, 5, 9}")};
  EXPECT_TRUE(identical(compiled(graph).run(inputs), reference::run(graph, inputs)));
}

TEST(OpenCl, BranchesLoopsAndMeasuredSizesGiveTheirKnownResults) {
  for (const ControlCase& example : control_cases()) {
    SCOPED_TRACE(to_text(example.graph));
    EXPECT_TRUE(identical(compiled(example.graph).run(example.inputs), example.outputs));
  }
}

TEST(OpenCl, AnIndexOutOfRangeNamesTheFirstNodeThatMeetsOne) {
  const engine::Executable executable = compiled(parse_text(R"(
    input at: i64[3]
    next = gather(i64[3]{2, 0, 9}, at) from "first"
    y = gather(f32[3]{1, 2, 4}, gather(next, sort(next))) from "second"
    output y)"));
  EXPECT_THAT([&] { executable.run({{tensor("i64[3]{2, 3, 0}")}}); }, refuses("first"));
  EXPECT_THAT([&] { executable.run({{tensor("i64[3]{2, 1, 0}")}}); }, refuses("second"));
  EXPECT_TRUE(identical(executable.run({{tensor("i64[3]{0, -2, 0}")}}), {{tensor("f32[3]{1, 4, 4}")}}));
}

TEST(OpenCl, WhatADeviceLacksIsAnObstacle) {
  const auto obstacle = [](std::string_view text, bool jit::opencl::Limits::* feature) {
    jit::opencl::Limits limits = kTypicalGpu;
    const kernel::Kernel kernel = planned(text).kernels.at(0);
    EXPECT_FALSE(find_obstacle(kernel, limits));
    limits.*feature = false;
    return find_obstacle(kernel, limits).value_or("");
  };
  EXPECT_THAT(obstacle("input x: f64[4]  output neg(x)", &jit::opencl::Limits::has_f64),
              HasSubstr("float64"));
  EXPECT_THAT(obstacle("input x: f32[4]  output sqrt(x)", &jit::opencl::Limits::rounds_division),
              HasSubstr("round correctly"));
  EXPECT_THAT(obstacle("input x: f32[4]  output mul(x, x)", &jit::opencl::Limits::keeps_denormals),
              HasSubstr("denormals"));
}

TEST(OpenCl, AKernelThatTheDeviceCannotRunIsRefusedByItsNodes) {
  const Graph graph =
      parse_text(R"(input a: f32[1000000,1], b: f32[1,500000]  y = add(a, b) from "outer"  output y)");
  EXPECT_THAT([&] { compiled(graph); }, refuses("cannot run the kernel of \"outer\": it needs a buffer"));
}

}  // namespace
}  // namespace fg::test
