// ONNX's own cases, and the rules that they leave out.
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <numeric>

#include "conformance.h"
#include "model_file.h"
#include "reference/reference.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace fg {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

auto near(const Numbers& numbers) { return testing::Pointwise(DoubleNear(1e-5), numbers); }

/// 1, 2, 3...
Numbers counting(size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

TEST(Conformance, TheListedCasesPassThroughTheReferenceAndNoOtherIsWrong) {
  onnx_case::expect_conformance(
      [](const Graph& graph, std::span<const Tensor> inputs) { return reference::run(graph, inputs); });
}

TEST(Docs, EndWithTheImportersOwnTable) {
  const std::string path = FG_DOCS "/operators.md";
  const std::string page(map_file(path).text());
  const std::string wanted = page.substr(0, page.find("| Operator |")) + onnx_operator_table();
  if (std::getenv("FUSE_GRAPH_UPDATE_DOCS") != nullptr) write_file(path, wanted);
  EXPECT_TRUE(map_file(path).text() == wanted) << "run this test with FUSE_GRAPH_UPDATE_DOCS=1";
}

TEST(Conv, RefusesOperandsThatDisagree) {
  const auto refusal = [](std::string_view weights, std::string_view bias, std::string_view attributes) {
    return ModelFile(fmt::format(
                         "(float[1,2,4,4] x, float{} w, float{} b) => (float y) {{ y = Conv<{}>(x, w, b) }}",
                         weights, bias, attributes))
        .refusal();
  };
  EXPECT_EQ(refusal("[4,2,1,1]", "[4]", "group = 1"), "imported");
  EXPECT_THAT(refusal("[4,2,1,1]", "[1]", "group = 1"), HasSubstr("the bias must have shape [4], not [1]"));
  EXPECT_THAT(refusal("[4,2,1,1]", "[4]", "group = 2"), HasSubstr("the weights are for 4"));
  EXPECT_THAT(refusal("[4,2,1,1]", "[4]", "kernel_shape = [3,3]"), HasSubstr("kernel_shape is [3,3]"));
  EXPECT_THAT(refusal("[4,2,1,1]", "[4]", "strides = [0,1]"), HasSubstr("strides [0,1] must lie between"));
  EXPECT_THAT(refusal("[4,2,1,1]", "[4]", R"(pads = [1,1,1,1], auto_pad = "VALID")"), HasSubstr("both pads"));
}

/// Straight from the definition, for one channel and one axis.
Numbers scatter_taps(const Numbers& x, const Numbers& w, size_t stride, size_t dilation) {
  Numbers y((x.size() - 1) * stride + (w.size() - 1) * dilation + 1);
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t tap = 0; tap < w.size(); ++tap) y[i * stride + tap * dilation] += x[i] * w[tap];
  }
  return y;
}

TEST(ConvTranspose, MatchesItsDefinitionForEveryStrideAndDilation) {
  // The infinity must reach only the outputs that its taps do.
  const Numbers x = {1, 10, kInfinity, 100, 1000};
  for (int form = 0; form < 4 * 4 * 3 * 3; ++form) {
    const int taps = form % 4 + 1, stride = form / 4 % 4 + 1, dilation = form / 16 % 3 + 1, cut = form / 48;
    const std::string text = fmt::format(R"((float[1,1,5] x, float[1,1,{}] w) => (float y) {{
      y = ConvTranspose<strides = [{}], dilations = [{}], pads = [{}, 1]>(x, w) }})",
                                         taps, stride, dilation, cut);
    const Numbers full = scatter_taps(x, counting(taps), stride, dilation);
    EXPECT_EQ(ModelFile(text).run({x, counting(taps)}), Numbers(full.begin() + cut, full.end() - 1)) << text;
  }
}

TEST(Range, CountsFloatsInFloat64) {
  const auto length = [](std::string_view limit, std::string_view step) {
    return ModelFile(fmt::format("() => (float y) <float a = {{0}}, float b = {{{}}}, float c = {{{}}}> "
                                 "{{ y = Range(a, b, c) }}",
                                 limit, step))
        .run({})
        .size();
  };
  // The f32 nearest to 0.04 is just below it, though the quotient rounds to 25 in f32.
  EXPECT_EQ(length("1", "0.04"), 26);
  EXPECT_EQ(length("1", "0.125"), 8);
}

