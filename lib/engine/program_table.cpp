#include "engine/program_table.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "engine/steps.h"
#include "graph/subgraphs.h"

namespace fg::engine {

namespace {

size_t most_buffers(const Program& program, const Block& block) {
  size_t most = 1;
  for (size_t index = block.first_step; index < block.end_step; index = program.step_after(index)) {
    const Step& step = program.steps[index];
    most = std::max(most, step.buffers.size());
    for (const Block& inner : step.blocks)
      most = std::max(most, step.buffers.size() + most_buffers(program, inner));
  }
  return most;
}

}  // namespace

ProgramTable::ProgramTable(const Program& program, runtime::GemmLevel level,
                           std::span<const runtime::KernelFunction> functions) {
  int64_t scratch_bytes = 0;
  for (size_t index = 0; index < program.kernels.size(); ++index) {
    add_kernel(program.kernels[index], functions.empty() ? nullptr : functions[index]);
    scratch_bytes = std::max(scratch_bytes, program.kernels[index].scratch_bytes);
  }
  for (size_t index = 0; index < program.steps.size(); ++index) add_step(program, index);
  collect_constants(program);
  padded_inputs_ = padded_ports(program.graph, program.graph.inputs, program.padded_inputs);
  padded_outputs_ = padded_ports(program.graph, program.graph.outputs, program.padded_outputs);
  table_ = {.input_count = program.graph.inputs.size(),
            .output_count = program.graph.outputs.size(),
            .constant_count = constant_addresses_.size(),
            .constants = constant_addresses_.data(),
            .kernel_count = kernels_.size(),
            .kernels = kernels_.data(),
            .step_count = steps_.size(),
            .steps = steps_.data(),
            .arena_bytes = program.arena_bytes,
            .scratch_bytes = scratch_bytes,
            .gemm_level = static_cast<int>(level),
            .most_buffers = most_buffers(program, program.all_steps()),
            .symbol_count = program.graph.symbols.size(),
            .padded_input_count = padded_inputs_.size(),
            .padded_inputs = padded_inputs_.data(),
            .padded_output_count = padded_outputs_.size(),
            .padded_outputs = padded_outputs_.data()};
}

std::vector<fg_padded_port> ProgramTable::padded_ports(const Graph& graph, std::span<const Port> ports,
                                                       std::span<const PaddedPort> padded) {
  std::vector<fg_padded_port> rows;
  for (const auto& [index, step, byte_offset, growing_input] : padded) {
    const auto& [dtype, shape] = graph.type(ports[index].value);
    rows.push_back({index, step, growing_input ? static_cast<int64_t>(*growing_input) : -1, byte_offset,
                    size_of(dtype), shape.size(), numbers_.emplace_back(shape).data()});
  }
  return rows;
}

void ProgramTable::add_kernel(const kernel::Kernel& kernel, runtime::KernelFunction function) {
  std::vector<int64_t>& tiles = numbers_.emplace_back();
  for (const kernel::Phase& phase : kernel.phases) tiles.push_back(phase.tiles());
  const std::vector<int64_t>& gemms = numbers_.emplace_back(runtime::encode_shapes(kernel.gemms));
  kernels_.push_back(
      {reinterpret_cast<void (*)()>(function), tiles.size(), tiles.data(), gemms.size(), gemms.data()});
}

void ProgramTable::add_step(const Program& program, size_t index) {
  const Step& step = program.steps[index];
  const std::vector<fg_location>& buffers = buffers_.emplace_back(step.buffers);
  if (!step.kernel) {
    steps_.push_back(
        {.buffer_count = buffers.size(), .buffers = buffers.data(), .control = add_control(program, index)});
    return;
  }
  std::vector<const char*>& faults = faults_.emplace_back();
  for (int32_t number = 1; number <= std::ssize(program.kernels[*step.kernel].faults); ++number)
    faults.push_back(messages_.emplace_back(fault_message(program, index, number)).c_str());
  steps_.push_back({*step.kernel, buffers.size(), buffers.data(), faults.size(), faults.data(), step.flops,
                    nullptr, step.is_serial ? 1 : 0});
}

const fg_control* ProgramTable::add_control(const Program& program, size_t index) {
  const Command& command = command_of(program, index);
  const auto block = [&](size_t which) -> fg_block {
    const auto& [check, first_step, end_step] = program.steps[index].blocks[which];
    return {check, first_step, end_step, first_input_of(command.op, which)};
  };
  fg_control& control =
      controls_.emplace_back(fg_control{FG_ACTION_IF,
                                        command.inputs.size(),
                                        command.outputs.size(),
                                        {block(0), block(program.steps[index].blocks.size() - 1)}});
  if (const auto* measure = command.as<Measure>()) {
    control.action = FG_ACTION_MEASURE;
    control.symbol = measure->symbol;
  } else if (const auto* loop = command.as<Loop>()) {
    std::vector<int64_t>& bytes = numbers_.emplace_back();
    for (const Port& result : loop->body->outputs) bytes.push_back(loop->body->type(result.value).bytes());
    control.action = FG_ACTION_LOOP;
    control.carried = loop->carried;
    control.most_steps = std::ssize(bytes) > loop->carried ? loop->rows : INT64_MAX;
    control.has_condition = loop->has_condition ? 1 : 0;
    control.result_count = bytes.size();
    control.result_bytes = bytes.data();
  }
  return &control;
}

/// A planned program refers to a constant by its id in the graph. This renumbers the constants that are read
/// from 0, and gives one index to those that share their bytes, so that an export stores each of them once.
void ProgramTable::collect_constants(const Program& program) {
  std::map<std::tuple<const std::byte*, int64_t, DType>, size_t> indices;
  for (size_t step = 0; step < buffers_.size(); ++step) {
    const Graph& graph = graph_of(program, step);
    for (fg_location& location : buffers_[step]) {
      if (location.space != FG_SPACE_CONSTANT) continue;
      const Tensor& constant = *graph.values[location.index].constant;
      const auto [entry, is_new] = indices.try_emplace(
          {constant.bytes().data(), constant.type().elements(), constant.type().dtype}, indices.size());
      if (is_new) constants_.push_back(constant);
      location.index = entry->second;
    }
  }
  for (const Tensor& constant : constants_) constant_addresses_.push_back(constant.bytes().data());
}

}  // namespace fg::engine
