#include "engine/tune.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "engine/profile.h"
#include "engine/seeded_inputs.h"
#include "engine/steps.h"
#include "graph/outline.h"
#include "graph/subgraphs.h"
#include "planner/planner.h"
#include "support/progress.h"

namespace fg::engine {
namespace {

constexpr size_t kSchedules = 8;
/// Each schedule is timed this often, in turn with the others, since a machine's speed drifts.
constexpr size_t kRepeats = 2;
constexpr int kRuns = 7;
/// A schedule must beat the planner's own choice by more than noise does.
constexpr double kLeastGain = 0.98;

/// Plugins with the same body.
struct Family {
  std::vector<std::vector<int64_t>> schedules;
  std::vector<double> least_ms;
};

/// By the signature of the body.
using Families = std::map<std::string, Family>;

Families find_families(const Graph& graph, const kernel::Target& target) {
  Families families;
  transform_graphs(graph, [&](Graph part) {
    const planner::GraphDemands demands(part, target);
    for (const Command& command : part.commands) {
      const auto* plugin = command.as<Plugin>();
      if (plugin == nullptr || families.contains(signature(*plugin->body))) continue;
      auto& [schedules, least_ms] = families[signature(*plugin->body)];
      schedules =
          planner::promising_schedules(*plugin->body, target, kSchedules, demands.needs_of(command.outputs));
      std::erase(schedules, plugin->schedule);
      schedules.insert(schedules.begin(), plugin->schedule);
      schedules.resize(std::min(schedules.size(), kSchedules));
      least_ms.assign(schedules.size(), std::numeric_limits<double>::infinity());
    }
    return part;
  });
  return families;
}

/// Gives each plugin the schedule of its family that has the number which `choose` returns.
Graph with_schedules(Graph graph, const Families& families,
                     const std::function<size_t(const Family&)>& choose) {
  return transform_graphs(std::move(graph), [&](Graph part) {
    for (Command& command : part.commands) {
      auto* plugin = std::get_if<Plugin>(&command.op);
      if (plugin == nullptr) continue;
      const Family& family = families.at(signature(*plugin->body));
      plugin->schedule = family.schedules[choose(family)];
    }
    return part;
  });
}

/// Returns the total milliseconds of the steps that have each body, by its signature.
std::map<std::string, double> time_kernels(const Graph& graph, std::span<const Tensor> inputs,
                                           const CompileOptions& options) {
  const Executable executable(plan_program(graph, options.target), options, options.threads);
  const std::vector<StepProfile> profiles = profile(executable, inputs, kRuns);
  std::map<std::string, double> times;
  for (size_t step = 0; step < profiles.size(); ++step)
    times[signature(body_of(executable.program(), step))] += profiles[step].median_ms;
  return times;
}

}  // namespace

Graph tune(Graph graph, const CompileOptions& options) {
  jit::require_runnable(options.machine);
  const std::vector<Tensor> inputs = bind_inputs(graph, with_seeded_inputs(graph, {}));
  Families families = find_families(graph, options.target);
  constexpr size_t kRounds = kSchedules * kRepeats;
  Progress progress("tuning", kRounds);
  for (size_t round = 0; round < kRounds; ++round, progress.advance()) {
    const auto in_turn = [&](const Family& family) { return round % kSchedules % family.schedules.size(); };
    for (const auto& [body, ms] : time_kernels(with_schedules(graph, families, in_turn), inputs, options)) {
      if (!families.contains(body)) continue;
      Family& family = families.at(body);
      const size_t number = in_turn(family);
      family.least_ms[number] = std::min(family.least_ms[number], number == 0 ? kLeastGain * ms : ms);
    }
  }
  return with_schedules(std::move(graph), families, [](const Family& family) {
    return std::ranges::min_element(family.least_ms) - family.least_ms.begin();
  });
}

}  // namespace fg::engine
