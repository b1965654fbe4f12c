#include "jit/llvm/vector_math.h"

#include <gmock/gmock.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <iostream>
#include <limits>

#include "jit/llvm/backend.h"
#include "jit/llvm/library.h"

namespace fg::jit {
namespace {

using testing::HasSubstr;
using testing::Not;
using Emit = llvm::Value* (*)(llvm::IRBuilderBase&, llvm::Value*);
using Limits = std::numeric_limits<float>;

constexpr unsigned kBlock = 16;
using Block = std::array<float, kBlock>;

/// Adds `void apply(float*)`, which maps one block in place, `lanes` elements at a time.
std::function<void(llvm::Module&)> block_function(Emit emit, unsigned lanes) {
  return [=](llvm::Module& module) {
    llvm::IRBuilder<> builder(module.getContext());
    auto* signature = llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false);
    auto* function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, "apply", module);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
    llvm::Type* type = builder.getFloatTy();
    if (lanes > 1) type = llvm::FixedVectorType::get(type, lanes);
    for (unsigned part = 0; part < kBlock / lanes; ++part) {
      llvm::Value* address = builder.CreateConstGEP1_32(type, function->getArg(0), part);
      llvm::Value* x = builder.CreateAlignedLoad(type, address, llvm::Align(4));
      builder.CreateAlignedStore(emit(builder, x), address, llvm::Align(4));
    }
    builder.CreateRetVoid();
  };
}

class Compiled {
 public:
  explicit Compiled(Emit emit, unsigned lanes = 8) {
    library_.add(translate(block_function(emit, lanes), find_machine(), Form::Object));
    apply_ = library_.find<void (*)(float*)>("apply");
  }

  Block operator()(Block block) const {
    apply_(block.data());
    return block;
  }
  float operator()(float x) const { return (*this)(Block{x})[0]; }

 private:
  Library library_;
  void (*apply_)(float*);
};

/// In units in the last place of the exact result. NaN, infinity and the sign must be exactly right.
double ulp_error(float got, double exact) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) && std::isnan(exact) ? 0 : kWrong;
  if (std::signbit(got) != std::signbit(exact)) return kWrong;
  const auto rounded = static_cast<float>(exact);
  if (std::isinf(got) || std::isinf(rounded)) return got == rounded ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::ldexp(std::abs(got - exact), Limits::digits - 1 - exponent);
}

struct Case {
  const char* name;
  Emit emit;
  double (*exact)(double);
  /// As docs/numerics.md states it.
  double ulp_bound;
  /// No result is further from zero.
  float largest = Limits::infinity();
  /// Converting to float64 takes half a vector at a time.
  bool uses_doubles = false;
};

void PrintTo(const Case& tested, std::ostream* out) { *out << tested.name; }

/// Calls `visit` with blocks that hold every `step`th float.
template <typename Visit>
void sweep(uint64_t step, Visit visit) {
  for (uint64_t bits = 0; bits <= std::numeric_limits<uint32_t>::max();) {
    Block block;
    for (float& x : block) x = std::bit_cast<float>(static_cast<uint32_t>(std::exchange(bits, bits + step)));
    visit(block);
  }
}

class VectorMath : public testing::TestWithParam<Case> {
 protected:
  static void expect_within_bound(uint64_t step) {
    const Case& tested = GetParam();
    const Compiled function(tested.emit);
    double worst = 0;
    float worst_at = 0;
    float largest = 0;
    sweep(step, [&](const Block& block) {
      const Block results = function(block);
      for (unsigned lane = 0; lane < kBlock; ++lane) {
        const double error = ulp_error(results[lane], tested.exact(block[lane]));
        if (error > worst) worst_at = block[lane];
        worst = std::max(worst, error);
        largest = std::max(largest, std::abs(results[lane]));
      }
    });
    std::cout << tested.name << ": " << worst << " ulp at " << worst_at << "\n";
    EXPECT_LE(worst, tested.ulp_bound);
    EXPECT_LE(largest, tested.largest);
  }
};

TEST_P(VectorMath, ASampleOfFloatsIsWithinTheBound) { expect_within_bound(4099); }

// Takes minutes; docs/contributing.md has the command.
TEST_P(VectorMath, DISABLED_EveryFloatIsWithinTheBound) { expect_within_bound(1); }

