#include "graph/size_checks.h"

#include <fmt/ranges.h>
#include <algorithm>

#include "graph/open_sizes.h"
#include "graph/subgraphs.h"
#include "support/quote.h"

namespace fg {

std::vector<SizeCheck> size_checks(const Graph& graph) {
  std::vector<SizeCheck> checks(1);
  std::map<size_t, size_t> check_of_symbol;
  for (const Command& command : graph.commands) {
    const auto* measure = command.as<Measure>();
    if (measure == nullptr) continue;
    check_of_symbol[measure->symbol] = checks.size();
    checks.push_back({measure->symbol});
  }
  for (const Size& condition : graph.conditions) {
    size_t last = 0;
    for (const size_t symbol : condition.symbols()) last = std::max(last, check_of_symbol[symbol]);
    checks[last].conditions.push_back(condition);
  }
  return checks;
}

void enforce(const SizeCheck& check, std::span<const Symbol> symbols, std::span<const int64_t> values) {
  if (check.symbol) {
    const Symbol& symbol = symbols[*check.symbol];
    if (const int64_t value = values[*check.symbol]; value < symbol.least || value > symbol.capacity) {
      throw UnmetSizes(fmt::format("the data makes the size {} {}, but the graph takes from {} to {}",
                                   quote(symbol.name), value, symbol.least, symbol.capacity),
                       {{symbol.name, value}});
    }
  }
  for (const Size& condition : check.conditions) {
    if (condition.evaluate(values) >= 0) continue;
    DataSizes found;
    std::vector<std::string> meanings;
    for (const size_t index : condition.symbols()) {
      if (symbols[index].kind == Symbol::Kind::Measured) found[symbols[index].name] = values[index];
      meanings.push_back(
          fmt::format("s{}, the size {}, is {}", index, quote(symbols[index].name), values[index]));
    }
    throw UnmetSizes(
        fmt::format("the graph needs {} >= 0, but {}", to_string(condition), fmt::join(meanings, ", and ")),
        std::move(found));
  }
}

bool may_stop(const Graph& graph) {
  bool stops = std::ranges::count(graph.symbols, Symbol::Kind::Measured, &Symbol::kind) > 0;
  visit_graphs(graph, [&](const Graph& part) { stops |= &part != &graph && !part.conditions.empty(); });
  return stops;
}

bool admits(const Graph& graph, const DataSizes& sizes) {
  SymbolValues values = example_values(graph);
  std::set<size_t> given;
  for (size_t index = 0; index < values.size(); ++index) {
    const Symbol& symbol = graph.symbols[index];
    if (symbol.kind != Symbol::Kind::Measured || !sizes.contains(symbol.name)) continue;
    values[index] = sizes.at(symbol.name);
    if (values[index] < symbol.least || values[index] > symbol.capacity) return false;
    given.insert(index);
  }
  return std::ranges::none_of(graph.conditions, [&](const Size& condition) {
    return std::ranges::includes(given, condition.symbols()) && condition.evaluate(values) < 0;
  });
}

}  // namespace fg
