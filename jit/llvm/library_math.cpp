#include "jit/llvm/library_math.h"

#include <fmt/format.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include "jit/llvm/emit_context.h"

namespace fg::jit {
namespace {

using llvm::Value;

/// Calls a function whose operands and result all have one type.
Value* call(llvm::IRBuilderBase& builder, std::string name, llvm::ArrayRef<Value*> operands) {
  llvm::Type* type = operands[0]->getType();
  if (type->getScalarType()->isFloatTy()) name += 'f';
  auto* signature =
      llvm::FunctionType::get(type, llvm::SmallVector<llvm::Type*>(operands.size(), type), false);
  return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, signature),
                            operands);
}

}  // namespace

Value* call_for_each_lane(llvm::IRBuilderBase& builder, std::string_view name,
                          llvm::ArrayRef<Value*> operands) {
  if (width_of(operands[0]) == 0) return call(builder, std::string(name), operands);
  Value* result = llvm::PoisonValue::get(operands[0]->getType());
  for (uint64_t lane = 0; lane < width_of(operands[0]); ++lane) {
    llvm::SmallVector<Value*> arguments;
    for (Value* operand : operands) arguments.push_back(builder.CreateExtractElement(operand, lane));
    result = builder.CreateInsertElement(result, call(builder, std::string(name), arguments), lane);
  }
  return result;
}

Value* call_for_vectors(llvm::IRBuilderBase& builder, std::string_view name, llvm::ArrayRef<Value*> operands,
                        int64_t vector_bytes) {
  const unsigned lanes = vector_bytes * 8 / operands[0]->getType()->getScalarSizeInBits();
  // In the x86 vector function ABI, `e` stands for AVX-512, `d` for AVX2, and each `v` for an operand.
  const std::string symbol = fmt::format("_ZGV{}N{}{}_{}", vector_bytes == 64 ? 'e' : 'd', lanes,
                                         std::string(operands.size(), 'v'), name);
  const unsigned width = std::max(width_of(operands[0]), 1U);
  llvm::SmallVector<Value*> pieces;
  for (unsigned first = 0; first < width; first += lanes) {
    llvm::SmallVector<int> taken;
    for (unsigned lane = first; lane < first + lanes; ++lane)
      taken.push_back(static_cast<int>(std::min(lane, width - 1)));
    llvm::SmallVector<Value*> arguments;
    // The lanes that a masked load leaves out are poison, which must not reach the library's branches.
    for (Value* operand : operands)
      arguments.push_back(
          builder.CreateShuffleVector(builder.CreateFreeze(spread(builder, operand, 1)), taken));
    pieces.push_back(call(builder, symbol, arguments));
  }
  if (width_of(operands[0]) == 0) return builder.CreateExtractElement(pieces.front(), uint64_t{0});
  return builder.CreateShuffleVector(
      pieces.size() > 1 ? llvm::concatenateVectors(builder, pieces) : pieces.front(),
      llvm::createSequentialMask(0, width, 0));
}

}  // namespace fg::jit
