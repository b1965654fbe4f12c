// The rewriter, and the passes that remove, fold and simplify single commands.
#include "passes/rewrite.h"

#include <cmath>

#include "graph/remove_dead.h"
#include "graph/text.h"
#include "graph/uses.h"
#include "pass_test.h"
#include "passes/layout/compose_rasters.h"
#include "passes/layout/sink_broadcasts.h"
#include "passes/simplify/cse.h"
#include "passes/simplify/fold_constants.h"
#include "passes/simplify/simplify_algebra.h"
#include "reference/reference.h"
#include "support/error.h"
#include "test_helpers/tensors.h"

namespace fg::passes {
namespace {

using test::after;
using test::ops;
using Names = std::vector<std::string>;

TEST(Uses, ListsEachReaderOnceAndCountsOutputsAsNeeds) {
  const Graph graph = parse_text("input x: f32[2]; a = mul(x, x); b = exp(a); c = add(a, b); output c, b");
  const Uses uses(graph);
  const ValueId x = graph.inputs[0].value;
  EXPECT_EQ(uses.producer(x), std::nullopt);
  EXPECT_EQ(uses.only_reader(x), 0U);
  EXPECT_EQ(uses.readers(graph.commands[0].output()).size(), 2U);
  EXPECT_EQ(uses.producer(graph.commands[1].output()), 1U);
  EXPECT_EQ(uses.only_reader(graph.commands[1].output()), std::nullopt);
}

TEST(Rewrite, CountsOnlyLiveReadsAsCommandsAreReplaced) {
  std::vector<int64_t> reads;
  const Rule rule = [&](Rewriter& rewriter, const Command& command) -> std::optional<ValueId> {
    reads.push_back(rewriter.reads(rewriter.graph().inputs[0].value));
    if (command.op != Op(Elementwise{Function::Abs})) return std::nullopt;
    return rewriter.broadcast(rewriter.scalar(DType::F32, 1), {2});
  };
  const Graph graph = rewrite(parse_text("input x: f32[2]; dead = sin(x); output abs(neg(x)), exp(x)"), rule);
  EXPECT_EQ(reads, (std::vector<int64_t>{2, 2, 1}));
  EXPECT_EQ(ops(graph), "raster exp");
}

TEST(Rewrite, ACommandTakesTheNamesOfThoseItAbsorbs) {
  const Graph graph = after(compose_rasters, R"(
      input x: f32[4,6]
      a = transpose(x, [1,0]) from "a"
      b = slice(a, axis=0, count=3) from "b"
      c = reshape(b, [12]) from "c"
      output c)");
  ASSERT_EQ(ops(graph), "raster");
  EXPECT_EQ(graph.commands[0].sources, (Names{"c", "a", "b"}));
}

TEST(Rewrite, ANameThatLivesOnElsewhereIsNotPassedOn) {
  const Graph graph = after(compose_rasters, R"(
      input x: f32[4,6]
      a = exp(x) from "first"
      b = transpose(a, [1,0]) from "first"
      c = transpose(b, [1,0]) from "second"
      d = neg(c) from "second"
      output d)");
  ASSERT_EQ(ops(graph), "exp neg");
  EXPECT_EQ(graph.commands[0].sources, Names{"first"});
  EXPECT_EQ(graph.commands[1].sources, Names{"second"});
}

TEST(Rewrite, FreesAConstantOnceNothingReadsIt) {
  Graph graph = parse_text("output neg(f32[2]{1}), exp(f32[2]{1})");
  bool is_freed = false;
  static const float kOnes[] = {1, 1};
  graph.values[index_of(graph.commands[0].inputs[0])].constant =
      Tensor({DType::F32, {2}},
             {reinterpret_cast<const std::byte*>(kOnes), [&](const std::byte*) { is_freed = true; }});
  std::vector<bool> freed_before;
  rewrite(std::move(graph), [&](Rewriter& rewriter, const Command& command) {
    freed_before.push_back(is_freed);
    return rewriter.constant(Tensor(rewriter.type(command.output())));
  });
  EXPECT_EQ(freed_before, (std::vector{false, true}));
}

TEST(RemoveDead, DropsCommandsAndConstantsButNoInput) {
  const Graph graph =
      after(remove_dead, "input x: f32[2], unread: f32[2]; a = exp(add(x, 1)); output neg(x)");
  EXPECT_EQ(ops(graph), "neg");
  EXPECT_EQ(graph.inputs.size(), 2U);
  EXPECT_EQ(graph.values.size(), 3U);
}

TEST(RemoveDead, KeepsEveryOutputOfALivePlugin) {
  const Graph graph = after(remove_dead, R"(
      input x: f32[2]
      a, b = plugin(x) { input p: f32[2]; output exp(p), neg(p) }
      output b)");
  EXPECT_EQ(graph.commands.at(0).outputs.size(), 2U);
}

TEST(RemoveRepeats, MergesChainsOnEqualSmallConstants) {
  const Graph graph = after(eliminate_common_subexpressions, R"(
      input x: f32[3]
      a = exp(add(x, 2)) from "a"
      b = exp(add(x, 2)) from "b"
      output mul(a, b))");
  ASSERT_EQ(ops(graph), "add exp mul");
  EXPECT_EQ(graph.commands[1].sources, (Names{"a", "b"}));
}

TEST(RemoveRepeats, KeepsWhatDiffersInAnyWay) {
  const auto count = [](const std::string& outputs) {
    return after(eliminate_common_subexpressions, "input x: f32[3,3], y: f32[3,3]; output " + outputs)
        .commands.size();
  };
  EXPECT_EQ(count("add(x, 0), add(x, 0)"), 1U);
  EXPECT_EQ(count("add(x, 0), add(x, -0)"), 2U);
  EXPECT_EQ(count("max(x, y), max(y, x)"), 2U);
  EXPECT_EQ(count("cast(x, i32), cast(x, i64)"), 2U);
  EXPECT_EQ(count("matmul(x, y), matmul(x, y, transpose_b=true)"), 2U);
  EXPECT_EQ(count("reduce_sum(x, [0]), reduce_max(x, [0])"), 2U);
}

TEST(RemoveRepeats, MergesLargeConstantsThatShareTheirBytes) {
  Graph graph = parse_text("output neg(f32[200,200] random(1)), neg(f32[200,200] random(2))");
  EXPECT_EQ(ops(eliminate_common_subexpressions(graph)), "neg neg");
  graph.values[index_of(graph.commands[1].inputs[0])].constant = graph[graph.commands[0].inputs[0]].constant;
  EXPECT_EQ(ops(eliminate_common_subexpressions(graph)), "neg");
}

TEST(FoldConstants, LeavesOnlyTheFinalConstant) {
  const Graph graph =
      after(fold_constants, "input x: f32[3,2]; output add(x, exp(transpose(f32[2,3] random(1), [1,0])))");
  EXPECT_EQ(ops(graph), "add");
  EXPECT_EQ(graph.values.size(), 3U);
}

TEST(FoldConstants, LeavesBroadcastsAndLargeGrowthToRunTime) {
  EXPECT_EQ(ops(after(fold_constants, "output broadcast(neg(f32[3] random(1)), [2,3])")), "raster");
  EXPECT_EQ(ops(after(fold_constants, "output add(f32[300,1] random(1), f32[300] random(2))")), "add");
  EXPECT_EQ(ops(after(fold_constants, "output add(f32[7,1] random(1), f32[7] random(2))")), "");
  EXPECT_EQ(ops(after(fold_constants, "output pad(f32[300,300] random(1), after=[0,20])")), "");
  EXPECT_EQ(ops(fold_constants(parse_text("output pad(f32[2,2]{1}, after=[100000,100000])"))), "raster");
}

TEST(FoldConstants, SeesThroughSmallBroadcastsThatCannotSink) {
  EXPECT_EQ(ops(after(fold_constants, "output gather(f32[3]{4,5,6}, broadcast(i64[1]{2}, [6]))")), "");
  EXPECT_EQ(ops(after(fold_constants,
                      "output scatter(broadcast(f32[1]{0}, [9]), i64[2]{1,5}, broadcast(f32[1]{3}, [2]))")),
            "");
  EXPECT_EQ(ops(after(fold_constants, "output scan_sum(broadcast(f32[1]{1}, [100]))")), "");
  EXPECT_EQ(ops(after(fold_constants, "output scan_sum(broadcast(f32[1]{1}, [100000]))")), "raster scan_sum");
}

TEST(FoldConstants, StopsDoublingBeforeMemoryRunsOut) {
  Graph graph;
  Builder builder(graph);
  ValueId value = builder.constant(test::seeded_tensor({DType::U8, {1000}}, 1));
  for (int level = 0; level < 28; ++level) value = builder.concat({value, value}, 0);
  builder.output("y", value);
  graph = fold_constants(std::move(graph));
  ASSERT_FALSE(graph.commands.empty());
  EXPECT_LT(graph.type(graph.commands[0].inputs[0]).bytes(), 100'000'000);
}

TEST(FoldConstants, LeavesAPoolOfABillionTaps) {
  EXPECT_EQ(ops(fold_constants(parse_text("output pool_max(f32[1,1,1,1]{1}, size=32767, pad=16383)"))),
            "pool_max");
  EXPECT_EQ(ops(fold_constants(parse_text("output pool_max(f32[1,1,1,1]{1}, size=31, pad=15)"))), "");
}

TEST(FoldConstants, ReportsAnIndexOutOfRange) {
  EXPECT_THROW(fold_constants(parse_text("output gather(f32[2]{1}, i64[1]{5})")), Error);
}

TEST(SinkBroadcasts, AChainWorksAtTheSmallSize) {
  const Graph graph = after(sink_broadcasts, R"(
      input mask: i64[2,1,7], scores: f32[2,5,7]
      output add(scores, mul(sub(1, cast(broadcast(mask, [2,5,7]), f32)), -100)))");
  ASSERT_EQ(ops(graph), "cast sub mul add");
  EXPECT_EQ(graph.shape(graph.commands[2].output()), (Shape{2, 1, 7}));
}

TEST(SinkBroadcasts, TheResultKeepsItsShape) {
  EXPECT_EQ(ops(after(sink_broadcasts, "input x: f32[3]; output exp(broadcast(x, [4,3]))")), "exp raster");
  EXPECT_EQ(ops(after(sink_broadcasts, "input x: f32[3], y: f32[4,1]; output add(broadcast(x, [4,3]), y)")),
            "add");
}

TEST(SinkBroadcasts, ATileIsNotABroadcast) {
  const Graph graph = after(
      sink_broadcasts, "input x: f32[3]; t: f32[6] = view(x, shape=[2,3], strides=[0,1]); output exp(t)");
  EXPECT_EQ(ops(graph), "raster exp");
}

TEST(SinkBroadcasts, MatmulsStretchOnlyTheirBatchAndGathersNotTheirData) {
  const auto sunk = [](const std::string& output) {
    return ops(after(sink_broadcasts, "input a: f32[2,4,3], b: f32[1,3,5], c: f32[2,1,5]; output " + output));
  };
  EXPECT_EQ(sunk("matmul(a, broadcast(b, [2,3,5]))"), "matmul");
  EXPECT_EQ(sunk("matmul(a, broadcast(c, [2,3,5]))"), "raster matmul");
  EXPECT_EQ(sunk("gather(a, broadcast(i64[1,2,1]{3, 0}, [2,2,3]), axis=1)"), "gather");
  EXPECT_EQ(sunk("gather(broadcast(c, [2,4,5]), i64[1,2,1]{3, 0}, axis=1)"), "raster gather");
}

/// The ops left of `expression`, which must give the very same results where x is a special value.
std::string algebra(const std::string& expression) {
  const Graph graph = parse_text("input x: f32[8]; output " + expression);
  const Graph result = simplify_algebra(graph);
  const std::vector<double> specials{0, -0.0, INFINITY, -INFINITY, NAN, -1.5, 4, 0x1p-140};
  const std::vector inputs{Tensor::from_doubles({DType::F32, {8}}, specials)};
  EXPECT_TRUE(test::identical(reference::run(result, inputs), reference::run(graph, inputs))) << expression;
  return ops(result);
}

TEST(SimplifyAlgebra, DropsNeutralOperands) {
  for (const char* expression : {"mul(x, 1)", "mul(f32[8]{1}, x)", "div(x, 1)", "sub(x, 0)", "add(x, -0)",
                                 "cast(x, f32)", "select(true, x, exp(x))", "select(false, exp(x), x)"}) {
    EXPECT_EQ(algebra(expression), "") << expression;
  }
  EXPECT_EQ(algebra("add(cast(x, i32), 0)"), "cast");
  EXPECT_EQ(algebra("mul(x, f32[2,1]{1})"), "raster");
  EXPECT_EQ(algebra("or(and(broadcast(true, [8]), is_nan(x)), false)"), "is_nan");
  EXPECT_EQ(algebra("and(cast(x, i32), 1)"), "cast and");
}

TEST(SimplifyAlgebra, KeepsWhatSpecialValuesTellApart) {
  EXPECT_EQ(algebra("add(x, 0)"), "add");
  EXPECT_EQ(algebra("sub(x, -0)"), "sub");
  EXPECT_EQ(algebra("sub(0, x)"), "sub");
  EXPECT_EQ(algebra("sub(x, x)"), "sub");
  EXPECT_EQ(algebra("mul(x, 0)"), "mul");
  EXPECT_EQ(algebra("div(1, x)"), "div");
  EXPECT_EQ(algebra("mul(x, f32[8]{1, 1, 1, 1, 1, 1, 1, 2})"), "mul");
}

TEST(SimplifyAlgebra, SpellsOutSmallPowers) {
  EXPECT_EQ(algebra("pow(x, 1)"), "");
  EXPECT_EQ(algebra("pow(x, 2)"), "mul");
  EXPECT_EQ(algebra("pow(x, 3)"), "mul mul");
  EXPECT_EQ(algebra("pow(x, -1)"), "div");
  EXPECT_EQ(algebra("pow(x, 0.5)"), "sqrt abs equal select");
  EXPECT_EQ(algebra("pow(x, -0.5)"), "sqrt abs equal select div");
  EXPECT_EQ(algebra("pow(x, -5)"), "cast mul mul mul div cast");
  EXPECT_EQ(algebra("pow(x, 2.5)"), "pow");
  EXPECT_EQ(algebra("pow(2, x)"), "pow");
  EXPECT_EQ(algebra("pow(cast(x, f16), 3)"), "cast pow");
}

TEST(SimplifyAlgebra, AReductionOfOneElementIsNoLoop) {
  EXPECT_EQ(algebra("reduce_max(reshape(x, [8,1]), [1])"), "raster");
  EXPECT_EQ(algebra("reduce_sum(reshape(x, [8,1]), [1])"), "raster add");
  EXPECT_EQ(algebra("reduce_argmin(reshape(x, [8,1]), [1])"), "raster");
  EXPECT_EQ(algebra("reduce_max(reshape(x, [8,1]), [0,1])"), "raster reduce_max");
}

TEST(SimplifyAlgebra, EmptyOperandsGiveFillsOrEmptyConstants) {
  const auto emptied = [](const std::string& output) {
    return ops(after(simplify_algebra, "input e: f32[2,0], i: i8[2,0], image: f32[1,0,2]; output " + output));
  };
  EXPECT_EQ(emptied("exp(e)"), "");
  EXPECT_EQ(emptied("reduce_product(e, [1]), reduce_max(e, [1])"), "raster raster");
  EXPECT_EQ(emptied("reduce_min(i, [1]), reduce_max(i, [1])"), "raster raster");
  EXPECT_EQ(emptied("matmul(e, e, transpose_b=true)"), "raster");
  EXPECT_EQ(emptied("pool_max(image, size=2, pad=1)"), "raster");
  EXPECT_EQ(emptied("conv(image, f32[1,2,2]{inf, 1, 1, 1}, pad=1)"), "raster conv");
}

}  // namespace
}  // namespace fg::passes
