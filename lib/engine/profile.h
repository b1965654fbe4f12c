#pragma once

#include <span>
#include <vector>

#include "engine/executable.h"

namespace fg::engine {

struct StepProfile {
  double median_ms = 0;
  /// The step's fraction of the time of all steps, from 0 to 1.
  double share = 0;
  double gflop_per_second = 0;
  double gb_per_second = 0;
  /// How often its kernel is called in one run. The time is that of all the calls.
  int64_t calls = 0;
};

double median(std::vector<double> times);

/// Times each step of the program, over that many runs.
std::vector<StepProfile> profile(const Executable& executable, std::span<const Tensor> inputs, int runs);

}  // namespace fg::engine
