// The order in which paired products take the depth, and what their vector code shares.
#pragma once

#include <immintrin.h>

#include <bit>
#include <numbers>
#include <span>

#include "runtime/gemm_blocking.h"

// AVX-512 is enabled for single functions and not with a compiler option, because the inline functions of the
// standard library that they instantiate must still run on any CPU.
#define FG_AVX512 __attribute__((target("avx512f")))

namespace fg::runtime::paired {

constexpr int64_t kLanes = kAvx512Blocking.lanes();
constexpr int64_t kColumns = kAvx512Blocking.panel_columns();

/// A slice is `kLanes` consecutive steps of the depth: one vector of a row of A. Of every three slices, the
/// first two are paired step by step, and the third is multiplied directly. So are any that are left over.
///
/// This gives the offset of each slice in a row of A. In a panel of B, they follow each other.
using Slices = std::span<const int64_t>;

/// A chunk is the part of the depth for which a panel of B stays in the first-level cache.
constexpr int64_t kChunkSlices = 6;
constexpr int64_t kChunkDepth = kChunkSlices * kLanes;

/// Even steps of a slice add their pairs, and odd steps subtract them. That keeps the corrections near zero
/// even if all operands are positive.
constexpr float sign_of(int64_t step) { return step % 2 == 0 ? 1 : -1; }

/// The power of two that is nearest to a positive, normal number.
inline float nearest_power_of_two(float number) {
  constexpr uint32_t kExponentBits = 0x7f800000;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(number * std::numbers::sqrt2_v<float>) & kExponentBits);
}

}  // namespace fg::runtime::paired
