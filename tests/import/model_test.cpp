// What the importer does with a whole file: its sizes, its refusals, its functions and its data.
#include <gmock/gmock.h>

#include <filesystem>

#include "model_file.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace fg {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Tensor integers(const std::vector<int64_t>& numbers) {
  return Tensor::from_integers({DType::I64, {std::ssize(numbers)}}, numbers);
}

Tensor zeros(const Shape& shape) {
  return Tensor::from_doubles({DType::F32, shape}, std::vector<double>(element_count(shape)));
}

Shape output_shape(const Graph& graph) { return graph.shape(graph.outputs.at(0).value); }

std::vector<std::string> input_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const Port& port : graph.inputs) names.push_back(port.name);
  return names;
}

constexpr std::string_view kSymbolic =
    "(float[batch, length] a, float[batch, length] b) => (float y) { y = Add(a, b) }";

TEST(Sizes, MissingOnesAreListedWithTheirFlags) {
  EXPECT_THAT(ModelFile(kSymbolic).refusal({.dims = {{"batch", 2}}}),
              AllOf(HasSubstr(R"(input "b" is ["batch","length"])"), HasSubstr(R"(give --dim "length"=N,)")));
  EXPECT_THAT(ModelFile("(float[?, 3] x) => (float y) { y = Relu(x) }").refusal(),
              HasSubstr(R"(--shape "x"=)"));
}

TEST(Sizes, ComeFromDimsShapesOrExamples) {
  const ModelFile file(kSymbolic);
  EXPECT_EQ(output_shape(file.import({.dims = {{"batch", 2}, {"length", 3}}})), (Shape{2, 3}));
  EXPECT_EQ(output_shape(file.import({.shapes = {{"b", {4, 5}}}})), (Shape{4, 5}));
  EXPECT_EQ(output_shape(file.import({.examples = {{"a", zeros({6, 1})}}})), (Shape{6, 1}));
}

TEST(Sizes, OfOneSymbolMayDifferBetweenInputsButNotFromDim) {
  const ModelFile file(kSymbolic);
  EXPECT_EQ(output_shape(file.import({.examples = {{"a", zeros({2, 3})}, {"b", zeros({2, 1})}}})),
            (Shape{2, 3}));
  EXPECT_THAT(file.refusal({.examples = {{"a", zeros({2, 3})}, {"b", zeros({2, 2})}}}),
              HasSubstr("do not broadcast"));
  EXPECT_THAT(file.refusal({.shapes = {{"a", {2, 3}}}, .dims = {{"batch", 1}}}), HasSubstr("is 1 in --dim"));
  EXPECT_THAT(file.refusal({.shapes = {{"a", {2}}}}), HasSubstr("the shape [2] does not fit"));
}

TEST(Options, MustNameWhatTheModelHas) {
  const ModelFile file(kSymbolic);
  EXPECT_THAT(file.refusal({.shapes = {{"c", {1}}}}), HasSubstr(R"(no input "c"; it has "a", "b")"));
  EXPECT_THAT(file.refusal({.dims = {{"bach", 1}}}), HasSubstr(R"(no symbolic dimension "bach")"));
  EXPECT_THAT(file.refusal({.outputs = {"z"}}), HasSubstr(R"(no value named "z")"));
  EXPECT_THAT(file.refusal({.constants = {{"a", integers({1})}}}), HasSubstr("takes f32, not i64"));
}

TEST(Freezing, TakesOnlyTheExamplesThatDecideAShape) {
  const ModelFile file("(float[2, 3] x, int64[1] axes) => (float y) { y = ReduceSum(x, axes) }");
  EXPECT_THAT(file.refusal(), AllOf(HasSubstr(R"(the data in input "axes")"), HasSubstr("--const")));

  const ModelFile fitting(
      "(float[8] x, int64[2] half) => (float y) { s = Add(half, half) y = Reshape(x, s) }");
  const Graph graph = fitting.import({.examples = {{"x", zeros({8})}, {"half", integers({1, 2})}}});
  EXPECT_THAT(input_names(graph), ElementsAre("x"));
  EXPECT_EQ(output_shape(graph), (Shape{2, 4}));
  EXPECT_THAT(input_names(fitting.import({.constants = {{"half", integers({2, 1})}}})), ElementsAre("x"));
}

