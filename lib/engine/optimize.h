// Optimizes a graph, and plans the program that runs it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/weight_pool.h"
#include "jit/host.h"
#include "jit/opencl/device.h"
#include "passes/pipeline.h"
#include "program/program.h"
#include "runtime/cpu_count.h"

namespace fg::engine {

struct CompileOptions {
  jit::Machine machine = jit::find_machine();
  /// The CPU to plan for. Its vectors may be wider than the machine's.
  kernel::Target target = jit::target_for(machine);
  passes::Precision precision = passes::Precision::F32;
  /// Whether the user chose the precision. If so, a graph that was already fused in another precision is an
  /// Error. If not, such a graph keeps its own.
  bool is_precision_asked_for = false;
  std::vector<std::string> disabled_passes;
  /// The most threads that optimizing and compiling may use.
  int threads = runtime::available_cpus();
  /// Sees the graph after each pass.
  std::function<void(std::string_view pass, const Graph& graph)> observer;

  /// Where the kernels run, if not on the machine. `target` then describes it.
  std::shared_ptr<jit::opencl::Device> device;

  /// Takes "cpu", "opencl" or "opencl:N".
  void use_device(const std::string& name);
  /// Sets the precision, if the user has given one.
  void ask_for(std::optional<passes::Precision> given) {
    precision = given.value_or(passes::Precision::F32);
    is_precision_asked_for = given.has_value();
  }
};

constexpr int kMostThreads = 1024;

/// The number that the user gave, if it is in range, or else that of the CPUs available.
int thread_count(std::optional<int> given);

/// Takes "f32", "bf16", "int8" or nothing.
std::optional<passes::Precision> find_precision(const std::optional<std::string>& name);

/// Whether the graph holds plugins, as one that has been optimized does.
bool is_fused(const Graph& graph);

/// A fused graph is used as it is, unless the options disable or observe a pass. A device needs other fusion
/// sets and layouts of weights than the CPU that a file was made for.
bool needs_passes(const Graph& graph, const CompileOptions& options);

/// Notes in a file's source how its graphs were optimized.
void record(const CompileOptions& options, EmbeddedSource& source);
/// The options for a graph of a file. One that was just imported from the file's source is optimized as the
/// file's other graphs were.
CompileOptions as_recorded(CompileOptions options, const std::optional<EmbeddedSource>& source,
                           const Graph& graph);

/// The number of commands that run, and the total size of their operands and results.
struct Work {
  size_t commands = 0;
  int64_t traffic_bytes = 0;
};

struct Optimized {
  Graph graph;
  /// If the file has several graphs, a description of this one's inputs, which tells it from the others.
  std::string inputs;
  Work before;
  Work after;
  size_t distinct_kernels = 0;
  int64_t arena_bytes = 0;
};

/// Runs the passes. It also compiles every kernel, even if the machine is not the host, so that a graph that
/// cannot be compiled is never saved. If it `tunes`, it times schedules on the threads of `options`.
Optimized optimize(Graph graph, const CompileOptions& options, bool tunes = false);

/// Plans the program for a graph, after the passes if it needs them. The weights that they make are shared
/// through `weights`, if given.
Program prepare(Graph graph, const CompileOptions& options, WeightPool* weights = nullptr);

std::string to_text(const Optimized& optimized);

}  // namespace fg::engine
