#include "kernel/kernel.h"

namespace fg::kernel {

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
