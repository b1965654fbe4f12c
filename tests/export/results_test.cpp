// FUSE_GRAPH_SEEDS=FIRST:COUNT runs other random graphs than the quick slice.
#include <array>
#include <cfenv>
#include <cmath>
#include <future>
#include <limits>
#include <numeric>

#include "engine/executable.h"
#include "engine/load/load.h"
#include "exported.h"
#include "graph/builder.h"
#include "reference/reference.h"
#include "test_helpers/control_graphs.h"
#include "test_helpers/files.h"
#include "test_helpers/random_graph.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

using test::refuses;
using test::tensor;

constexpr std::array kCompilers = {GCC " -std=c99 -O1", CLANG " -std=c11 -O1", GCC " -std=c11 -O0",
                                   CLANG " -std=c99 -O0"};

enum class Form : uint8_t { Library, Gcc, Clang };

class EachForm : public test::InFolder, public testing::WithParamInterface<Form> {
 protected:
  /// In its own dialect and with the CPU's instructions, a compiler would contract if it were let.
  static Exported exported(const Graph& graph) {
    if (GetParam() == Form::Library) return Exported::library(graph);
    return Exported::source(graph, std::string(GetParam() == Form::Gcc ? GCC : CLANG) + " -O2 -mfma");
  }

  static testing::AssertionResult is_exact(const Graph& graph, std::span<const Tensor> inputs) {
    return identical(exported(graph).run(inputs), reference::run(graph, inputs));
  }
};

TEST_P(EachForm, TheExamplesAgreeWithTheReference) {
  for (const std::string name : {"digits.onnx", "commands.json"}) {
    const Graph graph = engine::load(SOURCE_DIR "/examples/" + name, {}).model.graphs.front();
    const std::vector<Tensor> inputs = seeded_inputs(graph);
    EXPECT_TRUE(
        agree(exported(graph).run(inputs), reference::run(graph, inputs), reference::kNetworkTolerance))
        << name;
  }
}

TEST_P(EachForm, BranchesAndLoopsGiveTheirKnownResults) {
  for (const auto& [graph, inputs, outputs] : control_cases()) {
    if (graph.symbols.empty()) EXPECT_TRUE(identical(exported(graph).run(inputs), outputs)) << to_text(graph);
  }
}

TEST_P(EachForm, ProductsOfNarrowOperandsAreExact) {
  const Graph graph = parse_text(R"(
    input codes: u8[1,6,7,8], halves: i8[5,22]
    output conv(mul(codes, 28), i8[3,3,8,41] random(1, -128, 127), pad=1, widens=true),
           matmul(mul(cast(halves, i32), 123456791), mul(u32[22,5] random(3, 1, 99), 3987654323), widens=true),
           matmul(cast(halves, bf16), cast(i8[22,37] random(2), bf16), widens=true))");
  EXPECT_TRUE(is_exact(graph, seeded_inputs(graph)));
}

TEST_P(EachForm, AnOutlierOrAnInfinitySpoilsNoOutputOfAConvolutionThatDoesNotDependOnIt) {
  const Graph graph = parse_text("input x: f32[1,16,16,64]  output conv(x, f32[3,3,64,64] random(1), pad=1)");
  const Exported model = exported(graph);
  const std::vector<double> ordinary = seeded_inputs(graph)[0].to_doubles();
  const std::vector<double> want = reference::run(graph, seeded_inputs(graph))[0].to_doubles();
  for (const double first : {ordinary[0], 1e20, std::numeric_limits<double>::infinity()}) {
    std::vector<double> pixels = ordinary;
    pixels[0] = first;
    const std::vector<double> got =
        model.run(std::array{Tensor::from_doubles(graph.type(graph.inputs[0].value), pixels)})[0]
            .to_doubles();
    // The first pixel reaches only the first two rows.
    for (size_t index = size_t{2} * 16 * 64; index < want.size(); ++index)
      ASSERT_NEAR(got[index], want[index], 1e-3) << first;
  }
}

TEST_P(EachForm, AnElementwiseChainIsNotContracted) {
  const Graph graph = parse_text("input a: f32[999], b: f32[999], c: f32[999]  output add(mul(a, b), c)");
  EXPECT_TRUE(is_exact(graph, seeded_inputs(graph)));
}

