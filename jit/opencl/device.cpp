#include <fmt/format.h>

#include <algorithm>

#include "jit/cache/cache.h"
#include "jit/cache/fingerprint.h"
#include "jit/opencl/device_parts.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/stopwatch.h"
#include "support/wording.h"

namespace fg::jit::opencl {
namespace {

/// A machine with no OpenCL drivers reports an error in place of no platforms.
std::vector<cl::Device> all_devices() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<cl::Device> all;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    all.insert(all.end(), devices.begin(), devices.end());
  }
  return all;
}

Limits limits_of(const cl::Device& device) {
  const cl_device_fp_config floats = device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>();
  return {
      .group_items = static_cast<int64_t>(std::min(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                                   device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().at(0))),
      .preferred_floats = device.getInfo<CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT>(),
      .local_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
      .compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
      .parameter_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_MAX_PARAMETER_SIZE>()),
      .buffer_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
      .has_f64 = device.getInfo<CL_DEVICE_DOUBLE_FP_CONFIG>() != 0,
      .keeps_denormals = (floats & CL_FP_DENORM) != 0,
      .rounds_division = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
}

}  // namespace

Device::Parts::Parts(cl::Device chosen)
    : device(std::move(chosen)),
      name(device.getInfo<CL_DEVICE_NAME>()),
      limits(limits_of(device)),
      context(device),
      queue(context, device, CL_QUEUE_PROFILING_ENABLE) {}

cl::Program Device::Parts::build(const std::string& source) const {
  const std::string options = fmt::format(
      "-cl-std=CL1.2 -w{}", limits.rounds_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  const std::string folder = user_cache_folder();
  const ObjectCache cache(folder);
  const std::string key =
      "opencl_" + digest(fmt::format("{}\n{}\n{}\n{}\n{}", name, device.getInfo<CL_DEVICE_VERSION>(),
                                     device.getInfo<CL_DRIVER_VERSION>(), options, source));
  const Stopwatch stopwatch;
  if (const std::optional<std::string> binary = cache.find(key)) {
    try {
      cl::Program program(context, {device}, {{binary->begin(), binary->end()}});
      program.build(options.c_str());
      log::info("found the OpenCL program in the cache");
      return program;
    } catch (const cl::Error& error) {
      log::info("the driver refuses its cached OpenCL program, with error {}", error.err());
    }
  }
  cl::Program program(context, source);
  try {
    program.build(options.c_str());
  } catch (const cl::BuildError&) {
    throw InternalError("the OpenCL compiler refuses the kernels:\n" +
                        program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
  }
  // Asking for the binary may itself take a compilation.
  if (!folder.empty()) {
    const std::vector<unsigned char> binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
    cache.store(key, std::string(binary.begin(), binary.end()));
    cache.trim();
  }
  log::info("built the OpenCL program for {} in {:.1f} ms", quote(name), stopwatch.milliseconds());
  return program;
}

std::shared_ptr<const Uploaded> Device::Parts::upload(const Tensor& constant) {
  const std::span<const std::byte> bytes = constant.bytes();
  std::weak_ptr<const Uploaded>& known = constants[{bytes.data(), std::ssize(bytes)}];
  if (auto uploaded = known.lock()) return uploaded;
  auto uploaded = std::make_shared<const Uploaded>(
      Uploaded{constant, {context, CL_MEM_READ_ONLY, std::max<size_t>(bytes.size(), 1)}});
  if (!bytes.empty()) queue.enqueueWriteBuffer(uploaded->buffer, CL_TRUE, 0, bytes.size(), bytes.data());
  known = uploaded;
  return uploaded;
}

cl::Buffer Device::Parts::room(size_t number, int64_t bytes) {
  if (bytes > limits.buffer_bytes)
    fail("it needs {} in one buffer, and the device's largest is {}; try smaller shapes", format_bytes(bytes),
         format_bytes(limits.buffer_bytes));
  rooms.resize(std::max(rooms.size(), number + 1));
  const int64_t wanted = std::max<int64_t>(bytes, 1);
  if (rooms[number].second < wanted) {
    rooms[number] = {};
    rooms[number] = {{context, CL_MEM_READ_WRITE, static_cast<size_t>(wanted)}, wanted};
  }
  return rooms[number].first;
}

double seconds_of(const cl::Event& event) {
  return 1e-9 * static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                    event.getProfilingInfo<CL_PROFILING_COMMAND_START>());
}

std::shared_ptr<Device> Device::open(int number) {
  return calling_opencl([&] {
    const std::vector<cl::Device> devices = all_devices();
    if (number >= 0 && number < std::ssize(devices))
      return std::make_shared<Device>(std::make_unique<Parts>(devices[number]));
    if (devices.empty())
      fail("there is no OpenCL device; install a GPU's OpenCL driver, or pocl-opencl-icd for the CPU");
    std::vector<std::string> names;
    for (const cl::Device& device : devices)
      names.push_back(fmt::format("opencl:{} is {}", names.size(), quote(device.getInfo<CL_DEVICE_NAME>())));
    fail("there is no device opencl:{}; {}", number, fmt::join(names, ", "));
  });
}

Device::Device(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Device::~Device() = default;

const std::string& Device::name() const { return parts_->name; }
const Limits& Device::limits() const { return parts_->limits; }

}  // namespace fg::jit::opencl