TEST_P(VectorMath, EdgesAreWithinTheBound) {
  const Compiled function(GetParam().emit);
  // The fifth is the float that is nearest of all to a zero of the cosine. The last four lie on either side
  // of where exp overflows and where it reaches zero.
  for (const float edge : {Limits::denorm_min(), Limits::min(), 1.0F, Limits::max(), 0x1.f37c8ap+95F,
                           88.7228317F, 88.7228394F, 103.972076F, 103.972084F}) {
    for (const float x : {edge, -edge}) {
      EXPECT_LE(ulp_error(function(x), GetParam().exact(x)), GetParam().ulp_bound) << x;
    }
  }
}

TEST_P(VectorMath, ZerosInfinitiesAndNanAreExact) {
  const Compiled function(GetParam().emit);
  for (const float special : {0.0F, Limits::infinity(), Limits::quiet_NaN(), Limits::signaling_NaN()}) {
    for (const float x : {special, -special}) EXPECT_EQ(ulp_error(function(x), GetParam().exact(x)), 0) << x;
  }
}

TEST_P(VectorMath, EveryWidthGivesTheSameNumbers) {
  const Compiled scalar(GetParam().emit, 1);
  for (const unsigned lanes : {4, 8, 16}) {
    const Compiled vector(GetParam().emit, lanes);
    sweep(1'000'003, [&](const Block& block) {
      const Block want = scalar(block);
      const Block got = vector(block);
      for (unsigned lane = 0; lane < kBlock; ++lane) ASSERT_EQ(ulp_error(got[lane], want[lane]), 0);
    });
  }
}

TEST_P(VectorMath, MasksDoNotUnderflow) {
  const Compiled function(GetParam().emit);
  for (const float mask : {-Limits::infinity(), -Limits::max(), -1e30F, -10000.0F, -106.0F}) {
    std::feclearexcept(FE_ALL_EXCEPT);
    function(mask);
    EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW), 0) << mask;
  }
}

TEST_P(VectorMath, IsInlineAndFillsTheVectorsOfEveryAvx512Cpu) {
  for (const char* cpu : {"avx512", "skylake-avx512", "sapphirerapids", "znver4"}) {
    const std::string code =
        translate(block_function(GetParam().emit, 16), find_machine(cpu), Form::Assembly);
    EXPECT_THAT(code, HasSubstr("zmm")) << cpu;
    EXPECT_EQ(code.find("ymm") != std::string::npos, GetParam().uses_doubles) << cpu;
    EXPECT_THAT(code, Not(HasSubstr("call"))) << cpu;
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

INSTANTIATE_TEST_SUITE_P(
    , VectorMath,
    testing::Values(Case{"exp", emit_exp, std::exp, 2.1}, Case{"log", emit_log, std::log, 1.9},
                    Case{"sin", emit_sin, std::sin, 2.2, 1, true},
                    Case{"cos", emit_cos, std::cos, 2.2, 1, true}, Case{"tanh", emit_tanh, std::tanh, 5.2, 1},
                    Case{"erf", emit_erf, std::erf, 6.1, 1}, Case{"sigmoid", emit_sigmoid, sigmoid, 3.8, 1}),
    testing::PrintToStringParamName());

llvm::Value* emit_square_minus_one(llvm::IRBuilderBase& builder, llvm::Value* x) {
  return builder.CreateFSub(builder.CreateFMul(x, x), llvm::ConstantFP::get(x->getType(), 1));
}

TEST(Backend, NeverContractsAProductAndASum) {
  // The square's last term, 2^-26, is lost to rounding unless the two are fused.
  EXPECT_EQ(Compiled(emit_square_minus_one)(1 + 0x1p-13F), 0x1p-12F);
}

llvm::Value* emit_sine(llvm::IRBuilderBase& builder, llvm::Value* x) {
  return builder.CreateUnaryIntrinsic(llvm::Intrinsic::sin, x);
}

TEST(Backend, CodeMayCallLibm) { EXPECT_FLOAT_EQ(Compiled(emit_sine)(1.0F), 0.841470985F); }

llvm::Value* emit_early_return(llvm::IRBuilderBase& builder, llvm::Value* x) {
  builder.CreateRetVoid();
  return x;
}

TEST(Backend, MalformedIrIsAnInternalError) { EXPECT_THROW(Compiled{emit_early_return}, std::logic_error); }

}  // namespace
}  // namespace fg::jit