/// The exact value of a model that has no inputs.
std::vector<int64_t> integer_result(const std::string& text, int opset = 17) {
  return reference::run(ModelFile(text, opset).import(), {}).at(0).to_integers();
}

TEST(ReduceMean, OfIntegersIsExactWhereTheirSumPassesTheType) {
  const auto mean = [](std::string_view type, std::string_view numbers) {
    return integer_result(
               fmt::format("() => ({0} y) <{0}[3] x = {{{1}}}> {{ y = ReduceMean(x) }}", type, numbers))
        .at(0);
  };
  EXPECT_EQ(mean("int32", "2147483647, 2147483647, 2147483644"), 2147483646);
  EXPECT_EQ(mean("int32", "-5, 0, 1"), -1);
  EXPECT_EQ(mean("uint8", "255, 255, 254"), 254);
  EXPECT_EQ(mean("int64", "9223372036854775807, 9223372036854775807, 9223372036854775806"),
            9223372036854775806);
  EXPECT_EQ(mean("int64", "-9223372036854775807, -9223372036854775807, -9223372036854775806"),
            -9223372036854775806);
  EXPECT_EQ(mean("int64", "-5, 0, 1"), -1);
}

TEST(Averages, ThatTheSpecificationKeepsToFloatsRefuseIntegers) {
  for (const std::string_view node : {"Mean(x, x)", "AveragePool<kernel_shape = [2]>(x)"}) {
    EXPECT_THAT(ModelFile(fmt::format("(int8[1,1,2] x) => (int8 y) {{ y = {} }}", node)).refusal(),
                HasSubstr("it needs floats"));
  }
}

TEST(Pow, IsExactForIntegersThatFloat64DoesNotHold) {
  EXPECT_THAT(integer_result(R"(() => (int64 y)
    <int64[6] x = {3, -3, 9007199254740993, 2, -1, 0}, int64[6] n = {39, 39, 1, -1, 101, 0}> { y = Pow(x, n) })"),
              ElementsAre(4052555153018976267, -4052555153018976267, 9007199254740993, 0, -1, 1));
}

TEST(BitShift, KeepsTheSignOfSignedIntegersGoingRight) {
  const auto shifted = [](std::string_view direction) {
    return ModelFile(
               fmt::format(R"((int8[5] x, int8[5] n) => (int8 y) {{ y = BitShift<direction = "{}">(x, n) }})",
                           direction),
               28)
        .run({{-99, 99, -99, -99, 99}, {1, 1, 8, -1, -1}});
  };
  EXPECT_THAT(shifted("RIGHT"), ElementsAre(-50, 49, -1, -1, 0));
  EXPECT_THAT(shifted("LEFT"), ElementsAre(58, -58, 0, 0, 0));
}

TEST(Mod, OfFloatsTakesTheDivisorsSign) {
  const Numbers y = ModelFile("(float[6] a, float[6] b) => (float y) { y = Mod(a, b) }", 28)
                        .run({{-5.5, 5.5, 3, -3, 4, -4}, {2, -2, kInfinity, kInfinity, -2, 2}});
  EXPECT_THAT(y, ElementsAre(0.5, -0.5, 3, kInfinity, 0, 0));
  EXPECT_TRUE(std::signbit(y.at(4)));
  EXPECT_FALSE(std::signbit(y.at(5)));
}

TEST(SpaceToDepth, UndoesDepthToSpaceInEitherMode) {
  for (const std::string_view mode : {"DCR", "CRD"}) {
    const ModelFile file(fmt::format(R"((float[1,8,1,2] x) => (float y) {{
      t = DepthToSpace<blocksize = 2, mode = "{0}">(x)
      y = SpaceToDepth<blocksize = 2, mode = "{0}">(t) }})",
                                     mode),
                         28);
    EXPECT_EQ(file.run({counting(16)}), counting(16)) << mode;
  }
}

TEST(Gemm, TakesAnyRankOfAFromOpset29) {
  const auto text = [](std::string_view shape) {
    return fmt::format("(float{} a, float[2,1] b) => (float y) {{ y = Gemm<transA = 1>(a, b) }}", shape);
  };
  EXPECT_THAT(ModelFile(text("[2,2,2]"), 29).run({counting(8), {1, 10}}), ElementsAre(31, 42, 75, 86));
  const Graph graph = ModelFile(text("[2]"), 29).import();
  EXPECT_EQ(graph.shape(graph.outputs.at(0).value), Shape{1});
  EXPECT_THAT(ModelFile(text("[2]"), 28).refusal(), HasSubstr("A must have rank 2"));
}

