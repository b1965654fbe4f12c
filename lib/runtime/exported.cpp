#include "runtime/exported.h"

#include <new>
#include <system_error>

#include "runtime/cpu_count.h"
#include "runtime/executor.h"

namespace fg::runtime {
namespace {

constexpr const char* kNoMemory = "not enough memory";

/// Runs `action`, and turns any exception into a message, because the caller is written in C.
template <typename Action>
const char* message_of(Action action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    return kNoMemory;
  } catch (const std::system_error& error) {
    return is_lack_of_threads(error) ? "cannot start that many threads"
                                     : "this process may not make memory executable";
  } catch (const std::exception&) {
    return "LIBXSMM cannot generate code for a product";
  }
}

}  // namespace
}  // namespace fg::runtime

struct fg_instance {
  fg::runtime::Executor executor;
};

const char* fg_instance_create(const fg_program* program, int threads, fg_instance** instance) {
  return fg::runtime::message_of([&]() -> const char* {
    const auto pool =
        std::make_shared<fg::runtime::ThreadPool>(threads > 0 ? threads : fg::runtime::available_cpus());
    *instance = new fg_instance{{*program, pool}};
    return nullptr;
  });
}

const char* fg_instance_execute(const fg_instance* instance, const void* const* inputs, void* const* outputs,
                                const fg_sizes* sizes) {
  return fg::runtime::message_of([&] {
    const fg_program& program = instance->executor.program();
    return instance->executor.run({inputs, program.input_count}, {outputs, program.output_count}, {}, *sizes);
  });
}

void fg_instance_destroy(fg_instance* instance) { delete instance; }
