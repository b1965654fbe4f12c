// Compares compiled code with the reference interpreter.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/executable.h"
#include "engine/load/inputs.h"
#include "inspect/judge.h"

namespace fg::inspect {

struct OutputCheck : Judgement {
  std::string name;
  /// The reason why agreement with the reference proves nothing here, or an empty string if it does prove
  /// something.
  std::string doubt;
};

bool all_pass(std::span<const OutputCheck> outputs);

struct KernelCheck {
  size_t step = 0;
  std::vector<OutputCheck> outputs;
};

/// A graph that should compute what the executable does. Its inputs are bound by name.
struct Baseline {
  std::string label;
  Graph graph;
  /// Whether the executable's weights may have been narrowed from this graph's.
  bool is_original = false;
};

struct BaselineCheck {
  std::string label;
  std::vector<OutputCheck> outputs;
};

/// One kernel, and the inputs on which it differs.
struct Reproducer {
  Graph graph;
  std::vector<Tensor> inputs;
};

enum class Verdict {
  Passed,
  /// No difference was found, but the comparison proves nothing.
  Inconclusive,
  Failed,
};

struct CheckReport {
  std::vector<KernelCheck> kernels;
  std::vector<BaselineCheck> baselines;
  /// A reproducer for the first kernel that differs, if any does.
  std::optional<Reproducer> reproducer;

  Verdict verdict() const;
  /// Whether no difference was found, which also holds of an inconclusive check.
  bool passed() const;
};

/// Runs the executable once. Each kernel is compared with the reference of its body, on the very bytes that
/// the kernel read, and then the outputs with the reference of each baseline.
CheckReport check(const engine::Executable& executable, const engine::NamedTensors& inputs,
                  std::span<const Baseline> baselines);

std::string to_text(const CheckReport& report, const Program& program);

/// Writes the graph and its inputs into `folder`, and returns the arguments of `check` that replay them.
std::vector<std::string> write_reproducer(const Reproducer& reproducer, const std::string& folder);

}  // namespace fg::inspect
