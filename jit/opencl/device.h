// An OpenCL device. This header names nothing of OpenCL's.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kernel/kernel.h"
#include "kernel/target.h"

namespace fg::jit::opencl {

/// What a device says of itself.
struct Limits {
  int64_t group_items = 0;
  int64_t preferred_floats = 0;
  int64_t local_bytes = 0;
  int64_t compute_units = 0;
  int64_t parameter_bytes = 0;
  int64_t buffer_bytes = 0;
  bool has_f64 = true;
  bool keeps_denormals = true;
  bool rounds_division = true;
};

/// For showing kernels where no device is given.
constexpr Limits kTypicalGpu{.group_items = 1024,
                             .preferred_floats = 1,
                             .local_bytes = 48 << 10,
                             .compute_units = 64,
                             .parameter_bytes = 4096,
                             .buffer_bytes = int64_t{4} << 30};

kernel::Target target_for(const Limits& limits);

/// Why a device cannot run the kernel and keep the numerical contract, if it cannot.
std::optional<std::string> find_obstacle(const kernel::Kernel& kernel, const Limits& limits);

/// One queue, with the memory that all the programs on it share.
class Device {
 public:
  struct Parts;

  /// Devices are numbered from 0, over all the platforms. An Error for one that is not there lists those that
  /// are.
  static std::shared_ptr<Device> open(int number);

  explicit Device(std::unique_ptr<Parts> parts);
  ~Device();

  const std::string& name() const;
  const Limits& limits() const;
  Parts& parts() const { return *parts_; }

  /// Each of these is measured now: float32 multiply-adds on registers, and the device's own copy of a
  /// buffer.
  double measure_gflop_per_second() const;
  double measure_gb_per_second() const;

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace fg::jit::opencl
