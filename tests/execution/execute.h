// Runs graphs through the optimizer, the JIT and the runtime together.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "engine/executable.h"

namespace fg::test {

/// Plans for vectors of that size and caches of a fixed size, whatever the CPU that runs the code.
engine::CompileOptions options_for(int64_t vector_bytes);

/// Runs on the first OpenCL device. It plans for that device's own limits, or for a GPU's many items, short
/// vectors and small local memory.
engine::CompileOptions device_options(bool as_gpu);

/// One shard's share of the first `usual_count` seeds, or of those that FUSE_GRAPH_SEEDS=FIRST:COUNT names.
std::vector<uint64_t> seeds_of_shard(uint64_t shard, uint64_t shards, uint64_t usual_count);

/// Optimizes and plans a graph in the text form.
Program program_of(std::string_view text, int64_t vector_bytes = 32);

/// Whether the graph, optimized for 8 lanes and for 16, gives `want`.
testing::AssertionResult runs_to(const Graph& graph, std::span<const Tensor> inputs,
                                 std::span<const Tensor> want);
/// Whether it gives what the reference does.
testing::AssertionResult runs_right(const Graph& graph, std::span<const Tensor> inputs);
/// The same on seeded inputs.
testing::AssertionResult runs_right(std::string_view text);

/// Whether the graph runs right as that many steps.
testing::AssertionResult runs_as(size_t steps, std::string_view text);

}  // namespace fg::test
