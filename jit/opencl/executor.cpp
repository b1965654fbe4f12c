#include "jit/opencl/executor.h"

#include <algorithm>

#include "jit/opencl/addresses.h"
#include "jit/opencl/print.h"
#include "runtime/run_program.h"

namespace fg::jit::opencl {
namespace {

/// The device's rooms. Those of the inputs and outputs follow.
enum Room : uint8_t { kArena, kState, kSpill, kPorts };

/// Groups whose scratch is in global memory are launched a few at a time, so that together they take about
/// this much.
constexpr int64_t kSpillBytes = 256 << 20;
/// Some devices count the items of a launch in 32 bits.
constexpr int64_t kMostItems = int64_t{1} << 30;

bool is_padded(size_t index, std::span<const fg_padded_port> padded) {
  return std::ranges::count(padded, index, &fg_padded_port::index) > 0;
}

/// The bytes of a padded port, from its first element to the last of the corner.
int64_t span_of(const fg_padded_port& port, const int64_t* corner) {
  int64_t last = 0;
  for (size_t axis = 0; axis < port.rank; ++axis) {
    if (corner[axis] == 0) return 0;
    last = last * port.capacities[axis] + corner[axis] - 1;
  }
  return (last + 1) * port.element_bytes;
}

}  // namespace

struct Executor::Built {
  std::shared_ptr<Device> device;
  fg_program table;
  std::span<const kernel::Kernel> kernels;
  kernel::WorkGroups groups;
  /// For each kernel, its phases.
  std::vector<std::vector<cl::Kernel>> phases;
  std::vector<std::shared_ptr<const Uploaded>> constants;
  /// The messages of all the steps' faults, and where each step's start.
  std::vector<const char*> faults;
  std::vector<int32_t> first_faults;
};

class Executor::Run {
 public:
  Run(Built& built, std::span<Tensor> outputs, const runtime::Observer& observer, const fg_sizes& sizes)
      : built_(built),
        device_(built.device->parts()),
        outputs_(outputs),
        observer_(observer),
        sizes_(sizes) {}

  /// Returns null, or the message of the first fault.
  const char* run(std::span<const Tensor> inputs) {
    try {
      run_to_end(inputs);
      return nullptr;
    } catch (const Fault& fault) {
      return fault.message;
    }
  }

 private:
  struct Fault {
    const char* message;
  };

  void run_to_end(std::span<const Tensor> inputs) {
    fg_program table = built_.table;
    std::vector<const void*> constants;
    for (const auto& constant : built_.constants) constants.push_back(addresses_.add(constant->buffer));
    table.constants = constants.data();
    const auto place = [&](const Tensor& port, size_t room) {
      return addresses_.add(device_.room(kPorts + room, port.type().bytes()));
    };
    // A padded port is copied straight between the host's memory and the arena.
    std::vector<const void*> read;
    for (const Tensor& input : inputs) {
      if (is_padded(read.size(), {table.padded_inputs, table.padded_input_count})) {
        read.push_back(input.bytes().data());
      } else {
        void* address = place(input, read.size());
        copy(address, input.bytes().data(), input.bytes().size());
        read.push_back(address);
      }
    }
    std::vector<void*> written;
    for (const Tensor& output : outputs_) written.push_back(place(output, inputs.size() + written.size()));
    state_ = device_.room(kState, static_cast<int64_t>(sizeof(int64_t) * (1 + table.symbol_count)));
    device_.queue.enqueueFillBuffer(state_, kNoFault, 0, sizeof(int64_t));

    const fg_runner runner{&table, &sizes_, call_kernel, this, copy_corner, copy_for_runner};
    const fg_frame frame{read.data(), written.data(),
                         addresses_.add(device_.room(kArena, table.arena_bytes))};
    std::vector<void*> buffers(table.most_buffers);
    ensure(fg_run_program(&runner, &frame, buffers.data()) == nullptr, "a run on a device stops by throwing");
    stop_at_fault();
    for (size_t index = 0; index < outputs_.size(); ++index) {
      if (!is_padded(index, {table.padded_outputs, table.padded_output_count}))
        copy(outputs_[index].writable().data(), written[index], outputs_[index].bytes().size());
    }
  }

