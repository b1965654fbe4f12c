// The checks that a run makes on sizes that come from the data. Such a size cannot be checked before the run,
// so a graph that turns out not to suit it stops, and says what it found.
#pragma once

#include <map>

#include "graph/graph.h"
#include "support/error.h"

namespace fg {

/// By the name of a measured symbol.
using DataSizes = std::map<std::string, int64_t>;

/// Stops a run. A graph that is imported for `sizes` gets further.
class UnmetSizes : public Error {
 public:
  UnmetSizes(const std::string& message, DataSizes sizes)
      : Error(message), sizes_(std::make_shared<const DataSizes>(std::move(sizes))) {}

  /// The measured symbols that the failed check involves. There are none if a branch or a loop does not suit
  /// the shapes of the inputs.
  const DataSizes& sizes() const { return *sizes_; }

 private:
  std::shared_ptr<const DataSizes> sizes_;
};

struct SizeCheck {
  /// The symbol that has just been measured, which must be in its range.
  std::optional<size_t> symbol;
  /// None of these may be negative.
  std::vector<Size> conditions;
};

/// The check on entering the graph, and then one for each of its own Measure commands, in order. A condition
/// belongs to the first check at which all its symbols are known.
std::vector<SizeCheck> size_checks(const Graph& graph);

/// Throws UnmetSizes if the values of the symbols fail the check.
void enforce(const SizeCheck& check, std::span<const Symbol> symbols, std::span<const int64_t> values);

/// Whether a run may stop at a check, even on inputs whose shapes the graph takes.
bool may_stop(const Graph& graph);

/// Whether the graph passes every check that involves only these sizes.
bool admits(const Graph& graph, const DataSizes& sizes);

}  // namespace fg
