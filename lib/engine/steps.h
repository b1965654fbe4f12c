// Names and descriptions of a program's steps, for reports and error messages.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/program.h"

namespace fg::engine {

/// The graph or subgraph that the step's command is in.
const Graph& graph_of(const Program& program, size_t step);
const Command& command_of(const Program& program, size_t step);
/// A control step has an empty body.
const Graph& body_of(const Program& program, size_t step);

/// The name of the function that the step calls, such as "conv_3". Repeated layers share one. A control step
/// gives "if", "loop" or "measure".
std::string kernel_of(const Program& program, size_t step);

/// "step 5 (conv_3)"
std::string step_label(const Program& program, size_t step);

/// When one of the step's own blocks runs, such as "if true".
std::string_view block_label(const Step& step, const Block& block);

/// The source nodes of the step, in order and once each.
std::vector<std::string> nodes_of(const Program& program, size_t step);

/// What to tell the user when the step raises that fault.
std::string fault_message(const Program& program, size_t step, int32_t number);

std::vector<std::string> without_repeats(std::vector<std::string> names);

/// Returns a name for each value. The name of a graph input or output takes precedence over the value's own,
/// and a value with neither is called "value_N".
std::vector<std::string> value_names(const Graph& graph);
/// The same for each frame.
std::vector<std::vector<std::string>> value_names(const Program& program);

struct Writer {
  size_t step = 0;
  /// Which of the step's outputs.
  size_t output = 0;
};

/// Where a value's bytes come from, looking through the commands that move no data.
struct Origin {
  /// A step's output, a graph input or a constant.
  ValueId value{};
  std::optional<Writer> writer;
};

/// For each value of a frame, its origins. Only a concatenation that moves no data has more than one.
using Origins = std::vector<std::vector<Origin>>;

/// For each frame.
std::vector<Origins> trace_origins(const Program& program);

}  // namespace fg::engine
