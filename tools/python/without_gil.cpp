#include "without_gil.h"

#include <unistd.h>

#include <chrono>
#include <exception>
#include <optional>

#include "convert.h"
#include "support/interrupt.h"

namespace fg::python {
namespace {

using Clock = std::chrono::steady_clock;

/// Taking the GIL can mean waiting some milliseconds for another thread.
constexpr std::chrono::milliseconds kTimeBetweenPolls{100};

/// Once the interpreter is finalizing, Python ends a daemon thread that asks for the GIL by unwinding its
/// stack, and our destructors would then touch Python's objects without it. Such a thread waits here for the
/// process to end, as it does in Python 3.14.
void take_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    while (true) pause();
  }
}

bool is_main_thread() {
  thread_local const bool is_main = gettid() == getpid();
  return is_main;
}

/// Returns whether a handler has raised, and leaves its exception set.
bool run_signal_handlers(PyThreadState* state) {
  take_gil(state);
  const bool has_raised = PyErr_CheckSignals() != 0;
  PyEval_SaveThread();
  return has_raised;
}

}  // namespace

void without_gil(const std::function<void()>& work) {
  Clock::time_point last_poll = Clock::now();
  PyThreadState* state = PyEval_SaveThread();
  std::exception_ptr failure;
  try {
    std::optional<InterruptScope> scope;
    if (is_main_thread()) {
      scope.emplace([&last_poll, state] {
        if (Clock::now() - last_poll < kTimeBetweenPolls) return false;
        const bool has_raised = run_signal_handlers(state);
        last_poll = Clock::now();
        return has_raised;
      });
    }
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  take_gil(state);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace fg::python
