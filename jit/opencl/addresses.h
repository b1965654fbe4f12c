// The walk over a program's steps is the CPU's, and computes with pointers. So each buffer on the device gets
// a range of addresses that no host memory can have: the top bit is set, the next 23 number the buffer, and
// the rest are an offset.
#pragma once

#include <bit>

#include "jit/opencl/device_parts.h"

namespace fg::jit::opencl {

class Addresses {
 public:
  struct Place {
    const cl::Buffer& buffer;
    size_t offset;
  };

  /// Returns the address of the buffer's first byte.
  void* add(cl::Buffer buffer) {
    buffers_.push_back(std::move(buffer));
    return std::bit_cast<void*>(kOnDevice | (buffers_.size() - 1) << kOffsetBits);
  }

  static bool is_on_device(const void* address) {
    return (std::bit_cast<uint64_t>(address) & kOnDevice) != 0;
  }

  Place find(const void* address) const {
    ensure(is_on_device(address), "a kernel's buffers are on the device");
    const uint64_t bits = std::bit_cast<uint64_t>(address) & ~kOnDevice;
    return {buffers_.at(bits >> kOffsetBits), bits & ((uint64_t{1} << kOffsetBits) - 1)};
  }

 private:
  static constexpr uint64_t kOnDevice = uint64_t{1} << 63;
  static constexpr int kOffsetBits = 40;

  std::vector<cl::Buffer> buffers_;
};

}  // namespace fg::jit::opencl
