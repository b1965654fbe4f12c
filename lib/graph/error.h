#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace fg {

/// Bad, unsupported or unreadable input, or a failed write: something that the user can mend.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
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

/// States an invariant. It is checked in every build.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw InternalError(std::string("broken invariant: ") + invariant);
}

}  // namespace fg
