// Each polynomial is a minimax fit over the interval that its comment gives, lowest power first.
#include "jit/llvm/vector_math.h"

#include <llvm/IR/IRBuilder.h>

#include <array>
#include <bit>
#include <limits>
#include <numbers>
#include <span>

namespace fg::jit {
namespace {

using llvm::Value;

constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLn2 = std::numbers::ln2_v<float>;
constexpr auto kLn2Rest = static_cast<float>(std::numbers::ln2 - double{kLn2});

/// Arithmetic on floats and on their bits, in as many lanes as one value has.
class Lanes {
 public:
  Lanes(llvm::IRBuilderBase& builder, Value* like)
      : builder_(&builder),
        floats_(like->getType()),
        integers_(floats_->getWithNewType(builder.getInt32Ty())) {}

  llvm::IRBuilderBase* operator->() const { return builder_; }

  Value* number(float value) const { return llvm::ConstantFP::get(floats_, value); }
  Value* integer(uint32_t value) const { return llvm::ConstantInt::get(integers_, value); }
  Value* to_bits(Value* x) const { return builder_->CreateBitCast(x, integers_); }
  Value* from_bits(Value* bits) const { return builder_->CreateBitCast(bits, floats_); }
  Value* to_float(Value* integer) const { return builder_->CreateSIToFP(integer, floats_); }

  Value* fma(Value* a, Value* b, Value* c) const {
    return builder_->CreateIntrinsic(llvm::Intrinsic::fma, {floats_}, {a, b, c});
  }

  /// These two clamps propagate NaN, and each compiles to one instruction.
  Value* at_least(Value* x, float low) const {
    return builder_->CreateSelect(builder_->CreateFCmpOGT(number(low), x), number(low), x);
  }
  Value* at_most(Value* x, float high) const {
    return builder_->CreateSelect(builder_->CreateFCmpOLT(number(high), x), number(high), x);
  }

  /// Selects by the sign bit of `x`, which a blend instruction reads without a comparison.
  Value* by_sign(Value* x, Value* if_negative, Value* if_positive) const {
    return builder_->CreateSelect(builder_->CreateIsNeg(to_bits(x)), if_negative, if_positive);
  }

  Value* polynomial(Value* x, std::span<const float> coefficients, float scale = 1) const {
    Value* sum = number(coefficients.back() * scale);
    for (size_t power = coefficients.size() - 1; power-- > 0;) {
      sum = fma(sum, x, number(coefficients[power] * scale));
    }
    return sum;
  }

