#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "graph/tensor.h"

namespace fg::engine {

/// Keeps the memory of each large output that a caller has released, for the same output of a later run.
/// The allocator would often return it to the system, and faulting it in again takes longer than a
/// memory-bound model does.
///
/// It takes no lock, so that the child of a fork can use it.
class SpareOutputs : public std::enable_shared_from_this<SpareOutputs> {
 public:
  SpareOutputs() = default;
  SpareOutputs(const SpareOutputs&) = delete;
  SpareOutputs& operator=(const SpareOutputs&) = delete;
  ~SpareOutputs();

  /// An uninitialized tensor, which may outlive this object.
  Tensor make(size_t output, TensorType type);

 private:
  /// One block for each output. The outputs of a model that has more share them.
  std::array<std::atomic<Tensor*>, 256> spares_{};
};

}  // namespace fg::engine
