// Dot products of the four bytes, or the two bf16, in each 32-bit lane, in the best instructions that the
// machine has.
#pragma once

#include <map>

#include "jit/llvm/emit_context.h"

namespace fg::jit {

class DotEmitter {
 public:
  explicit DotEmitter(EmitContext& context) : builder_(context.builder()), machine_(context.machine()) {}

  /// Adds to `total` the products of signed bytes with unsigned bytes. All three have the same width, and may
  /// be scalars.
  llvm::Value* add_products(llvm::Value* signed_words, llvm::Value* unsigned_words, llvm::Value* total);
  /// Adds to a vector of floats the products of pairs of bf16. The machine must have the instruction.
  llvm::Value* add_bf16_products(llvm::Value* a_words, llvm::Value* b_words, llvm::Value* total);

 private:
  /// A total that is `base` plus some sums of pairs, which are still in 16 bits.
  struct Pending {
    llvm::Value* base = nullptr;
    /// For the low and the high halves of the unsigned bytes. The second is null if those are all zero.
    llvm::Value* low = nullptr;
    llvm::Value* high = nullptr;
    int terms = 0;
  };

  llvm::Value* add_in_pairs(llvm::Value* signed_words, llvm::Value* unsigned_words, llvm::Value* total);
  /// Applies the intrinsic for the machine's vectors to each such piece of vectors of i32.
  llvm::Value* in_pieces(llvm::Intrinsic::ID for_256_bits, llvm::Intrinsic::ID for_512_bits,
                         llvm::ArrayRef<llvm::Value*> operands);
  llvm::Value* in_pieces(llvm::FunctionCallee function, llvm::ArrayRef<llvm::Value*> operands);
  unsigned piece_lanes(const llvm::Value* vector) const;
  llvm::Value* opaque(llvm::Value* vector);

  llvm::IRBuilderBase& builder_;
  const kernel::Target& machine_;
  std::map<llvm::Value*, Pending> pending_;
};

}  // namespace fg::jit
