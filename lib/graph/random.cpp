#include "graph/random.h"

#include <utility>

#include "graph/scalar.h"

namespace fg {

Tensor random_tensor(TensorType type, uint64_t seed, double low, double high) {
  Tensor tensor(std::move(type));
  with_scalar_type(tensor.type().dtype, [&]<typename T>(T) {
    uint64_t position = 0;
    for (T& element : tensor.writable<T>()) {
      const double fraction = static_cast<double>(random_bits(seed, position++) >> 11) * 0x1p-53;
      element = convert<T>(std::is_integral_v<T> ? low + std::floor(fraction * (high - low + 1))
                                                 : low + fraction * (high - low));
    }
  });
  return tensor;
}

}  // namespace fg
