#include "cli.h"

#include <set>

#include "model_file.h"

namespace fg::test {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_F(Cli, AGraphBuiltByFlatcBecomesPluginsThatFlatcReads) {
  ASSERT_EQ(shell("./flatc --binary schema/graph.fbs examples/commands.json && mv commands.fb in.fb").status,
            0);
  EXPECT_THAT(succeed("in.fb -o out.fb"), AllOf(HasSubstr("commands"), HasSubstr("memory traffic")));

  ASSERT_EQ(shell("./flatc --json --strict-json schema/graph.fbs -- in.fb out.fb").status, 0);
  const auto count_of = [](const std::string& path, const std::string& op) {
    const Json commands = Json::parse(contents(path))["graphs"][0]["commands"];
    return std::count_if(commands.begin(), commands.end(),
                         [&](const Json& one) { return one["op_type"] == op; });
  };
  EXPECT_EQ(count_of("in.json", "Plugin"), 0);
  EXPECT_EQ(count_of("out.json", "Plugin"), kernels("out.fb").size());
  for (const char* op : {"Elementwise", "Matmul", "Conv"}) {
    EXPECT_GT(count_of("in.json", op), 0) << op;
    EXPECT_EQ(count_of("out.json", op), 0) << op;
  }
  EXPECT_LT(kernels("out.fb").size(), kernels("in.fb --no-fuse").size());
  EXPECT_THAT(succeed("check out.fb --against in.fb"), HasSubstr("\npassed"));
}

// These files never change: each stands for all that were written in its version of the format.
TEST_F(Cli, AFileOfEachReleasedFormatGivesTheSameOutputs) {
  for (const auto& [version, outputs] :
       {std::pair("version1", 4), std::pair("version1_narrow", 2), std::pair("version2", 2)}) {
    std::filesystem::create_directory_symlink(std::string(SOURCE_DIR "/tests/cli/released/") + version,
                                              version);
    const Result result = shell(fmt::format(
        "./fuse-graph run {0}/model.fb --input {0}/input_0.npy {0}/input_1.npy --output-dir {0}.out",
        version));
    ASSERT_EQ(result.status, 0) << result.err;
    for (int output = 0; output < outputs; ++output) {
      expect_close(fmt::format("{}.out/output_{}.npy", version, output),
                   fmt::format("{}/output_{}.npy", version, output));
    }
  }
}

TEST_F(Cli, AFileThatAsksForTerabytesIsRefused) {
  write_file("sum.txt",
             "input x: f32[1000,1], y: f32[1000]  output reduce_sum(mul(broadcast(x, [1000000,1000,1]), y), "
             "[0,1,2])");
  write_file("large.txt", "input x: f32[1]  output add(x, exp(broadcast(f32[2]{1,2}, [500000000000,2])))");
  write_file("outer.txt", "output matmul(f32[1000000,1]{1}, f32[1,1000000]{1})");
  for (const char* arguments :
       {"check sum.txt", "bench large.txt", "run outer.txt --reference --output-dir out"}) {
    const Result result = shell(fmt::format("ulimit -v 4194304; ./fuse-graph {} --threads 1", arguments));
    EXPECT_EQ(result.status, 1) << arguments;
    EXPECT_THAT(result.err, AllOf(HasSubstr("not enough memory"), HasSubstr("000000000 bytes"))) << arguments;
  }
}

TEST_F(Cli, AnArenaThatDoesNotFitIsRefusedWithItsSize) {
  write_file("outer.txt", "input x: f32[100000,1], y: f32[100000]  output reduce_sum(mul(x, y), [0,1])");
  const Result result = shell("ulimit -v 4194304; ./fuse-graph bench outer.txt --no-fuse --threads 1");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr(R"("outer.txt": not enough memory for 40.0 GB of values)"));
}

TEST_F(Cli, AnOnnxModelGivesTheSameBitsByEveryRoute) {
  const Json input = Json::parse(succeed("dump examples/digits.onnx --format json"))["inputs"][0];
  engine::write_npy("image.npy", tensor("f32" + input["shape"].dump() + " random(1)"));
  succeed("examples/digits.onnx -o direct.fb");
  succeed("import examples/digits.onnx -o twice.fb");
  succeed("twice.fb -o twice.fb");

  succeed("run examples/digits.onnx --input image.npy --output-dir want --reference");
  succeed("run examples/digits.onnx --input image.npy --output-dir onnx");
  succeed("run direct.fb --input image.npy --output-dir direct --threads 1");
  succeed("run twice.fb --input " + input["name"].get<std::string>() +
          "=image.npy --output-dir new/folder --threads 3");
  expect_close("onnx/output_0.npy", "want/output_0.npy");
  EXPECT_EQ(contents("direct/output_0.npy"), contents("onnx/output_0.npy"));
  EXPECT_EQ(contents("new/folder/output_0.npy"), contents("onnx/output_0.npy"));
  EXPECT_THAT(succeed("check direct.fb --against examples/digits.onnx"), HasSubstr("\npassed"));
}

