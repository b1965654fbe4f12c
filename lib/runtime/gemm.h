// The adapter to LIBXSMM. No other file knows that library.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/abi.h"

namespace fg::runtime {

/// A loop, with the elements by which each step moves through each matrix.
struct GemmLoop {
  int64_t extent = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

/// `C[rows, columns] = Σ A[rows, depth] · B[depth, columns]`, row-major. The sum also runs over `batches`,
/// and the whole is done at each point of `repeats`, with the same B.
struct GemmShape {
  GemmLoop rows;
  GemmLoop depth;
  int64_t columns = 1;
  std::vector<GemmLoop> batches;
  std::vector<GemmLoop> repeats;
  /// Whether it adds to C.
  bool resumes = false;
};

/// Generates the code for one shape, in vectors of at most `vector_bytes`.
std::shared_ptr<const GemmEntry> make_gemm(const GemmShape& shape, int64_t vector_bytes);

}  // namespace fg::runtime
