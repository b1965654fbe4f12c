#include "graph/text.h"

#include <algorithm>
#include <numeric>

#include "graph/builder.h"
#include "graph/limits.h"
#include "graph/random.h"
#include "support.h"

namespace fg {
namespace {

std::string reprinted(std::string_view text) { return to_text(parse_text(text)); }

testing::AssertionResult refused(const std::string& text, std::string_view cause) {
  return fails_with(cause, [&] { parse_text(text); });
}

Tensor constant(const std::string& expression) {
  return parse_text("output " + expression).values.front().constant.value();
}

Graph graph_of(Tensor tensor) {
  Graph graph;
  Builder builder(graph);
  builder.output("", builder.constant(std::move(tensor)));
  return graph;
}

TEST(Text, PrintsWhatItParses) {
  const Graph graph = graph_with_everything();
  const std::string text = to_text(graph);
  EXPECT_TRUE(same_graph(parse_text(text), graph));
  EXPECT_EQ(reprinted(text), text);
}

TEST(Text, NestedCallsBecomeCommandsWithInferredTypes) {
  EXPECT_EQ(reprinted(R"(
    input x: f32[2,3]  # a comment
    b = f32[3]{0.5, 0, -1}
    y = max(add(x, b), 0) from "relu"
    output y, cast(y, i8) as "bytes")"),
            "input x: f32[2,3]\n"
            "b = f32[3]{0.5, 0, -1}\n"
            "%0: f32[2,3] = add(x, b)\n"
            "y: f32[2,3] = max(%0, 0) from \"relu\"\n"
            "%1: i8[2,3] = cast(y)\n"
            "output y\n"
            "output %1 as \"bytes\"\n");
}

TEST(Text, BareNumbersTakeTheDtypeOfTheOtherOperands) {
  const auto result = [](const std::string& call) {
    const Graph graph = parse_text("input n: i16[2], c: bool[2]; output " + call);
    return to_string(graph.type(graph.outputs.front().value));
  };
  EXPECT_EQ(result("sub(1, n)"), "i16[2]");
  EXPECT_EQ(result("select(c, 1, n)"), "i16[2]");
  EXPECT_EQ(result("select(true, n, 1)"), "i16[2]");
  EXPECT_EQ(result("select(c, 1, 0)"), "f32[2]");
  EXPECT_EQ(result("select(c, u8{1}, 0)"), "u8[2]");
}

TEST(Text, ShorthandsAreRasters) {
  const auto raster = [](const std::string& call) {
    return std::get<Raster>(parse_text("input x: f32[2,3]; output " + call).commands.back().op);
  };
  EXPECT_EQ(raster("reshape(x, [6])"), view_raster({{6}, {1}}));
  EXPECT_EQ(raster("transpose(x, [1,0])"), view_raster({{3, 2}, {1, 3}}));
  EXPECT_EQ(raster("broadcast(x, [4,2,3])"), view_raster({{4, 2, 3}, {0, 3, 1}}));
  EXPECT_EQ(raster("slice(x, axis=1, start=2, count=2, step=-2)"), view_raster({{2, 2}, {3, -2}, 2}));
  EXPECT_EQ(raster("view(x, [2], strides=[4], offset=1)"), view_raster({{2}, {4}, 1}));
  EXPECT_EQ(raster("concat(x, x, axis=1)"),
            raster("raster(x, x, frame=[2,6]) { box(0, shape=[2,3]) box(1, origin=[0,3], shape=[2,3]) }"));
  EXPECT_EQ(
      raster("pad(x, after=[1,0])"),
      raster("raster(x, 0, [3,3]) { box(0, shape=[2,3]) box(1, origin=[2,0], shape=[1,3], strides=0) }"));
}

TEST(Text, ACallThatChangesNothingIsStillACommand) {
  const Graph graph =
      parse_text("input x: f32[2]; output cast(broadcast(transpose(reshape(x, [2]), [0]), [2]), f32)");
  EXPECT_EQ(graph.commands.size(), 4);
}

TEST(Text, WindowAttributesHaveDefaults) {
  const Graph graph = parse_text(R"(
    input x: f32[1,8,8,2]
    output conv(x, f32[3,1,2,4]{1}), pool_max(x, size=3, strides=2, pad=1, pad_after=[0,2]))");
  EXPECT_EQ(graph.commands[0].as<Conv>()->window, (Window{{3, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}));
  EXPECT_EQ(graph.commands[1].as<Pool>()->window, (Window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {0, 2}}));
}

TEST(Text, EveryHalfKeepsItsBits) {
  for (const DType dtype : {DType::F16, DType::BF16}) {
    Tensor all(TensorType{dtype, {65536}});
    std::iota(all.writable<uint16_t>().begin(), all.writable<uint16_t>().end(), 0);
    EXPECT_TRUE(same_graph(parse_text(to_text(graph_of(all))), graph_of(all)));
  }
}

TEST(Text, RandomBitsSurviveInEveryWideType) {
  for (const DType dtype : {DType::F32, DType::F64, DType::I64, DType::U64}) {
    Tensor noise(TensorType{dtype, {20000}});
    uint64_t position = 0;
    for (uint64_t& word : noise.writable<uint64_t>()) word = random_bits(1, position++);
    EXPECT_TRUE(same_graph(parse_text(to_text(graph_of(noise))), graph_of(noise)));
  }
}

TEST(Text, RandomConstantsAreSeededAndInRange) {
  // The first output of SplitMix64 from seed 0 is 0xe220a8397b1dcdaf.
  EXPECT_DOUBLE_EQ(constant("f64 random(0, 0, 1)").to_doubles().front(), 0x0.e220a8397b1dcdafp0);
  EXPECT_NE(constant("f32[9] random(1)").to_doubles(), constant("f32[9] random(2)").to_doubles());
  const std::vector<int64_t> numbers = constant("i8[200] random(1, -3, 3)").to_integers();
  EXPECT_EQ(std::ranges::min(numbers), -3);
  EXPECT_EQ(std::ranges::max(numbers), 3);
}

TEST(Text, NamesOfAnyBytesStayText) {
  std::string name(256, '\0');
  std::iota(name.begin(), name.end(), 0);
  Graph graph = parse_text("input x: f32; y = neg(x); output y");
  graph.values[0].name = graph.values[1].name = graph.outputs[0].name = name;
  graph.commands[0].sources = {name};
  const std::string text = to_text(graph);
  EXPECT_TRUE(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  EXPECT_TRUE(same_graph(parse_text(text), graph));
}

TEST(Text, WindowsLineEndsAndAByteOrderMarkChangeNothing) {
  EXPECT_EQ(reprinted("\xef\xbb\xbfinput x: f32[2] # one\r\n\r\ny = neg(x)\r\noutput y\r\n"),
            reprinted("input x: f32[2]\ny = neg(x)\noutput y"));
  EXPECT_TRUE(refused("input x: f32[2]\r\n\r\noutput y\r\n", "line 3: y is not defined"));
}

TEST(Text, ElidedTextShowsSmallConstantsOnlyAndDoesNotParse) {
  const std::string text =
      to_text(parse_text("a = f32[2]{1, 2}; b = f32[99]{1}; output a, b"), Constants::Elided);
  EXPECT_EQ(text, "a = f32[2]{1, 2}\nb = f32[99]{...}\noutput a\noutput b\n");
  EXPECT_TRUE(refused(text, "line 2: this text is for reading only"));
}

TEST(Text, AModelHoldsSeveralGraphs) {
  const Model model{{graph_with_everything(), parse_text("input x: f32[3]; output x")}};
  const Model parsed = parse_model_text(to_text(model));
  ASSERT_EQ(parsed.graphs.size(), 2);
  EXPECT_TRUE(same_graph(parsed.graphs[0], model.graphs[0]));
  EXPECT_TRUE(same_graph(parsed.graphs[1], model.graphs[1]));
  EXPECT_TRUE(refused(to_text(model), "expected one graph"));
}

TEST(Text, MistakesNameTheirLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"y = relu(x)", "there is no command \"relu\""},
      {"y = neg(y)", "y is not defined above"},
      {"x = neg(x)", "x is defined twice"},
      {"y = x", "a value has one name"},
      {"y: f32[3] = neg(x)", "y is f32[2,3], not f32[3]"},
      {"y, z = neg(x)", "2 names are given to 1 results"},
      {"y = neg(x, axis=1)", "there is no attribute \"axis\""},
      {"y = neg(x, i32)", "only a cast takes a dtype"},
      {"y = cast(x)", "a cast needs its dtype"},
      {"y = concat(x, x)", "the attribute axis is missing"},
      {"y = concat(x, axis=0, axis=1)", "axis is given twice"},
      {"y = concat(x, axis=[0])", "axis is one number"},
      {"y = reduce_sum(x, axes=1)", "axes is a list"},
      {"y = matmul(x, x, transpose_b=2)", "transpose_b is true or false"},
      {"y = raster(x, [6]) {\n box(0, step=1)\n}", "there is no attribute \"step\""},
      {"y = raster(x, [6]) { box(4294967296) }", "the index 4294967296 is out of range"},
      {"y = plugin(x) {\n input a: f32[6]\n output a\n}", "input 0 is f32[2,3], but f32[6] in the body"},
      {"y = plugin() { z = plugin() { output 1 } output z }", "a body holds no plugins"},
      {"y = u8{300}", "\"300\" is not a number that u8 holds"},
      {"y = i32{1.5}", "\"1.5\" is not a number"},
      {"y = f32{1e39}", "\"1e39\" is not a number"},
      {"y = f16{65520}", "\"65520\" is not a number"},
      {"y = f32{0x10}", "\"0x10\" is not a number"},
      {"y = f32[3]{1, 2}", "f32[3] has 3 elements, but 2 are given"},
      {"y = f32[3] random(1, 2, 1)", "the range from 2 to 1 is empty"},
      {"y = f32[1000000,1000000] random(1)", "f32[1000000,1000000] takes the text's random and repeated"},
      {"y = f32[1000000,1000000]{0}", "f32[1000000,1000000] takes the text's random and repeated"},
      {"y = neg(x) from \"open", "expected a string"},
      {R"(y = neg(x) from "\x1")", "a string's escapes are"},
      {"input z", "an input needs a type"},
      {"input z: float[2]", "expected a type such as f32[2,3], but found \"float\""},
      {"\x1b", R"(expected a name, but found "\x1b")"},
  };
  for (const auto& [line, cause] : cases) {
    EXPECT_TRUE(refused("input x: f32[2,3]\n" + line + "\noutput x", "line 2: " + cause)) << line;
  }
  EXPECT_TRUE(refused("input x: f32\noutput neg(x", "line 2: expected \")\", but the text ends"));
  EXPECT_TRUE(refused("input x: f32", "no outputs"));
}

TEST(Text, NestingHasALimit) {
  const auto nested = [](int64_t depth) {
    std::string text = "output ";
    for (int64_t level = 0; level < depth; ++level) text += "neg(";
    return text + "1" + std::string(depth, ')');
  };
  EXPECT_EQ(parse_text(nested(kMaxTextNesting)).commands.size(), kMaxTextNesting);
  EXPECT_TRUE(refused(nested(100000), "nested over the limit"));
}

}  // namespace
}  // namespace fg
