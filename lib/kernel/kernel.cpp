#include "kernel/kernel.h"

#include <cstring>
#include <limits>

namespace fg::kernel {

Function combiner_of(Reducer reducer) {
  if (reducer == Reducer::Sum) return Function::Add;
  if (reducer == Reducer::Product) return Function::Mul;
  return reducer == Reducer::Max ? Function::Max : Function::Min;
}

Literal identity_of(Reducer reducer, DType dtype) {
  // Conversion to an integer saturates, so the infinities serve every type.
  const double infinity = std::numeric_limits<double>::infinity();
  const double extreme = reducer == Reducer::Max ? -infinity : infinity;
  const double neutral = reducer == Reducer::Sum ? 0 : 1;
  return literal_of(
      Tensor::scalar(dtype, reducer == Reducer::Max || reducer == Reducer::Min ? extreme : neutral));
}

Literal literal_of(const Tensor& scalar) {
  Literal literal;
  std::memcpy(&literal.bits, scalar.bytes().data(), scalar.bytes().size());
  return literal;
}

std::optional<Axis> lane_axis(const Nest& nest) {
  if (nest.reduction && nest.reduction->across_lanes) return nest.reduction->axes.back();
  if (nest.loops.empty()) return std::nullopt;
  return nest.loops.back();
}

int64_t Region::tiles() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

int64_t Phase::tiles() const {
  int64_t count = 0;
  for (const Region& region : regions) count += region.tiles();
  return count;
}

}  // namespace fg::kernel
