#include "driver/check.h"

#include <algorithm>
#include <cmath>

#include "driver/npy.h"
#include "driver/steps.h"
#include "driver/wording.h"
#include "graph/builder.h"
#include "graph/file.h"
#include "reference/reference.h"

namespace fg::driver {
namespace {

using Buffers = std::span<void* const>;

std::string find_doubt(const Tensor& want, reference::Tolerance tolerance) {
  const std::vector<double> numbers = want.to_doubles();
  const auto all = [&](auto holds) { return std::ranges::all_of(numbers, holds); };
  if (numbers.empty()) return "it is empty";
  if (all([](double number) { return std::isnan(number); })) return "it is all NaN";
  if (all([](double number) { return !std::isfinite(number); })) return "none of it is finite";
  if (all([](double number) { return number == 0; })) return "it is all zeros";
  if (all([&](double number) { return std::abs(number) <= tolerance.of_element; })) {
    return "all of it is smaller than the tolerance";
  }
  return "";
}

OutputCheck check_output(std::string name, const Tensor& got, const Tensor& want,
                         reference::Tolerance tolerance) {
  return {std::move(name), reference::compare(got, want, tolerance), find_doubt(want, tolerance)};
}

Tensor snapshot(const TensorType& type, const void* buffer) {
  Tensor tensor(type);
  std::copy_n(static_cast<const std::byte*>(buffer), type.bytes(), tensor.writable().begin());
  return tensor;
}

/// Fills each output with NaN or -1, so that an element which the kernel skips cannot pass by luck. An output
/// that is computed in place is left alone.
void poison_outputs(const Graph& graph, const Command& command, Buffers buffers) {
  const auto bytes_of = [&](size_t argument, ValueId value) {
    return std::span(static_cast<std::byte*>(buffers[argument]), graph.type(value).bytes());
  };
  for (size_t output = 0; output < command.outputs.size(); ++output) {
    const std::span written = bytes_of(command.inputs.size() + output, command.outputs[output]);
    bool is_in_place = false;
    for (size_t input = 0; input < command.inputs.size(); ++input) {
      const std::span read = bytes_of(input, command.inputs[input]);
      is_in_place |=
          read.data() < written.data() + written.size() && written.data() < read.data() + read.size();
    }
    const bool is_bool = graph.type(command.outputs[output]).dtype == DType::Bool;
    if (!is_in_place) std::ranges::fill(written, is_bool ? std::byte{1} : std::byte{0xff});
  }
}

Reproducer make_reproducer(const Graph& graph, Command command, std::span<const Tensor> operands) {
  Reproducer reproducer;
  Builder builder(reproducer.graph);
  for (size_t index = 0; index < operands.size(); ++index) {
    ValueId& input = command.inputs[index];
    if (graph[input].constant) {
      input = builder.constant(operands[index]);
    } else {
      input = builder.input(fmt::format("input_{}", reproducer.inputs.size()), graph.type(input));
      reproducer.inputs.push_back(operands[index]);
    }
  }
  for (ValueId& output : command.outputs) {
    output = reproducer.graph.add({.type = graph.type(output)});
    builder.output(fmt::format("output_{}", reproducer.graph.outputs.size()), output);
  }
  std::get<Plugin>(command.op).kernel = 0;
  std::get<Plugin>(command.op).boundaries.clear();
  reproducer.graph.commands.push_back(std::move(command));
  return reproducer;
}

/// Watches one run.
class KernelChecker {
 public:
  KernelChecker(const passes::Program& program, CheckReport& report)
      : program_(&program), report_(&report), names_(value_names(program.graph)) {}

  void before(size_t step, Buffers buffers) {
    const Command& command = command_of(*program_, step);
    operands_.clear();
    for (const ValueId input : command.inputs) {
      const Value& value = program_->graph[input];
      operands_.push_back(value.constant ? *value.constant : snapshot(value.type, buffers[operands_.size()]));
    }
    poison_outputs(program_->graph, command, buffers);
  }

  void after(size_t step, Buffers buffers) {
    const Command& command = command_of(*program_, step);
    const std::vector<Tensor> wants = reference::evaluate(program_->graph, command, operands_);
    KernelCheck& kernel = report_->kernels.emplace_back(KernelCheck{.step = step});
    for (size_t output = 0; output < wants.size(); ++output) {
      const Tensor got = snapshot(wants[output].type(), buffers[operands_.size() + output]);
      kernel.outputs.push_back(check_output(names_[index_of(command.outputs[output])], got, wants[output],
                                            reference::kKernelTolerance));
    }
    if (!all_pass(kernel.outputs) && !report_->reproducer) {
      report_->reproducer = make_reproducer(program_->graph, command, operands_);
    }
  }

 private:
  const passes::Program* program_;
  CheckReport* report_;
  std::vector<std::string> names_;
  std::vector<Tensor> operands_;
};

/// A baseline that cannot be compared is refused before any long work starts.
std::vector<Tensor> bind_baseline(const Baseline& baseline, const Graph& checked,
                                  const NamedTensors& inputs) {
  return in_context(baseline.label, [&] {
    if (baseline.graph.outputs.size() != checked.outputs.size()) {
      fail("it has {}, and the graph being checked has {}", counted(baseline.graph.outputs.size(), "output"),
           checked.outputs.size());
    }
    return bind_inputs(baseline.graph, inputs);
  });
}

}  // namespace

bool all_pass(std::span<const OutputCheck> outputs) {
  return std::ranges::all_of(outputs, [](const OutputCheck& output) { return output.comparison.passed(); });
}

bool CheckReport::passed() const {
  const auto passes = [](const auto& part) { return all_pass(part.outputs); };
  return std::ranges::all_of(kernels, passes) && std::ranges::all_of(baselines, passes);
}

CheckReport check(const Executable& executable, const NamedTensors& inputs,
                  std::span<const Baseline> baselines, const Progress& progress) {
  const passes::Program& program = executable.program();
  for (const Baseline& baseline : baselines) bind_baseline(baseline, program.graph, inputs);

  CheckReport report;
  KernelChecker checker(program, report);
  const auto before = [&](size_t step, Buffers buffers) {
    if (progress) progress(fmt::format("checking kernel {} of {}", step + 1, program.steps.size()));
    checker.before(step, buffers);
  };
  const auto after = [&](size_t step, Buffers buffers) { checker.after(step, buffers); };
  std::vector<Tensor> gots = executable.allocate_outputs();
  executable.run_into(bind_inputs(program.graph, inputs), gots, {.before = before, .after = after});

  for (const Baseline& baseline : baselines) {
    if (progress) progress("running the reference of " + baseline.label);
    const std::vector<Tensor> wants =
        reference::run(baseline.graph, bind_baseline(baseline, program.graph, inputs));
    BaselineCheck& whole = report.baselines.emplace_back(BaselineCheck{.label = baseline.label});
    for (size_t output = 0; output < wants.size(); ++output) {
      whole.outputs.push_back(check_output(baseline.graph.outputs[output].name, gots[output], wants[output],
                                           reference::kNetworkTolerance));
    }
  }
  return report;
}

std::vector<std::string> write_reproducer(const Reproducer& reproducer, const std::string& folder) {
  std::vector<std::string> arguments = {folder + "/kernel.fb"};
  write_model({.graphs = {reproducer.graph}}, arguments.front());
  for (size_t index = 0; index < reproducer.inputs.size(); ++index) {
    arguments.insert(arguments.end(), {"--input", fmt::format("{}/input_{}.npy", folder, index)});
    write_npy(arguments.back(), reproducer.inputs[index]);
  }
  return arguments;
}

}  // namespace fg::driver
