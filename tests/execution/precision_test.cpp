// Products of bf16 and of 8-bit operands.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "engine/gemms.h"
#include "engine/seeded_inputs.h"
#include "engine/steps.h"
#include "execute.h"
#include "graph/random.h"
#include "graph/text.h"
#include "inspect/check.h"
#include "reference/reference.h"
#include "support/error.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

engine::CompileOptions in_bf16(int64_t vector_bytes = 32) {
  engine::CompileOptions options = options_for(vector_bytes);
  options.precision = passes::Precision::Bf16;
  return options;
}

std::set<DType> gemm_dtypes(const Program& program) {
  std::set<DType> dtypes;
  for (const kernel::Kernel& kernel : program.kernels) {
    for (const kernel::GemmShape& shape : kernel.gemms) dtypes.insert(shape.dtype);
  }
  return dtypes;
}

/// Codes take their whole range, so that a sum which saturates would show.
std::vector<Tensor> full_inputs(const Graph& graph) {
  std::vector<Tensor> inputs = seeded_inputs(graph);
  for (size_t place = 0; place < inputs.size(); ++place) {
    const TensorType type = inputs[place].type();
    const double low = type.dtype == DType::I8 ? -128 : 0;
    if (size_of(type.dtype) == 1) inputs[place] = random_tensor(type, place, low, low + 255);
  }
  return inputs;
}

void expect_right_on(DType dtype, const std::string& text) {
  SCOPED_TRACE(text);
  EXPECT_THAT(gemm_dtypes(program_of(text)), ElementsAre(dtype));
  const Graph graph = parse_text(text);
  EXPECT_TRUE(runs_right(graph, full_inputs(graph)));
}

void expect_same_bits_with_no_division(const std::string& text) {
  const Program program = program_of(text);
  EXPECT_THAT(to_text(program.graph, Constants::Elided), testing::Not(HasSubstr("div(")));
  const Graph graph = parse_text(text);
  const std::vector<Tensor> inputs = full_inputs(graph);
  EXPECT_TRUE(
      identical(engine::Executable(program, options_for(32), 1).run(inputs), reference::run(graph, inputs)));
}

inspect::CheckReport checked(Program program, const engine::CompileOptions& options,
                             std::string_view original) {
  const inspect::Baseline baseline{"the original", parse_text(original)};
  return inspect::check(engine::Executable(std::move(program), options, 2),
                        engine::with_seeded_inputs(baseline.graph, {}), {&baseline, 1});
}

std::string centred(const std::string& codes, const std::string& zero) {
  return fmt::format("sub(cast({}, i32), cast({}, i32))", codes, zero);
}

std::string dequantized(const std::string& codes, const std::string& zero, const std::string& scale) {
  return fmt::format("mul(cast({}, f32), {})", centred(codes, zero), scale);
}

std::string quantized(const std::string& value, const std::string& scale, int zero,
                      const std::string& dtype) {
  return fmt::format("cast(add(round(div({}, {})), {}), {})", value, scale, zero, dtype);
}

/// Weights whose codes span their type.
std::string codes_of(const std::string& dtype, const std::string& shape) {
  return fmt::format("{}{} random(7, {})", dtype, shape, dtype == "u8" ? "0, 255" : "-128, 127");
}

TEST(Widening, ProductsOfEveryFormRunOnGemms) {
  for (const auto& [a, b, dtype] :
       {std::tuple("bf16", "bf16", DType::BF16), std::tuple("u8", "i8", DType::I8)}) {
    for (const char* form : {
             "input a: {}[2,9,20], b: {}[20,43]  output matmul(a, b, widens=true)",
             "input a: {}[20,9], b: {}[70,20] output matmul(a,b,transpose_a=1,transpose_b=1,widens=1)",
             "input a: {}[2,20000], b: {}[20000,3]  output matmul(a, b, widens=true)",
             "input a: {}[1,9,11,8], b: {}[3,3,8,37]  output conv(a, b, pad=1, strides=2, widens=true)",
             "input a: {}[2,7,12], b: {}[2,4,15]  output conv(a, b, groups=3, dilations=2, widens=true)",
         }) {
      expect_right_on(dtype, fmt::format(fmt::runtime(form), a, b));
    }
  }
}

TEST(Widening, WordsThatAreBrokenOrRaggedGiveTheSameSums) {
  for (const char* text : {
           "input a: u8[5,7], b: i8[7,9]  output matmul(a, b, widens=true)",
           "input a: u8[5,3], c: u8[5,9], b: i8[12,9]  output matmul(concat(a, c, axis=1), b, widens=true)",
           "input a: u8[5,11], b: i8[8,9]  output matmul(slice(a, axis=1, start=2, count=8), b, widens=true)",
           "input a: bf16[5,11], b: bf16[8,9]  output matmul(slice(a, axis=1, start=1, count=8), b, "
           "widens=true)",
       }) {
    const Graph graph = parse_text(text);
    EXPECT_TRUE(runs_right(graph, full_inputs(graph))) << text;
  }
}