  static Run& of(const fg_runner* runner) { return *static_cast<Run*>(runner->context); }

  static const char* call_kernel(const fg_runner* runner, const fg_step* step, void* const* buffers) {
    Run& self = of(runner);
    const size_t index = step - runner->program->steps;
    // The symbols, which may come last, are passed in the state instead.
    const std::span arguments(buffers, self.built_.kernels[step->kernel].arguments.size() + 1);
    if (self.observer_.poll) self.observer_.poll();
    self.show(self.observer_.before, index, arguments);
    self.launch(*step, index, arguments);
    self.show(self.observer_.after, index, arguments);
    return nullptr;
  }

  /// What steers control flow may be garbage after a fault, so a fault ends the run before it is read.
  static void copy_for_runner(const fg_runner* runner, void* to, const void* from, size_t bytes) {
    if (!Addresses::is_on_device(to)) of(runner).stop_at_fault();
    of(runner).copy(to, from, bytes);
  }

  /// The corner goes through a padded copy on the host, so that one transfer moves it.
  static void copy_corner(const fg_runner* runner, const fg_padded_port* port, const int64_t* corner,
                          const void* from, const int64_t* from_shape, void* to, const int64_t* to_shape) {
    Run& self = of(runner);
    std::vector<std::byte> padded(span_of(*port, corner));
    if (Addresses::is_on_device(from)) {
      self.copy(padded.data(), from, padded.size());
      fg_copy_port(runner, port, corner, padded.data(), from_shape,
                   self.outputs_[port->index].writable().data(), to_shape);
    } else {
      fg_copy_port(runner, port, corner, from, from_shape, padded.data(), to_shape);
      self.copy(to, padded.data(), padded.size());
    }
  }

  void copy(void* to, const void* from, size_t bytes) {
    if (bytes == 0) return;
    if (!Addresses::is_on_device(to)) {
      const auto [buffer, offset] = addresses_.find(from);
      device_.queue.enqueueReadBuffer(buffer, CL_TRUE, offset, bytes, to);
    } else if (const auto [buffer, offset] = addresses_.find(to); !Addresses::is_on_device(from)) {
      device_.queue.enqueueWriteBuffer(buffer, CL_TRUE, offset, bytes, from);
    } else if (from != to) {
      device_.queue.enqueueCopyBuffer(addresses_.find(from).buffer, buffer, addresses_.find(from).offset,
                                      offset, bytes);
    }
  }

  void stop_at_fault() {
    if (built_.faults.empty()) return;
    int32_t fault = kNoFault;
    device_.queue.enqueueReadBuffer(state_, CL_TRUE, 0, sizeof(fault), &fault);
    if (fault != kNoFault) throw Fault{built_.faults.at(fault)};
  }

  void send_symbols() {
    const std::span<const int64_t> symbols(sizes_.symbols, built_.table.symbol_count);
    if (std::ranges::equal(symbols, sent_symbols_)) return;
    sent_symbols_.assign(symbols.begin(), symbols.end());
    device_.queue.enqueueWriteBuffer(state_, CL_TRUE, sizeof(int64_t), symbols.size_bytes(), symbols.data());
  }

