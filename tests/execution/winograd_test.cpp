#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>

#include "execute.h"
#include "graph/builder.h"
#include "graph/text.h"
#include "passes/pipeline.h"
#include "reference/reference.h"

namespace fg::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool has_branches(const Program& program) {
  return std::ranges::any_of(program.kernels, [](const kernel::Kernel& kernel) {
    return kernel.phases.front().condition.has_value();
  });
}

std::string rectified_conv(const char* image, const char* weights, const char* attributes) {
  return fmt::format("input x: f32[{}]  output max(conv(x, f32[{}] random(1), {}), 0)", image, weights,
                     attributes);
}

TEST(Winograd, IsChosenWhereItSavesWork) {
  for (const std::string& graph : {rectified_conv("1,28,28,64", "3,3,64,64", "pad=1"),
                                   rectified_conv("2,13,18,72", "3,3,72,100", "pad_before=[0,1]"),
                                   rectified_conv("1,6,6,128", "3,3,128,128", "pad=1")}) {
    EXPECT_TRUE(has_branches(program_of(graph))) << graph;
    EXPECT_TRUE(runs_right(graph)) << graph;
  }
  EXPECT_FALSE(has_branches(program_of(rectified_conv("1,28,28,64", "3,3,64,64", "strides=2"))));
  EXPECT_FALSE(has_branches(program_of(rectified_conv("1,3,3,256", "3,3,256,256", "pad=0"))));
}

TEST(Winograd, AConvolutionThatIsRoundedStaysDirect) {
  EXPECT_FALSE(has_branches(program_of(
      "input x: f32[1,28,28,64]  output floor(div(conv(x, f32[3,3,64,64] random(1), pad=1), 4))")));
}

TEST(Winograd, BothBranchesAndTheirEpilogueStayOneKernelWhenAFusedGraphIsOptimizedAgain) {
  const passes::PipelineOptions options{.target = options_for(32).target};
  const Graph once =
      passes::optimize(parse_text(rectified_conv("1,28,28,64", "3,3,64,64", "pad=1")), options);
  const Graph twice = passes::optimize(once, options);
  for (const Graph& graph : {once, twice}) {
    const Graph& body = *graph.commands.back().as<Plugin>()->body;
    EXPECT_EQ(std::ranges::count_if(body.commands, &Command::is_product), 2);
    EXPECT_TRUE(has_branches(plan_program(graph, options.target)));
  }
}

/// Changes one element of an image `[image, row, column, channel]` or a filter `[row, column, channel,
/// output]`.
using Edit = std::function<double(double value, int64_t a, int64_t b, int64_t c, int64_t d)>;

double unchanged(double value, int64_t, int64_t, int64_t, int64_t) { return value; }

Tensor normal_numbers(const Shape& shape, const Edit& edit) {
  std::mt19937 random(shape[0]);
  std::normal_distribution<double> normal;
  std::vector<double> numbers;
  for (int64_t index = 0; index < element_count(shape); ++index) {
    numbers.push_back(edit(normal(random), index / shape[3] / shape[2] / shape[1],
                           index / shape[3] / shape[2] % shape[1], index / shape[3] % shape[2],
                           index % shape[3]));
  }
  return Tensor::from_doubles({DType::F32, shape}, numbers);
}

Tensor magnitudes(const Tensor& tensor) {
  std::vector<double> numbers = tensor.to_doubles();
  for (double& number : numbers) number = std::abs(number);
  return Tensor::from_doubles(tensor.type(), numbers);
}

/// A convolution of two images with one odd and one even side, compiled once.
class Layer {
 public:
  explicit Layer(const Edit& edit_filter, int64_t pad = 1)
      : filter_(normal_numbers({3, 3, 64, 64}, edit_filter)),
        pad_(pad),
        executable_(engine::prepare(convolution(filter_), options_for(32)), options_for(32), 2) {}

  bool is_guarded() const { return has_branches(executable_.program()); }

  bool trips(const Edit& edit_image) const {
    const Program& program = executable_.program();
    const kernel::Condition condition =
        program.kernels[program.steps.back().kernel.value()].phases.front().condition.value();
    bool passes = false;
    const auto read_guard = [&](size_t step, std::span<void* const> buffers) {
      if (step + 1 == program.steps.size())
        passes = *static_cast<const bool*>(buffers[index_of(condition.argument)]);
    };
    std::vector<Tensor> outputs;
    executable_.run_into(std::array{normal_numbers(kImage, edit_image)}, outputs, {.before = read_guard});
    return !passes;
  }

  /// The bound of docs/numerics.md.
  testing::AssertionResult keeps_the_bound(const Edit& edit_image) const {
    const std::array image{normal_numbers(kImage, edit_image)};
    const std::vector<double> got = executable_.run(image)[0].to_doubles();
    const Tensor direct = reference::run(convolution(filter_), image)[0];
    const std::vector<double> want = direct.to_doubles();
    const std::vector<double> terms =
        reference::run(convolution(magnitudes(filter_)), std::array{magnitudes(image[0])})[0].to_doubles();
    std::vector<double> sizes = magnitudes(direct).to_doubles();
    std::erase_if(sizes, [](double size) { return !std::isfinite(size); });
    std::ranges::sort(sizes);
    const double median = sizes.at(sizes.size() / 2);
    for (size_t index = 0; index < want.size(); ++index) {
      const bool is_right =
          std::isfinite(want[index])
              ? std::abs(got[index] - want[index]) <= 1e-3 * terms[index] + 1e-5 * median
              : got[index] == want[index] || (std::isnan(got[index]) && std::isnan(want[index]));
      if (!is_right)
        return testing::AssertionFailure()
               << "element " << index << " is " << got[index] << ", not " << want[index];
    }
    return testing::AssertionSuccess();
  }

