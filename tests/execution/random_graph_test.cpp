// FUSE_GRAPH_SEEDS=FIRST:COUNT runs other seeds than the quick slice.
#include "test_support/random_graph.h"

#include <cstdio>
#include <cstdlib>

#include "execute.h"
#include "graph/text.h"
#include "reference/reference.h"
#include "test_support/tensors.h"

namespace fg::test {
namespace {

constexpr uint64_t kShards = 8;

bool has_special_values(uint64_t seed) { return seed % 5 == 0; }

/// Each seed takes another way through the compiler.
driver::CompileOptions options_of(uint64_t seed) {
  driver::CompileOptions options = options_for(seed % 2 == 0 ? 32 : 64);
  // Small caches make small graphs meet many tiles.
  if (seed % 3 == 0) options.target.l1_bytes = options.target.l2_bytes = 2048;
  if (seed % 7 == 0) options.disabled_passes = {"fuse"};
  if (seed % 11 == 0) options.disabled_passes = {"compose-rasters", "simplify-algebra", "pack-weights"};
  // Winograd may spread a NaN over its tile.
  if (has_special_values(seed)) options.disabled_passes.emplace_back("winograd");
  if (seed % 13 == 0) options.target.has_gemm = false;
  return options;
}

testing::AssertionResult holds_for(const RandomGraph& sample, const driver::CompileOptions& options) try {
  const passes::Program program = driver::prepare(sample.graph, options);
  const std::vector<Tensor> got = driver::Executable(program, options, 1).run(sample.inputs);
  if (testing::AssertionResult result = agree(got, reference::run(sample.graph, sample.inputs)); !result)
    return result;
  return identical(driver::Executable(program, options, 3).run(sample.inputs), got)
         << " between 1 and 3 threads";
} catch (const std::exception& error) {
  return testing::AssertionFailure() << error.what();
}

class RandomGraphs : public testing::TestWithParam<uint64_t> {};

TEST_P(RandomGraphs, AgreeWithTheReferenceOnAnyNumberOfThreads) {
  uint64_t first = 0;
  uint64_t count = 400;
  if (const char* seeds = std::getenv("FUSE_GRAPH_SEEDS")) {
    ASSERT_EQ(std::sscanf(seeds, "%lu:%lu", &first, &count), 2);
  }
  for (uint64_t seed = first + count * GetParam() / kShards;
       seed < first + count * (GetParam() + 1) / kShards; ++seed) {
    const RandomGraph sample = random_graph(seed, {.special_values = has_special_values(seed)});
    EXPECT_TRUE(holds_for(sample, options_of(seed))) << "seed " << seed << ":\n"
                                                     << to_text(sample.graph, Constants::Elided);
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomGraphs, testing::Range(uint64_t{0}, kShards));

}  // namespace
}  // namespace fg::test
