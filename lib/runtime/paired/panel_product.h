// The inner loops of paired products, which multiply the copies of A's rows by one panel of B.
#pragma once

#include "runtime/paired/row_copies.h"

namespace fg::runtime::paired {

/// One row of a panel of B or of C.
struct alignas(kCacheLine) PanelRow {
  __m512 vectors[kPanelVectors];
};

/// A row of A that has been copied.
struct Row {
  /// Its row of C, in the first panel.
  float* c = nullptr;
  float correction = 0;
  float scale = 0;
};

struct Panel {
  int64_t index = 0;
  int64_t depth = 0;
  const float* b = nullptr;
  /// Its offset in each row of C.
  int64_t c = 0;
  /// Whether the product is added to C.
  bool resumes = false;
  /// The weights that are likely to be read after this panel's, and are prefetched.
  const float* next_b = nullptr;
};

/// `partial_sums` is scratch memory, with room for each row.
void multiply_panel(std::span<const Row> rows, Copies copies, const Balance& balance, const Panel& panel,
                    PanelRow* partial_sums);

}  // namespace fg::runtime::paired
