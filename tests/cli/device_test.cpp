// --device, and the OpenCL kernels that dump prints.
#include "cli.h"

namespace fg::test {
namespace {

using testing::HasSubstr;

TEST_F(Cli, AFileMadeForTheCpuRunsAndIsCheckedOnADevice) {
  succeed("examples/digits.onnx -o digits.fb");
  EXPECT_THAT(succeed("check digits.fb --against examples/digits.onnx --device opencl"), HasSubstr("passed"));
  succeed("run dense.txt --input x.npy --output-dir got --device opencl:0");
  succeed("run dense.txt --input x.npy --output-dir want --reference");
  expect_close("got/output_0.npy", "want/output_0.npy");
}

TEST_F(Cli, BenchNamesTheDeviceAndTimesItsKernels) {
  const auto report =
      nlohmann::json::parse(succeed("bench dense.txt --device opencl --runs 3 --profile --json"));
  EXPECT_FALSE(report["device"].get<std::string>().empty());
  EXPECT_GT(report["kernels"][0]["median_ms"], 0);
  EXPECT_GT(report["peak_gb_per_s"], 0);
}

TEST_F(Cli, ABuiltOpenClProgramIsCached) {
  const std::string line = "FUSE_GRAPH_CACHE=cache ./fuse-graph check dense.txt --device opencl -v";
  EXPECT_THAT(shell(line).err, HasSubstr("built the OpenCL program"));
  EXPECT_THAT(shell(line).err, HasSubstr("found the OpenCL program in the cache"));
}

TEST_F(Cli, ADeviceThatIsNotThereIsRefusedWithThoseThatAre) {
  expect_refusal("check dense.txt --device opencl:99", 1, "there is no device opencl:99; opencl:0 is \"");
  for (const std::string name : {"gpu", "opencl:", "opencl:1x"})
    expect_refusal("check dense.txt --device " + name, 1, "give cpu, opencl or opencl:N");
  expect_refusal("dump dense.txt --device opencl --format asm", 1, "--format opencl");
  expect_refusal("run dense.txt --input x.npy --output-dir out --device opencl --reference", 2, "--device");
}

TEST_F(Cli, AMachineWithNoOpenClDriverDoesAllElse) {
  const std::string without = "mkdir -p none && OCL_ICD_VENDORS=none ./fuse-graph ";
  EXPECT_EQ(shell(without + "check dense.txt").status, 0);
  EXPECT_THAT(shell(without + "dump dense.txt --format opencl").out, HasSubstr("__kernel"));
  const Result result = shell(without + "check dense.txt --device opencl");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("there is no OpenCL device"));
}

}  // namespace
}  // namespace fg::test
