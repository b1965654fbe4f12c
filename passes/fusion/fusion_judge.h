// Decides whether merging fusion sets is profitable. The planner decides whether a merge is legal, and its
// estimates weigh the memory traffic that is saved against the work that is repeated.
#pragma once

#include <string>
#include <unordered_map>

#include "passes/fusion/fusion_sets.h"
#include "passes/fusion/search_memo.h"
#include "planner/planner.h"

namespace fg::passes {

class FusionJudge {
 public:
  FusionJudge(const Graph& graph, FusionSets& sets, const kernel::Target& target, SearchMemo& memo)
      : graph_(&graph), sets_(&sets), target_(&target), memo_(&memo), demands_(graph, target) {}

  /// Merges the sets, or returns the reason not to. `order` is passed on to `FusionSets::merge`.
  std::optional<planner::Refusal> try_merge(std::span<const SetId> parts,
                                            const std::optional<FusionSets::Reordering>& order = {});

  /// A quick test that needs no plan of the merged set. It refuses to merge heavy sets if the values between
  /// them account for only a small part of their time.
  std::optional<planner::Refusal> check_possible_saving(std::span<const SetId> parts);

  /// The estimate for the best schedule that a search finds for the set.
  const Estimate& estimate(SetId id);

 private:
  /// What the planner is asked about a set, and a key that is equal for equal questions.
  struct Question {
    std::shared_ptr<const Graph> body;
    planner::Needs needs;
    std::string key;
  };

  Question question_for(const FusionSet& set) const;
  size_t operand_count(const FusionSet& set) const;
  Verdict search(const Question& question);
  Verdict judge(const Question& question, std::span<const SetId> parts);
  std::optional<Estimate> inherit_schedule(const Question& question, std::span<const SetId> parts);

  const Graph* graph_;
  FusionSets* sets_;
  const kernel::Target* target_;
  SearchMemo* memo_;
  planner::GraphDemands demands_;
  std::unordered_map<SetId, Estimate> estimates_;
};

}  // namespace fg::passes