TEST(Opset29, BringsAnEpsilonAndTwoFunctions) {
  const auto applied = [](std::string_view op) {
    return ModelFile(fmt::format("(float[2] x) => (float y) {{ y = {}(x) }}", op), 29).run({{0, 2}});
  };
  EXPECT_THAT(applied("MeanVarianceNormalization<axes = [0], epsilon = 1.0>"), near({-0.5, 0.5}));
  EXPECT_THAT(applied("Expm1"), near({0, std::expm1(2)}));
  EXPECT_THAT(applied("Log1p"), near({0, std::log1p(2)}));
}

TEST(Scatters, TakeTheMeanOfEachElementAndItsUpdates) {
  const auto scattered = [](std::string_view op, std::string_view type, std::string_view indices) {
    return ModelFile(fmt::format(R"(({1}[3] x, int32{2} i, {1}[3] u) => ({1} y) {{
      y = {0}<reduction = "mean">(x, i, u) }})",
                                 op, type, indices),
                     29)
        .run({{100, -2, 7}, {0, -3, 1}, {100, 103, -5}});
  };
  EXPECT_THAT(scattered("ScatterElements", "float", "[3]"), ElementsAre(101, -3.5, 7));
  EXPECT_THAT(scattered("ScatterElements", "int8", "[3]"), ElementsAre(101, -4, 7));
  EXPECT_THAT(scattered("ScatterND", "int64", "[3,1]"), ElementsAre(101, -4, 7));
}

TEST(Col2Im, AddsOverlappingBlocks) {
  const ModelFile file(R"((float[1,2,3] x) => (float y) <int64[1] image = {5}, int64[1] block = {2}> {
    y = Col2Im<dilations = [2]>(x, image, block) })",
                       18);
  EXPECT_THAT(file.run({counting(6)}), ElementsAre(1, 2, 3 + 4, 5, 6));
}

TEST(Pools, StartNoWindowPastTheInputInCeilMode) {
  const auto pooled = [](std::string_view op, std::string_view attributes, int size) {
    return ModelFile(fmt::format("(float[1,1,{}] x) => (float y) {{ y = {}<ceil_mode = 1, {}>(x) }}", size,
                                 op, attributes),
                     19)
        .run({counting(size)});
  };
  EXPECT_THAT(pooled("MaxPool", "kernel_shape = [2], strides = [2], pads = [0,1]", 4), ElementsAre(2, 4));
  EXPECT_THAT(pooled("MaxPool", "kernel_shape = [2], strides = [2]", 5), ElementsAre(2, 4, 5));
  // The last window holds the 6, one declared pad and one element of overhang.
  EXPECT_THAT(
      pooled("AveragePool", "kernel_shape = [3], strides = [2], pads = [1,1], count_include_pad = 1", 6),
      ElementsAre(1, 3, 5, 3));
  EXPECT_THAT(pooled("LpPool", "kernel_shape = [2], strides = [2], p = 1", 3), ElementsAre(3, 3));
}

TEST(MaxPool, NeverGivesAnIndexInThePadding) {
  const ModelFile file(
      "(float[1,2,2] x) => (float y, int64 i) { y, i = MaxPool<kernel_shape = [2], pads = [1,1]>(x) }");
  EXPECT_THAT(file.run({{-kInfinity, -kInfinity, 1, 2}}, 1), ElementsAre(0, 0, 1, 2, 3, 3));
}

TEST(Pad, RepeatsPastTheInputsLengthAndCropsFirst) {
  const auto padded = [](std::string_view mode, std::string_view pads) {
    return ModelFile(
               fmt::format(
                   R"((float[3] x) => (float y) <int64[2] p = {{{}}}> {{ y = Pad<mode = "{}">(x, p) }})",
                   pads, mode),
               19)
        .run({counting(3)});
  };
  EXPECT_THAT(padded("reflect", "5, 1"), ElementsAre(2, 1, 2, 3, 2, 1, 2, 3, 2));
  EXPECT_THAT(padded("wrap", "4, 1"), ElementsAre(3, 1, 2, 3, 1, 2, 3, 1));
  EXPECT_THAT(padded("wrap", "-1, 2"), ElementsAre(2, 3, 2, 3));
  EXPECT_THAT(padded("constant", "1, -2"), ElementsAre(0, 1));
}

