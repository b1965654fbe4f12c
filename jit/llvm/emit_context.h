// What all parts of the emitter share: types, loops and addresses.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>

#include <map>

#include "kernel/kernel.h"
#include "kernel/target.h"

namespace fg::jit {

/// In registers, a bool is an i1 and a 16-bit float is its bits.
llvm::Type* register_type(llvm::IRBuilderBase& builder, DType dtype);
llvm::Type* memory_type(llvm::IRBuilderBase& builder, DType dtype);
llvm::Constant* constant_of(llvm::IRBuilderBase& builder, kernel::Literal literal, DType dtype);

/// The lanes of a vector, or 0 for a scalar.
unsigned width_of(const llvm::Value* value);
/// Broadcasts a scalar to `width` lanes. The value is returned unchanged if it is already a vector, or if
/// `width` is 0.
llvm::Value* spread(llvm::IRBuilderBase& builder, llvm::Value* value, unsigned width);

/// The state of emitting one kernel's function.
class EmitContext {
 public:
  /// Takes the counter and the carried value, and returns the value for the next round.
  using LoopBody = llvm::function_ref<llvm::Value*(llvm::Value* counter, llvm::Value* carried)>;

  EmitContext(llvm::Function& function, const kernel::Kernel& kernel, const kernel::Target& target,
              const kernel::Target& machine);

  llvm::IRBuilder<>& builder() { return builder_; }
  const kernel::Target& target() const { return *target_; }
  /// What the code may use, which can be less than the target that it was planned for.
  const kernel::Target& machine() const { return *machine_; }

  /// Emits a loop from `begin` to `end`, whose distance must be a positive multiple of `step`. `carried` is
  /// the initial value of a loop-carried variable, or null, and its final value is returned.
  llvm::Value* loop(llvm::Value* begin, llvm::Value* end, int64_t step, llvm::Value* carried, LoopBody body);
  /// The same for a loop whose end may not be past its beginning, and which then does not run.
  llvm::Value* loop_if_any(llvm::Value* begin, llvm::Value* end, int64_t step, llvm::Value* carried,
                           LoopBody body);
  void when(llvm::Value* condition, llvm::function_ref<void()> body);

  /// If the condition holds, the function returns what `body` gives.
  void return_when(llvm::Value* condition, llvm::function_ref<llvm::Value*()> body);

  void set_axis(AxisId axis, llvm::Value* value);
  /// The index at the present point, leaving out the axes that have no value set.
  llvm::Value* index(const Affine& index);
  /// The value of an open size. It is computed once, on entry to the function.
  llvm::Value* size(const Size& size);
  /// How far the limit's index is below its bound at the present point.
  llvm::Value* room(const kernel::Limit& limit);
  /// The iterations of a loop that pass the limits, from 0 to its extent. That is a constant if none uses the
  /// axis.
  llvm::Value* trip_count(Axis axis, std::span<const kernel::Limit> limits);
  llvm::Value* base_pointer(const kernel::Buffer& buffer);
  /// Loads the base pointers of a stage's buffers, ahead of its loops.
  void begin_stage(const kernel::Stage& stage);
  void use_buffer(const kernel::Buffer& buffer);
  llvm::Value* pointer(const kernel::Address& address);

  void call_gemm(const kernel::Gemm& gemm);
  void raise_fault(int32_t fault);

 private:
  llvm::Value* table_entry(llvm::Value* table, int64_t index);
  llvm::Value* live_counts(const kernel::Gemm& gemm);
  llvm::IRBuilder<> at_entry() const;
  llvm::BasicBlock* new_block(const char* name);

  llvm::Function* function_;
  const kernel::Kernel* kernel_;
  const kernel::Target* target_;
  const kernel::Target* machine_;
  llvm::IRBuilder<> builder_;
  std::map<std::string, llvm::Value*> sizes_;
  std::map<AxisId, llvm::Value*> axes_;
  std::map<kernel::Buffer, llvm::Value*> bases_;
  /// Caches the pointers of addresses without their constant offsets. It is cleared whenever an axis changes.
  std::map<kernel::Address, llvm::Value*> pointers_;
};

/// The parameters of a runtime::KernelFunction.
enum Parameter : uint8_t { kBuffers, kScratch, kGemms, kBegin, kEnd, kFault };

}  // namespace fg::jit
