// Products that run as a loop inside the stage that reads them.
#include <fmt/core.h>

#include <algorithm>

#include "execute.h"

namespace fg::test {
namespace {

testing::AssertionResult runs_without_gemm(const std::string& text) {
  const Program program = program_of(text, 64);
  if (!std::ranges::all_of(program.kernels,
                           [](const kernel::Kernel& kernel) { return kernel.gemms.empty(); }))
    return testing::AssertionFailure() << "it has a GEMM: " << text;
  return runs_right(text) << text;
}

TEST(ShallowProducts, AreRightAtEveryRemainderOfRowsAndColumns) {
  for (const int rows : {4, 13, 59}) {
    for (const int columns : {16, 24, 81, 144}) {
      EXPECT_TRUE(
          runs_without_gemm(fmt::format("input x: f32[{0},12], skip: f32[{0},{1}]  output tanh(add(matmul(x, "
                                        "f32[12,{1}] random(1)), skip))",
                                        rows, columns)));
    }
  }
}

TEST(ShallowProducts, MultiplyWordsOfBytesAndOfBf16) {
  EXPECT_TRUE(runs_without_gemm(
      "input x: u8[1,9,30,8]  output neg(conv(x, i8[3,3,8,40] random(1), pad=1, strides=2, widens=true))"));
  EXPECT_TRUE(
      runs_without_gemm("input x: bf16[70,16]  output neg(matmul(x, bf16[16,96] random(1), widens=true))"));
}

TEST(ShallowProducts, AreRightWhateverReadsThem) {
  for (const char* reader :
       {"transpose(p, [1,0])", "add(p, q)", "mul(p, sigmoid(p))", "concat(p, q, axis=1)", "p, exp(p)",
        "sub(p, reduce_max(p, [1]))", "add(p, transpose(p, [1,0]))", "gather(p, i64[3,1]{7,0,39})"}) {
    EXPECT_TRUE(
        runs_right(fmt::format("input x: f32[40,6]  p = matmul(x, f32[6,40] random(1))  "
                               "q = matmul(x, f32[6,40] random(2))  output {}",
                               reader)))
        << reader;
  }
}

}  // namespace
}  // namespace fg::test
