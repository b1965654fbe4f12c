// The text has a line for each verdict: the hash, and then either "refusal", the reason and its sentence, or
// "estimate", the bits of the cycles, whether it was searched for, and the schedule.
#include "passes/fusion/search_memo.h"

#include <fmt/format.h>

#include <bit>
#include <iterator>
#include <sstream>

namespace fg::passes {
namespace {

Verdict read_verdict(std::istream& line) {
  std::string kind;
  uint64_t number = 0;
  line >> kind >> number >> std::ws;
  if (kind == "refusal")
    return planner::Refusal{static_cast<planner::Reason>(number), {std::istreambuf_iterator(line), {}}};
  Estimate estimate{.cycles = std::bit_cast<double>(number)};
  line >> estimate.is_searched;
  estimate.schedule.assign(std::istream_iterator<int64_t>(line), {});
  return estimate;
}

}  // namespace

SearchMemo::SearchMemo(const std::string& text) {
  std::istringstream lines(text);
  for (std::string row; std::getline(lines, row);) {
    std::istringstream line(row);
    line.imbue(std::locale::classic());
    size_t hash = 0;
    line >> hash;
    verdicts_.emplace(hash, read_verdict(line));
  }
}

const Verdict& SearchMemo::answer(std::string_view question, const std::function<Verdict()>& ask) {
  const size_t hash = std::hash<std::string_view>()(question);
  const auto known = verdicts_.find(hash);
  return (known != verdicts_.end() ? known : verdicts_.emplace(hash, ask()).first)->second;
}

std::string SearchMemo::to_text() const {
  std::string text;
  for (const auto& [hash, verdict] : verdicts_) {
    if (const auto* refusal = std::get_if<planner::Refusal>(&verdict)) {
      text += fmt::format("{} refusal {} {}\n", hash, static_cast<int>(refusal->reason), refusal->detail);
    } else {
      const auto& [cycles, schedule, is_searched] = std::get<Estimate>(verdict);
      text += fmt::format("{} estimate {} {:d} {}\n", hash, std::bit_cast<uint64_t>(cycles), is_searched,
                          fmt::join(schedule, " "));
    }
  }
  return text;
}

}  // namespace fg::passes
