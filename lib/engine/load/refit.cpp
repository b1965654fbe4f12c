#include "engine/load/refit.h"

#include "support/log.h"

namespace fg::engine {
namespace {

/// Each import settles a size or doubles its capacity, so real models need a handful.
constexpr size_t kMostImports = 100;

}  // namespace

void Refit::learn(const UnmetSizes& unmet) {
  if (!sizes_) sizes_.emplace();
  for (const auto& [name, size] : unmet.sizes()) (*sizes_)[name] = size;
  last_ = unmet;
}

void Refit::count_import() {
  if (!last_) return;
  if (imported_.size() == kMostImports || !imported_.insert(sizes_.value()).second) throw UnmetSizes(*last_);
  log::info("the run needs another graph, since {}", last_->what());
}

}  // namespace fg::engine
