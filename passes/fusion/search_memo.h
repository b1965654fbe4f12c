// Remembers the planner's answers. Networks repeat their layers, and a model that is loaded again repeats all
// its questions, whose searches take most of the time of optimizing.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "planner/reason.h"

namespace fg::passes {

struct Estimate {
  double cycles = 0;
  std::vector<int64_t> schedule;
  /// True if the schedule comes from a search on this set, and false if it was inherited from a part.
  bool is_searched = false;
};

using Verdict = std::variant<Estimate, planner::Refusal>;

/// Its answers hold for one target and one version of the planner.
class SearchMemo {
 public:
  /// Takes what `to_text` gave, or nothing.
  explicit SearchMemo(const std::string& text = "");

  /// Calls `ask` only if the question is new.
  const Verdict& answer(std::string_view question, const std::function<Verdict()>& ask);

  size_t size() const { return verdicts_.size(); }
  std::string to_text() const;

 private:
  /// By a hash of the question. A collision could only make a kernel slower, since every plugin is planned
  /// again from its body when it is loaded.
  std::map<size_t, Verdict> verdicts_;
};

}  // namespace fg::passes
