// A graph is made for a guess at each size that comes from the data. If a run finds another that the graph
// does not take, it stops, and starts again with a graph that is imported for what it found.
#pragma once

#include <set>

#include "engine/load/load.h"

namespace fg::engine {

/// What the attempts at one run have found so far.
class Refit {
 public:
  explicit Refit(std::optional<DataSizes> sizes = {}) : sizes_(std::move(sizes)) {}

  /// Nothing, until a run has stopped.
  const std::optional<DataSizes>& sizes() const { return sizes_; }
  void learn(const UnmetSizes& unmet);

  /// Comes before each import. It throws the last stop's error if the import cannot get any further, as when
  /// each step of a loop needs another graph.
  void count_import();

 private:
  std::optional<DataSizes> sizes_;
  std::optional<UnmetSizes> last_;
  std::set<DataSizes> imported_;
};

/// Calls `attempt`, which loads a model with the options that it is given and runs it, until the run ends.
template <typename Attempt>
auto refitting(LoadOptions options, const Attempt& attempt) {
  for (Refit refit(options.data_sizes);; options.data_sizes = refit.sizes()) {
    try {
      return attempt(options);
    } catch (const UnmetSizes& unmet) {
      refit.learn(unmet);
      refit.count_import();
    }
  }
}

}  // namespace fg::engine