TEST(Inputs, WithAnInitializerAreConstantsUnlessGiven) {
  const ModelFile file("(float[1] x, float[1] w = {2}) => (float y) { y = Mul(x, w) }");
  EXPECT_THAT(file.run({{3}}), ElementsAre(6));
  ASSERT_EQ(onnx_inputs(file.path()).size(), 1);
  EXPECT_EQ(onnx_inputs(file.path())[0].name, "x");
  EXPECT_THAT(input_names(file.import({.examples = {{"w", zeros({1})}}})), ElementsAre("x", "w"));
}

TEST(Graphs, HoldNoShapeArithmeticAndKeepTheModelsNames) {
  const Graph graph = ModelFile(R"((float[2, 3] x) => (float y) {
    s = Shape(x)
    n = ReduceProd(s)
    flat = Reshape(x, n)
    y = Relu(flat)
  })")
                          .import();
  ASSERT_EQ(graph.commands.size(), 2);
  EXPECT_THAT(graph.commands[0].sources, ElementsAre("Reshape_2"));
  EXPECT_EQ(graph[graph.commands[0].output()].name, "flat");
  EXPECT_EQ(output_shape(graph), Shape{6});
}

TEST(Graphs, NeverExpandABroadcast) {
  const Graph graph =
      ModelFile("() => (float y) <int64[2] s = {100000, 100000}> { y = ConstantOfShape(s) }").import();
  EXPECT_EQ(output_shape(graph), (Shape{100000, 100000}));
  for (const Value& value : graph.values) EXPECT_TRUE(!value.constant || value.type.elements() == 1);
}

TEST(Nodes, MayComeInAnyOrderButNotInACycle) {
  EXPECT_THAT(ModelFile("(float[1] x) => (float y) { y = Neg(t) t = Abs(x) }").run({{-2}}), ElementsAre(-2));
  EXPECT_THAT(ModelFile("(float[1] x) => (float y) { y = Add(x, t) t = Abs(y) }").refusal(),
              HasSubstr("cycle"));
  EXPECT_THAT(ModelFile("(float[1] x) => (float y) { y = Neg(x) y = Abs(x) }").refusal(), HasSubstr("twice"));
  EXPECT_THAT(ModelFile("(float[1] x) => (float y) { y = Neg(t) }").refusal(),
              HasSubstr(R"(no value named "t")"));
}

constexpr std::string_view kPartlySupported = R"((float[4] x, float[n] limit) => (float y) {
  head = Relu(x)
  found = TfIdfVectorizer(head)
  follower = Neg(found)
  odd = Elu<beta = 1.0>(x)
  y = Custom(follower, odd, limit)
})";

TEST(Refusals, ComeTogetherAndWithoutTheirConsumers) {
  EXPECT_THAT(ModelFile(kPartlySupported).refusal({.dims = {{"n", 1}}}),
              AllOf(HasSubstr("model.onnx: 3 nodes are refused"),
                    HasSubstr(R"(TfIdfVectorizer "TfIdfVectorizer_1": the operator is not supported)"),
                    HasSubstr(R"("Elu_3": attribute "beta" is not understood)"), HasSubstr("Custom_4"),
                    Not(HasSubstr("Neg"))));
}

TEST(Refusals, NameTheValuesAtWhichToCut) {
  const ModelFile file(R"((float[4] x) => (float y, float side) <float two = {2}> {
    head = Relu(x)
    side = Neg(head)
    shape = Shape(head)
    half = Reciprocal(two)
    found = Custom(head, shape, half, x)
    extra = Exp(x)
    y = Add(found, extra) })");
  EXPECT_THAT(file.refusal(),
              AllOf(HasSubstr("--outputs"), testing::EndsWith(R"(: "head", "extra", "side")")));
  EXPECT_EQ(file.refusal({.outputs = {"head", "extra", "side"}}), "imported");
}

TEST(Outputs, CutOffTheNodesAndInputsThatTheyDoNotNeed) {
  const Graph graph = ModelFile(kPartlySupported).import({.outputs = {"head"}});
  EXPECT_THAT(input_names(graph), ElementsAre("x"));
  EXPECT_EQ(graph.outputs.at(0).name, "head");
}