TEST(Slice, ClampsTheExtremesOfInt64) {
  const ModelFile file(R"((float[4] x) => (float y, float z)
    <int64[1] most = {9223372036854775807}, int64[1] least = {-9223372036854775807}, int64[1] back = {-1}> {
    y = Slice(x, most, least, back, back)
    z = Slice(x, most, least, back, least) })");
  EXPECT_THAT(file.run({counting(4)}, 0), ElementsAre(4, 3, 2, 1));
  EXPECT_THAT(file.run({counting(4)}, 1), ElementsAre(4));
}

ModelFile resizing(int size, std::string_view scale, std::string_view attributes) {
  return ModelFile(
      fmt::format("(float[{}] x) => (float y) <float[1] s = {{{}}}> {{ y = Resize<{}>(x, , s) }}", size,
                  scale, attributes),
      19);
}

TEST(Resize, TakesAScaleForTheDecimalThatWasMeant) {
  constexpr std::string_view kFloor =
      R"(coordinate_transformation_mode = "asymmetric", nearest_mode = "floor")";
  EXPECT_THAT(resizing(10, "0.7", kFloor).run({counting(10)}), ElementsAre(1, 2, 3, 5, 6, 8, 9));
  EXPECT_THAT(resizing(6, "1.2", kFloor).run({counting(6)}), ElementsAre(1, 1, 2, 3, 4, 5, 6));
  // Output 9 lies at 7.5, a tie.
  constexpr std::string_view kTiesUp =
      R"(coordinate_transformation_mode = "asymmetric", nearest_mode = "round_prefer_ceil")";
  EXPECT_EQ(resizing(10, "1.2", kTiesUp).run({counting(10)}).at(9), 9);
}

TEST(Resize, ByAWholeFactorIsOneRaster) {
  const Graph graph = resizing(50, "3", R"(mode = "nearest")").import();
  ASSERT_EQ(graph.commands.size(), 1);
  EXPECT_NE(graph.commands[0].as<Raster>(), nullptr);
}

TEST(Resize, AlignsCornersAndWidensItsFilterToAntialias) {
  EXPECT_THAT(resizing(4, "0.6", R"(mode = "linear", coordinate_transformation_mode = "align_corners")")
                  .run({counting(4)}),
              ElementsAre(1, 4));
  EXPECT_THAT(resizing(4, "0.5", R"(mode = "linear", antialias = 1)").run({{0, 8, 0, 0}}), ElementsAre(3, 1));
}

TEST(Gathers, RefuseAnIndexOutOfRange) {
  EXPECT_THAT(ModelFile("(float[3] x) => (float y) <int64 i = {3}> { y = Gather(x, i) }").refusal(),
              HasSubstr("index 3 is out of range"));
  const ModelFile file("(float[2,3] x, int64[2] i) => (float y) { y = GatherND(x, i) }");
  EXPECT_THAT(file.run({counting(6), {-1, -3}}), ElementsAre(4));
  // As a flat position, this one would be in range.
  EXPECT_THROW(file.run({counting(6), {0, 3}}), Error);
}

TEST(Einsum, BroadcastsTakesDiagonalsAndChains) {
  const auto einsum = [](std::string_view equation) {
    return ModelFile(fmt::format(R"((float[2,2] a, float[1,2] b, float[2] c) => (float y) {{
      y = Einsum<equation = "{}">(a, b, c) }})",
                                 equation));
  };
  const std::vector<Numbers> inputs = {counting(4), {1, 10}, {1, 100}};
  EXPECT_THAT(einsum("ij,ij,i").run(inputs), ElementsAre(21 + 4300));
  EXPECT_THAT(einsum("ii,ji,k->ki").run(inputs), ElementsAre(1, 40, 100, 4000));
  EXPECT_THAT(einsum("...i, ...i, i -> ...").run(inputs), ElementsAre(2001, 4003));
  EXPECT_THAT(einsum("ij,jj,k").refusal(), HasSubstr("is not square"));
  EXPECT_THAT(einsum("ij,jk").refusal(), HasSubstr("not for 3 operands"));
}

