// What a device can do at best.
#include <algorithm>

#include "jit/opencl/device_parts.h"

namespace fg::jit::opencl {
namespace {

constexpr int kTries = 5;
constexpr int64_t kCopiedBytes = 128 << 20;

/// Eight independent chains of multiply-adds on vectors, of 512 steps each.
constexpr const char* kMultiplyAdds = R"(
__kernel void multiply_adds(__global float* results, float factor) {
  float16 sums[8];
  for (int chain = 0; chain < 8; ++chain) sums[chain] = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + chain + get_global_id(0);
  for (int step = 0; step < 512; ++step) {
    #pragma unroll
    for (int chain = 0; chain < 8; ++chain) sums[chain] = fma(sums[chain], factor, factor);
  }
  const float16 all = sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
  vstore16(all, get_global_id(0), results);
})";
constexpr double kFlopsOfItem = 2.0 * 16 * 8 * 512;
constexpr int64_t kItemsOfUnit = 8192;

template <typename Enqueue>
double least_seconds(const Enqueue& enqueue) {
  double least = 1e9;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    cl::Event event;
    enqueue(&event);
    event.wait();
    least = std::min(least, seconds_of(event));
  }
  return least;
}

}  // namespace

double Device::measure_gflop_per_second() const {
  return calling_opencl([&] {
    const auto items = static_cast<size_t>(kItemsOfUnit * limits().compute_units);
    const cl::Buffer results(parts_->context, CL_MEM_WRITE_ONLY, items * sizeof(cl_float16));
    cl::Kernel kernel(parts_->build(kMultiplyAdds), "multiply_adds");
    kernel.setArg(0, results);
    kernel.setArg(1, 0.5F);
    const auto run = [&](cl::Event* event) {
      parts_->queue.enqueueNDRangeKernel(kernel, cl::NullRange, items, cl::NullRange, nullptr, event);
    };
    return kFlopsOfItem * static_cast<double>(items) / least_seconds(run) / 1e9;
  });
}

double Device::measure_gb_per_second() const {
  return calling_opencl([&] {
    const auto bytes = static_cast<size_t>(std::min(kCopiedBytes, limits().buffer_bytes));
    const cl::Buffer from(parts_->context, CL_MEM_READ_WRITE, bytes);
    const cl::Buffer to(parts_->context, CL_MEM_READ_WRITE, bytes);
    parts_->queue.enqueueFillBuffer(from, cl_uchar{1}, 0, bytes);
    const auto copy = [&](cl::Event* event) {
      parts_->queue.enqueueCopyBuffer(from, to, 0, 0, bytes, nullptr, event);
    };
    return 2 * static_cast<double>(bytes) / least_seconds(copy) / 1e9;
  });
}

}  // namespace fg::jit::opencl
