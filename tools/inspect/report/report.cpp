// The page is a fixed template, with the model's figures in it as JSON. Its script builds everything from
// those, and puts names only into text nodes, so no name can become markup.
#include "inspect/report/report.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "engine/steps.h"
#include "inspect/explain.h"
#include "inspect/json.h"
#include "program/work.h"
#include "report_text.h"
#include "support/output_file.h"
#include "support/quote.h"

namespace fg::inspect {
namespace {

using Json = nlohmann::json;

/// A kernel is timed as a whole. This divides its time among its source nodes by their arithmetic, or evenly
/// if it only moves data.
Json node_shares(const Program& program, size_t step) {
  const Graph& body = engine::body_of(program, step);
  const auto total = static_cast<double>(flops_of(body));
  std::map<std::string, double> shares;
  for (const std::string& node : engine::nodes_of(program, step)) shares[node] = 0;
  for (const Command& command : body.commands) {
    const double share = total > 0 ? static_cast<double>(flops_of(body, command)) / total
                                   : 1 / static_cast<double>(body.commands.size());
    for (const std::string& node : command.sources)
      shares[node] += share / static_cast<double>(command.sources.size());
  }
  Json pairs = Json::array();
  for (const auto& [node, share] : shares) pairs.push_back(Json::array({node, share}));
  return pairs;
}

std::string page_data(const std::string& path, const Benched& benched) {
  const auto& [program, sizes, report] = benched;
  Json data = {{"model", std::filesystem::path(path).filename().string()},
               {"cpu", jit::find_machine().cpu},
               {"sizes", sizes},
               {"dump", Json::parse(to_json(program))},
               {"bench", Json::parse(to_json(report, program))},
               {"explain", Json::parse(to_json(explain(program), program))},
               {"shares", Json::array()}};
  for (size_t step = 0; step < program.steps.size(); ++step)
    data["shares"].push_back(node_shares(program, step));
  // Without this character, nothing in the data can end the element that holds it.
  std::string text;
  for (const char letter : data.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace))
    text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return text;
}

}  // namespace

void write_report(BenchJob job) {
  if (!has_extension(job.output, ".html") && !has_extension(job.output, ".htm"))
    fail("{}: a report is a web page; give it a name that ends in .html", quote(job.output));
  job.timing.profile = true;
  job.fills_capacities = true;
  const std::string data = page_data(job.path, bench_file(job));
  constexpr std::string_view kMark = "$data";
  write_file(job.output, std::string(kReportPage).replace(kReportPage.find(kMark), kMark.size(), data));
}

}  // namespace fg::inspect
