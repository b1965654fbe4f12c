// The numbers that pad a reduction or a sort without changing its result. Conversion to an integer saturates,
// so the infinities serve every type.
#pragma once

#include <limits>

#include "graph/graph.h"

namespace fg {

inline double identity_number(Reducer reducer) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (reducer == Reducer::Sum || reducer == Reducer::Product) return reducer == Reducer::Sum ? 0 : 1;
  return reducer == Reducer::Max || reducer == Reducer::ArgMax ? -kInfinity : kInfinity;
}

/// A number that nothing sorts after. NaN is the largest float.
inline double last_in_order(DType dtype, bool descending) {
  if (!descending && is_float(dtype)) return std::numeric_limits<double>::quiet_NaN();
  return identity_number(descending ? Reducer::Max : Reducer::Min);
}

}  // namespace fg
