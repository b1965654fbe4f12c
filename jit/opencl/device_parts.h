// The OpenCL objects of a device, for the files of this back end.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <map>
#include <mutex>

#include "jit/opencl/device.h"
#include "support/error.h"

namespace fg::jit::opencl {

/// A constant on the device. It holds on to the host's bytes, whose address names it.
struct Uploaded {
  Tensor original;
  cl::Buffer buffer;
};

struct Device::Parts {
  explicit Parts(cl::Device chosen);

  /// Builds the source, or takes its binary from the cache.
  cl::Program build(const std::string& source) const;
  /// Programs that have the same bytes for a constant, as the rungs of a model do, share one copy.
  std::shared_ptr<const Uploaded> upload(const Tensor& constant);
  /// Working memory that every run reuses, of at least that size. Its contents are lost when it grows.
  cl::Buffer room(size_t number, int64_t bytes);

  cl::Device device;
  std::string name;
  Limits limits;
  cl::Context context;
  cl::CommandQueue queue;

  /// Is held for a whole run, and guards the rest.
  std::mutex mutex;
  std::vector<std::pair<cl::Buffer, int64_t>> rooms;
  std::map<std::pair<const std::byte*, int64_t>, std::weak_ptr<const Uploaded>> constants;
};

/// How long a finished command took on the device.
double seconds_of(const cl::Event& event);

/// Turns OpenCL's errors into ours.
template <typename Action>
decltype(auto) calling_opencl(const Action& action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    const bool is_full = error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                         error.err() == CL_OUT_OF_RESOURCES || error.err() == CL_OUT_OF_HOST_MEMORY;
    fail("the OpenCL device {} ({} gave error {})",
         is_full ? "has too little memory; try smaller shapes" : "has failed", error.what(), error.err());
  }
}

}  // namespace fg::jit::opencl
