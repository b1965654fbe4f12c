// Reports for scripts. The text is ASCII, and a byte of a name that is not UTF-8 becomes U+FFFD.
#pragma once

#include <string>

#include "driver/bench.h"
#include "driver/explain.h"
#include "passes/program.h"

namespace fg::driver {

std::string to_json(const passes::Program& program);
std::string to_json(const BenchReport& report, const passes::Program& program);
std::string to_json(const Explanation& explanation, const passes::Program& program);

}  // namespace fg::driver
