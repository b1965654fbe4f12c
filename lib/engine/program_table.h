#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "program/program.h"
#include "runtime/abi.h"
#include "runtime/gemm.h"
#include "runtime/program_table.h"

namespace fg::engine {

/// Builds the `fg_program` of a planned program, and owns the arrays that it points to. The JIT runs this
/// table, and `export` prints it as C.
class ProgramTable {
 public:
  /// `functions` has the code of each kernel. It is empty if the table is only to be printed.
  ProgramTable(const Program& program, runtime::GemmLevel level,
               std::span<const runtime::KernelFunction> functions = {});
  ProgramTable(const ProgramTable&) = delete;
  ProgramTable& operator=(const ProgramTable&) = delete;

  const fg_program& get() const { return table_; }
  /// The constants that the steps read, without duplicates, in the order in which the table numbers them.
  std::span<const Tensor> constants() const { return constants_; }

 private:
  void add_kernel(const kernel::Kernel& kernel, runtime::KernelFunction function);
  void add_step(const Program& program, size_t index);
  std::vector<fg_padded_port> padded_ports(const Graph& graph, std::span<const Port> ports,
                                           std::span<const PaddedPort> padded);
  const fg_control* add_control(const Program& program, size_t index);
  void collect_constants(const Program& program);

  fg_program table_{};
  std::vector<Tensor> constants_;
  std::vector<const void*> constant_addresses_;
  std::vector<fg_kernel> kernels_;
  std::vector<fg_step> steps_;
  std::vector<fg_padded_port> padded_inputs_;
  std::vector<fg_padded_port> padded_outputs_;
  // The rows above point into these. A deque does not move its elements as it grows.
  std::deque<std::vector<int64_t>> numbers_;
  std::deque<std::vector<fg_location>> buffers_;
  std::deque<fg_control> controls_;
  std::deque<std::vector<const char*>> faults_;
  std::deque<std::string> messages_;
};

}  // namespace fg::engine