TEST(Refusals, CoverWhateverALoweringDoesNotUnderstand) {
  const auto refusal = [](std::string_view node, int opset = 17) {
    return ModelFile(fmt::format("(float[2, 2] x) => (float y) {{ {} }}", node), opset).refusal();
  };
  EXPECT_THAT(refusal("y = Relu(x, x)"), HasSubstr("input 1 is not understood"));
  EXPECT_THAT(refusal("y = Add(x)"), HasSubstr("input 1 is missing"));
  EXPECT_THAT(refusal("y, z = Relu(x)"), HasSubstr("output 1 is not supported"));
  EXPECT_THAT(refusal("y = Elu<alpha = 1>(x)"), HasSubstr("alpha is of the wrong type"));
  EXPECT_THAT(refusal("y = ReduceMax<keepdims = 2>(x)"), HasSubstr("keepdims is 2"));
  EXPECT_THAT(refusal(R"(y = Gelu<approximate = "fast">(x))", 20), HasSubstr("not one of none, tanh"));
  EXPECT_THAT(refusal("y = ReduceSum<axes = [0]>(x)", 13),
              HasSubstr(R"("axes" is not understood at opset 13)"));
  EXPECT_THAT(refusal("y = Softmax<axis = 2>(x)"), HasSubstr("axis 2 is out of range"));
  EXPECT_THAT(refusal("y = Relu(x)", 30), HasSubstr("the model has opset 30"));
  EXPECT_THAT(refusal("y = Cast<to = 17>(x)"), HasSubstr("float8e4m3fn"));
  EXPECT_THAT(refusal("y = Cast<to = 7>(x)"), HasSubstr("declared as f32, but its node gives i64"));
}

TEST(Branches, OnlyTheOneTakenIsImported) {
  const ModelFile file(R"((float[2] x) => (float y) <int64 two = {2}> {
    t = Neg(x)
    n = Size(x)
    pair = Equal(n, two)
    y = If<then_branch = a () => (float r) { r = Add(t, t) }, else_branch = b () => (float r) { r = Custom(x) }>(pair)
  })");
  EXPECT_THAT(file.run({{1, 2}}), ElementsAre(-2, -4));
}

/// An If on the data, in a model whose size is open.
ModelFile branching(std::string_view then_op, std::string_view else_op, std::string_view condition_op) {
  return ModelFile(fmt::format(R"((float[n] x, bool flag) => (float y) {{
    c = {}(flag)
    y = If<then_branch = a () => (float r) {{ r = {}(x) }}, else_branch = b () => (float r) {{ r = {}(x) }}>(c)
  }})",
                               condition_op, then_op, else_op));
}

TEST(Refusals, IncludeBothBranchesOfAConditionThatIsNotKnown) {
  const auto both = AllOf(HasSubstr("If_1/First_0"), HasSubstr("If_1/Second_0"));
  EXPECT_THAT(branching("First", "Second", "Not").refusal({.dims = {{"n", 1}}}), both);
  EXPECT_THAT(branching("First", "Second", "Custom").refusal({.dims = {{"n", 1}}}), both);
}

TEST(Refusals, LeaveOutABranchThatIsKnownNotToBeTaken) {
  const ImportOptions options{.dims = {{"n", 1}}, .constants = {{"flag", Tensor::scalar(DType::Bool, 0)}}};
  EXPECT_THAT(branching("First", "Second", "Not").refusal(options),
              AllOf(HasSubstr("1 node is refused"), HasSubstr("If_1/First_0")));
}

