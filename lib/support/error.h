#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace fg {

/// Bad, unsupported or unreadable input, or a failed write: something that the user can mend.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  void add_context(std::string_view context) {
    std::runtime_error::operator=(std::runtime_error(fmt::format("{}: {}", context, what())));
  }
};

/// A fault in fuse-graph itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Runs `action`, and puts `context` before the message of any Error that it throws. The context is a string,
/// or a function that gives one, which is called only if there is an error.
template <typename Context, typename Action>
decltype(auto) in_context(const Context& context, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    if constexpr (std::is_invocable_v<Context>) {
      error.add_context(context());
    } else {
      error.add_context(context);
    }
    throw;
  }
}

/// States an invariant. It is checked in every build.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw InternalError(std::string("broken invariant: ") + invariant);
}

}  // namespace fg
