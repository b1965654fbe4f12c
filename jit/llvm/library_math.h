// Calls to glibc's mathematical functions, for those that have no inline code.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string_view>

namespace fg::jit {

/// Calls libm's function of that name for each lane.
llvm::Value* call_for_each_lane(llvm::IRBuilderBase& builder, std::string_view name,
                                llvm::ArrayRef<llvm::Value*> operands);

/// Calls libmvec's function of that name on whole registers of `vector_bytes`. Scalars and short vectors are
/// widened to a register, so a result does not depend on where in a loop it is computed.
llvm::Value* call_for_vectors(llvm::IRBuilderBase& builder, std::string_view name,
                              llvm::ArrayRef<llvm::Value*> operands, int64_t vector_bytes);

}  // namespace fg::jit