TEST(Widening, ADotProductOfWholeVectorsKeepsEveryLane) {
  for (const int depth : {8, 16, 32, 64, 128}) {
    const Graph graph = parse_text(
        fmt::format("input a: u8[5,{0}], b: i8[{0},1], c: i8[5,{0}]  "
                    "output matmul(a, b, widens=true), reduce_sum(mul(cast(c, i32), cast(a, i32)), [1])",
                    depth));
    EXPECT_TRUE(runs_right(graph, full_inputs(graph))) << depth;
  }
}

TEST(Widening, OnlyThePairsThatCpusMultiplyAreAccepted) {
  EXPECT_THAT([] { parse_text("input a: i8[2,4], b: i8[4,2]  output matmul(a, b, widens=true)"); },
              testing::ThrowsMessage<Error>(HasSubstr("takes bf16 and bf16, or u8 and i8")));
}

TEST(Int8, ZeroPointsOfEitherSignOnEitherSideAreExact) {
  for (const std::string a : {"u8", "i8"}) {
    for (const std::string b : {"u8", "i8"}) {
      expect_right_on(DType::I8,
                      fmt::format("input a: {0}[2,9,30], za: {0}[9,1], zb: {1}[37]  output matmul({2}, {3})",
                                  a, b, centred("a", "za"), centred(codes_of(b, "[30,37]"), "zb")));
      expect_right_on(
          DType::I8,
          fmt::format("input a: {0}[1,6,7,6], za: {0}[], zb: {1}[10]  output conv({2}, {3}, pad=1, groups=2)",
                      a, b, centred("a", "za"), centred(codes_of(b, "[3,3,3,10]"), "zb")));
    }
  }
}

TEST(Int8, ScalesAreFoundThroughTransposes) {
  expect_right_on(
      DType::I8,
      fmt::format(
          "input x: i8[1,3,9,9]  output conv(transpose({}, [0,2,3,1]), transpose({}, [2,3,1,0]), pad=1)",
          dequantized("x", "i8[]{-7}", "0.02"),
          dequantized(codes_of("i8", "[20,3,3,3]"), "i8[]{0}", "f32[20,1,1,1] random(3)")));
}

TEST(Int8, AProductThatIntegersCannotHoldStaysInFloats) {
  const auto product = [](int depth, const std::string& scale) {
    return fmt::format("input a: u8[3,{0}], b: u8[{0},9]  output matmul({1}, {2})", depth,
                       dequantized("a", "u8[]{0}", "0.01"), dequantized("b", "u8[]{0}", scale));
  };
  expect_right_on(DType::I8, product(33000, "0.01"));
  expect_right_on(DType::F32, product(33100, "0.01"));
  expect_right_on(DType::F32, product(12, "f32[12,1] random(1)"));
  expect_right_on(DType::F32, product(12, "inf"));
}

TEST(Int8, ADepthwiseSumIsExactOnBothSidesOfWhatFloatsHold) {
  for (const int side : {3, 16, 17}) {
    const Graph graph = parse_text(
        fmt::format("input a: u8[1,18,18,5]  output conv({}, {}, groups=5, pad=1)", centred("a", "u8[]{0}"),
                    centred(fmt::format("u8[{0},{0},1,5]{{255}}", side), "u8[]{0}")));
    const Tensor a = random_tensor({DType::U8, {1, 18, 18, 5}}, 1, 250, 255);
    EXPECT_TRUE(runs_right(graph, {&a, 1})) << side;
  }
}

TEST(Int8, ADepthwiseLayerRequantizesWithNoDivision) {
  // Powers of two leave nothing to round another way.
  const auto layer = [](const std::string& input, const char* weights, const char* scale, int groups) {
    return quantized(fmt::format("conv({}, {}, pad=1, groups={})", input,
                                 dequantized(codes_of("i8", weights), "i8[]{0}", "0.0078125"), groups),
                     scale, -20, "i8");
  };
  const std::string text = fmt::format("input x: i8[1,9,9,4]  h = {}  output {}",
                                       layer(dequantized("x", "i8[]{3}", "0.25"), "[1,1,4,20]", "0.5", 1),
                                       layer(dequantized("h", "i8[]{-20}", "0.5"), "[3,3,1,20]", "2", 20));
  expect_same_bits_with_no_division(text);
}

