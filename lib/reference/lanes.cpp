#include "reference/lanes.h"

#include <algorithm>

#include "graph/scalar.h"

namespace fg::reference {

template <typename Lane>
void load(const Tensor& tensor, int64_t offset, int64_t stride, std::span<Lane> lanes) {
  if (lanes.empty()) return;
  with_scalar_type(tensor.type().dtype, [&]<typename T>(T) {
    const T* first = tensor.as<T>().data() + offset;
    if (stride == 0) {
      std::ranges::fill(lanes, convert<Lane>(*first));
    } else {
      for (int64_t step = 0; step < std::ssize(lanes); ++step)
        lanes[step] = convert<Lane>(first[step * stride]);
    }
  });
}

template <typename Lane>
void store(std::span<const Lane> lanes, Tensor& tensor, int64_t offset) {
  with_scalar_type(tensor.type().dtype, [&]<typename T>(T) {
    std::ranges::transform(lanes, tensor.writable<T>().data() + offset,
                           [](Lane lane) { return convert<T>(lane); });
  });
}

template void load(const Tensor&, int64_t, int64_t, std::span<double>);
template void load(const Tensor&, int64_t, int64_t, std::span<int64_t>);
template void load(const Tensor&, int64_t, int64_t, std::span<uint64_t>);
template void store(std::span<const double>, Tensor&, int64_t);
template void store(std::span<const int64_t>, Tensor&, int64_t);
template void store(std::span<const uint64_t>, Tensor&, int64_t);

}  // namespace fg::reference
