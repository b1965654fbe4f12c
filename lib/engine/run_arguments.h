#pragma once

#include <functional>

#include "graph/open_sizes.h"
#include "program/program.h"

namespace fg::engine {

/// Gives the tensor into which a run writes the output of that index.
using MakeOutput = std::function<Tensor(size_t output, TensorType type)>;

inline Tensor allocate_output(size_t /*output*/, TensorType type) { return Tensor(std::move(type)); }

/// The tensors of one run, as the runtime takes them.
class RunArguments {
 public:
  /// An Error names an input that does not fit. An output keeps its memory if it has the right type already,
  /// and one with open sizes is allocated only when the run has found them. `kept` is empty, or is as in
  /// `fg_sizes`. The result of a kept input gets its type, but no memory.
  RunArguments(const Program& program, std::span<const Tensor> inputs, std::vector<Tensor>& outputs,
               int64_t seed, std::span<void* const> kept = {}, MakeOutput make_output = allocate_output);
  RunArguments(const RunArguments&) = delete;
  RunArguments& operator=(const RunArguments&) = delete;

  std::span<const void* const> inputs() const {
    return std::span(addresses_).first(program_->graph.inputs.size());
  }
  std::span<void* const> outputs() const { return std::span(addresses_).last(outputs_->size()); }
  /// Its checks throw UnmetSizes.
  const fg_sizes& sizes() const { return sizes_; }

 private:
  void allocate_outputs(bool open_ones);

  const Program* program_;
  std::vector<Tensor>* outputs_;
  MakeOutput make_output_;
  SymbolValues symbols_;
  /// Those of the inputs, and then those of the outputs.
  std::vector<void*> addresses_;
  std::vector<int64_t*> shapes_;
  fg_sizes sizes_{};
};

/// A seed that no other run has. Its lower half is `run`, which counts a model's runs: that is all that a
/// random operator with a seed of its own reads, so its noise changes from run to run, but repeats in each
/// process.
int64_t fresh_seed(uint32_t run = 0);

}  // namespace fg::engine