TEST(Formulas, StayFiniteWhereExpOverflows) {
  const auto applied = [](std::string_view op) {
    return ModelFile(fmt::format("(float[3] x) => (float y) {{ y = {}(x) }}", op), 24)
        .run({{-1000, 1, 1000}});
  };
  EXPECT_THAT(applied("Softplus"), near({0, 1.313262, 1000}));
  EXPECT_THAT(applied("Mish"), near({0, 0.865098, 1000}));
  EXPECT_THAT(applied("Swish"), near({0, 0.731059, 1000}));
  EXPECT_THAT(applied("Gelu"), near({0, 0.841345, 1000}));
  EXPECT_THAT(applied(R"(Gelu<approximate = "tanh">)"), near({0, 0.841192, 1000}));
  EXPECT_THAT(applied("Elu"), near({-1, 1, 1000}));
  EXPECT_THAT(applied("LogSoftmax"), near({-2000, -999, 0}));
  EXPECT_THAT(applied("ReduceLogSumExp"), near({1000}));
}

TEST(ReduceLogSumExp, PassesInfinities) {
  const ModelFile file("(float[2,2] x) => (float y) { y = ReduceLogSumExp<axes = [1]>(x) }");
  EXPECT_THAT(file.run({{-kInfinity, -kInfinity, 0, kInfinity}}), ElementsAre(-kInfinity, kInfinity));
}

TEST(Softmax, SpansTheTrailingAxesBeforeOpset13) {
  const std::string_view text = "(float[1,2,2] x) => (float y) { y = Softmax<axis = 1>(x) }";
  EXPECT_THAT(ModelFile(text, 12).run({{0, 0, 0, 0}}), std::vector(4, 0.25));
  EXPECT_THAT(ModelFile(text, 13).run({{0, 0, 0, 0}}), std::vector(4, 0.5));
}

TEST(GroupNormalization, ScalesByGroupBeforeOpset21) {
  const auto text = [](int size) {
    return fmt::format(R"((float[1,4,1] x, float[{0}] s, float[{0}] b) => (float y) {{
      y = GroupNormalization<num_groups = 2, epsilon = 0.0>(x, s, b) }})",
                       size);
  };
  EXPECT_THAT(ModelFile(text(2), 18).run({{1, 3, 10, 30}, {1, 2}, {0, 10}}), ElementsAre(-1, 1, 8, 12));
  EXPECT_THAT(ModelFile(text(4), 21).run({{1, 3, 10, 30}, counting(4), {0, 0, 0, 1}}),
              ElementsAre(-1, 2, -3, 5));
  EXPECT_THAT(ModelFile(text(2), 21).refusal(), HasSubstr("the scale must have shape [4]"));
}

TEST(Rnn, RunsBackwardsFromEachSequencesOwnEnd) {
  const ModelFile file(R"((float[3,2,1] x, int32[2] n) => (float y, float h) <float[1,1,1] one = {1}> {
    y, h = RNN<hidden_size = 1, direction = "reverse", activations = ["Relu"]>(x, one, one, , n) })");
  const std::vector<Numbers> inputs = {{1, 10, 2, 20, 3, 30}, {3, 2}};
  EXPECT_THAT(file.run(inputs, 0), ElementsAre(6, 30, 5, 20, 3, 0));
  EXPECT_THAT(file.run(inputs, 1), ElementsAre(6, 30));
}

TEST(Attention, SharesKeyHeadsAndGivesZerosForAHiddenRow) {
  const ModelFile file(R"((float[1,4,2,1] q, float[1,2,2,1] k, float[1,2,2,1] v, bool[2,2] m) => (float y) {
    y = Attention(q, k, v, m) })",
                       23);
  EXPECT_THAT(file.run({Numbers(8, 0), counting(4), {1, 3, 10, 30}, {1, 1, 0, 0}}),
              ElementsAre(2, 0, 2, 0, 20, 0, 20, 0));
}

TEST(Attention, CountsThePastInItsCausalMask) {
  const ModelFile file(R"((float[1,1,2,1] q, float[1,1,2,1] v, float[1,1,1,1] past) => (float y) {
    y = Attention<is_causal = 1>(q, v, v, , past, past) })",
                       23);
  EXPECT_THAT(file.run({{0, 0}, {3, 8}, {1}}), near({2, 4}));
}

TEST(RotaryEmbedding, TurnsPairsAndLeavesTheRest) {
  const auto turned = [](int interleaved) {
    const std::string text = fmt::format(R"((float[1,1,1,5] x, int64[1,1] p) => (float y)
      <float[2,2] cos = {{1, 1, 0, 1}}, float[2,2] sin = {{0, 0, 1, 0}}> {{
      y = RotaryEmbedding<rotary_embedding_dim = 4, interleaved = {}>(x, cos, sin, p) }})",
                                         interleaved);
    return ModelFile(text, 23).run({counting(5), {1}});
  };
  EXPECT_THAT(turned(0), ElementsAre(-3, 2, 1, 4, 5));
  EXPECT_THAT(turned(1), ElementsAre(-2, 1, 3, 4, 5));
}

