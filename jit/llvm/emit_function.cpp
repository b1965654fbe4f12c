#include "jit/llvm/emit_function.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>

#include <cmath>

#include "jit/llvm/library_math.h"
#include "jit/llvm/vector_math.h"
#include "support/error.h"

namespace fg::jit {
namespace {

using llvm::IRBuilderBase;
using llvm::Value;

Value* integer_like(Value* value, int64_t number) {
  return llvm::ConstantInt::getSigned(value->getType(), number);
}
Value* float_like(Value* value, double number) { return llvm::ConstantFP::get(value->getType(), number); }
llvm::Type* shaped_like(Value* value, llvm::Type* element) {
  return value->getType()->getWithNewType(element);
}
Value* is_nan(IRBuilderBase& builder, Value* x) { return builder.CreateFCmpUNO(x, x); }

Value* from_half(IRBuilderBase& builder, Value* bits, DType from) {
  llvm::Type* result = shaped_like(bits, builder.getFloatTy());
  if (from == DType::F16)
    return builder.CreateFPExt(builder.CreateBitCast(bits, shaped_like(bits, builder.getHalfTy())), result);
  return builder.CreateBitCast(
      builder.CreateShl(builder.CreateZExt(bits, shaped_like(bits, builder.getInt32Ty())), 16), result);
}

Value* to_half(IRBuilderBase& builder, Value* x, DType to) {
  llvm::Type* result = shaped_like(x, builder.getInt16Ty());
  if (to == DType::F16)
    return builder.CreateBitCast(builder.CreateFPTrunc(x, shaped_like(x, builder.getHalfTy())), result);
  // Rounds to nearest, ties to even. A NaN gets its quiet bit instead, or it could round to an infinity.
  Value* bits = builder.CreateBitCast(x, shaped_like(x, builder.getInt32Ty()));
  Value* bias =
      builder.CreateAdd(builder.CreateAnd(builder.CreateLShr(bits, 16), 1), integer_like(bits, 0x7fff));
  Value* rounded = builder.CreateSelect(is_nan(builder, x), builder.CreateOr(bits, 0x400000),
                                        builder.CreateAdd(bits, bias));
  const unsigned lanes = width_of(x);
  if (lanes == 0) return builder.CreateTrunc(builder.CreateLShr(rounded, 16), result);
  // One shuffle takes the upper halves of two vectors.
  Value* halves = builder.CreateBitCast(rounded, llvm::FixedVectorType::get(builder.getInt16Ty(), 2 * lanes));
  return builder.CreateShuffleVector(halves, llvm::createStrideMask(1, 2, lanes));
}

/// Converts a float to an integer of 16 bits or fewer, with saturation. Both bounds are exact as floats, so
/// x86's max and min instructions can clamp it. A NaN becomes the lower bound.
Value* saturate_narrow(IRBuilderBase& builder, Value* x, llvm::Type* type, double low, double high) {
  namespace pattern = llvm::PatternMatch;
  // Quantized codes have the form `round(steps) + zero`. That takes fewer float instructions if the
  // conversion does the rounding and the zero point is added as an integer.
  Value* steps = x;
  const llvm::APFloat* term = nullptr;
  const auto rounding = pattern::m_Intrinsic<llvm::Intrinsic::roundeven>(pattern::m_Value(steps));
  const bool is_shifted = pattern::match(x, pattern::m_FAdd(rounding, pattern::m_APFloat(term))) &&
                          term->isInteger() && std::abs(term->convertToDouble()) <= high - low;
  const bool rounds = is_shifted || pattern::match(x, rounding);
  const double zero = is_shifted ? term->convertToDouble() : 0;
  if (rounds) x = steps;

  if (low < 0) x = builder.CreateSelect(is_nan(builder, x), float_like(x, -zero), x);
  Value* least = float_like(x, low - zero);
  Value* most = float_like(x, high - zero);
  x = builder.CreateSelect(builder.CreateFCmpOGT(x, least), x, least);
  x = builder.CreateSelect(builder.CreateFCmpOLT(x, most), x, most);
  llvm::Type* words = shaped_like(x, builder.getInt32Ty());
  Value* whole = rounds ? builder.CreateIntrinsic(llvm::Intrinsic::lrint, {words, x->getType()}, {x})
                        : builder.CreateFPToSI(x, words);
  whole = builder.CreateTrunc(whole, type);
  return builder.CreateAdd(whole, integer_like(whole, static_cast<int64_t>(zero)));
}

// LLVM has intrinsics for this, but runs them one lane at a time.
Value* saturate(IRBuilderBase& builder, Value* x, llvm::Type* type, bool is_signed) {
  const unsigned bits = type->getScalarSizeInBits();
  const double past = std::ldexp(1, static_cast<int>(bits) - (is_signed ? 1 : 0));
  if (bits <= 16) return saturate_narrow(builder, x, type, is_signed ? -past : 0, past - 1);
  Value* most = llvm::ConstantInt::get(
      type, is_signed ? llvm::APInt::getSignedMaxValue(bits) : llvm::APInt::getMaxValue(bits));
  Value* result = is_signed ? builder.CreateFPToSI(x, type) : builder.CreateFPToUI(x, type);
  result = builder.CreateSelect(builder.CreateFCmpOGE(x, float_like(x, past)), most, result);
  result = builder.CreateSelect(builder.CreateFCmpOLE(x, float_like(x, is_signed ? -past : 0)),
                                builder.CreateNot(most), result);
  return builder.CreateSelect(is_nan(builder, x), integer_like(result, 0), result);
}

Value* emit_cast(IRBuilderBase& builder, Value* x, DType from, DType to) {
  if (is_half(from)) return from_half(builder, x, from);
  if (is_half(to)) return to_half(builder, x, to);
  if (to == DType::Bool)
    return is_float(from) ? builder.CreateFCmpUNE(x, float_like(x, 0)) : builder.CreateIsNotNull(x);
  llvm::Type* type = shaped_like(x, register_type(builder, to));
  if (is_float(from))
    return is_float(to) ? builder.CreateFPCast(x, type) : saturate(builder, x, type, is_signed_integer(to));
  if (!is_float(to)) return builder.CreateIntCast(x, type, is_signed_integer(from));
  return is_signed_integer(from) ? builder.CreateSIToFP(x, type) : builder.CreateUIToFP(x, type);
}

/// The inner select compiles to x86's max or min instruction. The outer one handles a NaN in `b`, and LLVM
/// removes it if `b` is a constant.
Value* float_extreme(IRBuilderBase& builder, Value* takes_b, Value* a, Value* b) {
  return builder.CreateSelect(is_nan(builder, b), b, builder.CreateSelect(takes_b, b, a));
}

/// A power that is a whole number must be exact, since a cast may truncate it. libmvec's is not, so a float's
/// is rounded from float64, and float64 stays with libm.
Value* emit_power(IRBuilderBase& builder, Value* base, Value* exponent, int64_t vector_bytes) {
  if (base->getType()->getScalarType()->isDoubleTy())
    return call_for_each_lane(builder, "pow", {base, exponent});
  llvm::Type* doubles = shaped_like(base, builder.getDoubleTy());
  Value* power = call_for_vectors(
      builder, "pow", {builder.CreateFPExt(base, doubles), builder.CreateFPExt(exponent, doubles)},
      vector_bytes);
  return builder.CreateFPTrunc(power, base->getType());
}

Value* emit_transcendental(IRBuilderBase& builder, Function function, llvm::ArrayRef<Value*> operands,
                           int64_t vector_bytes) {
  Value* x = operands[0];
  if (x->getType()->getScalarType()->isFloatTy()) {
    switch (function) {
      case Function::Exp: return emit_exp(builder, x);
      case Function::Log: return emit_log(builder, x);
      case Function::Sin: return emit_sin(builder, x);
      case Function::Cos: return emit_cos(builder, x);
      case Function::Tanh: return emit_tanh(builder, x);
      case Function::Erf: return emit_erf(builder, x);
      case Function::Sigmoid: return emit_sigmoid(builder, x);
      default: break;
    }
  }
  if (function != Function::Sigmoid)
    return call_for_vectors(builder, info(function).name, operands, vector_bytes);
  Value* one = float_like(x, 1);
  Value* exp = call_for_vectors(builder, "exp", {builder.CreateFNeg(x)}, vector_bytes);
  return builder.CreateFDiv(one, builder.CreateFAdd(one, exp));
}

Value* emit_float(IRBuilderBase& builder, Function function, llvm::ArrayRef<Value*> operands,
                  int64_t vector_bytes) {
  Value* a = operands.front();
  Value* b = operands.back();
  switch (function) {
    case Function::Neg: return builder.CreateFNeg(a);
    case Function::Abs: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a);
    case Function::Sign:
      return builder.CreateSelect(builder.CreateFCmpONE(a, float_like(a, 0)),
                                  builder.CreateCopySign(float_like(a, 1), a), a);
    case Function::IsNan: return is_nan(builder, a);
    case Function::Floor: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::floor, a);
    case Function::Ceil: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, a);
    case Function::Round: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, a);
    case Function::Sqrt: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
    case Function::Add: return builder.CreateFAdd(a, b);
    case Function::Sub: return builder.CreateFSub(a, b);
    case Function::Mul: return builder.CreateFMul(a, b);
    case Function::Div: return builder.CreateFDiv(a, b);
    case Function::Rem: return call_for_each_lane(builder, "fmod", operands);
    case Function::Pow: return emit_power(builder, a, b, vector_bytes);
    case Function::Max: return float_extreme(builder, builder.CreateFCmpOGT(b, a), a, b);
    case Function::Min: return float_extreme(builder, builder.CreateFCmpOLT(b, a), a, b);
    case Function::Equal: return builder.CreateFCmpOEQ(a, b);
    case Function::Less: return builder.CreateFCmpOLT(a, b);
    case Function::LessEqual: return builder.CreateFCmpOLE(a, b);
    default: return emit_transcendental(builder, function, operands, vector_bytes);
  }
}

