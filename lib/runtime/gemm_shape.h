#pragma once

#include <cstdint>
#include <vector>

namespace fg::runtime {

/// f32 × f32 and bf16 × bf16 give f32. An A of u8 and a B of i8 give i32.
enum class Operands : uint8_t { Float32, Bfloat16, Int8 };

constexpr int64_t kWordBytes = 4;

constexpr int64_t element_bytes(Operands operands) {
  return operands == Operands::Float32 ? 4 : operands == Operands::Bfloat16 ? 2 : 1;
}

/// A loop, with the elements by which each step moves through each matrix.
struct GemmLoop {
  int64_t extent = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

/// `C[rows, columns] = Σ A[rows, depth] · B[depth, columns]`, row-major. A and B are matrices of words, and
/// the product of two words is the sum of their elements' products. The sum also runs over `batches`, and the
/// whole is done at each point of `repeats`, with the same B.
struct GemmShape {
  Operands operands = Operands::Float32;
  GemmLoop rows;
  GemmLoop depth;
  int64_t columns = 1;
  std::vector<GemmLoop> batches;
  std::vector<GemmLoop> repeats;
  /// Whether it adds to C.
  bool resumes = false;
};

/// Every point of `loops`, as offsets into each matrix.
std::vector<GemmLoop> points_of(const std::vector<GemmLoop>& loops);

constexpr int64_t divide_up(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }

}  // namespace fg::runtime
