#pragma once

#include "graph/error.h"

namespace fg {

/// Runs `action`, and puts `place()` before the message of an Error, so that a place costs nothing until
/// then.
template <typename Place, typename Action>
decltype(auto) within(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("{}: {}", place(), error.what());
  }
}

}  // namespace fg
