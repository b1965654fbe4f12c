#include "guarded_run.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>

#include "engine/run_arguments.h"
#include "graph/open_sizes.h"
#include "runtime/run_program.h"
#include "support/error.h"

namespace fg::test {
namespace {

constexpr int kNanByte = 0xff;

class GuardedBuffer {
 public:
  GuardedBuffer(int64_t bytes, Guard guard) : bytes_(bytes), mapped_(round_up(bytes, kPage) + 2 * kPage) {
    mapping_ = static_cast<std::byte*>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ensure(mapping_ != MAP_FAILED &&
               mprotect(mapping_ + kPage, mapped_ - 2 * kPage, PROT_READ | PROT_WRITE) == 0,
           "a test has memory");
    data_ = guard == Guard::Before ? mapping_ + kPage : mapping_ + mapped_ - kPage - bytes;
    std::memset(data_, kNanByte, bytes);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(mapping_, mapped_); }

  std::span<std::byte> bytes() const { return {data_, static_cast<size_t>(bytes_)}; }

 private:
  static inline const int64_t kPage = sysconf(_SC_PAGESIZE);

  int64_t bytes_;
  int64_t mapped_;
  std::byte* mapping_ = nullptr;
  std::byte* data_ = nullptr;
};

/// From the first element to the end of the last.
int64_t bytes_spanned(const Frame& frame, ValueId value) {
  const View& layout = frame.layouts[index_of(value)];
  if (element_count(layout.shape) == 0) return 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis)
    last += (layout.shape[axis] - 1) * layout.strides[axis];
  return (last + 1) * size_of(frame.graph.type(value).dtype);
}

bool is_dense(const Frame& frame, ValueId value) {
  return bytes_spanned(frame, value) == frame.graph.type(value).bytes();
}

void run_step(const Program& program, const Step& step, const runtime::Executor& executor,
              std::span<std::byte* const> homes, Guard guard) {
  const Frame& frame = program.frame(step.frame);
  const Command& command = frame.graph.commands[step.command];
  const kernel::Kernel& kernel = program.kernels[step.kernel.value()];
  std::deque<GuardedBuffer> buffers;
  for (const auto* values : {&command.inputs, &command.outputs}) {
    for (const ValueId value : *values) {
      // What a kernel with open sizes leaves unwritten is then NaN, and not an earlier value that looks
      // harmless. An append in place keeps what is there.
      if (values == &command.outputs && is_open(program.graph) && is_dense(frame, value) &&
          step.buffers[buffers.size()].space != FG_SPACE_GROWING)
        std::memset(homes[buffers.size()], kNanByte, bytes_spanned(frame, value));
      const std::byte* home = homes[buffers.size()];
      const std::span<std::byte> copy = buffers.emplace_back(bytes_spanned(frame, value), guard).bytes();
      std::copy_n(home, copy.size(), copy.begin());
    }
  }
  buffers.emplace_back(kernel.shared_bytes, guard);
  std::vector<void*> pointers;
  for (const GuardedBuffer& buffer : buffers) pointers.push_back(buffer.bytes().data());
  if (is_open(program.graph)) pointers.push_back(homes.back());

  const GuardedBuffer scratch(kernel.scratch_bytes, guard);
  const fg_kernel& code = executor.program().kernels[step.kernel.value()];
  const auto function = reinterpret_cast<runtime::KernelFunction>(code.function);
  int32_t fault = 0;
  int64_t first = 0;
  for (const int64_t tiles : std::span(code.phase_tiles, code.phase_count)) {
    for (int64_t tile = first + tiles; tile-- > first;) {
      std::ranges::fill(scratch.bytes(), std::byte{kNanByte});
      function(pointers.data(), scratch.bytes().data(), executor.gemms(step.kernel.value()), tile, tile + 1,
               &fault);
    }
    first += tiles;
  }
  if (fault != 0) fail("an index is out of range");
  // Two outputs may interleave in one concat, so only the bytes that changed go home.
  std::vector<std::pair<std::byte*, std::byte>> changes;
  for (size_t place = command.inputs.size(); place + 1 < buffers.size(); ++place) {
    std::byte* home = homes[place];
    for (const std::byte byte : buffers[place].bytes()) {
      if (*home != byte) changes.emplace_back(home, byte);
      ++home;
    }
  }
  for (const auto& [home, byte] : changes) *home = byte;
}

}  // namespace

std::vector<Tensor> guarded_run(const engine::Executable& executable, std::span<const Tensor> inputs,
                                Guard guard) {
  const Program& program = executable.program();
  std::vector<Tensor> outputs;
  engine::RunArguments arguments(program, inputs, outputs, 0);
  for (Tensor& output : outputs) std::ranges::fill(output.writable(), std::byte{kNanByte});
  const GuardedBuffer arena(program.arena_bytes, guard);
  const fg_program& table = executable.executor().program();
  auto call = [&](const fg_step& step, void* const* buffers) {
    std::vector<std::byte*> homes;
    for (void* buffer : std::span(buffers, step.buffer_count))
      homes.push_back(static_cast<std::byte*>(buffer));
    run_step(program, program.steps[&step - table.steps], executable.executor(), homes, guard);
  };
  const auto call_kernel = [](const fg_runner* runner, const fg_step* step,
                              void* const* buffers) -> const char* {
    (*static_cast<decltype(call)*>(runner->context))(*step, buffers);
    return nullptr;
  };
  const fg_runner runner{&table, &arguments.sizes(), call_kernel, &call, fg_copy_port};
  const fg_frame frame{arguments.inputs().data(), arguments.outputs().data(), arena.bytes().data()};
  std::vector<void*> buffers(table.most_buffers);
  fg_run_program(&runner, &frame, buffers.data());
  return outputs;
}

}  // namespace fg::test
