#include "planner/reason.h"

#include "support/error.h"

namespace fg::planner {

std::string_view code_of(Reason reason) {
  switch (reason) {
    case Reason::NoCommonLoops: return "no-common-loops";
    case Reason::RunsInOrder: return "runs-in-order";
    case Reason::TooLarge: return "too-large";
    case Reason::RepeatsWork: return "repeats-work";
    case Reason::SavesTooLittle: return "saves-too-little";
    case Reason::SeveralConsumers: return "several-consumers";
    case Reason::GraphOutput: return "graph-output";
    case Reason::Cycle: return "cycle";
    case Reason::WrittenInPlace: return "written-in-place";
    case Reason::ChoosesBranch: return "chooses-branch";
    case Reason::ControlFlow: return "control-flow";
    case Reason::FusionDisabled: return "fusion-disabled";
  }
  throw InternalError("unknown reason");
}

Refusal control_flow_refusal() {
  return {Reason::ControlFlow,
          "A branch, a loop or the measuring of a size comes between kernels, and never in one."};
}

}  // namespace fg::planner
