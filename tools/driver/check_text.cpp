#include <algorithm>

#include "driver/check.h"
#include "driver/steps.h"
#include "driver/wording.h"
#include "graph/quote.h"
#include "passes/outline.h"

namespace fg::driver {
namespace {

std::string describe_outputs(std::span<const OutputCheck> outputs) {
  std::string text;
  for (const auto& [name, comparison, doubt, is_suspect] : outputs) {
    text +=
        fmt::format("  {} {}: {}\n", quote(name), fg::to_string(comparison.want_type), to_string(comparison));
    if (comparison.passed() && !doubt.empty()) text += fmt::format("    this proves nothing, as {}\n", doubt);
  }
  return text;
}

bool all_in_doubt(std::span<const OutputCheck> outputs) {
  return std::ranges::all_of(outputs, [](const OutputCheck& output) { return !output.doubt.empty(); });
}

std::string describe_kernels(std::span<const KernelCheck> kernels, const passes::Program& program) {
  const auto differs = [](const KernelCheck& kernel) { return !all_pass(kernel.outputs); };
  const auto in_doubt = [&](const KernelCheck& kernel) {
    return !differs(kernel) && all_in_doubt(kernel.outputs);
  };
  const auto describe_first = [&](auto holds, std::string_view heading) {
    const auto first = std::ranges::find_if(kernels, holds);
    if (first == kernels.end()) return std::string();
    return fmt::format("{} {}, from {}:\n{}", heading, step_label(program, first->step),
                       quoted_list(nodes_of(program, first->step), 20), describe_outputs(first->outputs));
  };
  return fmt::format("kernels that match the reference of their bodies: {} of {}\n",
                     std::ssize(kernels) - std::ranges::count_if(kernels, differs), kernels.size()) +
         describe_first(differs, "the first kernel that differs is") +
         describe_first(in_doubt, fmt::format("for {} of them that proves nothing; the first is",
                                              std::ranges::count_if(kernels, in_doubt)));
}

bool has_narrow_products(const passes::Program& program) {
  return std::ranges::any_of(program.graph.commands, [](const Command& command) {
    return std::ranges::any_of(passes::contents(command), &Command::widens);
  });
}

std::string verdict(const CheckReport& report, const passes::Program& program) {
  if (report.reproducer) return "FAILED: a kernel differs from its body";
  if (!report.passed()) {
    return fmt::format("FAILED: every kernel matches its body, but the outputs differ{}",
                       has_narrow_products(program) ? "; rounding to bf16 or to 8 bits can do that, to "
                                                      "labels above all, so judge the errors on real inputs"
                                                    : "");
  }
  const auto has_suspect = [](const BaselineCheck& baseline) {
    return std::ranges::any_of(baseline.outputs, &OutputCheck::is_suspect);
  };
  if (std::ranges::any_of(report.baselines, has_suspect))
    return "inconclusive: an output passes only beside its largest elements, and many others differ";
  const bool proves_nothing = !report.baselines.empty() && all_in_doubt(report.baselines.back().outputs);
  return proves_nothing
             ? "inconclusive: nothing differs, but the outputs prove nothing; try other values with --input"
             : "passed";
}

}  // namespace

std::string to_text(const CheckReport& report, const passes::Program& program) {
  std::string text = describe_kernels(report.kernels, program);
  for (const BaselineCheck& baseline : report.baselines) {
    text +=
        fmt::format("against the reference of {}:\n{}", baseline.label, describe_outputs(baseline.outputs));
  }
  return text.append(verdict(report, program)) + "\n";
}

}  // namespace fg::driver
