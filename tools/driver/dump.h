// A program's fusion sets, for people.
#pragma once

#include <string>

#include "passes/program.h"

namespace fg::driver {

/// Each step with its source nodes, its tensors and its body.
std::string to_text(const passes::Program& program);

/// The kernel IR of each distinct kernel.
std::string kernels_to_text(const passes::Program& program);

/// For Graphviz: the commands of each step, as one coloured cluster. Constants are left out.
std::string to_dot(const passes::Program& program);

}  // namespace fg::driver
