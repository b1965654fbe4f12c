// Weights that stay in 16, 8 or 4 bits, however the graph spells their decoding.
#include <fmt/format.h>

#include "execute.h"
#include "graph/remove_dead.h"
#include "graph/text.h"

namespace fg::test {
namespace {

/// Multiplies by the 256 × 275 weights `w` that the text defines, with one row and with several. Expects the
/// constants to take that many bits for each weight, to the nearest.
void expect_bits(int64_t bits, std::string_view weights, std::string_view form = "") {
  for (const int64_t rows : {1, 9}) {
    const std::string text =
        fmt::format("input x: f32[{},256]  {}  output tanh(mul(matmul(x, w{}), 0.01))", rows, weights, form);
    SCOPED_TRACE(text);
    EXPECT_TRUE(runs_right(text));
    int64_t bytes = 0;
    for (const Value& value : remove_dead(program_of(text).graph).values)
      bytes += value.constant ? value.type.bytes() : 0;
    EXPECT_EQ((8 * bytes + 256 * 275 / 2) / (256 * 275), bits);
  }
}

TEST(NarrowWeights, HalfPrecisionStaysSoThroughATranspose) {
  expect_bits(16, "w = cast(f16[256,275] random(1), f32)");
  expect_bits(16, "w = transpose(cast(bf16[275,256] random(1), f32), [1,0])");
}

TEST(NarrowWeights, CodesTakeFourBitsIfTheyFit) {
  expect_bits(8, "w = mul(cast(i8[256,275] random(1, -8, 8), f32), f32[275] random(2))");
  expect_bits(4, "w = mul(cast(i8[256,275] random(1, -8, 7), f32), f32[275] random(2))");
  expect_bits(4, "w = mul(sub(cast(u8[275,256] random(1, 100, 115), f32), 108), 0.5)", ", transpose_b=true");
  expect_bits(4, "w = mul(sub(cast(u8[256,275] random(1, 0, 15), f32), 7.5), 0.5)");
  expect_bits(8, "w = mul(sub(cast(u8[256,275] random(1, 0, 255), f32), 3), 0.03125)");
}

TEST(NarrowWeights, BlocksHaveAScaleAndAZeroEach) {
  expect_bits(6, R"(
    centred = sub(cast(u8[8,32,275] random(1, 0, 15), i32), cast(u8[8,1,275] random(2, 0, 15), i32))
    w = reshape(mul(cast(centred, f32), f32[8,1,275] random(3)), [256,275]))");
  expect_bits(5, R"(
    scales = reshape(broadcast(f32[275,8,1] random(3), [275,8,32]), [275,256])
    w = mul(cast(i8[275,256] random(1, -8, 7), f32), scales))",
              ", transpose_b=true");
}

TEST(NarrowWeights, ScalesTakeSixteenBitsIfThatHoldsThem) {
  expect_bits(5,
              "w = reshape(mul(cast(i8[16,16,275] random(1, -8, 7), f32), cast(f16[16,1,275] random(2), "
              "f32)), [256,275])");
}

TEST(NarrowWeights, OtherArithmeticIsFolded) {
  expect_bits(32, "w = mul(cast(i8[256,275] random(1), f32), f32[256,1] random(2))");
  expect_bits(32, "w = sub(mul(cast(i8[256,275] random(1), f32), 0.25), 1)");
  expect_bits(32, "w = cast(sub(u8[256,275] random(1), 5), f32)");
  expect_bits(32, "w = cast(cast(f16[256,275] random(1, -9, 9), i32), f32)");
}

}  // namespace
}  // namespace fg::test
