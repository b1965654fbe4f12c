#include "execute.h"

#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "graph/text.h"
#include "reference/reference.h"
#include "test_helpers/tensors.h"

namespace fg::test {

engine::CompileOptions options_for(int64_t vector_bytes) {
  const bool is_wide = vector_bytes == 64;
  return {.target = {.vector_bytes = vector_bytes,
                     .l2_bytes = is_wide ? 1 << 20 : 512 << 10,
                     .has_int8_dot = is_wide,
                     .has_bf16_dot = is_wide,
                     .has_separate_adders = is_wide}};
}

engine::CompileOptions device_options(bool as_gpu) {
  engine::CompileOptions options;
  options.use_device("opencl");
  if (as_gpu) options.target = jit::opencl::target_for(jit::opencl::kTypicalGpu);
  return options;
}

std::vector<uint64_t> seeds_of_shard(uint64_t shard, uint64_t shards, uint64_t usual_count) {
  uint64_t first = 0;
  uint64_t count = usual_count;
  if (const char* given = std::getenv("FUSE_GRAPH_SEEDS")) {
    EXPECT_EQ(std::sscanf(given, "%lu:%lu", &first, &count), 2);
  }
  std::vector<uint64_t> seeds(count * (shard + 1) / shards - count * shard / shards);
  std::iota(seeds.begin(), seeds.end(), first + count * shard / shards);
  return seeds;
}

Program program_of(std::string_view text, int64_t vector_bytes) {
  return engine::prepare(parse_text(text), options_for(vector_bytes));
}

testing::AssertionResult runs_to(const Graph& graph, std::span<const Tensor> inputs,
                                 std::span<const Tensor> want) {
  for (const int64_t vector_bytes : {32, 64}) {
    const engine::CompileOptions options = options_for(vector_bytes);
    testing::AssertionResult result =
        agree(engine::Executable(engine::prepare(graph, options), options, 2).run(inputs), want);
    if (!result) return result << "\nwith vectors of " << vector_bytes << " bytes";
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult runs_right(const Graph& graph, std::span<const Tensor> inputs) {
  return runs_to(graph, inputs, reference::run(graph, inputs));
}

testing::AssertionResult runs_right(std::string_view text) {
  const Graph graph = parse_text(text);
  return runs_right(graph, seeded_inputs(graph));
}

testing::AssertionResult runs_as(size_t steps, std::string_view text) {
  const Program program = program_of(text);
  if (program.steps.size() == steps) return runs_right(text);
  return testing::AssertionFailure() << "it runs as " << program.steps.size() << " steps:\n"
                                     << to_text(program.graph, Constants::Elided);
}

}  // namespace fg::test
