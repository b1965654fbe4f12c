// Windows whose taps read padding, and windows that are split.
#include <fmt/format.h>

#include <algorithm>

#include "graph/random.h"
#include "pass_test.h"
#include "passes/simplify/simplify_algebra.h"
#include "passes/simplify/split_windows.h"

namespace fg::passes {
namespace {

/// Of the graph's last command, which must still give the same results.
Window tightened(const std::string& text) {
  const Command command = test::after(simplify_algebra, text).commands.back();
  return command.as<Conv>() != nullptr ? command.as<Conv>()->window : command.as<Pool>()->window;
}

TEST(Windows, TapsInThePaddingAreDropped) {
  const Window centre{{1, 1}, {1, 1}, {2000, 2000}, {0, 0}, {0, 0}};
  const std::string image = "input x: f32[1,4,4,2]  output ";
  EXPECT_EQ(tightened(image + "conv(x, f32[3,3,2,2] random(1), dilations=2000, pad=2000)"), centre);
  EXPECT_EQ(tightened(image + "pool_max(x, size=3, dilations=2000, pad=2000)"), centre);
  EXPECT_EQ(tightened(image + "pool_sum(x, size=3, dilations=[4,3], pad=[4,3])").size, (Shape{1, 3}));
}

TEST(Windows, WeightsThatMayNotBeFiniteKeepTheirTapsNextToTheImage) {
  const Window near{{3}, {1}, {8}, {8}, {8}};
  const std::string inputs = "input x: f32[1,4,1], w: f32[3,1,1]  output ";
  EXPECT_EQ(tightened(inputs + "conv(x, f32[3,1,1]{inf, 1, 1}, dilations=2000, pad=2000)"), near);
  EXPECT_EQ(tightened(inputs + "conv(x, w, dilations=2000, pad=2000)"), near);
}

TEST(Windows, AnyGeometryKeepsItsResultsAndNeedsNoDilationBeyondItsReach) {
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    uint64_t draw = 0;
    const auto below = [&](uint64_t bound) {
      return static_cast<int64_t>(random_bits(seed, draw++) % bound);
    };
    const int64_t image = 1 + below(4);
    const int64_t size = 1 + below(4);
    const int64_t stride = 1 + below(4);
    const int64_t dilation = 1 + below(20);
    const int64_t spare = below(8);
    const int64_t padding = std::max<int64_t>((size - 1) * dilation + 1 + spare - image, 0);
    const int64_t before = below(padding + 1);
    for (const char* call : {"conv(x, w", "conv(x, f32[{},1,1] random(1)", "pool_max(x, size={}"}) {
      const std::string text = fmt::format(
          "input x: f32[1,{},1], w: f32[{},1,1]  output {}, strides={}, dilations={}, pad_before={}, "
          "pad_after={})",
          image, size, fmt::format(fmt::runtime(call), size), stride, dilation, before, padding - before);
      SCOPED_TRACE(text);
      const Window window = tightened(text);
      const int64_t sweep = image + padding - (size - 1) * dilation;
      EXPECT_TRUE(window.size[0] == 1 || window.dilations[0] <= image + sweep);
    }
  }
}

int64_t windows_after_splitting(const std::string& text) {
  return std::ranges::count_if(test::after(split_windows, text).commands, [](const Command& command) {
    return command.as<Conv>() != nullptr || command.as<Pool>() != nullptr;
  });
}

TEST(SplitWindows, ALargePoolIsSeparatedUnlessItsSumsWouldBeRounded) {
  EXPECT_EQ(windows_after_splitting(
                "input x: f32[1,12,15,2]  output pool_max(x, size=[5,7], strides=[1,2], pad=2)"),
            2);
  EXPECT_EQ(windows_after_splitting("input x: f32[1,12,15,2]  output pool_sum(x, size=5, dilations=2)"), 2);
  EXPECT_EQ(windows_after_splitting("input x: f16[1,12,15,2]  output pool_sum(x, size=5)"), 1);
  EXPECT_EQ(windows_after_splitting("input x: f32[1,12,15,2]  output pool_max(x, size=3)"), 1);
}

TEST(SplitWindows, AConvolutionSkipsItsPaddingIfThatIsMuchAndTheWeightsAreFinite) {
  const std::string start = "input x: f32[1,9,11,128]  output conv(x, f32[3,3,128,2]";
  EXPECT_EQ(windows_after_splitting(start + " random(1), dilations=6, pad=6)"), 9);
  EXPECT_EQ(windows_after_splitting(start + " random(1), dilations=[12,5], strides=[2,3], pad=[12,4])"), 3);
  EXPECT_EQ(windows_after_splitting(start + " random(1), pad=1)"), 1);
  EXPECT_EQ(windows_after_splitting(start + "{inf}, dilations=6, pad=6)"), 1);
}

}  // namespace
}  // namespace fg::passes
