// The last stage before code generation. A graph of plugin ops becomes a set of kernels, a list of steps that
// call them, and a location in memory for every value.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "graph/size_checks.h"
#include "kernel/kernel.h"
#include "kernel/target.h"
#include "runtime/program_table.h"

namespace fg {

/// Steps that a control step runs in order.
struct Block {
  /// Which of the program's checks comes first.
  size_t check = 0;
  size_t first_step = 0;
  size_t end_step = 0;
};

struct Step {
  /// The step's frame, and the index of its command among those of the frame's graph.
  size_t frame = 0;
  size_t command = 0;
  /// A control command has none.
  std::optional<size_t> kernel;
  /// The command's inputs and outputs, and then its shared scratch memory, which is the arena of any
  /// subgraphs. Last come the symbols for a kernel, if the graph has any, and a spare buffer for each value
  /// that a loop carries. The index of a constant is the id of its value in the frame's graph.
  std::vector<fg_location> buffers;
  /// The arithmetic that the body calls for, and the bytes that it reads and writes.
  int64_t flops = 0;
  int64_t bytes = 0;
  /// One for each subgraph. A Measure has one with no steps, for its check.
  std::vector<Block> blocks;
  /// Whether it is too short to be worth sharing among threads.
  bool is_serial = false;
};

/// An input or output of the program that has open sizes. Kernels find it in the arena, padded to its
/// capacities.
struct PaddedPort {
  size_t index = 0;
  /// It is copied in or out just before this step.
  size_t step = 0;
  int64_t byte_offset = 0;
  /// If it is an input that is appended to in place, or the result of that, the index of that input.
  std::optional<size_t> growing_input;
};

/// The graph or one of its subgraphs, with its memory.
struct Frame {
  /// It differs from the graph that was given in that every command is a plugin or a control command, and any
  /// plugin that the planner refused has been split into its commands.
  Graph graph;
  /// The layout in memory of each value. A value that is written directly into the result of a concat has
  /// that result's strides.
  std::vector<View> layouts;
  int64_t arena_bytes = 0;
};

struct Program : Frame {
  /// The distinct kernels. Several steps may call the same one.
  std::vector<kernel::Kernel> kernels;
  /// Commands that move no data have no step. The steps of a subgraph follow its control step.
  std::vector<Step> steps;
  std::vector<Frame> subgraphs;
  /// Each list is in the order of its steps.
  std::vector<PaddedPort> padded_inputs;
  std::vector<PaddedPort> padded_outputs;
  /// The first is empty, and stands for every check that has nothing to test.
  std::vector<SizeCheck> checks = {{}};

  /// Frame 0 is the program's own.
  const Frame& frame(size_t index) const { return index == 0 ? *this : subgraphs[index - 1]; }
  Block all_steps() const { return {.end_step = steps.size()}; }
  /// The next step of the same frame, which comes after those of any subgraphs.
  size_t step_after(size_t step) const {
    return steps[step].blocks.empty() ? step + 1 : steps[step].blocks.back().end_step;
  }
  size_t frame_count() const { return subgraphs.size() + 1; }
};

/// Plans any verified graph. It fuses nothing, so a command outside a plugin becomes a kernel of its own.
Program plan_program(Graph graph, const kernel::Target& target, int threads = 1);

}  // namespace fg