TEST_F(Cli, AnInputThatDecidesAShapeStaysOpenOrIsFrozenFromItsFile) {
  std::filesystem::copy(ONNX_TEST_DATA "/node/test_reshape_reduced_dims/model.onnx", ".");
  std::filesystem::copy(ONNX_TEST_DATA "/node/test_reshape_reduced_dims/test_data_set_0", ".");
  EXPECT_THAT(shell("./fuse-graph model.onnx -o open.fb").err,
              AllOf(HasSubstr("warning"), HasSubstr("--const")));
  succeed("run open.fb --input input_0.pb input_1.pb --output-dir open");
  expect_close("open/output_0.npy", "output_0.pb");
  succeed("run model.onnx --input input_0.pb input_1.pb --output-dir given");
  succeed("model.onnx -o out.fb --const shape=input_1.pb");
  succeed("run out.fb --input input_0.pb --output-dir frozen");
  expect_close("given/output_0.npy", "output_0.pb");
  expect_close("frozen/output_0.npy", "output_0.pb");
  succeed("check out.fb --against model.onnx --const shape=input_1.pb");
  succeed("check model.onnx --against out.fb --input input_0.pb input_1.pb");
}

TEST_F(Cli, AListOfSizesMakesGraphsThatShareTheirWeights) {
  const ModelFile file("(float[batch,length,256] x, float[256,200] w) => (float y) { y = MatMul(x, w) }");
  engine::write_npy("w.npy", tensor("f32[256,200] random(1)"));
  engine::write_npy("x.npy", tensor("f32[2,40,256] random(2)"));
  const std::string model = file.path() + " --const w=w.npy --dim batch=1,2 --dim length=";
  for (const std::string command : {"optimize ", "import "}) {
    succeed(command + model + "3,40,100 -o out.fb");
    EXPECT_LT(std::filesystem::file_size("out.fb"), 1.2 * std::filesystem::file_size("w.npy")) << command;
    succeed("run out.fb --input x.npy --output-dir saved");
    succeed("run " + model + "3,40 --input x.npy --output-dir direct --reference");
    expect_close("saved/output_0.npy", "direct/output_0.npy");
  }
  succeed("check out.fb --input x.npy --against " + model + "3,40,100");
  EXPECT_THAT(succeed(model + "3,41 -o out.fb"), HasSubstr(R"(for "x" [2,41,256])"));
  expect_refusal("run out.fb --input x.npy --output-dir saved", 1,
                 R"(or "x" [2,41,256], but is given "x" [2,40,256])");
  expect_refusal("dump " + model + "3,41 --input x.npy", 1, R"("length" must be 3 or 41, but is 40)");
  expect_refusal("export out.fb -o out.c", 1, "graphs for 4 shapes");
  expect_refusal("dump " + model + "3,", 2, "NAME=N[,N...]");
  expect_refusal("dump " + model + "$(seq -s, 33)", 1, "more than 64 graphs");
}

TEST_F(Cli, OutputsCutsAModel) {
  succeed("examples/digits.onnx -o cut.fb --outputs /Relu_output_0 /ReduceMean_output_0");
  const Json outputs = Json::parse(succeed("dump cut.fb --format json"))["outputs"];
  ASSERT_EQ(outputs.size(), 2);
  EXPECT_EQ(outputs[0]["name"], "/Relu_output_0");
  succeed("check cut.fb --against examples/digits.onnx --outputs /Relu_output_0 /ReduceMean_output_0");
  expect_refusal("check cut.fb --against examples/digits.onnx", 1, "it has 1 output");
}

