#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/load/load.h"
#include "engine/profile.h"
#include "inspect/peaks.h"

namespace fg::inspect {

struct BenchOptions {
  /// By default, about a second's worth, and at least 10.
  std::optional<int> runs;
  bool profile = false;
};

struct BenchReport {
  double median_ms = 0;
  double min_ms = 0;
  /// The time from opening the file until the model is ready to run. The code that loads the model fills it
  /// in.
  double load_ms = 0;
  int threads = 0;
  int runs = 0;
  /// The name of the OpenCL device, or empty.
  std::string device;
  /// The profile of each step, if one was asked for. It is measured in separate runs, so that reading the
  /// clock does not slow the figures above.
  std::optional<std::vector<engine::StepProfile>> profile;
  /// Arithmetic and bytes are counted at the capacities of open sizes, so they give rates only for inputs
  /// that fill those.
  bool has_rates = false;
  /// Measured with the profile.
  Peaks peaks;
};

/// Times whole runs after a warm-up, into output tensors that are reused.
BenchReport bench(const engine::Executable& executable, std::span<const Tensor> inputs,
                  const BenchOptions& options);

struct BenchJob {
  std::string path;
  engine::LoadOptions loading;
  /// Inputs besides those of `loading`. The rest get seeded values.
  engine::NamedTensors inputs;
  engine::CompileOptions compiling;
  BenchOptions timing;
  /// Whether seeded inputs take the capacities of open sizes, if the job gives no size at all.
  bool fills_capacities = false;
  /// A file that the caller will write, which must not be one that is read. It may be empty.
  std::string output;
};

struct Benched {
  Program program;
  /// The shapes of the inputs that were timed.
  std::string sizes;
  BenchReport report;
};

/// Loads, compiles and times the first graph of the file that suits the job. Errors name the file.
Benched bench_file(const BenchJob& job);

std::string to_text(const BenchReport& report, const Program& program);

}  // namespace fg::inspect