/// Divides by 1 in place of the divisors that trap, 0 and -1, and then mends the result.
Value* emit_division(IRBuilderBase& builder, Function function, Value* a, Value* b, bool is_signed) {
  Value* zero = integer_like(a, 0);
  Value* by_zero = builder.CreateIsNull(b);
  Value* by_minus_one = builder.CreateICmpEQ(b, integer_like(b, -1));
  Value* divisor = builder.CreateSelect(is_signed ? builder.CreateOr(by_zero, by_minus_one) : by_zero,
                                        integer_like(b, 1), b);
  if (function == Function::Div) {
    Value* quotient =
        is_signed ? builder.CreateSelect(by_minus_one, builder.CreateNeg(a), builder.CreateSDiv(a, divisor))
                  : builder.CreateUDiv(a, divisor);
    return builder.CreateSelect(by_zero, zero, quotient);
  }
  if (!is_signed) return builder.CreateURem(a, divisor);
  Value* rest = builder.CreateSRem(a, divisor);
  if (function == Function::Rem) return rest;
  Value* has_wrong_sign = builder.CreateAnd(builder.CreateIsNotNull(rest),
                                            builder.CreateICmpSLT(builder.CreateXor(rest, b), zero));
  return builder.CreateSelect(has_wrong_sign, builder.CreateAdd(rest, b), rest);
}