TEST_F(Cli, RunWritesOutputsInOrderShapeAndType) {
  write_file("g.txt", "input a: f32[2], n: i32[]; output less(a, 2), mul(n, n), add(a, cast(n, f32))");
  engine::write_npy("a.npy", tensor("f64[2]{1, 2}"));
  engine::write_npy("n.npy", tensor("i64{3}"));
  for (const std::string options : {"", "--reference", "--no-fuse", "--cpu avx2"}) {
    std::filesystem::remove_all("out");
    succeed("run g.txt --input n=n.npy a.npy --output-dir out " + options);
    EXPECT_EQ(to_string(engine::read_tensor("out/output_0.npy").type()), "bool[2]");
    EXPECT_EQ(to_string(engine::read_tensor("out/output_1.npy").type()), "i32[]");
    EXPECT_THAT(engine::read_tensor("out/output_0.npy").to_integers(), ElementsAre(1, 0));
    EXPECT_THAT(engine::read_tensor("out/output_1.npy").to_integers(), ElementsAre(9));
    EXPECT_THAT(engine::read_tensor("out/output_2.npy").to_doubles(), ElementsAre(4, 5));
  }
}

TEST_F(Cli, AFileMadeForAnotherCpuRunsHere) {
  succeed("dense.txt -o wide.fb --cpu avx512");
  EXPECT_THAT(succeed("check wide.fb --against dense.txt --cpu avx2"), HasSubstr("\npassed"));
}

TEST_F(Cli, DumpListsEachStepWithItsSourceNodes) {
  const Json steps = kernels("dense.txt");
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0]["nodes"], Json::array({"dense", "relu"}));
  EXPECT_EQ(steps[0]["kind"], "matmul");
  EXPECT_EQ(steps[0]["libxsmm"], false);
  write_file("deep.txt", "input x: f32[8,300]  output matmul(x, f32[300,64] random(1))");
  EXPECT_EQ(kernels("deep.txt")[0]["libxsmm"], true);
  EXPECT_EQ(kernels("dense.txt --no-fuse").size(), 2);
  EXPECT_THAT(succeed("dump dense.txt"), AllOf(HasSubstr(R"("dense", "relu")"), HasSubstr("f32[5,9]")));
}

TEST_F(Cli, ABf16FileRunsOnACpuWithoutBf16AndOneLineSaysSo) {
  write_file("deep.txt",
             "input x: f32[5,64]  output tanh(matmul(matmul(x, f32[64,32] random(1)), f32[32,9]{0.01}))");
  succeed("deep.txt -o narrow.fb --precision bf16 --cpu znver4");
  EXPECT_EQ(kernels("narrow.fb")[0]["gemm_dtypes"], Json::array({"bf16"}));
  const Result result = shell("./fuse-graph check narrow.fb --against deep.txt --cpu avx2");
  EXPECT_EQ(result.status, 0) << result.out;
  EXPECT_THAT(result.err, HasSubstr("bf16 products are widened to float32"));
  EXPECT_EQ(occurrences(result.err, "\n"), 1);

  succeed("deep.txt -o wide.fb");
  expect_refusal("bench wide.fb --precision bf16", 1, "fused already, in float32");
  expect_refusal("bench deep.txt --precision f16", 2, "--precision");
}

TEST_F(Cli, DumpShowsOneFunctionForEachDistinctKernel) {
  write_file("layers.txt", R"(input x: f32[8,16]
                              a = tanh(matmul(x, f32[16,16] random(1)))
                              b = tanh(matmul(a, f32[16,16] random(2)))
                              output exp(matmul(b, f32[16,16] random(3))))");
  const Json steps = kernels("layers.txt --no-fuse");
  std::set<std::string> names;
  for (const Json& step : steps) names.insert(step["name"]);
  EXPECT_EQ(steps.size(), 6);
  EXPECT_EQ(names.size(), 3);
  EXPECT_THAT(succeed("dump dense.txt --format kernel"), HasSubstr("matmul kernel"));
  const std::string ir = succeed("dump layers.txt --no-fuse --format llvm");
  EXPECT_EQ(occurrences(ir, "\ndefine "), 3);
  for (const std::string& name : names) EXPECT_THAT(ir, HasSubstr("@" + name + "("));
  EXPECT_THAT(succeed("dump layers.txt --format asm --cpu skylake-avx512"), HasSubstr("zmm"));
  EXPECT_THAT(succeed("dump layers.txt --format asm --cpu avx2"),
              AllOf(HasSubstr("ymm"), Not(HasSubstr("zmm"))));
}

