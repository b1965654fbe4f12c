#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "reference/commands.h"
#include "reference/lanes.h"
#include "reference/rows.h"
#include "support/error.h"

namespace fg::reference {
namespace {

/// A run of elements of each operand, short enough to stay in cache. The result replaces the first.
template <typename Lane>
struct Block {
  static constexpr int64_t kCapacity = 512;

  std::array<std::array<Lane, kCapacity>, 3> operands;
  size_t size = 0;

  std::span<Lane> operand(size_t index) { return {operands[index].data(), size}; }

  template <typename Meaning>
  void map(Meaning meaning) {
    auto& [a, b, c] = operands;
    for (size_t lane = 0, end = size; lane < end; ++lane) {
      if constexpr (std::invocable<Meaning, Lane>) {
        a[lane] = static_cast<Lane>(meaning(a[lane]));
      } else if constexpr (std::invocable<Meaning, Lane, Lane>) {
        a[lane] = static_cast<Lane>(meaning(a[lane], b[lane]));
      } else {
        a[lane] = meaning(a[lane], b[lane], c[lane]);
      }
    }
  }
};

template <std::integral Lane>
bool is_negative(Lane x) {
  return std::is_signed_v<Lane> && static_cast<int64_t>(x) < 0;
}

template <std::integral Lane>
Lane quotient(Lane a, Lane b) {
  if (b == 0) return 0;
  return is_negative(b) && b + 1 == 0 ? minus<Lane>(0, a) : a / b;
}

template <std::integral Lane>
Lane remainder(Lane a, Lane b) {
  return b == 0 ? 0 : minus(a, times(quotient(a, b), b));
}

template <std::integral Lane>
Lane modulo(Lane a, Lane b) {
  const Lane rest = remainder(a, b);
  return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <std::integral Lane>
void apply_own(Function function, DType dtype, Block<Lane>& block) {
  const auto is_shift_count = [](Lane count) { return static_cast<uint64_t>(count) < 64; };
  switch (function) {
    case Function::Neg: return block.map([](Lane x) { return minus<Lane>(0, x); });
    case Function::Abs: return block.map([](Lane x) { return is_negative(x) ? minus<Lane>(0, x) : x; });
    case Function::Sign: return block.map([](Lane x) { return is_negative(x) ? -1 : int{x != 0}; });
    case Function::Not: return block.map([&](Lane x) { return dtype == DType::Bool ? x ^ 1 : ~x; });
    case Function::Div: return block.map(quotient<Lane>);
    case Function::Rem: return block.map(remainder<Lane>);
    case Function::Mod: return block.map(modulo<Lane>);
    case Function::And: return block.map(std::bit_and<Lane>());
    case Function::Or: return block.map(std::bit_or<Lane>());
    case Function::Xor: return block.map(std::bit_xor<Lane>());
    case Function::ShiftLeft:
      return block.map([&](Lane a, Lane b) { return is_shift_count(b) ? a << b : 0; });
    case Function::ShiftRight:
      return block.map([&](Lane a, Lane b) { return is_shift_count(b) ? a >> b : 0; });
    default: throw InternalError("the function does not take integers");
  }
}

void apply_own(Function function, DType /*dtype*/, Block<double>& block) {
  switch (function) {
    case Function::Neg: return block.map([](double x) { return -x; });
    case Function::Abs: return block.map([](double x) { return std::abs(x); });
    case Function::Sign: return block.map([](double x) { return x > 0 ? 1 : x < 0 ? -1 : x; });
    case Function::IsNan: return block.map([](double x) { return std::isnan(x); });
    case Function::Floor: return block.map([](double x) { return std::floor(x); });
    case Function::Ceil: return block.map([](double x) { return std::ceil(x); });
    case Function::Round: return block.map([](double x) { return std::nearbyint(x); });
    case Function::Sqrt: return block.map([](double x) { return std::sqrt(x); });
    case Function::Exp: return block.map([](double x) { return std::exp(x); });
    case Function::Expm1: return block.map([](double x) { return std::expm1(x); });
    case Function::Log: return block.map([](double x) { return std::log(x); });
    case Function::Log1p: return block.map([](double x) { return std::log1p(x); });
    case Function::Tanh: return block.map([](double x) { return std::tanh(x); });
    case Function::Erf: return block.map([](double x) { return std::erf(x); });
    case Function::Sigmoid: return block.map([](double x) { return 1 / (1 + std::exp(-x)); });
    case Function::Sin: return block.map([](double x) { return std::sin(x); });
    case Function::Cos: return block.map([](double x) { return std::cos(x); });
    case Function::Tan: return block.map([](double x) { return std::tan(x); });
    case Function::Asin: return block.map([](double x) { return std::asin(x); });
    case Function::Acos: return block.map([](double x) { return std::acos(x); });
    case Function::Atan: return block.map([](double x) { return std::atan(x); });
    case Function::Sinh: return block.map([](double x) { return std::sinh(x); });
    case Function::Cosh: return block.map([](double x) { return std::cosh(x); });
    case Function::Asinh: return block.map([](double x) { return std::asinh(x); });
    case Function::Acosh: return block.map([](double x) { return std::acosh(x); });
    case Function::Atanh: return block.map([](double x) { return std::atanh(x); });
    case Function::Div: return block.map(std::divides<double>());
    case Function::Rem: return block.map([](double a, double b) { return std::fmod(a, b); });
    case Function::Pow: return block.map([](double a, double b) { return std::pow(a, b); });
    default: throw InternalError("the function does not take floats");
  }
}

/// Applies the functions whose definition is the same for every lane type. The rest are in `apply_own`.
template <typename Lane>
void apply(Function function, DType dtype, Block<Lane>& block) {
  switch (function) {
    case Function::Cast: return;  // Storing converts.
    case Function::Add: return block.map([](Lane a, Lane b) { return plus(a, b); });
    case Function::Sub: return block.map([](Lane a, Lane b) { return minus(a, b); });
    case Function::Mul: return block.map([](Lane a, Lane b) { return times(a, b); });
    case Function::Max: return block.map([](Lane a, Lane b) { return larger(a, b); });
    case Function::Min: return block.map([](Lane a, Lane b) { return smaller(a, b); });
    case Function::Equal: return block.map(std::equal_to<Lane>());
    case Function::Less: return block.map(std::less<Lane>());
    case Function::LessEqual: return block.map(std::less_equal<Lane>());
    case Function::Select: return block.map([](Lane test, Lane a, Lane b) { return test != 0 ? a : b; });
    default: return apply_own(function, dtype, block);
  }
}

template <typename Lane>
Tensor compute_in(Function function, Operands operands, const TensorType& type) {
  std::vector<View> views;
  for (const Tensor& operand : operands) views.push_back(broadcast_view(operand.type().shape, type.shape));
  Tensor result(type);
  Block<Lane> block;
  Rows rows(views);
  do {
    for (int64_t start = 0; start < rows.length(); start += block.kCapacity) {
      block.size = std::min(block.kCapacity, rows.length() - start);
      for (size_t index = 0; index < operands.size(); ++index) {
        const int64_t stride = rows.stride(index);
        load(operands[index], rows.offset(index) + start * stride, stride, block.operand(index));
      }
      apply(function, type.dtype, block);
      store<Lane>(block.operand(0), result, rows.position() + start);
    }
  } while (rows.next());
  return result;
}

}  // namespace

Tensor compute(const Elementwise& elementwise, Operands operands, const TensorType& type) {
  if (elementwise.function == Function::Reinterpret) {
    Tensor result(type);
    std::ranges::copy(operands.front().bytes(), result.writable().begin());
    return result;
  }
  return with_lane(operands.back().type().dtype, [&]<typename Lane>(Lane) {
    return compute_in<Lane>(elementwise.function, operands, type);
  });
}

}  // namespace fg::reference
