#include <algorithm>

#include "engine/steps.h"
#include "graph/open_sizes.h"
#include "inspect/check.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::inspect {
namespace {

std::string describe_outputs(std::span<const OutputCheck> outputs) {
  std::string text;
  for (const OutputCheck& output : outputs) {
    const reference::Comparison& comparison = output.comparison;
    text += fmt::format("  {} {}: {}\n", quote(output.name), fg::to_string(comparison.want_type),
                        to_string(comparison));
    if (!comparison.passed()) continue;
    if (output.sensitive > 0) {
      text += fmt::format(
          "    rounding explains an error above the plain tolerance in {}\n"
          "    all errors together are {:.2g}% of the output, by Euclidean norm\n",
          counted(output.sensitive, "element"), 100 * output.relative_error);
    }
    if (!output.doubt.empty()) text += fmt::format("    this proves nothing, as {}\n", output.doubt);
  }
  return text;
}

bool all_in_doubt(std::span<const OutputCheck> outputs) {
  return std::ranges::all_of(outputs, [](const OutputCheck& output) { return !output.doubt.empty(); });
}

std::string describe_kernels(std::span<const KernelCheck> kernels, const Program& program) {
  const auto differs = [](const KernelCheck& kernel) { return !all_pass(kernel.outputs); };
  const auto in_doubt = [&](const KernelCheck& kernel) {
    return !differs(kernel) && all_in_doubt(kernel.outputs);
  };
  const auto describe_first = [&](auto holds, std::string_view heading) {
    const auto first = std::ranges::find_if(kernels, holds);
    if (first == kernels.end()) return std::string();
    return fmt::format("{} {}, from {}:\n{}", heading, engine::step_label(program, first->step),
                       quoted_list(engine::nodes_of(program, first->step), 20),
                       describe_outputs(first->outputs));
  };
  return fmt::format("kernels that match the reference of their bodies: {} of {}\n",
                     std::ssize(kernels) - std::ranges::count_if(kernels, differs), kernels.size()) +
         describe_first(differs, "the first kernel that differs is") +
         describe_first(in_doubt, fmt::format("for {} of them that proves nothing; the first is",
                                              std::ranges::count_if(kernels, in_doubt)));
}

std::string_view describe_verdict(const CheckReport& report) {
  if (report.verdict() == Verdict::Passed) return "passed";
  if (report.verdict() == Verdict::Inconclusive) {
    return "inconclusive: no fault was found, but the comparison proves nothing; try other input values";
  }
  if (report.kernels.empty()) return "FAILED: the outputs differ";
  return report.reproducer ? "FAILED: a kernel differs from its body"
                           : "FAILED: every kernel matches its body, but the outputs differ";
}

}  // namespace

std::string to_text(const CheckReport& report, const Program& program) {
  std::string text = is_open(program.graph) ? "" : describe_kernels(report.kernels, program);
  for (const BaselineCheck& baseline : report.baselines) {
    text +=
        fmt::format("against the reference of {}:\n{}", baseline.label, describe_outputs(baseline.outputs));
  }
  return text.append(describe_verdict(report)) + "\n";
}

}  // namespace fg::inspect
