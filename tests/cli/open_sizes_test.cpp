// The commands, on a model that leaves its sizes open.
#include "cli.h"
#include "model_file.h"

namespace fg::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class OpenSizes : public Cli {
 protected:
  void SetUp() override {
    Cli::SetUp();
    std::filesystem::copy_file(model_.path(), "model.onnx");
  }

 private:
  ModelFile model_{R"((float[rows, columns] x) => (float[rows, rows] y) {
    weights = Softmax<axis = 1>(x)
    columns = Transpose(x)
    y = MatMul(weights, columns)
  })"};
};

TEST_F(OpenSizes, OneFileServesEveryCommandWithItsSourceGone) {
  succeed("run model.onnx --input x.npy --reference --output-dir want");
  EXPECT_THAT(succeed("model.onnx -o model.fb"), HasSubstr("or smaller"));
  std::filesystem::remove("model.onnx");
  succeed("run model.fb --input x.npy --output-dir got");
  expect_close("got/output_0.npy", "want/output_0.npy");
  EXPECT_THAT(succeed("check model.fb"), HasSubstr("passed"));
  EXPECT_THAT(succeed("check model.fb --dim rows=20 --dim columns=3"),
              AllOf(HasSubstr("[20,3]"), HasSubstr("passed")));
  EXPECT_THAT(succeed("bench model.fb --shape x=3x2000 --runs 1"), HasSubstr("median"));
  EXPECT_THAT(succeed("dump model.fb --format kernel"), HasSubstr("while"));
  EXPECT_THAT(succeed("explain model.fb"), HasSubstr("kernel"));
}

TEST_F(OpenSizes, GivingAllTheSizesOfAnOpenFileMakesAFixedOne) {
  succeed("model.onnx --dim rows=2..9 --dim columns=2..9 -o open.fb");
  succeed("open.fb --dim rows=4 --dim columns=7 -o fixed.fb");
  expect_refusal("run fixed.fb --input x.npy --output-dir out", 1, "[4,7]");
  expect_refusal("open.fb --dim rows=4 -o half.fb", 1, "give all of its sizes or none");
}

TEST_F(OpenSizes, ARangeMustRiseAndNameAnOpenDimension) {
  expect_refusal("model.onnx --dim rows=9..2 -o model.fb", 1, "must rise");
  expect_refusal("model.onnx --dim depth=1..2 -o model.fb", 1, "no open dimension");
  expect_refusal("model.onnx --dim rows=1.. -o model.fb", 2, "LO..HI");
}

constexpr const char* kHost = R"(
#include <math.h>
#include <stdio.h>
#include "net.h"
int main(void) {
  net_model* model;
  if (net_open(2, &model)) return 1;
  static float x[NET_INPUT_0_ELEMENTS], y[NET_OUTPUT_0_ELEMENTS];
  const void* inputs[] = {x};
  void* outputs[] = {y};
  for (int64_t rows = 21; rows > 0; --rows) {
    const int64_t shape[] = {rows, 2 * rows + 1};
    int64_t result[2];
    const int64_t* shapes[] = {shape};
    int64_t* results[] = {result};
    for (int64_t index = 0; index < rows * shape[1] && rows < 21; ++index) x[index] = (float)(index / shape[1]);
    const char* error = net_run_sized(model, shapes, inputs, outputs, NULL, 0);
    if (error) {
      puts(error);
      continue;
    }
    if (net_output_shapes(shapes, results) || result[0] != rows || result[1] != rows) return 2;
    for (int64_t index = 0; index < rows * rows; ++index) {
      if (!(fabsf(y[index] - (float)(index % rows)) < 1e-4f)) return 3;
    }
  }
  net_close(model);
  return 0;
})";

TEST_F(OpenSizes, ExportedCodeTakesItsRangesAndRefusesOthersByName) {
  expect_refusal("export model.onnx --dim rows=2..20 -o libnet.so", 1, R"(--dim "columns"=LO..HI)");
  write_file("host.c", kHost);
  for (const auto& [file, link] : {std::pair("libnet.so", "-L. -lnet"), std::pair("net.c", "net.c")}) {
    succeed(fmt::format("export model.onnx --dim rows=2..20 --dim columns=1..50 -o {}", file));
    const Result result = shell(fmt::format(
        "cc -std=c99 -Wall -Wextra -Werror host.c {} -lm -o host && LD_LIBRARY_PATH=. ./host", link));
    EXPECT_EQ(result.status, 0) << result.err;
    const std::string refusal = "the size \"rows\", which is axis 0 of input \"x\", must be from 2 to 20\n";
    EXPECT_EQ(result.out, refusal + refusal);
  }
}

}  // namespace
}  // namespace fg::test
