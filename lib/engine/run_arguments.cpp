#include "engine/run_arguments.h"

#include <chrono>

#include "graph/limits.h"
#include "graph/random.h"

namespace fg::engine {

RunArguments::RunArguments(const Program& program, std::span<const Tensor> inputs,
                           std::vector<Tensor>& outputs, int64_t seed, std::span<void* const> kept,
                           MakeOutput make_output)
    : program_(&program),
      outputs_(&outputs),
      make_output_(std::move(make_output)),
      symbols_(match_inputs(program.graph, inputs, seed)),
      addresses_(inputs.size() + program.graph.outputs.size()),
      shapes_(addresses_.size()) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    addresses_[index] = const_cast<std::byte*>(inputs[index].bytes().data());
    shapes_[index] = const_cast<int64_t*>(inputs[index].type().shape.data());
  }
  outputs.resize(program.graph.outputs.size(), Tensor({DType::Bool, {0, 0}}, nullptr));
  allocate_outputs(false);

  const auto check = [](const fg_sizes* sizes, size_t number) -> const char* {
    const auto* self = static_cast<const RunArguments*>(sizes->context);
    enforce(self->program_->checks[number], self->program_->graph.symbols, self->symbols_);
    return nullptr;
  };
  const auto find_outputs = [](const fg_sizes* sizes) {
    static_cast<RunArguments*>(sizes->context)->allocate_outputs(true);
  };
  sizes_ = {symbols_.data(), shapes_.data(), shapes_.data() + inputs.size(),      check,
            find_outputs,    this,           kept.empty() ? nullptr : kept.data()};
}

void RunArguments::allocate_outputs(bool open_ones) {
  const Graph& graph = program_->graph;
  std::vector<bool> is_kept(graph.outputs.size());
  for (const PaddedPort& output : program_->padded_outputs)
    is_kept[output.index] = output.growing_input && sizes_.kept && sizes_.kept[*output.growing_input];
  for (size_t index = 0; index < graph.outputs.size(); ++index) {
    const Port& port = graph.outputs[index];
    if (port.sizes.empty() == open_ones) continue;
    Tensor& output = (*outputs_)[index];
    TensorType type{graph.type(port.value).dtype, shape_at(graph, port, symbols_)};
    if (output.type() != type || type.elements() == 0)
      output = is_kept[index] ? Tensor(std::move(type), nullptr) : make_output_(index, std::move(type));
    addresses_[graph.inputs.size() + index] = output.writable().data();
    shapes_[graph.inputs.size() + index] = const_cast<int64_t*>(output.type().shape.data());
  }
}

int64_t fresh_seed(uint32_t run) {
  const uint64_t bits = random_bits(std::chrono::system_clock::now().time_since_epoch().count(), run);
  return static_cast<int64_t>((bits << 32 | run) & kMaxSeed);
}

}  // namespace fg::engine
