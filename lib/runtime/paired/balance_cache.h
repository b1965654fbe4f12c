#pragma once

#include <array>
#include <atomic>

#include "runtime/paired/balance.h"

namespace fg::runtime::paired {

/// The balances of the weights that one GEMM has met. The tiles of a layer, and all layers of one shape,
/// share a GEMM. Their weights are measured on first use, so files hold nothing for paired products.
///
/// It takes no lock, so that the child of a fork can use it.
class BalanceCache {
 public:
  BalanceCache() = default;
  BalanceCache(const BalanceCache&) = delete;
  BalanceCache& operator=(const BalanceCache&) = delete;
  ~BalanceCache();

  /// As `balance_weights`. The depth and panels must be the same in every call.
  const std::optional<Balance>& balance_of(const float* b, int64_t depth, GemmLoop panels);

 private:
  struct Entry {
    const float* b = nullptr;
    std::optional<Balance> balance;
    Entry* next = nullptr;
  };

  /// Addresses are multiples of large powers of two, so the number of buckets is a prime.
  std::array<std::atomic<Entry*>, 61> buckets_{};
};

}  // namespace fg::runtime::paired