/// What checking the operators says, with no sizes given.
std::string early_refusal(const ModelFile& file) {
  try {
    open_onnx(file.path()).check_operators();
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Refusals, OfOperatorsNeedNoSizes) {
  EXPECT_EQ(early_refusal(ModelFile(kSymbolic)), "accepted");
  EXPECT_THAT(early_refusal(ModelFile(kPartlySupported)),
              AllOf(HasSubstr("model.onnx: 2 nodes are refused"), HasSubstr("TfIdfVectorizer_1"),
                    HasSubstr("Custom_4")));
  EXPECT_THAT(early_refusal(ModelFile("(float[n] x, string[n] s) => (float y) { y = Add(x, s) }")),
              HasSubstr("a tensor of strings"));
}

TEST(Refusals, WithoutSizesSpareAModelThatOneBranchCanServe) {
  EXPECT_EQ(early_refusal(branching("Relu", "Second", "Not")), "accepted");
  EXPECT_THAT(early_refusal(branching("First", "Second", "Not")), HasSubstr("2 nodes are refused"));
  EXPECT_THAT(early_refusal(branching("Relu", "Second", "Custom")), HasSubstr("If_1/Second_0"));
}

constexpr std::string_view kFunctionHeader = R"(<domain: "local", opset_import: ["" : 17, "local" : 1]>)";

TEST(Functions, TakeAttributesAndOptionalInputs) {
  const ModelFile file(fmt::format(R"((float[2] x) => (float y) <float top = {{1}}> {{
    t = local.Leaky<slope = 0.5>(x)
    y = local.Leaky<slope = 0.25>(t, top)
  }}
  {} Leaky<slope>(a, low) => (r) {{ t = LeakyRelu<alpha: float = @slope>(a) r = Clip(t, , low) }})",
                                   kFunctionHeader));
  EXPECT_THAT(file.run({{-8, 3}}), ElementsAre(-1, 1));
  EXPECT_THAT(file.import().commands.front().sources, ElementsAre("Leaky_0/LeakyRelu_0"));
}

TEST(Functions, AreSearchedForRefusalsEvenBehindARefusedNode) {
  const ModelFile file(
      fmt::format("(float[1] x) => (float y) {{ t = First(x) y = local.F(t) }} "
                  "{} F(a) => (r) {{ r = Second(a) }}",
                  kFunctionHeader));
  EXPECT_THAT(file.refusal(), AllOf(HasSubstr("First_0"), HasSubstr("F_1/Second_0")));
}

TEST(Opsets, MayBeImportedTwiceIfTheLastIsTheHighest) {
  // Before opset 13, Softmax spans the trailing axes.
  const std::string_view text = "(float[1,2,2] x) => (float y) { y = Softmax<axis = 1>(x) }";
  EXPECT_THAT(ModelFile(text, 9, "opset_import { version: 13 }").run({{0, 0, 0, 0}}), std::vector(4, 0.5));
  EXPECT_THAT(ModelFile(text, 13, "opset_import { version: 9 }").refusal(),
              HasSubstr("both opset 13 and opset 9"));
}

/// A protobuf field that holds fewer than 128 bytes. It can spell fields that the ONNX library does not know.
std::string field(int number, const std::string& payload) {
  const int tag = number * 8 + 2;
  const std::string key = tag < 128
                              ? std::string(1, static_cast<char>(tag))
                              : std::string{static_cast<char>(tag % 128 + 128), static_cast<char>(tag / 128)};
  return key + static_cast<char>(payload.size()) + payload;
}

TEST(Functions, AreToldApartByOverloadAndHaveDefaults) {
  const std::string float_type = "\xa0\x01\x01";
  const std::string half = std::string("\x15\x00\x00\x00\x3f", 5);
  const auto function = [&](const std::string& overload, const std::string& node) {
    return field(25, field(1, "F") + field(10, "local") + field(13, overload) + field(4, "a") +
                         field(5, "r") + field(7, field(1, "a") + field(2, "r") + node) +
                         field(11, field(1, "slope") + half + float_type));
  };
  const std::string leaky =
      field(4, "LeakyRelu") + field(5, field(1, "alpha") + field(21, "slope") + float_type);
  const std::string call =
      field(1, "t") + field(2, "y") + field(4, "F") + field(7, "local") + field(8, "second");

  const ModelFile file("(float[1] x) => (float y) { t = Neg(x) }");
  write_file(file.path(), std::string(map_file(file.path()).text()) + field(7, field(1, call)) +
                              function("first", field(4, "Abs")) + function("second", leaky));
  EXPECT_THAT(file.run({{4}}), ElementsAre(-2));
}

TEST(Limits, StopRecursionAndExponentialCalls) {
  const std::string main = "(float[1] x) => (float y) { y = local.F0(x) }";
  EXPECT_THAT(
      ModelFile(main + fmt::format("{} F0(a) => (r) {{ r = local.F0(a) }}", kFunctionHeader)).refusal(),
      HasSubstr("nest deeper"));
  std::string text = main + fmt::format("{} F40(a) => (r) {{ r = Identity(a) }}", kFunctionHeader);
  for (int level = 0; level < 40; ++level) {
    text += fmt::format("{0} F{1}(a) => (r) {{ t = local.F{2}(a) r = local.F{2}(t) }}", kFunctionHeader,
                        level, level + 1);
  }
  EXPECT_THAT(ModelFile(text).refusal(), HasSubstr("nodes of functions and branches"));
}

