#include "runtime/gemm_shape.h"

#include <utility>

namespace fg::runtime {

std::vector<GemmLoop> points_of(const std::vector<GemmLoop>& loops) {
  std::vector<GemmLoop> points(1);
  for (const GemmLoop& loop : loops) {
    std::vector<GemmLoop> finer;
    for (const GemmLoop& point : points) {
      for (int64_t step = 0; step < loop.extent; ++step)
        finer.push_back({1, point.a + step * loop.a, point.b + step * loop.b, point.c + step * loop.c});
    }
    points = std::move(finer);
  }
  return points;
}

}  // namespace fg::runtime
