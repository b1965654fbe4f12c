#include "runtime/executor.h"

#include <gtest/gtest.h>

#include <array>
#include <cfenv>
#include <numeric>
#include <set>
#include <thread>

namespace fg::runtime {
namespace {

constexpr int64_t kCount = 64;
constexpr int64_t kBytes = kCount * sizeof(float);

float* floats(void* buffer) { return static_cast<float*>(buffer); }

/// (x, factor) gives x · factor, by way of the thread's scratch. A negative element raises fault 2.
int64_t scale(void* const* buffers, std::byte* scratch, const GemmEntry* const*, int64_t begin, int64_t end,
              int32_t* fault) {
  EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch) % 64, 0);
  for (int64_t tile = begin; tile < end; ++tile) {
    *floats(scratch) = floats(buffers[0])[tile];
    std::this_thread::yield();
    if (*floats(scratch) < 0) *fault = 2;
    floats(buffers[2])[tile] = *floats(scratch) * *floats(buffers[1]);
  }
  return kCount;
}

/// The first phase copies x to the shared scratch, and the second reads that backwards.
int64_t reverse(void* const* buffers, std::byte*, const GemmEntry* const*, int64_t begin, int64_t end,
                int32_t*) {
  for (int64_t tile = begin; tile < end; ++tile) {
    if (tile < kCount) {
      floats(buffers[2])[tile] = floats(buffers[0])[tile];
    } else {
      floats(buffers[1])[tile - kCount] = floats(buffers[2])[2 * kCount - 1 - tile];
    }
  }
  return begin < kCount ? kCount : 2 * kCount;
}

using Row = std::array<float, kCount>;

constexpr std::array<float, 2> kFactors = {2, 3};
constexpr std::array<const void*, 1> kConstants = {kFactors.data()};
constexpr std::array<int64_t, 2> kTiles = {kCount, kCount};
constexpr auto kReverseBuffers =
    std::to_array<fg_location>({{FG_SPACE_INPUT}, {FG_SPACE_ARENA}, {FG_SPACE_ARENA, 0, kBytes}});
constexpr auto kScaleBuffers =
    std::to_array<fg_location>({{FG_SPACE_ARENA}, {FG_SPACE_CONSTANT, 0, sizeof(float)}, {FG_SPACE_OUTPUT}});
constexpr std::array<const char*, 2> kFaults = {"the first fault", "the second fault"};
constexpr auto kSteps = std::to_array<fg_step>(
    {{0, 3, kReverseBuffers.data()}, {1, 3, kScaleBuffers.data(), kFaults.size(), kFaults.data()}});

/// Reverses the input and triples it.
fg_program reverse_and_triple() {
  static const auto kernels =
      std::to_array<fg_kernel>({{reinterpret_cast<void (*)()>(reverse), 2, kTiles.data()},
                                {reinterpret_cast<void (*)()>(scale), 1, kTiles.data()}});
  return {.constant_count = kConstants.size(),
          .constants = kConstants.data(),
          .kernel_count = kernels.size(),
          .kernels = kernels.data(),
          .step_count = kSteps.size(),
          .steps = kSteps.data(),
          .arena_bytes = 2 * kBytes,
          .scratch_bytes = sizeof(float),
          .most_buffers = 3};
}

class ExecutorTest : public testing::Test {
 protected:
  const char* run(const Row& input, Row& output, const Observer& observer = {}) const {
    return executor.run(std::array<const void*, 1>{&input}, std::array<void*, 1>{&output}, observer);
  }

  void expect_right(float first) const {
    Row input;
    Row output;
    std::iota(input.begin(), input.end(), first);
    ASSERT_FALSE(run(input, output));
    for (int64_t index = 0; index < kCount; ++index) ASSERT_EQ(output[index], 3 * input[kCount - 1 - index]);
  }

  const Executor executor{reverse_and_triple(), std::make_shared<ThreadPool>(3)};
};

TEST_F(ExecutorTest, RunsStepsAndPhasesInOrder) { expect_right(1); }

TEST_F(ExecutorTest, ConcurrentRunsDoNotShareMemory) {
  std::vector<std::jthread> callers;
  for (const float first : {0.0F, 100.0F, 200.0F, 300.0F}) {
    callers.emplace_back([this, first] {
      for (int round = 0; round < 10; ++round) expect_right(first);
    });
  }
}

TEST_F(ExecutorTest, RunsInTurnReuseOneArena) {
  std::set<void*> arenas;
  const auto note_arena = [&](size_t step, std::span<void* const> buffers) {
    arenas.insert(buffers[1 - step]);
  };
  Row output;
  for (int round = 0; round < 3; ++round) ASSERT_FALSE(run({}, output, {.before = note_arena}));
  EXPECT_EQ(arenas.size(), 1);
}

TEST_F(ExecutorTest, AFaultGivesItsMessageAndDoesNotOutliveTheRun) {
  Row output;
  EXPECT_STREQ(run({1, -1}, output), "the second fault");
  expect_right(1);
}

TEST_F(ExecutorTest, TimesEachStep) {
  std::array<double, 2> seconds{};
  Row output;
  ASSERT_FALSE(run({}, output, {.seconds = seconds}));
  EXPECT_GT(seconds[0], 0);
  EXPECT_GT(seconds[1], 0);
}

TEST_F(ExecutorTest, IgnoresAndKeepsTheCallersRoundingMode) {
  Row input;
  input.fill(0.3F);
  Row nearest;
  ASSERT_FALSE(run(input, nearest));
  for (const int mode : {FE_UPWARD, FE_DOWNWARD}) {
    Row output;
    std::fesetround(mode);
    EXPECT_FALSE(run(input, output));
    EXPECT_EQ(std::fegetround(), mode);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(output, nearest);
  }
}

TEST(Executor, AnArenaThatCannotFitIsRefusedAtOnce) {
  EXPECT_THROW(Executor({.arena_bytes = int64_t{1} << 60}, std::make_shared<ThreadPool>(1)), std::bad_alloc);
}

}  // namespace
}  // namespace fg::runtime