TEST(Limits, StopHugeTablesAndHugeShapeArithmetic) {
  const std::string start = "(float[1] x) => (float y) <int64 one = {1}, int64[1] huge = {100000000000}> ";
  EXPECT_THAT(ModelFile(start + "{ y = Range(one, huge, one) }").refusal(), HasSubstr("it needs a table of"));
  EXPECT_THAT(ModelFile(start + "{ a = Expand(one, huge) s = ReduceMax(a) y = Reshape(x, s) }").refusal(),
              HasSubstr("more than the limit"));
}

TEST(Files, ThatAreNotModelsSaySo) {
  const ModelFile file(kSymbolic);
  const std::string whole(map_file(file.path()).text());
  write_file(file.path(), whole.substr(0, whole.size() / 2));
  EXPECT_THAT(file.refusal(), HasSubstr("cut short or damaged"));
  write_file(file.path(), "");
  EXPECT_THAT(file.refusal(), HasSubstr("the file is empty"));
}

ModelFile with_weights(const std::string& fields) {
  return ModelFile("(float[2] x) => (float y) { y = Mul(x, w) }", 17,
                   fmt::format(R"(graph {{ initializer {{ name: "w" data_type: 1 {} }} }})", fields));
}

ModelFile with_external_weights(const std::string& location, const std::string& offset = "0") {
  return with_weights(
      fmt::format(R"(dims: 2 data_location: EXTERNAL external_data {{ key: "location" value: "{}" }}
                                     external_data {{ key: "offset" value: "{}" }})",
                  location, offset));
}

const std::string kTwoAndHalf("\x00\x00\x00\x40\x00\x00\x00\x3f", 8);

TEST(Tensors, MustHoldWhatTheirShapesSay) {
  EXPECT_THAT(with_weights("dims: 2 float_data: 1").refusal(), HasSubstr(R"("w": f32[2] needs 2 numbers)"));
  EXPECT_THAT(with_weights(R"(dims: 2 raw_data: "abcd")").refusal(), HasSubstr("needs 8 bytes"));
  EXPECT_THAT(with_weights("dims: -2").refusal(), HasSubstr("negative size"));
}

TEST(Initializers, MayBeRepeatedIfTheyAreTheSame) {
  const std::string first = R"(dims: 1 float_data: 2 } initializer { name: "w" data_type: 1 dims: 1 )";
  EXPECT_THAT(with_weights(first + "float_data: 2").run({{1, 3}}), ElementsAre(2, 6));
  EXPECT_THAT(with_weights(first + "float_data: 3").refusal(), HasSubstr("two different initializers"));
}

/// The values 5 and 7, at the given indices.
std::string sparse_tensor(std::string_view indices, std::string_view shape = "[2, 2]") {
  return fmt::format(R"({{ values {{ name: "w" data_type: 1 dims: 2 float_data: [5, 7] }}
                           indices {{ data_type: 7 {} }} dims: {} }})",
                     indices, shape);
}

ModelFile with_sparse_weights(const std::string& tensor) {
  return ModelFile("() => (float y) { y = Identity(w) }", 17, "graph { sparse_initializer " + tensor + "}");
}

TEST(SparseTensors, TakeFlatPositionsOrCoordinates) {
  const std::string flat = sparse_tensor("dims: 2 int64_data: [1, 2]");
  EXPECT_THAT(with_sparse_weights(flat).run({}), ElementsAre(0, 5, 7, 0));
  EXPECT_THAT(with_sparse_weights(sparse_tensor("dims: [2, 2] int64_data: [0, 1, 1, 1]")).run({}),
              ElementsAre(0, 5, 0, 7));
  const ModelFile constant("() => (float y) { y = Identity(w) }", 17,
                           R"(graph { node { op_type: "Constant" output: "w" attribute {
                              name: "sparse_value" type: SPARSE_TENSOR sparse_tensor )" +
                               flat + "}}}");
  EXPECT_THAT(constant.run({}), ElementsAre(0, 5, 7, 0));
}

