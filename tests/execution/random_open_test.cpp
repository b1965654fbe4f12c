// FUSE_GRAPH_SEEDS=FIRST:COUNT runs other seeds than the quick slice.
#include <algorithm>

#include "execute.h"
#include "graph/open_sizes.h"
#include "graph/random.h"
#include "guarded_run.h"
#include "random_open_model.h"
#include "reference/reference.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

constexpr uint64_t kShards = 4;

/// Some models are large along one axis, and some have an axis that is not open.
OpenSizes capacities_of(uint64_t seed) {
  constexpr std::array<OpenSizes, 7> kChoices{
      {{4, 16, 16}, {1, 8, 100}, {3, 7, 37}, {1, 24, 24}, {16, 1, 18}, {2, 90, 4}, {1, 1, 160}}};
  return kChoices[random_bits(seed, 0) % kChoices.size()];
}

engine::CompileOptions options_of(uint64_t seed) {
  engine::CompileOptions options = options_for(seed % 2 == 0 ? 32 : 64);
  if (seed % 2 == 0) options.machine = jit::find_machine("avx2");
  if (seed % 3 == 0) options.target.l1_bytes = options.target.l2_bytes = 2048;
  if (seed % 7 == 0) options.disabled_passes = {"fuse"};
  if (seed % 11 == 0) options.disabled_passes = {"compose-rasters", "group-masks", "pack-weights"};
  if (seed % 13 == 0) options.target.has_gemm = false;
  options.threads = 1;
  return options;
}

/// A device keeps its memory from run to run, so a run on NaN at the capacities fills the padding with it.
std::vector<Tensor> run_after_nan(const engine::Executable& executable, std::span<const Tensor> inputs) {
  const Graph& graph = executable.program().graph;
  Tensor nan(graph.type(graph.inputs.front().value));
  std::ranges::fill(nan.writable(), std::byte{0xff});
  if (match_shapes(graph, {&nan.type().shape, 1})) executable.run({&nan, 1});
  return executable.run(inputs);
}

/// Compiles the model once, and compares it at several sizes with the reference of a graph made for each.
/// Returns how many of those sizes the graph took.
int check_seed(uint64_t seed, const engine::CompileOptions& options) {
  const OpenSizes capacities = capacities_of(seed);
  const auto draw_sizes = [&](uint64_t turn) {
    OpenSizes sizes = capacities;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      sizes[axis] = 1 + static_cast<int64_t>(random_bits(seed, 4 * turn + axis + 1) % capacities[axis]);
    return sizes;
  };
  OpenSizes example = draw_sizes(0);
  for (size_t axis = 0; axis < example.size(); ++axis)
    example[axis] = std::max(example[axis], std::min<int64_t>(capacities[axis], 3));
  const Graph graph = random_open_model(seed, example, capacities).graph;
  const engine::Executable executable(engine::prepare(graph, options), options, 2);

  int taken = 0;
  for (const OpenSizes& sizes :
       {example, draw_sizes(1), draw_sizes(2), seed % 4 == 0 ? capacities : OpenSizes{1, 1, 1}}) {
    const Graph fixed = random_open_model(seed, sizes, {}).graph;
    const std::vector<Tensor> inputs = seeded_inputs(fixed, seed);
    if (!match_shapes(graph, {&inputs.front().type().shape, 1})) continue;
    ++taken;
    SCOPED_TRACE("the input is " + to_string(inputs.front().type()));
    // This run starts with NaN in all memory.
    const std::vector<Tensor> got =
        options.device ? run_after_nan(executable, inputs)
                       : guarded_run(executable, inputs, taken % 2 == 0 ? Guard::Before : Guard::After);
    EXPECT_TRUE(agree(got, reference::run(fixed, inputs), reference::kNetworkTolerance));
    EXPECT_TRUE(identical(executable.run(inputs), got));
  }
  return taken;
}

void check_seeds(const std::vector<uint64_t>& seeds, engine::CompileOptions (*options_for_seed)(uint64_t)) {
  uint64_t runs = 0;
  for (const uint64_t seed : seeds) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(runs += check_seed(seed, options_for_seed(seed)));
  }
  EXPECT_GE(runs, 3 * seeds.size()) << "most graphs should take most sizes";
}

class RandomOpenGraphs : public testing::TestWithParam<uint64_t> {};

TEST_P(RandomOpenGraphs, AgreeAtEachSizeWithAGraphMadeForIt) {
  check_seeds(seeds_of_shard(GetParam(), kShards, 200), options_of);
}

class OpenClOpenGraphs : public RandomOpenGraphs {};

TEST_P(OpenClOpenGraphs, AgreeAtEachSizeWithAGraphMadeForIt) {
  check_seeds(seeds_of_shard(GetParam(), kShards, 16),
              [](uint64_t seed) { return device_options(seed % 2 == 0); });
}

INSTANTIATE_TEST_SUITE_P(Shard, OpenClOpenGraphs, testing::Range(uint64_t{0}, kShards));
INSTANTIATE_TEST_SUITE_P(Shard, RandomOpenGraphs, testing::Range(uint64_t{0}, kShards));

}  // namespace
}  // namespace fg::test