TEST(Int8, RoundingToCodesTakesTiesToEvenAndSaturatesWithAnyZeroPoint) {
  const std::vector<double> numbers{0.5,    1.5,      2.5,      -0.5,      -1.5,    126.5, 127.5,
                                    -128.5, 254.5,    255.5,    0.499,     65535.5, 3e9,   -3e9,
                                    1e30,   -32768.5, INFINITY, -INFINITY, NAN};
  for (const DType from : {DType::F32, DType::F64}) {
    std::string text =
        fmt::format("input x: {}[{}]  output cast(round(x), u8)", name_of(from), numbers.size());
    for (const char* to : {"u8", "i8", "u16", "i16"}) {
      for (const double zero : {0.0, 3.0, -128.0, 255.0, 0.5, 1e9})
        text += fmt::format(", cast(add(round(x), {}), {})", zero, to);
    }
    const Tensor x = Tensor::from_doubles({from, {std::ssize(numbers)}}, numbers);
    EXPECT_TRUE(runs_right(parse_text(text), {&x, 1})) << name_of(from);
  }
}

/// Two quantized layers, of which the second reads codes with the zero point `zero`.
std::string quantized_layers(int zero) {
  const std::string weights = dequantized(codes_of("i8", "[64,64]"), "i8[]{0}", "0.002");
  return fmt::format(
      "input x: i8[300,64]  h = {}  y = {}  output y",
      quantized(fmt::format("matmul({}, {})", dequantized("x", "i8[]{3}", "0.1"), weights), "0.05", -20,
                "i8"),
      quantized(
          fmt::format("matmul({}, {})", dequantized("h", fmt::format("i8[]{{{}}}", zero), "0.05"), weights),
          "0.05", 5, "i8"));
}

TEST(Int8, RequantizingIsAnEpilogueAndWeightsStayBytes) {
  const Program program = program_of(quantized_layers(-20));
  EXPECT_LE(program.steps.size(), 2);
  EXPECT_THAT(gemm_dtypes(program), ElementsAre(DType::I8));
  for (const Value& value : program.graph.values)
    EXPECT_TRUE(!value.constant || value.type.bytes() <= 64L * 64);
}

TEST(Int8, ARequantizedValueIsWithinOneStep) {
  const std::string product = fmt::format("matmul({}, {})", dequantized("x", "u8[]{100}", "0.013"),
                                          dequantized(codes_of("i8", "[96,200]"), "i8[]{0}", "0.0021"));
  const Graph graph = parse_text("input x: u8[500,96]  output " + quantized(product, "0.031", 120, "u8"));
  const std::vector<Tensor> inputs = full_inputs(graph);
  const engine::CompileOptions options = options_for(32);
  EXPECT_TRUE(agree(engine::Executable(engine::prepare(graph, options), options, 2).run(inputs),
                    reference::run(graph, inputs), {.steps = 1}));
}

TEST(Int8, ASkipConnectionNeedsNoDivision) {
  // Powers of two leave nothing to round another way, so the bits must match, ties and saturation included.
  const std::string x = dequantized("x", "i8[]{3}", "0.25");
  const std::string layer = fmt::format("add(matmul({}, {}), f32[64]{{-0.75}})", x,
                                        dequantized(codes_of("i8", "[64,64]"), "i8[]{0}", "0.00390625"));
  const std::string text = fmt::format(
      "input x: i8[50,64]  h = {}  y = {}  output {}", quantized(layer, "0.5", -20, "i8"),
      quantized(fmt::format("max(add({}, {}), 0)", dequantized("h", "i8[]{-20}", "0.5"), x), "0.25", 9, "u8"),
      dequantized("y", "u8[]{9}", "0.25"));
  expect_same_bits_with_no_division(text);
}

TEST(Int8, CheckPassesRoundingAndCatchesAWrongZeroPoint) {
  const Program program = program_of(quantized_layers(-20));
  EXPECT_TRUE(checked(program, options_for(32), quantized_layers(-20)).passed());
  EXPECT_FALSE(checked(program, options_for(32), quantized_layers(-12)).passed());
}

constexpr const char* kAttention = R"(
  input x: f32[2,45,32]
  scores = matmul(matmul(x, mul(f32[32,24] random(1), 0.2)), matmul(x, mul(f32[32,24] random(2), 0.2)), transpose_b=true)
  powers = exp(sub(scores, reduce_max(scores, [2])))
  output matmul(div(powers, reduce_sum(powers, [2])), x))";

TEST(Bf16, EveryProductOfAttentionIsNarrowAndPortsKeepTheirTypes) {
  for (const int64_t vector_bytes : {32, 64}) {
    const Program program = engine::prepare(parse_text(kAttention), in_bf16(vector_bytes));
    EXPECT_THAT(gemm_dtypes(program), ElementsAre(DType::BF16));
    const inspect::CheckReport report = checked(program, in_bf16(vector_bytes), kAttention);
    EXPECT_TRUE(report.passed()) << to_text(report, program);
    EXPECT_EQ(report.baselines.at(0).outputs.at(0).comparison.got_type.dtype, DType::F32);
  }
}

