// Plans the commands in which an element depends on the steps before it: scatter, scan and sort. Each is a
// kernel of its own, whose tiles hold whole lines along the command's axis.
#pragma once

#include "planner/planner.h"

namespace fg::planner {

bool has_ordered_command(const Graph& body);

/// Refuses a body that holds anything else, and arguments that are not dense.
Decision plan_ordered(const Graph& body, const Target& target, std::span<const View> layouts,
                      bool is_in_place);

}  // namespace fg::planner
