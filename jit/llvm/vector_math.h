// Inline, branch-free functions of a float or of any vector of floats. They are right for NaN, infinities,
// signed zeros and denormals, and docs/numerics.md states their error bounds.
#pragma once

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace fg::jit {

llvm::Value* emit_exp(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* emit_log(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* emit_sin(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* emit_cos(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* emit_tanh(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* emit_erf(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* emit_sigmoid(llvm::IRBuilderBase& builder, llvm::Value* x);

}  // namespace fg::jit