TEST_F(Cli, NamesStayText) {
  write_file("names.txt", R"(input x: f32[4] as "\x1b[2J"
                             y = exp(x) from "a\"];\\N&lt;\n\xff\x1b"
                             output y)");
  EXPECT_EQ(kernels("names.txt")[0]["nodes"][0], "a\"];\\N&lt;\n\xef\xbf\xbd\x1b");
  EXPECT_THAT(succeed("dump names.txt --format dot"), HasSubstr(R"(a\\\"];\\\\N&amp;lt;\\n\\xff\\x1b")"));
  for (const std::string command :
       {"dump", "dump --format dot", "dump --format llvm", "check", "bench --profile --runs 1"}) {
    EXPECT_THAT(succeed(command + " names.txt"), Not(HasSubstr("\x1b"))) << command;
  }
}

TEST_F(Cli, ExplainGivesTheReasonsThatTheFileKeeps) {
  succeed("examples/digits.onnx -o out.fb");
  const Json boundaries = Json::parse(succeed("explain out.fb --json"))["boundaries"];
  ASSERT_THAT(boundaries, Not(IsEmpty()));
  EXPECT_EQ(boundaries, Json::parse(succeed("explain examples/digits.onnx --json"))["boundaries"]);
  for (const Json& boundary : boundaries) EXPECT_NE(boundary["code"], "not-considered");
  const Json& largest = boundaries[0];
  EXPECT_THAT(succeed("explain out.fb " + largest["from"]["nodes"][0].dump() + " " +
                      largest["to"]["nodes"][0].dump()),
              HasSubstr(largest["reason"].get<std::string>()));
}

TEST_F(Cli, ExplainTellsWhetherTwoNodesShareAKernel) {
  EXPECT_THAT(succeed("explain dense.txt dense relu"), HasSubstr("share a kernel"));
  const Json apart = Json::parse(succeed("explain dense.txt dense relu --no-fuse --json"))["boundaries"];
  ASSERT_EQ(apart.size(), 1);
  EXPECT_EQ(apart[0]["bytes"], 5 * 9 * 4);
  EXPECT_EQ(apart[0]["from"]["nodes"], Json::array({"dense"}));
  EXPECT_EQ(apart[0]["to"]["nodes"], Json::array({"relu"}));
}

TEST_F(Cli, BenchReportsItsFigures) {
  const Json report = Json::parse(succeed("bench dense.txt --no-fuse --runs 7 --threads 3 --profile --json"));
  EXPECT_EQ(report["runs"], 7);
  EXPECT_EQ(report["threads"], 3);
  EXPECT_GT(report["min_ms"], 0);
  EXPECT_GE(report["median_ms"], report["min_ms"]);
  EXPECT_GT(report["load_ms"], 0);
  ASSERT_EQ(report["kernels"].size(), 2);
  EXPECT_GT(report["kernels"][0]["gflop_per_s"], 0);
  EXPECT_NEAR(report["kernels"][0]["share"].get<double>() + report["kernels"][1]["share"].get<double>(), 1,
              1e-9);
}

TEST_F(Cli, ATunedFileIsStillRight) {
  write_file(
      "wide.txt",
      "input x: f32[96,64]  y = matmul(x, f32[64,160] random(1))  output sub(y, reduce_max(y, [1])), x");
  succeed("wide.txt --tune -o tuned.fb");
  EXPECT_THAT(succeed("check tuned.fb --against wide.txt"), HasSubstr("passed"));
}

TEST_F(Cli, PrintAfterGoesToStandardError) {
  const Result result = shell("./fuse-graph dump dense.txt --format json --print-after fuse");
  EXPECT_THAT(result.err, AllOf(HasSubstr("# after fuse"), HasSubstr("plugin")));
  EXPECT_TRUE(Json::accept(result.out));
}

TEST_F(Cli, ADifferenceHasStatus3) {
  write_file("other.txt", "input x: f32[5,7]; output f32[5,9]{1}");
  const Result result = shell("./fuse-graph check dense.txt --against other.txt");
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.out, AllOf(HasSubstr("elements differ"), HasSubstr("FAILED")));
}

TEST_F(Cli, CheckCoversEveryGraphOfAFile) {
  const std::string first = "graph { input x: f32[2]  output exp(x) }";
  write_file("right.txt", first + "graph { input x: f32[3]  output exp(x) }");
  write_file("wrong.txt", first + "graph { input x: f32[3]  output neg(x) }");
  EXPECT_EQ(occurrences(succeed("check right.txt"), "\npassed"), 2);
  const Result result = shell("./fuse-graph check wrong.txt --against right.txt");
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.out, AllOf(HasSubstr("passed\nfor \"x\" [3]\n"), HasSubstr("FAILED")));
  succeed("check wrong.txt --against right.txt --shape x=2");
}

