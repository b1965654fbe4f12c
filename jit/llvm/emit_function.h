#pragma once

#include "graph/function.h"
#include "graph/type.h"
#include "jit/llvm/emit_context.h"

namespace fg::jit {

/// The operands are all scalars or all vectors. `from` is the type of the last, and `to` that of the result.
/// A 16-bit float is only ever selected, or cast to or from float32.
llvm::Value* emit_function(EmitContext& context, Function function, llvm::ArrayRef<llvm::Value*> operands,
                           DType from, DType to);

}  // namespace fg::jit