TEST(ScatterElements, LeavesWhatSmallerIndicesDoNotReach) {
  const ModelFile file(
      R"((float[2,3] x, int64[1,2] i, float[1,2] u) => (float y) { y = ScatterElements(x, i, u) })");
  EXPECT_THAT(file.run({counting(6), {-1, 0}, {10, 20}}), ElementsAre(1, 20, 3, 10, 5, 6));
}

TEST(ScatterND, ChecksEachCoordinateAgainstItsOwnAxis) {
  const ModelFile file(R"((float[2,3] x, int64[1,2] i, float[1] u) => (float y) { y = ScatterND(x, i, u) })");
  EXPECT_THAT(file.run({counting(6), {-1, -3}, {10}}), ElementsAre(1, 2, 3, 10, 5, 6));
  EXPECT_THROW(file.run({counting(6), {0, 4}, {10}}), Error);
}

TEST(MaxUnpool, PutsEachMaximumBackWhereItWas) {
  const ModelFile file(R"((float[1,2,3] x) => (float y) {
    top, where = MaxPool<kernel_shape = [2], strides = [2]>(x)
    shape = Shape(x)
    y = MaxUnpool<kernel_shape = [2], strides = [2]>(top, where, shape) })");
  EXPECT_THAT(file.run({{1, 2, 9, 5, 4, 9}}), ElementsAre(0, 2, 0, 5, 0, 0));
}

TEST(Losses, SkipTheIgnoredLabelAndRefuseOthersOutOfRange) {
  const ModelFile file(
      "(float[2,2] x, int64[2] t) => (float y) { y = NegativeLogLikelihoodLoss<ignore_index = -100>(x, t) }");
  EXPECT_THAT(file.run({{-kInfinity, 0, -1, -3}, {-100, 1}}), ElementsAre(3));
  EXPECT_THROW(file.run({{1, 2, 3, 4}, {-1, 1}}), Error);
}

TEST(Opset29, DilatesACausalConvolution) {
  const ModelFile file(R"((float[1,1,3] x) => (float y, float state) <float[1,1,2] w = {10, 1}> {
    y, state = CausalConvWithState<dilation = 2>(x, w) })",
                       29);
  EXPECT_THAT(file.run({counting(3)}), ElementsAre(1, 2, 13));
  EXPECT_THAT(file.run({counting(3)}, 1), ElementsAre(2, 3));
}

TEST(Opset29, SharesAKeyAmongTheValueHeadsOfLinearAttention) {
  const ModelFile file(R"((float[1,2,1] k, float[1,2,2] v) => (float y, float last, float all) {
    y, last, all = LinearAttention<q_num_heads = 1, kv_num_heads = 1, v_num_heads = 2, update_rule = "linear">(k, k, v) })",
                       29);
  EXPECT_THAT(file.run({{1, 2}, counting(4)}), ElementsAre(1, 2, 14, 20));
  EXPECT_THAT(file.run({{1, 2}, counting(4)}, 2), ElementsAre(1, 2, 7, 10));
}

TEST(WithdrawnOperators, CropAndScaleAnImage) {
  const ModelFile file(R"((float[1,2,2,3] x) => (float y) {
    cropped = Crop<border = [1, 0, 0, 1]>(x)
    scaled = ImageScaler<scale = 2.0, bias = [0.0, 100.0]>(cropped)
    y = Affine<alpha = -1.0, beta = 1.0>(scaled) })",
                       7);
  EXPECT_THAT(file.run({counting(12)}), ElementsAre(-3, -5, -115, -117));
}

TEST(AffineGrid, AndGridSampleMirrorAnImage) {
  const ModelFile file(R"((float[1,1,2,3] x) => (float y)
    <float[1,2,3] theta = {-1, 0, 0, 0, 1, 0}, int64[4] size = {1, 1, 2, 3}> {
    grid = AffineGrid(theta, size)
    y = GridSample(x, grid) })",
                       20);
  EXPECT_THAT(file.run({counting(6)}), near({3, 2, 1, 6, 5, 4}));
}

}  // namespace
}  // namespace fg