TEST(Bf16, OperandsAreRoundedAndSumsAreNot) {
  // 257 lies between two bf16 values, and so would the sum.
  const Graph graph = parse_text("input x: f32[1,1025]  output matmul(x, f32[1025,2]{1})");
  const engine::Executable executable(engine::prepare(graph, in_bf16()), in_bf16(), 1);
  const Tensor x = Tensor::from_doubles({DType::F32, {1, 1025}}, std::vector(1025, 257.0));
  EXPECT_THAT(executable.run({&x, 1}).front().to_doubles(), ElementsAre(256 * 1025, 256 * 1025));
}

TEST(Bf16, AKernelThatOnlyRoundsAnOperandDoesNotClaimItsProduct) {
  const Graph graph = parse_text(R"(
    input x: f32[128,768]
    h = matmul(x, f32[768,768] random(1)) from "first"
    y = matmul(h, f32[768,768] random(2)) from "second"
    output y)");
  const Program program = engine::prepare(graph, in_bf16());
  ASSERT_EQ(program.steps.size(), 2);
  EXPECT_THAT(engine::nodes_of(program, 0), ElementsAre("first"));
}

TEST(Bf16, AShallowProductKeepsItsDigits) {
  const Graph angles =
      parse_text("input positions: f32[1,900]  output cos(matmul(f32[32,1] random(1), positions))");
  const std::vector<Tensor> inputs = seeded_inputs(angles);
  const engine::Executable executable(engine::prepare(angles, in_bf16()), in_bf16(), 1);
  EXPECT_TRUE(agree(executable.run(inputs), reference::run(angles, inputs)));
}

TEST(Bf16, CheckHoldsAKernelOfExactOperandsToTheFloat32Tolerance) {
  const auto layer = [](const char* scale) {
    return fmt::format("input x: f32[9,64], w: f32[64,40]  output mul(matmul(x, w), {})", scale);
  };
  Program program = engine::prepare(parse_text(layer("2")), in_bf16());
  EXPECT_TRUE(checked(program, in_bf16(), layer("2")).passed());
  EXPECT_FALSE(checked(program, in_bf16(), layer("2.1")).passed());
  program.kernels = engine::prepare(parse_text(layer("2.002")), in_bf16()).kernels;
  EXPECT_TRUE(checked(program, in_bf16(), layer("2")).reproducer);
}

TEST(Bf16, AFileFusedInFloat32IsRefusedAndOneInBf16IsKept) {
  const Graph fused = engine::optimize(parse_text(kAttention), options_for(32)).graph;
  EXPECT_THAT([&] { engine::prepare(fused, in_bf16()); },
              testing::ThrowsMessage<Error>(HasSubstr("fused already")));
  const Graph narrow = engine::optimize(parse_text(kAttention), in_bf16()).graph;
  EXPECT_THAT(gemm_dtypes(engine::prepare(engine::optimize(narrow, in_bf16(64)).graph, options_for(32))),
              ElementsAre(DType::BF16));
}

/// One for each level of GEMM, in order.
const std::vector<std::string> kCpus{"avx2", "alderlake", "skylake-avx512", "cascadelake", "cooperlake"};

class EachCpu : public testing::TestWithParam<std::string> {};

TEST_P(EachCpu, RunsAGraphThatWasFusedForAnotherAndSaysWhatItWidens) {
  const std::string& name = GetParam();
  const auto level = static_cast<runtime::GemmLevel>(std::ranges::find(kCpus, name) - kCpus.begin());
  const engine::CompileOptions options{.machine = jit::find_machine(name)};
  ASSERT_EQ(engine::gemm_level(options), level);
  try {
    jit::require_runnable(options.machine);
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  for (const auto& [text, least] : {std::pair(std::string(kAttention), runtime::GemmLevel::Avx512Bf16),
                                    std::pair(quantized_layers(-20), runtime::GemmLevel::Avx512Vnni)}) {
    const engine::CompileOptions elsewhere{.machine = jit::find_machine("znver4"),
                                           .precision = passes::Precision::Bf16};
    const Program program = engine::prepare(engine::optimize(parse_text(text), elsewhere).graph, options);
    EXPECT_TRUE(checked(program, options, text).passed());
    const std::string notice = engine::widening_notice(program.kernels, level);
    if (level >= least || (level == runtime::GemmLevel::AvxVnni && least == runtime::GemmLevel::Avx512Vnni)) {
      EXPECT_THAT(notice, IsEmpty());
    } else {
      EXPECT_THAT(notice, HasSubstr("widened"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Named, EachCpu, testing::ValuesIn(kCpus));

}  // namespace
}  // namespace fg::test
