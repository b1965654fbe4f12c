// Every element is computed in the widest type of its kind, its lane, and rounded or wrapped when it is
// stored. A double holds more than twice the digits of a float, so that for +, -, *, / and sqrt this gives
// exactly the float32 result.
#pragma once

#include <cmath>
#include <concepts>
#include <span>
#include <vector>

#include "graph/tensor.h"

namespace fg::reference {

/// Calls `visitor` with a zero of the lane that `dtype` is computed in.
template <typename Visitor>
Tensor with_lane(DType dtype, Visitor visitor) {
  if (is_float(dtype)) return visitor(double{});
  if (is_signed_integer(dtype)) return visitor(int64_t{});
  return visitor(uint64_t{});
}

/// Fills `lanes` from the elements at `offset`, `offset + stride`, and so on.
template <typename Lane>
void load(const Tensor& tensor, int64_t offset, int64_t stride, std::span<Lane> lanes);

/// Converts as the `cast` function does, into consecutive elements from `offset`.
template <typename Lane>
void store(std::span<const Lane> lanes, Tensor& tensor, int64_t offset);

template <typename Lane>
std::vector<Lane> widened(const Tensor& tensor) {
  std::vector<Lane> lanes(tensor.type().elements());
  load<Lane>(tensor, 0, 1, lanes);
  return lanes;
}

template <typename Lane>
Tensor narrowed(const std::vector<Lane>& lanes, const TensorType& type) {
  Tensor tensor(type);
  store<Lane>(lanes, tensor, 0);
  return tensor;
}

/// Signed overflow is undefined in C++, so integers add and multiply as unsigned.
template <typename Lane>
using Wrapping = std::conditional_t<std::integral<Lane>, uint64_t, Lane>;

template <typename Lane>
Lane plus(Lane a, Lane b) {
  return static_cast<Lane>(static_cast<Wrapping<Lane>>(a) + static_cast<Wrapping<Lane>>(b));
}

template <typename Lane>
Lane minus(Lane a, Lane b) {
  return static_cast<Lane>(static_cast<Wrapping<Lane>>(a) - static_cast<Wrapping<Lane>>(b));
}

template <typename Lane>
Lane times(Lane a, Lane b) {
  return static_cast<Lane>(static_cast<Wrapping<Lane>>(a) * static_cast<Wrapping<Lane>>(b));
}

template <typename Lane>
Lane larger(Lane a, Lane b) {
  return a < b || std::isnan(b) ? b : a;
}

template <typename Lane>
Lane smaller(Lane a, Lane b) {
  return b < a || std::isnan(b) ? b : a;
}

}  // namespace fg::reference