 private:
  Graph convolution(const Tensor& filter) const {
    Graph graph;
    Builder builder(graph);
    const Conv conv{.window = {{3, 3}, {1, 1}, {1, 1}, {pad_, pad_}, {pad_, pad_}}};
    builder.output("y",
                   builder.add(conv, {builder.input("x", {DType::F32, kImage}), builder.constant(filter)}));
    return graph;
  }

  static inline const Shape kImage{2, 15, 16, 64};
  Tensor filter_;
  int64_t pad_;
  engine::Executable executable_;
};

Edit one_element(double number, int64_t row = 5, int64_t column = 8) {
  return [=](double value, int64_t n, int64_t y, int64_t x, int64_t c) {
    return n == 1 && y == row && x == column && c == 3 ? number : value;
  };
}

Edit filled_corner(double fill) {
  return [=](double value, int64_t, int64_t y, int64_t x, int64_t) { return y > 9 && x > 6 ? fill : value; };
}

double uneven_channels(double value, int64_t, int64_t, int64_t, int64_t c) {
  return std::max(value, 0.0) * std::pow(10.0, c % 9 - 4);
}

/// Images on which a transform over whole tiles loses small outputs, and all sizes of outlier on the way
/// there.
std::vector<Edit> hard_images() {
  std::vector<Edit> edits{uneven_channels};
  for (const double number : {1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e20, 1e36, kInfinity, -kInfinity, std::nan("")})
    edits.insert(edits.end(), {one_element(number), one_element(number, 14, 15)});
  for (const double fill : {0.0, 1e-6, 1e-3, 1e1, 1e2, 1e3, 1e4, 1e20}) edits.push_back(filled_corner(fill));
  edits.emplace_back(
      [](double value, int64_t, int64_t y, int64_t, int64_t) { return value * std::pow(8.0, y); });
  edits.emplace_back(
      [](double value, int64_t, int64_t y, int64_t, int64_t) { return y == 7 ? 1e-24 : 1e-31 * value; });
  return edits;
}

void expect_bound_on_hard_images(const Layer& layer) {
  const std::vector<Edit> edits = hard_images();
  for (size_t number = 0; number < edits.size(); ++number)
    EXPECT_TRUE(layer.keeps_the_bound(edits[number])) << number;
}

TEST(Winograd, NoValueSpoilsAnOutputThatDoesNotDependOnIt) {
  const Layer layer(unchanged);
  ASSERT_TRUE(layer.is_guarded());
  expect_bound_on_hard_images(layer);
}

TEST(Winograd, TheGuardTripsOnlyWhereItMust) {
  const Layer layer(unchanged);
  EXPECT_FALSE(layer.trips(unchanged));
  EXPECT_FALSE(layer.trips([](double value, auto...) { return std::max(value - 1, 0.0); }));
  EXPECT_FALSE(layer.trips([](double value, int64_t n, auto...) { return value * (n == 0 ? 1e-8 : 1e8); }));
  EXPECT_FALSE(layer.trips(one_element(100)));
  for (const double number : {1e6, kInfinity, std::nan("")})
    EXPECT_TRUE(layer.trips(one_element(number, 14, 15)));
  EXPECT_TRUE(layer.trips(filled_corner(0)));
}

TEST(Winograd, TheBoundHoldsForWeightsOfOneSign) {
  expect_bound_on_hard_images(Layer([](double value, auto...) { return std::abs(value); }));
}

TEST(Winograd, TheBoundHoldsForWeightsOfVeryDifferentScales) {
  expect_bound_on_hard_images(Layer([](double value, int64_t, int64_t, int64_t c, int64_t m) {
    return value * std::pow(10.0, c % 3 + m % 5 - 4);
  }));
}

TEST(Winograd, TheBoundHoldsForPrunedWeights) {
  expect_bound_on_hard_images(Layer([](double value, auto...) { return std::abs(value) < 0.3 ? 0 : value; }));
}

TEST(Winograd, WeightsThatSelectOrThatIgnoreSomeChannelsStayDirect) {
  EXPECT_FALSE(Layer([](double, int64_t y, int64_t x, int64_t c, int64_t m) {
                 return y == 1 && x == 2 && c == m ? 1 : 0;
               }).is_guarded());
  EXPECT_FALSE(Layer([](double value, int64_t, int64_t, int64_t c, int64_t m) {
                 return c / 32 == m / 32 ? value : 0;
               }).is_guarded());
}

TEST(Winograd, WindowsThatLieMostlyInThePaddingStayDirect) { EXPECT_FALSE(Layer(unchanged, 2).is_guarded()); }

TEST(Branches, OnlyTheProductOfTheArmThatIsTakenRuns) {
  const Graph graph = parse_text(R"(
    input x: f32[8,32], is_first: bool[1]
    output exp(select(is_first, matmul(x, f32[32,16] random(1)), neg(matmul(x, f32[32,16] random(2))))))");
  const Program program = engine::prepare(graph, options_for(32));
  ASSERT_EQ(program.steps.size(), 1);
  EXPECT_TRUE(has_branches(program));
  for (const double flag : {0, 1}) {
    EXPECT_TRUE(
        runs_right(graph, std::array{Tensor::from_doubles({DType::F32, {8, 32}}, std::vector(256, 0.25)),
                                     Tensor::from_doubles({DType::Bool, {1}}, std::array{flag})}));
  }
}

}  // namespace
}  // namespace fg::test