 private:
  llvm::IRBuilderBase* builder_;
  llvm::Type* floats_;
  llvm::Type* integers_;
};

/// exp(r) for |r| ≤ ln 2 / 2.
constexpr std::array kExp = {1.0F, 0.999999464F, 0.499991387F, 0.166681096F, 0.0418990478F, 0.00826592557F};

/// Denormal results need powers of two that no float holds. So the power is made 2^kHeadroom too large, and
/// another factor makes up for it.
constexpr int kHeadroom = 25;
constexpr float kUndoHeadroom = 1.0F / (1 << kHeadroom);

/// exp(x) = exp(remainder) · 2^n, with n whole.
struct ReducedExponent {
  Value* remainder;
  /// The bits of 2^(n + scale), modulo 2^32.
  Value* power_bits;
};

ReducedExponent reduce_exponent(const Lanes& lanes, Value* x, int scale) {
  // Here the bits of 2^(n + kHeadroom) are zero, so a masked logit gives 0 with no slow underflow on the way.
  x = lanes.at_least(x, -(kExponentBias + kHeadroom) * kLn2);
  // Adding this rounds to a whole number, and leaves the power's exponent field in the low bits.
  Value* rounder = lanes.number(0x1.8p23F + static_cast<float>(kExponentBias + scale));
  Value* rounded = lanes.fma(x, lanes.number(std::numbers::log2e_v<float>), rounder);
  Value* n = lanes->CreateFSub(rounded, rounder);
  return {.remainder = lanes.fma(n, lanes.number(-kLn2Rest), lanes.fma(n, lanes.number(-kLn2), x)),
          .power_bits = lanes->CreateShl(lanes.to_bits(rounded), kMantissaBits)};
}

/// x · numerator(x²) / denominator(x²). `saturation` is the least x for which that comes to exactly 1, so the
/// result never leaves [-1, 1], and `1 + f(x)` is exactly 0 far to the left.
Value* odd_rational(const Lanes& lanes, Value* x, float saturation, std::span<const float> numerator,
                    std::span<const float> denominator) {
  x = lanes.at_least(lanes.at_most(x, saturation), -saturation);
  Value* square = lanes->CreateFMul(x, x);
  Value* dividend = lanes->CreateFMul(x, lanes.polynomial(square, numerator));
  return lanes->CreateFDiv(dividend, lanes.polynomial(square, denominator));
}

/// The bits of a positive x, with the exponent field running on below zero for denormals.
Value* normalized_bits(const Lanes& lanes, Value* x) {
  constexpr uint32_t kDenormalExponent = kExponentBias + kMantissaBits - 1;
  Value* bits = lanes.to_bits(x);
  Value* converted = lanes.to_bits(lanes.to_float(bits));
  Value* denormal = lanes->CreateSub(converted, lanes.integer(kDenormalExponent << kMantissaBits));
  return lanes->CreateSelect(lanes->CreateICmpSLT(bits, lanes.integer(1 << kMantissaBits)), denormal, bits);
}

/// The angle from -π/2 to π/2 whose sine is the sine of `x`, or else its cosine.
///
/// It counts turns in float64, with 1 / 2π in pieces of 29 bits. The product of a float and a piece is exact,
/// so its whole turns can be dropped, and even the largest float keeps an accurate fraction without a branch.
Value* reduce_angle(llvm::IRBuilderBase& builder, Value* x, bool for_cosine) {
  constexpr std::array kPieces = {0x1.45f306dp-3, 0x1.9391054p-32, 0x1.4fe13abp-61, 0x1.d1f534dp-90,
                                  0x1.b81b6c5p-119};
  constexpr double kRest = 0x1.5993c439041fep-150;
  llvm::Type* doubles = x->getType()->getWithNewType(builder.getDoubleTy());
  const auto number = [&](double value) { return llvm::ConstantFP::get(doubles, value); };
  const auto fraction = [&](Value* y) {
    return builder.CreateFSub(y, builder.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, y));
  };
  Value* wide = builder.CreateFPExt(x, doubles);
  const auto part = [&](double piece) { return fraction(builder.CreateFMul(wide, number(piece))); };
  Value* turns = part(kPieces.front());
  for (const double piece : std::span(kPieces).subspan(1, kPieces.size() - 2))
    turns = builder.CreateFAdd(turns, part(piece));
  // Near a zero of the function, each rounding of the sum costs an ulp of the result. So the two smallest
  // terms are added to it together, once it has lost its whole turns.
  Value* low = builder.CreateFAdd(part(kPieces.back()), builder.CreateFMul(wide, number(kRest)));
  turns = fraction(builder.CreateFAdd(fraction(turns), low));
  Value* size = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, turns);
  if (for_cosine) {
    turns = builder.CreateFSub(number(0.25), size);
  } else {
    Value* mirrored = builder.CreateFSub(number(0.5), size);
    turns = builder.CreateCopySign(
        builder.CreateSelect(builder.CreateFCmpOLT(mirrored, size), mirrored, size), turns);
  }
  return builder.CreateFPTrunc(builder.CreateFMul(turns, number(2 * std::numbers::pi)), x->getType());
}

Value* sine_of_reduced(const Lanes& lanes, Value* x) {
  // (sin(x) - x) / x³ in powers of x², for x in [0, π/2]. The last is moved a little, so that the end
  // gives 1.
  constexpr std::array kSine = {-0.166666672F, 0.00833333097F, -0.000198408685F, 2.75253842e-06F,
                                -2.375e-08F};
  Value* square = lanes->CreateFMul(x, x);
  Value* sine = lanes.fma(lanes->CreateFMul(x, square), lanes.polynomial(square, kSine), x);
  return lanes.at_least(lanes.at_most(sine, 1), -1);
}

}  // namespace

Value* emit_sin(llvm::IRBuilderBase& builder, Value* x) {
  const Lanes lanes(builder, x);
  // The reduction loses the sign of a zero.
  return builder.CreateSelect(builder.CreateFCmpOEQ(x, lanes.number(0)), x,
                              sine_of_reduced(lanes, reduce_angle(builder, x, false)));
}

