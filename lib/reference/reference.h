// The plain interpreter that defines what each command means.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace fg::reference {

/// The outputs of one command of `graph`, given its inputs. It is not a control command. Sums accumulate in
/// float64.
std::vector<Tensor> evaluate(const Graph& graph, const Command& command, std::span<const Tensor> inputs);

/// The result of a command that holds no graph, stored as `type`. For arithmetic on floats, that may be a
/// wider type than the command's own, which gives the result before it is rounded.
Tensor evaluate_as(const TensorType& type, const Command& command, std::span<const Tensor> inputs);

/// Gives the result of a command of that graph, which is neither a plugin nor a control command.
using Evaluator = std::function<Tensor(const Graph&, const Command&, std::span<const Tensor> inputs)>;

/// Throws UnmetSizes if the graph does not take a size that it measures.
std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs, int64_t seed = 0);

/// Runs the graph with `evaluator` in place of `evaluate`.
std::vector<Tensor> run_with(const Graph& graph, std::span<const Tensor> inputs, const Evaluator& evaluator,
                             int64_t seed = 0);

}  // namespace fg::reference
