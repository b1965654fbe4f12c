// FUSE_GRAPH_SEEDS=FIRST:COUNT runs other seeds than the quick slice.
#include "test_helpers/random_graph.h"

#include <algorithm>

#include "engine/run_arguments.h"
#include "execute.h"
#include "graph/text.h"
#include "guarded_run.h"
#include "inspect/check.h"
#include "reference/reference.h"
#include "shrink.h"
#include "test_helpers/control_graphs.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

constexpr uint64_t kShards = 8;

bool has_special_values(uint64_t seed) { return seed % 5 == 0; }

/// Each seed takes another way through the compiler.
engine::CompileOptions options_of(uint64_t seed, int64_t vector_bytes) {
  engine::CompileOptions options = options_for(vector_bytes);
  // On an AVX-512 machine, short vectors would still get its masks and conversions.
  if (vector_bytes == 32) options.machine = jit::find_machine("avx2");
  // Small caches make small graphs meet many tiles.
  if (seed % 3 == 0) options.target.l1_bytes = options.target.l2_bytes = 2048;
  if (seed % 7 == 0) options.disabled_passes = {"fuse"};
  if (seed % 11 == 0) options.disabled_passes = {"compose-rasters", "simplify-algebra", "pack-weights"};
  if (seed % 13 == 0) options.target.has_gemm = false;
  if (seed % 17 < 2) options.precision = passes::Precision::Bf16;
  return options;
}

std::vector<Tensor> run_on(int threads, const engine::Executable& executable,
                           std::span<const Tensor> inputs) {
  std::vector<Tensor> outputs;
  engine::RunArguments arguments(executable.program(), inputs, outputs, 0);
  EXPECT_FALSE(
      runtime::Executor(executable.executor().program(), std::make_shared<runtime::ThreadPool>(threads))
          .run(arguments.inputs(), arguments.outputs(), {}, arguments.sizes()));
  return outputs;
}

/// A graph is well conditioned only for float32. In bf16, each kernel is held to its own body instead.
testing::AssertionResult kernels_are_right(const engine::Executable& executable,
                                           std::span<const Tensor> inputs) {
  engine::NamedTensors named;
  for (const Port& port : executable.program().graph.inputs) named.emplace(port.name, inputs[named.size()]);
  const inspect::CheckReport report = inspect::check(executable, named, {});
  if (report.passed()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << to_text(report, executable.program());
}

testing::AssertionResult holds_for(const RandomGraph& sample, const engine::CompileOptions& options) try {
  const engine::Executable executable(engine::prepare(sample.graph, options), options, 1);
  const std::vector<Tensor> got = executable.run(sample.inputs);
  testing::AssertionResult is_right = options.precision == passes::Precision::F32
                                          ? agree(got, reference::run(sample.graph, sample.inputs))
                                          : kernels_are_right(executable, sample.inputs);
  if (!is_right) return is_right;
  if (options.device) return identical(executable.run(sample.inputs), got);
  for (const Guard guard : {Guard::Before, Guard::After}) {
    if (testing::AssertionResult result = identical(guarded_run(executable, sample.inputs, guard), got);
        !result)
      return result << " between guard pages";
  }
  for (const int threads : {2, 7}) {
    if (testing::AssertionResult result = identical(run_on(threads, executable, sample.inputs), got); !result)
      return result << " on " << threads << " threads";
  }
  return testing::AssertionSuccess();
} catch (const std::exception& error) {
  return testing::AssertionFailure() << error.what();
}

void check_seed(uint64_t seed, const engine::CompileOptions& options) {
  RandomGraph sample = random_graph(seed, {.special_values = has_special_values(seed)});
  if (seed % 19 < 3) sample.graph = nested_in_control(sample.graph, seed);
  if (holds_for(sample, options)) return;
  const RandomGraph least =
      shrink(sample, [&](const RandomGraph& part) { return !holds_for(part, options); });
  ADD_FAILURE() << "seed " << seed << ", target " << options.target.schedule_tag() << ": "
                << holds_for(least, options).message() << "\n"
                << to_text(least.graph, Constants::Elided);
}

class RandomGraphs : public testing::TestWithParam<uint64_t> {};

TEST_P(RandomGraphs, AgreeWithTheReferenceOnAnyNumberOfThreads) {
  for (const uint64_t seed : seeds_of_shard(GetParam(), kShards, 400)) {
    for (const int64_t vector_bytes : {32, 64}) check_seed(seed, options_of(seed, vector_bytes));
  }
}

class OpenClGraphs : public RandomGraphs {};

TEST_P(OpenClGraphs, AgreeWithTheReference) {
  for (const uint64_t seed : seeds_of_shard(GetParam(), kShards, 40)) {
    engine::CompileOptions options = device_options(seed % 2 == 0);
    const engine::CompileOptions for_cpu = options_of(seed, 32);
    options.disabled_passes = for_cpu.disabled_passes;
    options.precision = for_cpu.precision;
    // Little local memory makes small graphs meet many tiles, and scratch that spills.
    if (seed % 3 == 0) options.target.groups.local_bytes = 512;
    check_seed(seed, options);
  }
}

TEST(Shrinking, KeepsOnlyWhatTheFailureNeeds) {
  const Graph graph =
      parse_text("input x: f32[4,4]  a = exp(neg(x))  output abs(add(matmul(a, a), x)), tanh(a)");
  const auto has_matmul = [](const RandomGraph& part) {
    return std::ranges::any_of(part.graph.commands,
                               [](const Command& command) { return command.as<Matmul>() != nullptr; });
  };
  const RandomGraph least = shrink({graph, seeded_inputs(graph)}, has_matmul);
  EXPECT_EQ(least.graph.commands.size(), 1);
  EXPECT_TRUE(has_matmul(least));
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomGraphs, testing::Range(uint64_t{0}, kShards));
INSTANTIATE_TEST_SUITE_P(Shard, OpenClGraphs, testing::Range(uint64_t{0}, kShards));

}  // namespace
}  // namespace fg::test