TEST_P(EachForm, TheCallersRoundingModeNeitherMattersNorChanges) {
  const Graph graph = parse_text("input a: f32[99], b: f32[99]  output div(a, b), round(a)");
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  const Exported model = exported(graph);
  std::fesetround(FE_UPWARD);
  const std::vector<Tensor> got = model.run(inputs);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(identical(got, reference::run(graph, inputs)));
}

TEST_P(EachForm, AnIndexOutOfRangeNamesItsNodeAndSpoilsNoLaterRun) {
  const Exported model = exported(parse_text(R"(
    input ids: i64[2]
    rows = gather(f32[3]{10, 20, 30}, ids, axis=0) from "look*/up"
    output rows)"));
  EXPECT_THAT([&] { model.run({{tensor("i64[2]{0, 3}")}}); },
              refuses(R"("look*/up": an index is out of range for an axis of size 3)"));
  EXPECT_TRUE(identical(model.run({{tensor("i64[2]{-1, 0}")}}), {{tensor("f32[2]{30, 10}")}}));
}

TEST_P(EachForm, NamesStayText) {
  Graph graph = parse_text("input x: f32[2], y: i8[]  output neg(x), y");
  const std::string awkward =
      "*/ \"\\\n#error ?\?/\r$name {} %s \xe2\x80\xae\xff"
      "1\\";
  graph.inputs[0].name = awkward;
  graph.outputs[1].name = std::string(5000, 'n') + awkward;
  const Exported model = exported(graph);
  EXPECT_EQ(model.port("input", 0)->name, graph.inputs[0].name);
  EXPECT_EQ(model.port("output", 1)->name, graph.outputs[1].name);
  EXPECT_EQ(model.port("input", 2), nullptr);
}

TEST_P(EachForm, AGraphMayHaveNoInputsOrNoElements) {
  for (const char* text : {"output f32[3]{1, -0.0, nan}", "input x: f32[0,4]  output exp(x)",
                           "input x: f32[0,4]  output reduce_sum(x, [0]), x"}) {
    const Graph graph = parse_text(text);
    EXPECT_TRUE(is_exact(graph, seeded_inputs(graph))) << text;
  }
}

TEST_P(EachForm, ManyThreadsRunOneModelAtOnce) {
  const Graph graph = parse_text(R"(
    input x: f32[64,96]
    output matmul(f32[64,64] random(2), tanh(matmul(x, f32[96,200] random(1)))))");
  const Exported model = exported(graph);
  const auto is_steady = [&](uint64_t seed) {
    const std::vector<Tensor> inputs = seeded_inputs(graph, seed);
    const std::vector<Tensor> first = model.run(inputs);
    for (int run = 0; run < 20; ++run) EXPECT_TRUE(identical(model.run(inputs), first));
    EXPECT_TRUE(agree(first, reference::run(graph, inputs)));
  };
  std::vector<std::future<void>> callers;
  for (uint64_t seed = 0; seed < 4; ++seed)
    callers.push_back(std::async(std::launch::async, is_steady, seed));
  for (std::future<void>& caller : callers) caller.get();
}

std::string name_of_form(const testing::TestParamInfo<Form>& form) {
  return std::array{"Library", "Gcc", "Clang"}[form.index];
}

INSTANTIATE_TEST_SUITE_P(Export, EachForm, testing::Values(Form::Library, Form::Gcc, Form::Clang),
                         name_of_form);

using Export = test::InFolder;

TEST_F(Export, ALibraryGivesTheBitsOfTheJit) {
  const Graph graph = engine::load(SOURCE_DIR "/examples/digits.onnx", {}).model.graphs.front();
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  EXPECT_TRUE(identical(Exported::library(graph).run(inputs),
                        engine::Executable(engine::prepare(graph, {}), {}, 1).run(inputs)));
}

TEST_F(Export, PairedProductsAndLibraryFunctionsAgreeWithTheReferenceInBothForms) {
  const Graph graph =
      parse_text("input x: f32[256,384]  output atan(matmul(x, f32[384,1024] random(1, -0.1, 0.1)))");
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  const std::vector<Tensor> want = reference::run(graph, inputs);
  const engine::CompileOptions options{
      .target = {.vector_bytes = 64, .l2_bytes = 1 << 20, .has_separate_adders = true}};
  ASSERT_TRUE(engine::prepare(graph, options).kernels.front().gemms.front().pairs);
  EXPECT_TRUE(agree(Exported::library(graph, options).run(inputs), want));
  EXPECT_TRUE(agree(Exported::source(graph, kCompilers.front(), options).run(inputs), want));
}

TEST_F(Export, RandomGraphsAgreeWithTheReferenceInBothForms) {
  uint64_t first = 0;
  uint64_t count = 36;
  if (const char* seeds = std::getenv("FUSE_GRAPH_SEEDS")) {
    ASSERT_EQ(std::sscanf(seeds, "%lu:%lu", &first, &count), 2);
  }
  for (uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const auto [graph, inputs] = random_graph(seed, {.special_values = seed % 5 == 0});
    engine::CompileOptions options{.target = {}};
    // Small caches make small graphs meet many tiles.
    if (seed % 3 == 0) options.target.l1_bytes = options.target.l2_bytes = 2048;
    const std::vector<Tensor> want = reference::run(graph, inputs);
    EXPECT_TRUE(agree(Exported::library(graph, options).run(inputs), want));
    EXPECT_TRUE(
        agree(Exported::source(graph, kCompilers[seed % kCompilers.size()], options).run(inputs), want));
  }
}

/// Each type's ends, and the numbers around them.
Tensor extremes(DType dtype, int64_t axis) {
  std::vector<double> numbers = {-0.0, 0, 0.5, -1.5, 2.5, 3, -7, 7, 1e30, -1e300, INFINITY, -INFINITY, NAN};
  for (const int bits : {0, 3, 5, 6, 7, 8, 15, 16, 31, 32, 63, 64}) {
    for (const double number : {std::ldexp(1, bits), std::ldexp(1, bits) - 1, -std::ldexp(1, bits)})
      numbers.push_back(number);
  }
  Shape shape = {1, 1};
  shape[axis] = std::ssize(numbers);
  return Tensor::from_doubles({dtype, shape}, numbers);
}

TEST_F(Export, SourceDefinesEveryFunctionAtTheExtremesOfEveryType) {
  constexpr int kDTypes = static_cast<int>(DType::F64) + 1;
  for (int number = 0; number < kDTypes; ++number) {
    const auto dtype = static_cast<DType>(number);
    const std::vector<Tensor> inputs = {extremes(dtype, 0), extremes(dtype, 1)};
    std::string text = fmt::format("input a: {}, b: {}  output select(cast(a, bool), a, b)",
                                   to_string(inputs[0].type()), to_string(inputs[1].type()));
    for (int to = 0; to < kDTypes; ++to)
      text += fmt::format(", cast(a, {})", name_of(static_cast<DType>(to)));
    for (int place = static_cast<int>(Function::Neg); place < static_cast<int>(Function::Select); ++place) {
      const FunctionInfo& function = info(static_cast<Function>(place));
      if (takes(info(function.function).accepts, dtype))
        text += fmt::format(", {}({})", function.name, function.arity == 1 ? "a" : "a, b");
    }
    const Graph graph = parse_text(text);
    const Exported model = Exported::source(graph, kCompilers[2 + number % 2]);
    EXPECT_TRUE(agree(model.run(inputs), reference::run(graph, inputs), {.of_element = 1e-6})) << text;
  }
}

TEST_F(Export, SourceConvertsEveryHalfAndEveryTieExactly) {
  const Graph graph = parse_text(R"(
    input h: f16[65536], b: bf16[65536], x: f32[3,1048576]
    output cast(h, f32), cast(b, f32), cast(x, f16), cast(x, bf16))");
  std::vector<Tensor> inputs;
  for (const Port& input : graph.inputs) inputs.emplace_back(graph.type(input.value));
  for (const int half : {0, 1})
    std::iota(inputs[half].writable<uint16_t>().begin(), inputs[half].writable<uint16_t>().end(), 0);
  // Every tie is a multiple of 2^12 in its bits. These are all such floats, with their neighbours.
  const std::span<uint32_t> floats = inputs[2].writable<uint32_t>();
  for (uint32_t index = 0; index < floats.size(); ++index) floats[index] = (index / 3 << 12) + index % 3 - 1;
  EXPECT_TRUE(identical(Exported::source(graph, kCompilers[0]).run(inputs), reference::run(graph, inputs)));
}

TEST_F(Export, SourceKeepsALongSumAccurate) {
  const Graph graph = parse_text("input x: f32[2,1000000]  output reduce_sum(add(mul(x, 0.001), 0.1), [1])");
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  EXPECT_TRUE(agree(Exported::source(graph, kCompilers[0]).run(inputs), reference::run(graph, inputs)));
}

}  // namespace
}  // namespace fg::test
