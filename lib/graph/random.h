#pragma once

#include <cstdint>

#include "graph/tensor.h"

namespace fg {

/// Number `position` of the SplitMix64 sequence that starts from `seed`.
constexpr uint64_t random_bits(uint64_t seed, uint64_t position) {
  uint64_t bits = seed + (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// Uniform from `low` to `high`, both included, and the same on every machine.
Tensor random_tensor(TensorType type, uint64_t seed, double low, double high);

}  // namespace fg
