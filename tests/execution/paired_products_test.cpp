// Which products of a graph are paired. The runtime's tests judge their accuracy.
#include <algorithm>

#include "execute.h"
#include "graph/text.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

constexpr std::string_view kDense = "input x: f32[256,384]  output matmul(x, f32[384,1024] random(1))";

bool pairs(const Program& program) {
  return std::ranges::any_of(program.kernels, [](const kernel::Kernel& kernel) {
    return std::ranges::any_of(kernel.gemms, &kernel::GemmShape::pairs);
  });
}

TEST(PairedProducts, ServeMatmulsAndConvolutionsWithConstantWeights) {
  for (const std::string_view text :
       {kDense, std::string_view("input x: f32[1,16,16,384]  output conv(x, f32[1,1,384,1024] random(1))"),
        std::string_view(
            "input x: f32[1,27,27,32]  output conv(x, f32[3,3,32,384] random(1), strides=2, pad=1)")}) {
    EXPECT_TRUE(pairs(program_of(text, 64))) << text;
    EXPECT_TRUE(runs_right(text)) << text;
  }
}

TEST(PairedProducts, NeedSeparateAdders) { EXPECT_FALSE(pairs(program_of(kDense, 32))); }

TEST(PairedProducts, AreNotUsedForInputsFewRowsOrResultsThatAreRounded) {
  for (const char* text :
       {"input x: f32[256,384]  input w: f32[384,1024]  output matmul(x, w, may_pair=true)",
        "input x: f32[8,384]  output matmul(x, f32[384,1024] random(1))",
        "input x: f32[256,384]  output floor(matmul(x, f32[384,1024] random(1)))"})
    EXPECT_FALSE(pairs(program_of(text, 64))) << text;
}

TEST(PairedProducts, AreNotUsedForWeightsThatArePackedAtRunTime) {
  engine::CompileOptions options = options_for(64);
  options.disabled_passes = {"fold-constants"};
  EXPECT_FALSE(pairs(engine::prepare(parse_text(kDense), options)));
}

TEST(PairedProducts, SurviveTheTextFormAndCanBeDisabled) {
  engine::CompileOptions options = options_for(64);
  const Graph optimized = engine::optimize(parse_text(kDense), options).graph;
  EXPECT_TRUE(pairs(engine::prepare(parse_text(to_text(optimized)), options)));
  options.disabled_passes = {"pair-products"};
  EXPECT_FALSE(pairs(engine::prepare(parse_text(kDense), options)));
}

TEST(PairedProducts, GiveTheSameBitsOnAnyNumberOfThreads) {
  const engine::CompileOptions options = options_for(64);
  const Graph graph = parse_text(kDense);
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  const auto run_on = [&](int threads) {
    return engine::Executable(engine::prepare(graph, options), options, threads).run(inputs);
  };
  EXPECT_TRUE(identical(run_on(1), run_on(3)));
}

}  // namespace
}  // namespace fg::test
