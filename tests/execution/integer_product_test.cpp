// Matmuls that round their rows to 8 bits, and multiply them by codes of 8 or 4 bits.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "execute.h"
#include "graph/text.h"
#include "guarded_run.h"
#include "reference/compare.h"
#include "reference/reference.h"
#include "support/error.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

constexpr int64_t kDepth = 256;

/// Every block of 16 holds 127 times a power of two and smaller multiples of that, so rounding loses nothing.
Tensor exact_rows(int64_t rows) {
  std::vector<double> numbers;
  for (int64_t index = 0; index < rows * kDepth; ++index) {
    const int64_t code = index % 16 == 3 ? 127 - index / 16 % 2 * 254 : index * index % 255 - 127;
    numbers.push_back(std::ldexp(code, static_cast<int>(index / 32 % 5) - 9));
  }
  return Tensor::from_doubles({DType::F32, {rows, kDepth}}, numbers);
}

Graph product_with(std::string_view weights, int64_t rows) {
  return parse_text(
      fmt::format("input x: f32[{},256]  w = reshape({}, [256,275])  output matmul(x, w, may_quantize=true)",
                  rows, weights));
}

bool multiplies_bytes(const Program& program) {
  return std::ranges::any_of(program.kernels, [](const kernel::Kernel& kernel) {
    return to_text(kernel).find("dot_bytes") != std::string::npos;
  });
}

class IntegerProduct : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      jit::require_runnable(options.machine);
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  Tensor run(const Graph& graph, const Tensor& rows) {
    const engine::Executable executable(engine::prepare(graph, options), options, 1);
    EXPECT_TRUE(multiplies_bytes(executable.program()));
    return guarded_run(executable, {&rows, 1}, Guard::After).front();
  }

  engine::CompileOptions options{.machine = jit::find_machine(GetParam())};
};

TEST_P(IntegerProduct, IsExactForRowsThatAreCodesAlready) {
  for (const std::string_view weights : {
           "mul(cast(i8[8,32,275] random(1, -8, 7), f32), f32[8,1,275] random(2))",
           "mul(cast(i8[16,16,275] random(1, -128, 127), f32), cast(bf16[16,1,275] random(2), f32))",
           "mul(sub(cast(u8[2,128,275] random(1, 0, 15), f32), cast(u8[2,1,275] random(3, 0, 15), f32)), "
           "0.5)",
           "mul(sub(cast(u8[256,275] random(1, 250, 255), f32), 3), f32[275] random(2))",
       }) {
    for (const int64_t count : {1, 11}) {
      const Graph graph = product_with(weights, count);
      const Tensor rows = exact_rows(count);
      const reference::Comparison comparison =
          reference::compare(run(graph, rows), reference::run(graph, {&rows, 1}).front(), {2e-6, 2e-6});
      EXPECT_TRUE(comparison.passed()) << weights << " with " << count << " rows: " << to_string(comparison);
    }
  }
}

TEST_P(IntegerProduct, KeepsARowThatIsNotFiniteOrIsZeroToItself) {
  const Graph graph = product_with("mul(cast(i8[256,275] random(1, 1, 100), f32), 0.5)", 5);
  std::vector<double> numbers = exact_rows(5).to_doubles();
  const std::vector<double> plain = run(graph, exact_rows(5)).to_doubles();
  numbers[7] = std::nan("");
  numbers[kDepth + 40] = HUGE_VAL;
  std::fill_n(numbers.begin() + 2 * kDepth, kDepth, 0);
  const std::vector<double> got =
      run(graph, Tensor::from_doubles({DType::F32, {5, kDepth}}, numbers)).to_doubles();
  for (size_t index = 0; index < got.size(); ++index) {
    const size_t row = index / 275;
    ASSERT_TRUE(row < 2 ? !std::isfinite(got[index]) : got[index] == (row == 2 ? 0 : plain[index])) << index;
  }
}

TEST_P(IntegerProduct, WordsMultiplyAsTheirBytesInAnyShape) {
  for (const std::string_view shapes :
       {"a: i32[5,3], b: u32[3,1]", "a: i32[1,200], b: u32[200,37]", "a: i32[9,70], b: u32[70,16]"}) {
    const Graph graph = parse_text(
        fmt::format("input {}  output matmul(mul(a, 123456791), mul(b, 3987654323), widens=true)", shapes));
    const std::vector<Tensor> inputs = seeded_inputs(graph);
    const Tensor got = engine::Executable(engine::prepare(graph, options), options, 1).run(inputs).front();
    EXPECT_EQ(got.to_integers(), reference::run(graph, inputs).front().to_integers()) << shapes;
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, IntegerProduct,
                         testing::Values("avx2", "alderlake", "skylake-avx512", "native"));

TEST(IntegerProducts, TheReferenceTakesSignedBytesByUnsignedOnes) {
  // The bytes are -1, 2, 0, -128 and 255, 3, 9, 128.
  const Graph graph = parse_text("output matmul(i32[1,1]{-2147482881}, u32[1,1]{2148074495}, widens=true)");
  EXPECT_EQ(reference::run(graph, {}).front().to_integers().front(), -255 + 6 - 128 * 128);
}

TEST(IntegerProducts, RowsStayFloatsUnlessTheModelOrTheUserAsks) {
  const Graph graph =
      parse_text("input x: f32[3,256]  output matmul(x, mul(cast(i8[256,256] random(1), f32), 0.5))");
  EXPECT_FALSE(multiplies_bytes(engine::prepare(graph, {})));
  EXPECT_TRUE(multiplies_bytes(engine::prepare(graph, {.precision = passes::Precision::Int8})));
}

}  // namespace
}  // namespace fg::test
