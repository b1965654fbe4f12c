// The rules of quantized operators that ONNX's own cases leave out, and ONNX Runtime's operators.
#include <gmock/gmock.h>

#include <limits>

#include "graph/names.h"
#include "model_file.h"
#include "support/error.h"

namespace fg {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A graph of one node, whose output is `y`.
ModelFile one_node(std::string_view inputs, std::string_view result, std::string_view node) {
  return ModelFile(fmt::format("({}) => ({} y) {{ y = {} }}", inputs, result, node), 23);
}

TEST(QuantizeLinear, RoundsTiesToEvenBeforeAddingTheZeroPointAndSaturates) {
  const ModelFile file = one_node("float[7] x, float s, int8 z", "int8", "QuantizeLinear(x, s, z)");
  EXPECT_THAT(file.run({{1, 3, -1, 254, -1000, kInfinity, -kInfinity}, {2}, {1}}),
              ElementsAre(1, 3, 1, 127, -128, 127, -128));
}

TEST(QuantizeLinear, TakesItsTypeFromTheAttributeOrTheZeroPointOrElseU8) {
  const auto quantized = [](std::string_view result, std::string_view node) {
    return one_node("float[2] x, float s, uint16 z", result, node).run({{-1e6, 1e6}, {1}, {7}});
  };
  EXPECT_THAT(quantized("uint8", "QuantizeLinear(x, s)"), ElementsAre(0, 255));
  EXPECT_THAT(quantized("int16", "QuantizeLinear<output_dtype = 5>(x, s)"), ElementsAre(-32768, 32767));
  EXPECT_THAT(quantized("uint16", "QuantizeLinear<output_dtype = 0>(x, s, z)"), ElementsAre(0, 65535));
  EXPECT_THAT(quantized("uint16", "com.microsoft.QuantizeLinear(x, s, z)"), ElementsAre(0, 65535));
}

TEST(QuantizeLinear, AddsTheZeroPointExactlyToHalfPrecision) {
  EXPECT_THAT(one_node("float16[1] x, float16 s, uint16 z", "uint16", "QuantizeLinear(x, s, z)")
                  .run({{1}, {0.5}, {40001}}),
              ElementsAre(40003));
}

TEST(QuantizeLinear, RefusesOperandsThatDisagreeAndNarrowTypesByName) {
  const auto refusal = [](std::string_view parameters, std::string_view attributes) {
    return one_node(fmt::format("float[2,3] x, {}", parameters), "int8",
                    fmt::format("QuantizeLinear<{}>(x, s, z)", attributes))
        .refusal();
  };
  EXPECT_EQ(refusal("float[3] s, int8[3] z", "axis = -1"), "imported");
  EXPECT_THAT(refusal("float[3] s, int8[3] z", "axis = 0"), HasSubstr("scale must have shape [2], not [3]"));
  EXPECT_THAT(refusal("float[3] s, int8[2] z", "axis = 1"), HasSubstr("zero point must have shape [3]"));
  EXPECT_THAT(refusal("float[3] s, int8[3] z", "axis = 2"), HasSubstr("axis 2 is out of range"));
  EXPECT_THAT(refusal("float[2,3] s, int8 z", "block_size = 2"), HasSubstr("must have shape [2,2]"));
  EXPECT_THAT(refusal("float s, int8 z", "block_size = -1"), HasSubstr("block_size is -1"));
  EXPECT_THAT(refusal("int8 s, int8 z", "axis = 1"), HasSubstr("the scale of the output must be f32 or"));
  EXPECT_THAT(refusal("float s, int32 z", "axis = 1"), HasSubstr("8 or 16 bits, not i32"));
  EXPECT_THAT(refusal("float s, uint8 z", "output_dtype = 3"), HasSubstr("must be i8, not u8"));
  EXPECT_THAT(refusal("float s, int8 z", "precision = 6"), HasSubstr("must name a float type"));
  EXPECT_THAT(refusal("float s, int8 z", "output_dtype = 17"), HasSubstr("float8e4m3fn"));
  EXPECT_THAT(refusal("float s, int8 z", "output_dtype = 22"), HasSubstr("int4"));
}

TEST(DequantizeLinear, TakesBiasesAndAShortLastBlock) {
  EXPECT_THAT(one_node("int32[2] x, float[2] s", "float", "DequantizeLinear<axis = 0>(x, s)")
                  .run({{100000, -3}, {0.5, 2}}),
              ElementsAre(50000, -6));
  EXPECT_THAT(one_node("uint8[2,3] x, float[2,2] s, uint8[2,2] z", "float",
                       "DequantizeLinear<block_size = 2>(x, s, z)")
                  .run({{1, 2, 3, 4, 5, 6}, {1, 10, 100, 1000}, {0, 1, 2, 255}}),
              ElementsAre(1, 2, 20, 200, 300, -249000));
}

TEST(DequantizeLinear, DoesNotOverflowOnTheWayToHalfPrecision) {
  EXPECT_THAT(
      one_node("int32[1] x, float16[1] s", "float16", "DequantizeLinear(x, s)").run({{131072}, {0.25}}),
      ElementsAre(32768));
}

TEST(DynamicQuantizeLinear, KeepsZeroInItsRangeAndGivesAllZerosAScaleOfOne) {
  const ModelFile file("(float[2] x) => (uint8 y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }");
  const auto outputs = [&](const Numbers& x) {
    return std::vector{file.run({x}, 0), file.run({x}, 1), file.run({x}, 2)};
  };
  EXPECT_EQ(outputs({0, 0}), (std::vector<Numbers>{{0, 0}, {1}, {0}}));
  EXPECT_EQ(outputs({100, 510}), (std::vector<Numbers>{{50, 255}, {2}, {0}}));
  EXPECT_EQ(outputs({-100, -510}), (std::vector<Numbers>{{205, 0}, {2}, {255}}));
}

TEST(MatMulInteger, TakesAZeroPointForEachRowAndColumn) {
  const auto product = [](std::string_view inputs) {
    return one_node(inputs, "int32", "MatMulInteger(a, b, p, q)")
        .run({{1, 2, 3, 4}, {5, 6, 7, 8}, {1, 255}, {5, -128}});
  };
  const Numbers wanted = {2, 136, -502, -252 * 134 - 251 * 136};
  EXPECT_EQ(product("uint8[2,2] a, int8[2,2] b, uint8[2] p, int8[2] q"), wanted);
  EXPECT_EQ(product("uint8[1,2,2] a, int8[1,2,2] b, uint8[1,2,1] p, int8[1,1,2] q"), wanted);
}

TEST(MatMulInteger, TakesVectorsAndRefusesZeroPointsAlongTheSum) {
  const auto model = [](std::string_view inputs) {
    return one_node(inputs, "int32", "MatMulInteger(a, b, p)");
  };
  const ModelFile dot = model("uint8[2] a, uint8[2] b, uint8 p");
  EXPECT_THAT(dot.run({{255, 254}, {255, 255}, {1}}), ElementsAre(507 * 255));
  const Graph graph = dot.import();
  EXPECT_EQ(graph.shape(graph.outputs[0].value), Shape());
  EXPECT_THAT(model("uint8[2,3] a, uint8[3,2] b, uint8[1,3] p").refusal(),
              HasSubstr("the zero point of A, of shape [1,3], does not broadcast to [2,1]"));
  EXPECT_THAT(model("uint8[2,3] a, float[3,2] b, uint8 p").refusal(),
              HasSubstr("B must be i8 or u8, not f32"));
}

TEST(QLinearMatMul, ScalesEachRowAndColumn) {
  const ModelFile file =
      one_node("uint8[2,1] a, float[2] s, uint8 p, int8[1,2] b, float[2] t, int8 q, float u, int8 r", "int8",
               "QLinearMatMul(a, s, p, b, t, q, u, r)");
  EXPECT_THAT(file.run({{2, 3}, {1, 10}, {1}, {5, -7}, {1, 3}, {0}, {2}, {-3}}),
              ElementsAre(-1, -13, 47, -128));
}

constexpr std::string_view kConvInputs =
    "uint8[1,1,2] x, float s, uint8 p, int8[2,1,2] w, float[2] t, int8[2] q, float u, uint8 r, int32[2] b";
constexpr std::string_view kConv = "QLinearConv<pads = [1,0]>(x, s, p, w, t, q, u, r, b)";

TEST(QLinearConv, PadsWithTheZeroPointAndScalesEachFilter) {
  // Centred, the image is [1, 2] and the filters are [1, 2] and [2, 3].
  EXPECT_THAT(one_node(kConvInputs, "uint8", kConv)
                  .run({{101, 102}, {2}, {100}, {1, 2, 3, 4}, {1, 4}, {0, 1}, {2}, {50}, {10, -10}}),
              ElementsAre(50 + 12, 50 + 15, 50 - 28, 50 - 8));
}

TEST(QLinearConv, IsOneIntegerConvolutionWithNoParameterExpanded) {
  const Graph graph = one_node(kConvInputs, "uint8", kConv).import();
  std::vector<std::string> from_product;
  for (const Command& command : graph.commands) {
    if (graph.type(command.output()).elements() < 4 || (from_product.empty() && !command.as<Conv>()))
      continue;
    from_product.push_back(
        fmt::format("{} {}", op_name(command.op), name_of(graph.type(command.output()).dtype)));
  }
  EXPECT_THAT(from_product, ElementsAre("conv i32", "add i32", "cast f32", "mul f32", "round f32", "add f32",
                                        "cast u8", "raster u8"));
}

TEST(QGemm, ScalesItsBiasByAlphaAndGivesFloatsWithoutAnOutputScale) {
  const auto product = [](std::string_view result, std::string_view output) {
    return one_node(
               "uint8[2,1] a, float s, uint8 p, int8[2,2] b, float[2] t, int8[2] q, int32[2] c", result,
               fmt::format("com.microsoft.QGemm<alpha = 0.5, transA = 1, transB = 1>(a, s, p, b, t, q, c{})",
                           output))
        .run({{4, 5}, {4}, {3}, {1, 2, 3, 4}, {1, 2}, {0, 1}, {1, 2}});
  };
  EXPECT_THAT(product("float", ""), ElementsAre(12, 40));
  EXPECT_THAT(product("uint8", ", s, p"), ElementsAre(6, 13));
}

TEST(ProductsToFloat, AddTheirBiasAfterScaling) {
  EXPECT_THAT(one_node("uint8[1,2] a, int8[2,2] b, float s, float[2] t, uint8 p, int8 q, float[2] c", "float",
                       "com.microsoft.MatMulIntegerToFloat(a, b, s, t, p, q, c)")
                  .run({{4, 5}, {1, 2, 3, 4}, {2}, {1, 10}, {3}, {1}, {0.5, 0.25}}),
              ElementsAre(8.5, 140.25));
  // With a step of 2, the 101 becomes 100.
  EXPECT_THAT(one_node("float[1,3] a, int8[3,1] b, float t, int8 q, float[1] c", "float",
                       "com.microsoft.DynamicQuantizeMatMul(a, b, t, q, c)")
                  .run({{-10, 101, 500}, {2, 3, 1}, {3}, {1}, {0.5}}),
              ElementsAre(570.5));
}

TEST(ProductsToFloat, BroadcastEitherScaleAgainstTheProduct) {
  const auto scaled = [](std::string_view scales, const Numbers& s, const Numbers& t) {
    return one_node(fmt::format("uint8[2,1] a, int8[1,2] b, {}", scales), "float",
                    "com.microsoft.MatMulIntegerToFloat(a, b, s, t)")
        .run({{1, 1}, {1, 1}, s, t});
  };
  EXPECT_THAT(scaled("float[2] s, float t", {1, 2}, {10}), ElementsAre(10, 20, 10, 20));
  EXPECT_THAT(scaled("float[2,1] s, float t", {1, 2}, {10}), ElementsAre(10, 10, 20, 20));
  EXPECT_THAT(scaled("float[2] s, float[2,1] t", {1, 2}, {10, 100}), ElementsAre(10, 20, 100, 200));
}

TEST(DynamicQuantizeLstm, IsTheLstmOfItsTransposedWeights) {
  const ModelFile quantized = one_node(
      "float[2,1,2] x, uint8[2,2,4] w, int8[2,1,4] r, float[2,8] b, int32[1] n, float[2,1,1] h, float[2,3] "
      "p, "
      "float[2] ws, uint8[2] wz, float[2,4] rs, int8[2,4] rz",
      "float",
      R"(com.microsoft.DynamicQuantizeLSTM<direction = "bidirectional">(x, w, r, b, n, h, h, p, ws, wz, rs, rz))");
  const ModelFile plain = one_node(
      "float[2,1,2] x, float[2,4,2] w, float[2,4,1] r, float[2,8] b, int32[1] n, float[2,1,1] h, float[2,3] "
      "p",
      "float", R"(LSTM<direction = "bidirectional">(x, w, r, b, n, h, h, p))");
  // With a step of 0.01, the 0.504 becomes 0.5. A state of one number quantizes to itself.
  const Numbers got = quantized.run({{-1, 0.504, 1.55, 0},
                                     {1, 2, 3, 4, 5, 6, 7, 8, 8, 6, 4, 2, 1, 3, 5, 7},
                                     {1, -2, 3, 4, 4, 3, -2, 1},
                                     Numbers(16, 0.1),
                                     {2},
                                     {0.5, -0.5},
                                     Numbers(6, 0.25),
                                     {0.25, 0.5},
                                     {4, 5},
                                     {1, 0.5, 0.25, 0.125, 0.125, 0.25, 0.5, 1},
                                     Numbers(8, 0)});
  const Numbers want =
      plain.run({{-1, 0.5, 1.55, 0},
                 {-0.75, 0.25, -0.5, 0.5, -0.25, 0.75, 0, 1, 1.5, -2, 0.5, -1, -0.5, 0, -1.5, 1},
                 {1, -1, 0.75, 0.5, 0.5, 0.75, -1, 1},
                 Numbers(16, 0.1),
                 {2},
                 {0.5, -0.5},
                 Numbers(6, 0.25)});
  EXPECT_THAT(got, testing::Pointwise(testing::DoubleNear(1e-6), want));
}

/// `x` stands for [-2, 0, 1, 5], and by `t` and `q` for [0, 8, 12, 28]. An output by `u` and `r` is 10 + 4y.
Numbers on_four_numbers(std::string_view node) {
  return one_node("uint8[1,2,2] x, float s, uint8 p, float t, uint8 q, float u, uint8 r, bool[2] c", "uint8",
                  fmt::format("com.microsoft.{}", node))
      .run({{0, 4, 6, 14}, {0.5}, {4}, {2}, {0}, {0.25}, {10}, {1, 0}});
}

TEST(QLinearFunctions, AreTheFloatOnesBetweenTheirScales) {
  EXPECT_THAT(on_four_numbers("QLinearAdd(x, s, p, x, t, q, u, r)"), ElementsAre(2, 42, 62, 142));
  EXPECT_THAT(on_four_numbers("QLinearMul(x, s, p, x, t, q, u, r)"), ElementsAre(10, 10, 58, 255));
  EXPECT_THAT(on_four_numbers("QLinearSigmoid(x, s, p, u, r)"), ElementsAre(10, 12, 13, 14));
  EXPECT_THAT(on_four_numbers("QLinearLeakyRelu<alpha = 0.5>(x, s, p, u, r)"), ElementsAre(6, 10, 14, 30));
  EXPECT_THAT(on_four_numbers("QLinearWhere(c, x, s, p, x, t, q, u, r)"), ElementsAre(2, 42, 14, 122));
  EXPECT_THAT(on_four_numbers("QLinearConcat<axis = -1>(u, r, x, s, p, x, t, q)"),
              ElementsAre(2, 10, 10, 42, 14, 30, 58, 122));
}

TEST(QLinearSoftmax, TakesItsAxesAsTheOpsetThatItNamesDoes) {
  EXPECT_THAT(on_four_numbers("QLinearSoftmax<axis = 1, opset = 13>(x, s, p, u, r)"),
              ElementsAre(10, 10, 14, 14));
  EXPECT_THAT(on_four_numbers("QLinearSoftmax<axis = 1, opset = 11>(x, s, p, u, r)"),
              ElementsAre(10, 10, 10, 14));
}

TEST(QLinearPools, TakeChannelsFirstOrLastAndPadWithARealZero) {
  EXPECT_THAT(on_four_numbers("QLinearGlobalAveragePool(x, s, p, u, r)"), ElementsAre(6, 22));
  EXPECT_THAT(on_four_numbers("QLinearGlobalAveragePool<channels_last = 1>(x, s, p, u, r)"),
              ElementsAre(8, 20));
  EXPECT_THAT(
      on_four_numbers(
          "QLinearAveragePool<kernel_shape = [2], pads = [1,0], count_include_pad = 1>(x, s, p, u, r)"),
      ElementsAre(6, 6, 12, 22));
}

TEST(QLinearAveragePool, CountsTheOverhangOfCeilModeAsPadding) {
  EXPECT_THAT(
      on_four_numbers("QLinearAveragePool<kernel_shape = [2], strides = [2], pads = [1,0], ceil_mode = 1, "
                      "count_include_pad = 1>(x, s, p, u, r)"),
      ElementsAre(6, 10, 12, 20));
}

TEST(Resize, InterpolatesEightBitIntegersToTheNearestAndRefusesWiderOnes) {
  const auto model = [](std::string_view type) {
    return ModelFile(fmt::format(
        R"(({0}[2] x) => ({0} y) <float[1] s = {{2.0}}> {{ y = Resize<mode = "linear">(x, , s) }})", type));
  };
  EXPECT_THAT(model("uint8").run({{0, 255}}), ElementsAre(0, 64, 191, 255));
  EXPECT_THAT(model("int8").run({{-128, 127}}), ElementsAre(-128, -64, 63, 127));
  EXPECT_THAT(model("int32").refusal(), HasSubstr("8-bit integers, not i32"));
}

TEST(MicrosoftDomain, DoesNotLendItsNamesOrBorrowThem) {
  EXPECT_THAT(one_node("float[2] x", "float", "com.microsoft.Relu(x)").refusal(),
              HasSubstr(R"(not supported in domain "com.microsoft")"));
  EXPECT_THAT(one_node("float[2] x", "float", "QLinearAdd(x)").refusal(),
              HasSubstr("the operator is not supported"));
}

TEST(OperatorsThatOnlyMoveData, TakeEightBitIntegers) {
  const auto moved = [](std::string_view node) {
    return ModelFile(fmt::format(R"((int8[1,1,2] x, int8 z) => (int8 y)
      <int64[1] i = {{-1}}, int64[6] p = {{0,0,1,0,0,0}}, float[3] s = {{1.0,1.0,2.0}}> {{ y = {} }})",
                                 node))
        .run({{-128, -5}, {-7}});
  };
  EXPECT_THAT(moved("MaxPool<kernel_shape = [2], pads = [1,1]>(x)"), ElementsAre(-128, -5, -5));
  EXPECT_THAT(moved("Gather<axis = 2>(x, i)"), ElementsAre(-5));
  EXPECT_THAT(moved("Pad(x, p, z)"), ElementsAre(-7, -128, -5));
  EXPECT_THAT(moved("Resize(x, , s)"), ElementsAre(-128, -128, -5, -5));
}

}  // namespace
}  // namespace fg