TEST(SparseTensors, ThatAreDamagedOrHugeAreNamed) {
  const auto refusal = [](std::string_view indices, std::string_view shape = "[2, 2]") {
    return with_sparse_weights(sparse_tensor(indices, shape)).refusal();
  };
  EXPECT_THAT(refusal("dims: [2, 2] int64_data: [0, 2, 1, 1]"), HasSubstr(R"("w": index 2 is out of range)"));
  EXPECT_THAT(refusal("dims: 2 int64_data: [1, 1]"), HasSubstr("two values for element 1"));
  EXPECT_THAT(refusal("dims: 1 int64_data: 1"), HasSubstr("cannot have indices of type i64[1]"));
  EXPECT_THAT(refusal("dims: 2 int64_data: [1, 2]", "[100000, 100000]"), HasSubstr("over the limit"));
}

TEST(ExternalData, IsReadAtAnyOffset) {
  for (const size_t offset : {0, 3, 4096}) {
    const ModelFile file = with_external_weights("./w.bin", std::to_string(offset));
    write_file(file.folder() + "/w.bin", std::string(offset, 'x') + kTwoAndHalf);
    EXPECT_THAT(file.run({{1, 1}}), ElementsAre(2, 0.5));
  }
}

TEST(ExternalData, OfLengthZeroIsAsLongAsItsTypeNeeds) {
  const auto of_length_zero = [](int size) {
    return ModelFile("() => (float y) { y = Identity(w) }", 17,
                     fmt::format(R"(graph {{ initializer {{
      name: "w" data_type: 1 dims: {} data_location: EXTERNAL
      external_data {{ key: "location" value: "w.bin" }} external_data {{ key: "length" value: "0" }} }} }})",
                                 size));
  };
  const ModelFile pair = of_length_zero(2);
  write_file(pair.folder() + "/w.bin", kTwoAndHalf);
  EXPECT_THAT(pair.run({}), ElementsAre(2, 0.5));
  const ModelFile empty = of_length_zero(0);
  write_file(empty.folder() + "/w.bin", "");
  EXPECT_THAT(empty.run({}), testing::IsEmpty());
}

TEST(ExternalData, ThatIsMissingOrShortIsNamed) {
  const ModelFile file = with_external_weights("w.bin", "4");
  EXPECT_THAT(file.refusal(), AllOf(HasSubstr("w.bin"), HasSubstr("No such file")));
  write_file(file.folder() + "/w.bin", kTwoAndHalf);
  EXPECT_THAT(file.refusal(), HasSubstr("which has only 8"));
  const ModelFile negative = with_external_weights("w.bin", "-4");
  write_file(negative.folder() + "/w.bin", kTwoAndHalf);
  EXPECT_THAT(negative.refusal(), HasSubstr("is not a count of bytes"));
}

TEST(ExternalData, StaysInsideTheModelsFolder) {
  const ModelFile neighbour(kSymbolic);
  const std::filesystem::path outside = neighbour.folder() + "/w.bin";
  write_file(outside, kTwoAndHalf);
  const auto is_outside = HasSubstr("lies outside the model's folder");
  EXPECT_THAT(with_external_weights(outside).refusal(), is_outside);
  EXPECT_THAT(with_external_weights(".." / outside.parent_path().filename() / "w.bin").refusal(), is_outside);
  const ModelFile linked = with_external_weights("w.bin");
  std::filesystem::create_symlink(outside, linked.folder() + "/w.bin");
  EXPECT_THAT(linked.refusal(), is_outside);
}

TEST(ExternalData, FollowsTheLinksOfADownloadCache) {
  const ModelFile blobs = with_external_weights("w.bin");
  write_file(blobs.folder() + "/0f3a", kTwoAndHalf);
  const ModelFile snapshot(kSymbolic);
  std::filesystem::remove(snapshot.path());
  std::filesystem::create_symlink(blobs.path(), snapshot.path());
  std::filesystem::create_symlink(blobs.folder() + "/0f3a", snapshot.folder() + "/w.bin");
  EXPECT_THAT(snapshot.run({{1, 1}}), ElementsAre(2, 0.5));
}

}  // namespace
}  // namespace fg