Value* emit_cos(llvm::IRBuilderBase& builder, Value* x) {
  return sine_of_reduced(Lanes(builder, x), reduce_angle(builder, x, true));
}

Value* emit_exp(llvm::IRBuilderBase& builder, Value* x) {
  constexpr float kOverflows = 89;
  const Lanes lanes(builder, x);
  const auto [remainder, power_bits] = reduce_exponent(lanes, lanes.at_most(x, kOverflows), kExponentBias);
  // 2^n is split into two floats: `last`, chosen so that both are in range, and the rest. Subtracting bits
  // divides powers of two, and takes off one bias.
  Value* last = lanes.by_sign(x, lanes.number(kUndoHeadroom), lanes.number(2));
  Value* rest = lanes.from_bits(builder.CreateSub(power_bits, lanes.to_bits(last)));
  return builder.CreateFMul(builder.CreateFMul(lanes.polynomial(remainder, kExp), rest), last);
}

Value* emit_sigmoid(llvm::IRBuilderBase& builder, Value* x) {
  const Lanes lanes(builder, x);
  // The result is computed from exp(-|x|), which cannot overflow and stays precise where the result is tiny.
  Value* negative = builder.CreateFNeg(builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x));
  const auto [remainder, power_bits] = reduce_exponent(lanes, negative, kHeadroom);
  Value* exp =
      builder.CreateFMul(lanes.polynomial(remainder, kExp, kUndoHeadroom), lanes.from_bits(power_bits));
  Value* dividend = lanes.by_sign(x, exp, lanes.number(1));
  return builder.CreateFDiv(dividend, builder.CreateFAdd(exp, lanes.number(1)));
}

Value* emit_log(llvm::IRBuilderBase& builder, Value* x) {
  // log(1 + f) / f, for 1 + f in [√½, √2].
  constexpr std::array kLog = {1.0F,          -0.499999851F, 0.333338797F,  -0.25002107F, 0.199652255F,
                               -0.165657461F, 0.148824662F,  -0.143206716F, 0.0883997455F};
  const Lanes lanes(builder, x);
  Value* bits = normalized_bits(lanes, x);
  Value* lowest = lanes.integer(std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2));
  Value* exponent = builder.CreateAShr(builder.CreateSub(bits, lowest), kMantissaBits);
  Value* mantissa = lanes.from_bits(builder.CreateSub(bits, builder.CreateShl(exponent, kMantissaBits)));
  Value* f = builder.CreateFSub(mantissa, lanes.number(1));
  Value* log = builder.CreateFMul(f, lanes.polynomial(f, kLog));
  log = lanes.fma(lanes.to_float(exponent), lanes.number(kLn2), log);

  Value* zero = lanes.number(0);
  log = builder.CreateSelect(builder.CreateFCmpOLT(x, lanes.number(kInfinity)), log, x);
  log = builder.CreateSelect(builder.CreateFCmpOEQ(x, zero), lanes.number(-kInfinity), log);
  return builder.CreateSelect(builder.CreateFCmpOLT(x, zero), llvm::ConstantFP::getNaN(x->getType()), log);
}

Value* emit_tanh(llvm::IRBuilderBase& builder, Value* x) {
  // For x in [0, 8.3].
  constexpr std::array kNumerator = {1.0F, 0.134283543F, 0.00355208362F, 2.15552845e-05F, 1.47113983e-08F};
  constexpr std::array kDenominator = {1.0F, 0.467616826F, 0.0260911249F, 0.000337866339F, 8.32127796e-07F};
  return odd_rational(Lanes(builder, x), x, 8.08870602F, kNumerator, kDenominator);
}

Value* emit_erf(llvm::IRBuilderBase& builder, Value* x) {
  // For x in [0, 3.8].
  constexpr std::array kNumerator = {1.12837923F,    0.165196642F,    0.0498202518F,
                                     0.00279384991F, 0.000282576832F, 2.50525864e-06F};
  constexpr std::array kDenominator = {1.0F,          0.479736447F,    0.104057819F,
                                       0.0130090928F, 0.000963084458F, 4.26704864e-05F};
  return odd_rational(Lanes(builder, x), x, 3.66229105F, kNumerator, kDenominator);
}

}  // namespace fg::jit