Value* emit_shift(IRBuilderBase& builder, llvm::Instruction::BinaryOps shift, Value* a, Value* count) {
  Value* in_range = builder.CreateICmpULT(count, integer_like(count, a->getType()->getScalarSizeInBits()));
  return builder.CreateSelect(in_range, builder.CreateBinOp(shift, a, count), integer_like(a, 0));
}

Value* emit_integer(IRBuilderBase& builder, Function function, Value* a, Value* b, bool is_signed) {
  const auto most = [&](Value* x, Value* y) {
    return builder.CreateBinaryIntrinsic(is_signed ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, x, y);
  };
  const auto least = [&](Value* x, Value* y) {
    return builder.CreateBinaryIntrinsic(is_signed ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, x, y);
  };
  switch (function) {
    case Function::Neg: return builder.CreateNeg(a);
    case Function::Abs: return is_signed ? most(a, builder.CreateNeg(a)) : a;
    case Function::Sign: return least(is_signed ? most(a, integer_like(a, -1)) : a, integer_like(a, 1));
    case Function::Not: return builder.CreateNot(a);
    case Function::Add: return builder.CreateAdd(a, b);
    case Function::Sub: return builder.CreateSub(a, b);
    case Function::Mul: return builder.CreateMul(a, b);
    case Function::Div:
    case Function::Rem:
    case Function::Mod: return emit_division(builder, function, a, b, is_signed);
    case Function::Max: return most(a, b);
    case Function::Min: return least(a, b);
    case Function::And: return builder.CreateAnd(a, b);
    case Function::Or: return builder.CreateOr(a, b);
    case Function::Xor: return builder.CreateXor(a, b);
    case Function::ShiftLeft: return emit_shift(builder, llvm::Instruction::Shl, a, b);
    case Function::ShiftRight: return emit_shift(builder, llvm::Instruction::LShr, a, b);
    case Function::Equal: return builder.CreateICmpEQ(a, b);
    case Function::Less: return is_signed ? builder.CreateICmpSLT(a, b) : builder.CreateICmpULT(a, b);
    case Function::LessEqual: return is_signed ? builder.CreateICmpSLE(a, b) : builder.CreateICmpULE(a, b);
    default: throw InternalError("a float function has integer operands");
  }
}

}  // namespace

Value* emit_function(EmitContext& context, Function function, llvm::ArrayRef<Value*> operands, DType from,
                     DType to) {
  IRBuilderBase& builder = context.builder();
  if (function == Function::Select) return builder.CreateSelect(operands[0], operands[1], operands[2]);
  if (function == Function::Cast) return emit_cast(builder, operands[0], from, to);
  if (function == Function::Reinterpret)
    return builder.CreateBitCast(operands[0], shaped_like(operands[0], register_type(builder, to)));
  if (is_float(from)) return emit_float(builder, function, operands, context.machine().vector_bytes);
  return emit_integer(builder, function, operands.front(), operands.back(), is_signed_integer(from));
}

}  // namespace fg::jit