TEST_F(Cli, WrongUsageHasStatus2) {
  expect_refusal("", 2, "Usage");
  expect_refusal("dense.txt", 2, "--output");
  expect_refusal("run dense.txt", 2, "--output-dir");
  expect_refusal("dump dense.txt --format png", 2, "png");
  expect_refusal("dump dense.txt --shape x=5x", 2, "NAME=1x3x224x224");
  expect_refusal("dump dense.txt --dim n=-1", 2, "NAME=N");
  expect_refusal("dump dense.txt --dim n=1 --dim n=2", 2, "twice");
  expect_refusal("dump dense.txt --const x.npy", 2, "NAME=FILE");
  expect_refusal("dump dense.txt --disable-pass magic", 2, "fuse");
  expect_refusal("bench dense.txt --threads 0", 2, "--threads");
  expect_refusal("bench dense.txt --runs 0", 2, "--runs");
  expect_refusal("explain dense.txt a b c", 2, "c");
  EXPECT_THAT(succeed("--help"), HasSubstr("explain"));
  EXPECT_THAT(succeed("run --help"), HasSubstr("--output-dir"));
  EXPECT_THAT(succeed("--version"), HasSubstr("fuse-graph 0."));
}

TEST_F(Cli, BadInputHasStatus1AndNamesTheCause) {
  write_file("empty.onnx", "");
  write_file("lookup.txt", R"(input i: i64[1]; y = gather(f32[3]{1, 2, 3}, i) from "lookup"; output y)");
  engine::write_npy("i.npy", tensor("i64[1]{3}"));
  expect_refusal("dump absent.fb", 1, "absent.fb");
  expect_refusal("dump empty.onnx", 1, "empty.onnx");
  expect_refusal("dump model.mnn", 1, "model.mnn");
  expect_refusal("dump dense.txt --cpu sandybridge", 1, "AVX2");
  expect_refusal("explain dense.txt typo", 1, "typo");
  expect_refusal("run dense.txt --output-dir out", 1, R"("x" f32[5,7])");
  expect_refusal("run dense.txt --input i.npy --output-dir out", 1, "holds i64");
  expect_refusal("run dense.txt --input x.npy --output-dir x.npy/out", 1, "x.npy/out");
  expect_refusal("run lookup.txt --input i.npy --output-dir out", 1, R"("lookup.txt": gather from "lookup")");
  expect_refusal("dense.txt -o absent/out.fb", 1, "absent/out.fb");
  expect_refusal("dump dense.txt >/dev/full", 1, "standard output");
}

TEST_F(Cli, AMistakenFileIsNamedWhateverItsExtension) {
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n";
  for (const std::string name : {"model.fb", "model.onnx", "model.mnn"}) {
    write_file(name, pointer);
    expect_refusal("dump " + name, 1, "git lfs pull");
    write_file(name, "PK\x03\x04model/data.pkl");
    expect_refusal("dump " + name, 1, "PyTorch checkpoint");
  }
  for (const std::string name : {"input.npy", "input.pb"}) {
    write_file(name, pointer);
    expect_refusal("check dense.txt --input " + name, 1, "git lfs pull");
  }
  std::filesystem::copy("examples/digits.onnx", "digits.bin");
  expect_refusal("dump digits.bin", 1, "must end in .onnx");
}

TEST_F(Cli, AFailedRunLeavesTheEarlierOutputWhole) {
  succeed("dense.txt -o out.fb");
  const std::string earlier = contents("out.fb");
  write_file("broken.txt", "input x: f32[2]; output add(x, y)");
  expect_refusal("broken.txt -o out.fb", 1, "broken.txt");
  EXPECT_EQ(contents("out.fb"), earlier);
}

TEST_F(Cli, AGraphIsNeverWrittenUnderTheNameOfAnotherFormat) {
  std::filesystem::copy("examples/digits.onnx", "model.onnx");
  expect_refusal("model.onnx -o model.onnx", 1, "ends in .fb");
  expect_refusal("import dense.txt -o model.onnx", 1, "ends in .fb");
  EXPECT_EQ(contents("model.onnx"), contents("examples/digits.onnx"));
  expect_refusal("dense.txt -o model.MNN", 1, "ends in .fb");
  expect_refusal("dense.txt -o libmodel.so", 1, "export");
}

TEST_F(Cli, AClosedPipeEndsQuietly) {
  std::string graph = "input x: f32[4]; y0 = neg(x)\n";
  for (int link = 1; link <= 1000; ++link) graph += fmt::format("y{} = exp(y{})\n", link, link - 1);
  write_file("long.txt", graph + "output y1000");
  EXPECT_THAT(shell("./fuse-graph dump long.txt --no-fuse | head -c 1").err, IsEmpty());
}

}  // namespace
}  // namespace fg::test