  void launch(const fg_step& step, size_t index, std::span<void* const> arguments) {
    send_symbols();
    const kernel::Kernel& kernel = built_.kernels[step.kernel];
    const int64_t items = built_.groups.items;
    const int64_t spilled = spilled_bytes(kernel, built_.groups);
    const int64_t most_groups =
        std::clamp<int64_t>(kSpillBytes / std::max<int64_t>(spilled, 1), 1, kMostItems / items);
    for (size_t phase = 0; phase < kernel.phases.size(); ++phase) {
      cl::Kernel& function = built_.phases[step.kernel][phase];
      const int64_t tiles = kernel.phases[phase].tiles();
      cl_uint next = 0;
      for (const void* address : arguments) {
        const auto [buffer, offset] = addresses_.find(address);
        function.setArg(next++, buffer);
        function.setArg(next++, static_cast<cl_long>(offset));
      }
      function.setArg(next++, state_);
      function.setArg(next++, device_.room(kSpill, spilled * std::min(tiles, most_groups)));
      function.setArg(next + 1, built_.first_faults[index]);
      for (int64_t first = 0; first < tiles; first += most_groups) {
        function.setArg(next, static_cast<cl_long>(first));
        cl::Event event;
        device_.queue.enqueueNDRangeKernel(function, cl::NullRange,
                                           std::min(most_groups, tiles - first) * items, items, nullptr,
                                           observer_.seconds.empty() ? nullptr : &event);
        if (observer_.seconds.empty()) continue;
        event.wait();
        observer_.seconds[index] += seconds_of(event);
      }
    }
  }

  void show(const runtime::Observer::Callback& callback, size_t step, std::span<void* const> arguments) {
    if (!callback) return;
    stop_at_fault();
    using Mapping = std::unique_ptr<void, std::function<void(void*)>>;
    std::map<cl_mem, Mapping> mappings;
    std::vector<void*> mapped;
    for (const void* address : arguments) {
      const Addresses::Place place = addresses_.find(address);
      Mapping& mapping = mappings[place.buffer()];
      if (!mapping) {
        void* start = device_.queue.enqueueMapBuffer(place.buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                                     place.buffer.getInfo<CL_MEM_SIZE>());
        mapping = {start, [this, buffer = place.buffer](void* data) {
                     clEnqueueUnmapMemObject(device_.queue(), buffer(), data, 0, nullptr, nullptr);
                   }};
      }
      mapped.push_back(static_cast<std::byte*>(mapping.get()) + place.offset);
    }
    callback(step, mapped);
  }

  Built& built_;
  Device::Parts& device_;
  std::span<Tensor> outputs_;
  const runtime::Observer& observer_;
  const fg_sizes& sizes_;
  Addresses addresses_;
  cl::Buffer state_;
  std::vector<int64_t> sent_symbols_;
};

Executor::Executor(std::shared_ptr<Device> device, const fg_program& table,
                   std::span<const kernel::Kernel> kernels, std::span<const Tensor> constants,
                   const kernel::WorkGroups& groups)
    : built_(std::make_unique<Built>(Built{std::move(device), table, kernels, groups})) {
  for (const fg_step& step : std::span(table.steps, table.step_count)) {
    built_->first_faults.push_back(static_cast<int32_t>(built_->faults.size()));
    built_->faults.insert(built_->faults.end(), step.faults, step.faults + step.fault_count);
  }
  Device::Parts& parts = built_->device->parts();
  calling_opencl([&] {
    const cl::Program program = parts.build(print_kernels(kernels, groups));
    for (size_t index = 0; index < kernels.size(); ++index) {
      std::vector<cl::Kernel>& phases = built_->phases.emplace_back();
      while (phases.size() < kernels[index].phases.size())
        phases.emplace_back(program, phase_name(kernels, index, phases.size()).c_str());
    }
    const std::scoped_lock lock(parts.mutex);
    std::erase_if(parts.constants, [](const auto& entry) { return entry.second.expired(); });
    for (const Tensor& constant : constants) built_->constants.push_back(parts.upload(constant));
  });
}

Executor::~Executor() = default;

const char* Executor::run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                          const runtime::Observer& observer, const fg_sizes& sizes) const {
  Device::Parts& parts = built_->device->parts();
  const std::scoped_lock lock(parts.mutex);
  // A driver may crash if the process exits while it is still at work.
  const std::unique_ptr<cl::CommandQueue, void (*)(cl::CommandQueue*)> finishing(
      &parts.queue, [](cl::CommandQueue* queue) { clFinish((*queue)()); });
  return calling_opencl([&] { return Run(*built_, outputs, observer, sizes).run(inputs); });
}

}  // namespace fg::jit::opencl
