#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fg::planner {

/// Why commands are not one kernel. Each has a stable code, which files keep and the docs list.
enum class Reason : uint8_t {
  NoCommonLoops,
  RunsInOrder,
  TooLarge,
  RepeatsWork,
  SavesTooLittle,
  SeveralConsumers,
  GraphOutput,
  Cycle,
  WrittenInPlace,
  ChoosesBranch,
  ControlFlow,
  FusionDisabled,
};

std::string_view code_of(Reason reason);

struct Refusal {
  Reason reason = Reason::TooLarge;
  /// One sentence.
  std::string detail;
};

/// For a value that a control command reads or writes.
Refusal control_flow_refusal();

}  // namespace fg::planner
