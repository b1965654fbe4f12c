// The plain interpreter that defines what each command means.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace fg::reference {

/// The outputs of one command of `graph`, given its inputs. Sums accumulate in float64.
std::vector<Tensor> evaluate(const Graph& graph, const Command& command, std::span<const Tensor> inputs);

std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace fg::reference
