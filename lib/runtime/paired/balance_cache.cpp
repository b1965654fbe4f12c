#include "runtime/paired/balance_cache.h"

#include <utility>

namespace fg::runtime::paired {

BalanceCache::~BalanceCache() {
  for (Entry* entry : buckets_) {
    while (entry != nullptr) delete std::exchange(entry, entry->next);
  }
}

const std::optional<Balance>& BalanceCache::balance_of(const float* b, int64_t depth, GemmLoop panels) {
  std::atomic<Entry*>& bucket = buckets_[std::bit_cast<uintptr_t>(b) % buckets_.size()];
  for (const Entry* entry = bucket; entry != nullptr; entry = entry->next) {
    if (entry->b == b) return entry->balance;
  }
  // Two threads may both add the same weights, and then get equal results.
  auto* entry = new Entry{b, balance_weights(b, depth, panels)};
  while (!bucket.compare_exchange_weak(entry->next, entry)) {
  }
  return entry->balance;
}

}  // namespace fg::runtime::paired
