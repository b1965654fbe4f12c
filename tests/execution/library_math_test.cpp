// The functions that compiled code calls in libmvec.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "execute.h"
#include "graph/text.h"
#include "reference/reference.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<Tensor> run_compiled(const Graph& graph, std::span<const Tensor> inputs, int64_t vector_bytes) {
  engine::CompileOptions options = options_for(vector_bytes);
  if (vector_bytes == 32) options.machine = jit::find_machine("avx2");
  return engine::Executable(engine::prepare(graph, options), options, 1).run(inputs);
}

testing::AssertionResult is_exact(const Graph& graph, std::span<const Tensor> inputs) {
  const std::vector<Tensor> want = reference::run(graph, inputs);
  testing::AssertionResult result = identical(run_compiled(graph, inputs, 32), want);
  return result ? identical(run_compiled(graph, inputs, 64), want) : result;
}

TEST(LibraryMath, KeepsZerosInfinitiesAndNanExact) {
  for (const char* dtype : {"f32", "f64"}) {
    const Graph graph = parse_text(fmt::format(R"(input x: {}[5]
        output expm1(x), log1p(x), tan(x), asin(x), sinh(x), cosh(x), asinh(x), acosh(x), atanh(x), atan(x),
               exp(x), log(x), sin(x), cos(x), tanh(x), erf(x), sigmoid(x))",
                                               dtype));
    const Tensor x = Tensor::from_doubles(graph.type(graph.inputs[0].value),
                                          std::vector{0.0, -0.0, kInfinity, -kInfinity, std::nan("")});
    EXPECT_TRUE(is_exact(graph, {&x, 1})) << dtype;
  }
}

TEST(LibraryMath, PowersThatAreWholeNumbersAreExact) {
  const Graph graph = parse_text(
      "input x: f32[12,1], y: f32[11]  output pow(x, y), pow(x, 5), pow(x, 6), pow(x, -2), pow(x, -7)");
  const std::vector<Tensor> inputs{
      Tensor::from_doubles({DType::F32, {12, 1}}, std::vector{0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 7.0, 9.0, 10.0,
                                                              kInfinity, -kInfinity, std::nan("")}),
      Tensor::from_doubles({DType::F32, {11}}, std::vector{0.0, 0.5, 1.0, 2.0, 3.0, 4.0, 7.0, -1.0, kInfinity,
                                                           -kInfinity, std::nan("")})};
  EXPECT_TRUE(is_exact(graph, inputs));
}

TEST(LibraryMath, HalfAndQuarterPowersOfFourthPowersAndOfSpecialValuesAreExact) {
  const Graph graph = parse_text(
      "input x: f32[9]  output pow(x, 0.25), pow(x, 0.75), pow(x, 1.5), pow(x, -0.5), pow(x, -1.75)");
  const std::vector<Tensor> inputs{Tensor::from_doubles(
      {DType::F32, {9}},
      std::vector{0.0, -0.0, 1.0, -1.0, 81.0, 625.0, kInfinity, -kInfinity, std::nan("")})};
  EXPECT_TRUE(is_exact(graph, inputs));
}

TEST(LibraryMath, IsRightInWholeAndPartialVectors) {
  for (const char* type : {"f32[1]", "f32[3]", "f32[83]", "f64[1]", "f64[43]"}) {
    EXPECT_TRUE(runs_right(fmt::format(
        "input x: {}  output atan(x), expm1(x), tanh(x), pow(abs(x), 2.25), log1p(abs(x))", type)))
        << type;
  }
}

}  // namespace
}  // namespace fg::test
