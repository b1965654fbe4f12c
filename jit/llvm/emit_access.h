// Loads and stores a block of a nest with as few, and as wide, accesses as its strides allow.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include "jit/llvm/emit_context.h"

namespace fg::jit {

/// A value for each unrolled step.
using Steps = llvm::SmallVector<llvm::Value*, 8>;

/// The elements that one access covers in one iteration: `steps` vectors of `width` lanes, of which the first
/// `active` are in use. A width of 0 means scalars.
struct Block {
  DType dtype = DType::F32;
  /// Points to the first lane of the first step.
  llvm::Value* pointer = nullptr;
  unsigned width = 0;
  int64_t active = 1;
  int64_t lane_stride = 0;
  int64_t steps = 1;
  int64_t step_stride = 0;
};

/// Reads no element outside the bounds of the active lanes. The other lanes are zero.
Steps emit_load(EmitContext& context, const Block& block);
void emit_store(EmitContext& context, const Block& block, Steps values);
/// Prefetches a contiguous block into the first-level cache, or else into the second.
void emit_prefetch(EmitContext& context, const Block& block, bool into_first_level);
/// Loads from a vector of `offsets` past the block's first step.
llvm::Value* emit_gather(EmitContext& context, const Block& block, llvm::Value* offsets);

/// The vector 0, stride, 2 · stride...
llvm::Value* lane_offsets(llvm::IRBuilderBase& builder, unsigned width, int64_t stride);
llvm::Value* lane_mask(llvm::IRBuilderBase& builder, unsigned width, int64_t active);
/// The first `active` lanes of `vector`, then `fill` up to `width`.
llvm::Value* resize(llvm::IRBuilderBase& builder, llvm::Value* vector, int64_t active, unsigned width,
                    llvm::Constant* fill);

}  // namespace fg::jit
