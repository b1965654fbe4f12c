// The one planner: it answers both "may these commands fuse?" and "how is that kernel built?".
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "planner/kernel_ir.h"
#include "planner/lower/demand.h"
#include "planner/reason.h"

namespace fg::planner {

/// Longer bodies are refused. This bounds the depth of the planner's recursion too.
constexpr size_t kMostCommands = 256;

struct Plan {
  Kernel kernel;
  /// The tag of the target, the placement choices, and the tile sizes. A kernel with two branches has
  /// these for each in turn.
  std::vector<int64_t> schedule;
  /// The estimate of the kernel's core time.
  double cycles = 0;
};

using Decision = std::variant<Plan, Refusal>;

/// Returns the kernel that computes `body` under the cheapest schedule found. A body of one command is
/// refused only if it holds a constant of several elements. `layouts` says how each input and output is
/// stored, or is empty if all are dense.
Decision plan(const Graph& body, const Target& target, std::span<const View> layouts = {},
              const Needs& needs = {});

/// Up to `most` schedules for `body` that are worth timing, the most promising first.
std::vector<std::vector<int64_t>> promising_schedules(const Graph& body, const Target& target, size_t most,
                                                      const Needs& needs = {});

/// Builds the kernel from a given schedule, without a search. Returns nothing if the schedule does not fit
/// the body and the target.
std::optional<Plan> plan_as_scheduled(const Graph& body, const Target& target,
                                      std::span<const int64_t> schedule, std::span<const View> layouts = {},
                                      const Needs& needs = {});

}  // namespace fg::planner
