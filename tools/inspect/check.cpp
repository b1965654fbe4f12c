#include "inspect/check.h"

#include <algorithm>
#include <cmath>

#include "engine/load/npy.h"
#include "engine/steps.h"
#include "graph/builder.h"
#include "graph/file.h"
#include "graph/open_sizes.h"
#include "graph/subgraphs.h"
#include "reference/reference.h"
#include "reference/rows.h"
#include "support/progress.h"
#include "support/wording.h"

namespace fg::inspect {
namespace {

using Buffers = std::span<void* const>;

std::string find_doubt(const Judgement& judgement, const Tensor& want) {
  const std::vector<double> numbers = want.to_doubles();
  const auto all = [&](auto holds) { return std::ranges::all_of(numbers, holds); };
  if (numbers.empty()) return "it is empty";
  if (judgement.is_ill_conditioned) return "rounding alone can change much of it beyond recognition";
  if (all([](double number) { return std::isnan(number); })) return "it is all NaN";
  if (all([](double number) { return !std::isfinite(number); })) return "none of it is finite";
  if (all([](double number) { return number == 0; })) return "it is all zeros";
  return "";
}

/// Compares `gots` with the reference of `graph`. The checks have the names of that graph's outputs.
std::vector<OutputCheck> check_outputs(const Graph& graph, std::span<const Tensor> inputs,
                                       std::span<const Tensor> gots, Freedom freedom) {
  const std::vector<Tensor> wants = reference::run(graph, inputs);
  std::vector<OutputCheck> checks;
  for (const Judgement& judgement : judge(graph, inputs, gots, wants, freedom)) {
    const size_t output = checks.size();
    checks.push_back({judgement, graph.outputs[output].name, find_doubt(judgement, wants[output])});
  }
  return checks;
}

/// One argument of a step, where it lies in memory.
struct Argument {
  TensorType type;
  View layout;
  std::byte* start = nullptr;

  /// Visits the runs of consecutive bytes, in row-major order.
  template <typename Visit>
  void for_each_run(Visit visit) const {
    if (type.elements() == 0) return;
    const int64_t width = size_of(type.dtype);
    reference::Rows rows({&layout, 1});
    const int64_t length = rows.stride(0) == 1 ? rows.length() : 1;
    do {
      for (int64_t column = 0; column < rows.length(); column += length) {
        visit(std::span(start + (rows.offset(0) + column * rows.stride(0)) * width, length * width));
      }
    } while (rows.next());
  }

  Tensor snapshot() const {
    Tensor tensor(type);
    auto next = tensor.writable().begin();
    for_each_run([&](std::span<std::byte> run) { next = std::ranges::copy(run, next).out; });
    return tensor;
  }

  /// Fills the buffer with NaN, -1 or true, so that an element which the kernel fails to write is unlikely to
  /// pass by luck.
  void poison() const {
    const auto filler = static_cast<std::byte>(type.dtype == DType::Bool ? 1 : 0xff);
    for_each_run([&](std::span<std::byte> run) { std::ranges::fill(run, filler); });
  }
};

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
  KernelChecker(const Program& program, CheckReport& report)
      : program_(&program),
        report_(&report),
        names_(engine::value_names(program)),
        is_checked_(program.steps.size()) {}

  /// A kernel in a loop is checked in its first call.
  void before(size_t step, Buffers buffers) {
    if (is_checked_[step]) return;
    frame_ = &program_->frame(program_->steps[step].frame);
    const Command& command = engine::command_of(*program_, step);
    const Buffers inputs = buffers.first(command.inputs.size());
    operands_.clear();
    for (const ValueId input : command.inputs) {
      const std::optional<Tensor>& constant = frame_->graph[input].constant;
      operands_.push_back(constant ? *constant : argument(input, inputs[operands_.size()]).snapshot());
    }
    for (size_t output = 0; output < command.outputs.size(); ++output) {
      void* start = buffers[inputs.size() + output];
      const bool is_in_place = std::ranges::count(inputs, start) > 0;
      if (!is_in_place) argument(command.outputs[output], start).poison();
    }
  }

  void after(size_t step, Buffers buffers) {
    if (is_checked_[step]) return;
    is_checked_[step] = true;
    const Command& command = engine::command_of(*program_, step);
    std::vector<Tensor> gots;
    for (const ValueId output : command.outputs) {
      gots.push_back(argument(output, buffers[operands_.size() + gots.size()]).snapshot());
    }
    KernelCheck& kernel = report_->kernels.emplace_back(
        KernelCheck{step, check_outputs(*command.as<Plugin>()->body, operands_, gots, {})});
    for (size_t output = 0; output < gots.size(); ++output) {
      kernel.outputs[output].name = names_[program_->steps[step].frame][index_of(command.outputs[output])];
    }
    if (!all_pass(kernel.outputs) && !report_->reproducer) {
      report_->reproducer = make_reproducer(frame_->graph, command, operands_);
    }
  }

