#include "inspect/dump.h"

#include "engine/steps.h"
#include "graph/text.h"
#include "jit/compile.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::inspect {
namespace {

std::string describe(const fg_location& location) {
  const std::string offset = location.byte_offset == 0 ? "" : fmt::format(" + {}", location.byte_offset);
  switch (location.space) {
    case FG_SPACE_INPUT: return fmt::format("input {}{}", location.index, offset);
    case FG_SPACE_OUTPUT: return fmt::format("output {}{}", location.index, offset);
    case FG_SPACE_CONSTANT: return "constant" + offset;
    case FG_SPACE_SYMBOLS: return "symbols";
    case FG_SPACE_GROWING: return "growing input" + offset;
    case FG_SPACE_ARENA: break;
  }
  return "arena" + offset;
}

std::string describe_step(const Program& program, size_t step, std::span<const std::string> names) {
  const Command& command = engine::command_of(program, step);
  std::string text = fmt::format("{}\n  nodes   {}\n", engine::step_label(program, step),
                                 quoted_list(engine::nodes_of(program, step)));
  auto location = program.steps[step].buffers.begin();
  const auto list = [&](std::string_view verb, std::span<const ValueId> values) {
    for (const ValueId value : values) {
      text += fmt::format("  {:<7} {} {} ({})\n", verb, quote(names[index_of(value)]),
                          to_string(engine::graph_of(program, step).type(value)), describe(*location++));
    }
  };
  list("reads", command.inputs);
  list("writes", command.outputs);
  if (const auto* measure = command.as<Measure>()) {
    const Symbol& symbol = program.graph.symbols[measure->symbol];
    return text + fmt::format("  sets    s{}, the size {}, from {} to {}\n", measure->symbol,
                              quote(symbol.name), symbol.least, symbol.capacity);
  }
  if (command.is_control()) return text;
  return text + "  body\n" + indented(to_text(engine::body_of(program, step), Constants::Elided), "    ");
}

/// The steps of a subgraph are indented under their control step.
std::string describe_block(const Program& program, const Block& block,
                           std::span<const std::vector<std::string>> names) {
  std::string text;
  for (size_t index = block.first_step; index < block.end_step; index = program.step_after(index)) {
    const Step& step = program.steps[index];
    text += "\n" + describe_step(program, index, names[step.frame]);
    for (const Block& inner : step.blocks) {
      if (inner.first_step == inner.end_step) continue;
      text += fmt::format("  {}\n{}", engine::block_label(step, inner),
                          indented(describe_block(program, inner, names).substr(1), "    "));
    }
  }
  return text;
}

}  // namespace

std::string to_text(const Program& program) {
  const std::string text =
      fmt::format("{}, {}, an arena of {}\n", counted(program.steps.size(), "step"),
                  counted(program.kernels.size(), "distinct kernel"), format_bytes(program.arena_bytes));
  return text + describe_block(program, program.all_steps(), engine::value_names(program));
}

std::string kernels_to_text(const Program& program) {
  std::string text;
  for (size_t index = 0; index < program.kernels.size(); ++index) {
    text += fmt::format("{}\n{}\n", jit::kernel_name(program.kernels, index),
                        indented(kernel::to_text(program.kernels[index]), "  "));
  }
  return text;
}

}  // namespace fg::inspect
