#include "jit/llvm/emit_dot.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

namespace fg::jit {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr uint32_t kLowNibbles = 0x0f0f0f0f;
/// This many sums of two products of a nibble and a byte fit in an i16.
constexpr int kMostPendingTerms = 8;

}  // namespace

Value* DotEmitter::add_products(Value* signed_words, Value* unsigned_words, Value* total) {
  if (width_of(total) == 0) {
    const auto vector = [&](Value* scalar) { return spread(builder_, scalar, machine_.lanes()); };
    return builder_.CreateExtractElement(
        add_products(vector(signed_words), vector(unsigned_words), vector(total)), uint64_t{0});
  }
  if (!machine_.has_int8_dot) return add_in_pairs(signed_words, unsigned_words, total);
  return in_pieces(intrinsic::x86_avx512_vpdpbusd_256, intrinsic::x86_avx512_vpdpbusd_512,
                   {total, unsigned_words, signed_words});
}

Value* DotEmitter::add_bf16_products(Value* a_words, Value* b_words, Value* total) {
  Value* sums = in_pieces(intrinsic::x86_avx512bf16_dpbf16ps_256, intrinsic::x86_avx512bf16_dpbf16ps_512,
                          {total, a_words, b_words});
  return builder_.CreateBitCast(sums, total->getType());
}

/// The instruction that sums pairs of products saturates for whole bytes, so it gets one nibble at a time.
/// Each call widens the sums so far, and LLVM removes that code wherever a later call adds to them.
Value* DotEmitter::add_in_pairs(Value* signed_words, Value* unsigned_words, Value* total) {
  llvm::Type* words = total->getType();
  llvm::Type* halves = llvm::FixedVectorType::get(builder_.getInt16Ty(), 2 * width_of(total));
  const auto add_pairs = [&](Value*& sums, Value* nibbles) {
    Value* pairs = in_pieces(intrinsic::x86_avx2_pmadd_ub_sw, intrinsic::x86_avx512_pmaddubs_w_512,
                             {nibbles, signed_words});
    if (sums != nullptr) {
      pairs = builder_.CreateAdd(builder_.CreateBitCast(sums, halves), builder_.CreateBitCast(pairs, halves));
      pairs = opaque(builder_.CreateBitCast(pairs, words));
    }
    sums = pairs;
  };
  const auto earlier = pending_.find(total);
  Pending sum = earlier != pending_.end() && earlier->second.terms < kMostPendingTerms ? earlier->second
                                                                                       : Pending{total};
  ++sum.terms;
  const llvm::DataLayout& layout = builder_.GetInsertBlock()->getModule()->getDataLayout();
  if ((~llvm::computeKnownBits(unsigned_words, layout).Zero).isSubsetOf({32, kLowNibbles})) {
    add_pairs(sum.low, unsigned_words);
  } else {
    add_pairs(sum.low, builder_.CreateAnd(unsigned_words, kLowNibbles));
    add_pairs(sum.high, builder_.CreateAnd(builder_.CreateLShr(unsigned_words, 4), kLowNibbles));
  }
  total = sum.base;
  for (const auto& [pairs, weight] : {std::pair(sum.low, 1), std::pair(sum.high, 16)}) {
    if (pairs == nullptr) continue;
    Value* weights = llvm::ConstantInt::get(words, weight << 16 | weight);
    total = builder_.CreateAdd(
        total, in_pieces(intrinsic::x86_avx2_pmadd_wd, intrinsic::x86_avx512_pmaddw_d_512, {pairs, weights}));
  }
  pending_[total] = sum;
  return total;
}

/// LLVM would regroup a chain of integer additions into a tree, which needs more registers than there are.
Value* DotEmitter::opaque(Value* vector) {
  llvm::Type* piece = llvm::FixedVectorType::get(builder_.getInt32Ty(), piece_lanes(vector));
  auto* type = llvm::FunctionType::get(piece, {piece}, false);
  return in_pieces({type, llvm::InlineAsm::get(type, "", "=v,0", false)}, {vector});
}

unsigned DotEmitter::piece_lanes(const Value* vector) const {
  return machine_.vector_bytes == 64 && width_of(vector) % 16 == 0 ? 16 : 8;
}

Value* DotEmitter::in_pieces(intrinsic::ID for_256_bits, intrinsic::ID for_512_bits,
                             llvm::ArrayRef<Value*> operands) {
  const intrinsic::ID id = piece_lanes(operands.front()) == 16 ? for_512_bits : for_256_bits;
  return in_pieces(intrinsic::getDeclaration(builder_.GetInsertBlock()->getModule(), id), operands);
}

Value* DotEmitter::in_pieces(llvm::FunctionCallee function, llvm::ArrayRef<Value*> operands) {
  const unsigned width = width_of(operands.front());
  const unsigned lanes = piece_lanes(operands.front());
  llvm::SmallVector<Value*> results;
  for (unsigned first = 0; first < width; first += lanes) {
    llvm::SmallVector<Value*> arguments;
    for (Value* operand : operands) {
      Value* piece = builder_.CreateShuffleVector(operand, llvm::createSequentialMask(first, lanes, 0));
      arguments.push_back(
          builder_.CreateBitCast(piece, function.getFunctionType()->getParamType(arguments.size())));
    }
    llvm::CallInst* call = builder_.CreateCall(function, arguments);
    call->setDoesNotAccessMemory();
    call->addFnAttr(llvm::Attribute::WillReturn);
    call->setDoesNotThrow();
    results.push_back(builder_.CreateBitCast(call, llvm::FixedVectorType::get(builder_.getInt32Ty(), lanes)));
  }
  return results.size() == 1 ? results.front() : llvm::concatenateVectors(builder_, results);
}

}  // namespace fg::jit
