#include "passes/fusion/fusion_judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/outline.h"
#include "planner/schedule/cost.h"

namespace fg::passes {
namespace {

using planner::Reason;
using planner::Refusal;

/// Limits a kernel's operands, since each one needs a pointer register and a hardware prefetch stream.
constexpr size_t kMostOperands = 96;
/// This allows an inverted residual block (expand, depthwise, project), or attention with its projections.
/// Larger sets rarely run faster, and each attempt costs a schedule search.
constexpr size_t kMostHeavyCommands = 4;
/// Estimates are rough, so a merge is accepted even if it is predicted to be slower by this factor.
constexpr double kTolerance = 1.01;
/// Merged heavy sets must share one tiling, which suits neither as well as its own. The memory traffic saved
/// must be at least this fraction of their time to make up for that.
constexpr double kLeastSaving = 0.03;

}  // namespace

std::optional<Refusal> FusionJudge::try_merge(std::span<const SetId> parts,
                                              const std::optional<FusionSets::Reordering>& order) {
  const FusionSet whole = sets_->united(parts);
  if (whole.size > planner::kMostCommands)
    return Refusal{Reason::TooLarge,
                   fmt::format("A kernel holds at most {} commands.", planner::kMostCommands)};
  if (whole.heavy > kMostHeavyCommands) {
    return Refusal{Reason::TooLarge, fmt::format("A kernel holds at most {} matmuls, convolutions and pools.",
                                                 kMostHeavyCommands)};
  }
  if (operand_count(whole) > kMostOperands)
    return Refusal{Reason::TooLarge,
                   fmt::format("A kernel of several commands reads at most {} values.", kMostOperands)};
  // A plain set becomes a single loop that repeats no work, so it is merged without asking the planner.
  std::optional<Estimate> estimate;
  if (!whole.is_plain) {
    Verdict verdict = judge(question_for(whole), parts);
    if (auto* refusal = std::get_if<Refusal>(&verdict)) return std::move(*refusal);
    estimate = std::get<Estimate>(std::move(verdict));
  }
  for (const SetId part : parts) estimates_.erase(part);
  const SetId merged = sets_->merge(parts, order);
  if (estimate) estimates_[merged] = *std::move(estimate);
  return std::nullopt;
}

std::optional<Refusal> FusionJudge::check_possible_saving(std::span<const SetId> parts) {
  if (std::ranges::count_if(parts, [&](SetId id) { return (*sets_)[id].heavy > 0; }) < 2) return std::nullopt;
  double cycles = 0;
  double saving = 0;
  for (const SetId id : parts) {
    cycles += estimate(id).cycles;
    if (id == parts.back()) continue;
    for (const ValueId value : sets_->outputs((*sets_)[id]))
      saving += planner::boundary_cycles(graph_->type(value).bytes(), *target_);
  }
  if (saving >= kLeastSaving * cycles) return std::nullopt;
  return Refusal{
      Reason::SavesTooLittle,
      fmt::format("Sharing tiles could save {:.1f}% of these kernels' time at most.", 100 * saving / cycles)};
}

const Estimate& FusionJudge::estimate(SetId id) {
  const auto known = estimates_.find(id);
  if (known != estimates_.end() && known->second.is_searched) return known->second;
  const Verdict verdict = search(question_for((*sets_)[id]));
  const auto* found = std::get_if<Estimate>(&verdict);
  // A plain set was merged without planning, so its code may turn out to be too long. It then gets no
  // schedule, and is split into several kernels when the graph is loaded.
  if (known == estimates_.end())
    return estimates_[id] = found != nullptr ? *found : Estimate{.is_searched = true};
  if (found != nullptr && found->cycles < known->second.cycles) known->second = *found;
  known->second.is_searched = true;
  return known->second;
}

FusionJudge::Question FusionJudge::question_for(const FusionSet& set) const {
  const std::vector<ValueId> outputs = sets_->outputs(set);
  Question question{outline(*graph_, set.commands, outputs).as<Plugin>()->body, demands_.needs_of(outputs)};
  question.key = signature(*question.body) + signature(question.needs);
  return question;
}

/// Counts the distinct operands of more than one element that the set reads from outside. The count is only
/// exact enough to be compared with `kMostOperands`.
size_t FusionJudge::operand_count(const FusionSet& set) const {
  std::vector<ValueId> read;
  std::vector<ValueId> written;
  for (const size_t index : set.commands) {
    const Command& command = graph_->commands[index];
    if (command.inputs.size() > kMostOperands) return command.inputs.size();
    std::ranges::copy_if(command.inputs, std::back_inserter(read),
                         [&](ValueId value) { return graph_->type(value).elements() > 1; });
    written.insert(written.end(), command.outputs.begin(), command.outputs.end());
  }
  if (read.size() <= kMostOperands) return read.size();
  std::ranges::sort(read);
  std::ranges::sort(written);
  read.erase(std::unique(read.begin(), read.end()), read.end());
  return std::ranges::count_if(read,
                               [&](ValueId value) { return !std::ranges::binary_search(written, value); });
}

Verdict FusionJudge::search(const Question& question) {
  return memo_->answer(question.key, [&]() -> Verdict {
    planner::Decision decision = planner::plan(*question.body, *target_, {}, question.needs);
    if (auto* plan = std::get_if<planner::Plan>(&decision))
      return Estimate{plan->cycles, std::move(plan->schedule), true};
    return std::get<Refusal>(std::move(decision));
  });
}

Verdict FusionJudge::judge(const Question& question, std::span<const SetId> parts) {
  if (std::optional<Estimate> inherited = inherit_schedule(question, parts)) return *std::move(inherited);
  Verdict verdict = search(question);
  const auto* together = std::get_if<Estimate>(&verdict);
  if (together == nullptr) return verdict;
  double apart = 0;
  for (const SetId id : parts) apart += estimate(id).cycles;
  if (together->cycles <= kTolerance * apart) return verdict;
  return Refusal{
      Reason::RepeatsWork,
      fmt::format(
          "One kernel would compute or load so much again that it would take about {:.2f} times as long.",
          together->cycles / apart)};
}

/// Tries the schedule of the costliest part on the merged body. Most merges add only a little work to one
/// set, whose tiling still fits, so this usually avoids a search.
std::optional<Estimate> FusionJudge::inherit_schedule(const Question& question,
                                                      std::span<const SetId> parts) {
  if (std::ranges::count_if(parts, [&](SetId id) { return (*sets_)[id].heavy > 0; }) > 1) return std::nullopt;
  double apart = 0;
  Estimate costliest;
  for (const SetId id : parts) {
    const Estimate& part = estimates_.contains(id) ? estimates_[id] : estimate(id);
    apart += part.cycles;
    if (part.cycles > costliest.cycles) costliest = part;
  }
  const std::string key = fmt::format("{} as {}", question.key, fmt::join(costliest.schedule, " "));
  const auto* inherited = std::get_if<Estimate>(&memo_->answer(key, [&]() -> Verdict {
    const auto plan =
        planner::plan_as_scheduled(*question.body, *target_, costliest.schedule, {}, question.needs);
    return plan ? Verdict(Estimate{plan->cycles, plan->schedule}) : Refusal();
  }));
  return inherited != nullptr && inherited->cycles <= apart ? std::optional(*inherited) : std::nullopt;
}

}  // namespace fg::passes
