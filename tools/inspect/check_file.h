// The `check` command, as the command line and Python offer it. Errors name their file.
#pragma once

#include <string>

#include "engine/load/load.h"
#include "inspect/check.h"

namespace fg::inspect {

struct CheckJob {
  std::string path;
  /// The model that the file was made from, or empty.
  std::string against;
  /// The options for loading. They apply to whichever of the two files is an ONNX or MNN model.
  engine::LoadOptions loading;
  /// Inputs besides those of `loading`. The rest get seeded values.
  engine::NamedTensors inputs;
  engine::CompileOptions compiling;
  int threads = 1;
  /// The folder where the caller would write a reproducer, or empty. The check is refused if a reproducer
  /// there could overwrite one of the job's own files.
  std::string reproducer_folder;
};

struct Checked {
  /// The worst of all the graphs' verdicts.
  Verdict verdict = Verdict::Passed;
  std::optional<Reproducer> reproducer;
  std::string text;
};

/// Checks each graph of the file that suits the job, up to the first that fails.
Checked check_file(const CheckJob& job);

}  // namespace fg::inspect