 private:
  Argument argument(ValueId value, void* start) const {
    return {frame_->graph.type(value), frame_->layouts[index_of(value)], static_cast<std::byte*>(start)};
  }

  const Program* program_;
  CheckReport* report_;
  std::vector<std::vector<std::string>> names_;
  std::vector<bool> is_checked_;
  const Frame* frame_ = nullptr;
  std::vector<Tensor> operands_;
};

/// A baseline that cannot be compared is refused before any long work starts.
std::vector<Tensor> bind_baseline(const Baseline& baseline, const Graph& checked,
                                  const engine::NamedTensors& inputs) {
  return in_context(baseline.label, [&] {
    if (baseline.graph.outputs.size() != checked.outputs.size()) {
      fail("it has {}, and the graph being checked has {}", counted(baseline.graph.outputs.size(), "output"),
           checked.outputs.size());
    }
    return engine::bind_inputs(baseline.graph, inputs);
  });
}

/// The reference stores every value, even those that a kernel never stores, so it can run out of memory.
/// Allocating the largest value first costs nothing, and reports that Error before a long run.
void require_room_for_reference(const Graph& graph) {
  const Value& largest =
      *std::ranges::max_element(graph.values, {}, [](const Value& value) { return value.type.bytes(); });
  const Tensor room(largest.type);
  for (const Command& command : graph.commands) {
    if (const auto* plugin = command.as<Plugin>()) require_room_for_reference(*plugin->body);
    for (const auto& subgraph : subgraphs_of(command.op)) require_room_for_reference(*subgraph);
  }
}

}  // namespace

bool all_pass(std::span<const OutputCheck> outputs) {
  return std::ranges::all_of(outputs, [](const OutputCheck& output) { return output.comparison.passed(); });
}

bool CheckReport::passed() const {
  const auto passes = [](const auto& part) { return all_pass(part.outputs); };
  return std::ranges::all_of(kernels, passes) && std::ranges::all_of(baselines, passes);
}

Verdict CheckReport::verdict() const {
  if (!passed()) return Verdict::Failed;
  const auto has_ill_conditioned = [](const BaselineCheck& baseline) {
    return std::ranges::any_of(baseline.outputs, &OutputCheck::is_ill_conditioned);
  };
  const auto is_in_doubt = [](const OutputCheck& output) { return !output.doubt.empty(); };
  const bool proves_nothing =
      !baselines.empty() && std::ranges::all_of(baselines.back().outputs, is_in_doubt);
  return proves_nothing || std::ranges::any_of(baselines, has_ill_conditioned) ? Verdict::Inconclusive
                                                                               : Verdict::Passed;
}

CheckReport check(const engine::Executable& executable, const engine::NamedTensors& inputs,
                  std::span<const Baseline> baselines) {
  const Program& program = executable.program();
  for (const Baseline& baseline : baselines) bind_baseline(baseline, program.graph, inputs);

  // A kernel with open sizes leaves its padding unwritten, so it cannot be compared with its body.
  const bool checks_kernels = !is_open(program.graph);
  if (checks_kernels) require_room_for_reference(program.graph);
  for (const Baseline& baseline : baselines) require_room_for_reference(baseline.graph);

  CheckReport report;
  KernelChecker checker(program, report);
  // Each kernel is a part, and each whole graph that the reference runs.
  Progress progress("checking", (checks_kernels ? program.steps.size() : 0) + baselines.size());
  size_t reached = 0;
  const auto before = [&](size_t step, Buffers buffers) { checker.before(step, buffers); };
  const auto after = [&](size_t step, Buffers buffers) {
    checker.after(step, buffers);
    for (; reached <= step; ++reached) progress.advance();
  };
  const std::vector<Tensor> bound = engine::bind_inputs(program.graph, inputs);
  std::vector<Tensor> gots;
  executable.run_into(
      bound, gots,
      checks_kernels ? runtime::Observer{.before = before, .after = after} : runtime::Observer{});

  for (const Baseline& baseline : baselines) {
    report.baselines.push_back(
        {baseline.label,
         check_outputs(baseline.graph, bind_baseline(baseline, program.graph, inputs), gots,
                       freedom_between(program.graph, baseline.graph, baseline.is_original))});
    progress.advance();
  }
  return report;
}

std::vector<std::string> write_reproducer(const Reproducer& reproducer, const std::string& folder) {
  std::vector<std::string> arguments = {folder + "/kernel.fb"};
  write_model({.graphs = {reproducer.graph}}, arguments.front());
  for (size_t index = 0; index < reproducer.inputs.size(); ++index) {
    arguments.insert(arguments.end(), {"--input", fmt::format("{}/input_{}.npy", folder, index)});
    engine::write_npy(arguments.back(), reproducer.inputs[index]);
  }
  return arguments;
}

}  // namespace fg::inspect
