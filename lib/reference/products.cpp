// Matmul and convolution.
#include <algorithm>
#include <array>
#include <numeric>

#include "reference/commands.h"
#include "reference/lanes.h"
#include "reference/rows.h"
#include "reference/taps.h"
#include "support/interrupt.h"

namespace fg::reference {
namespace {

/// `sums[length] += factors[count] × rows[count, length]`, where the rows are `stride` apart. Each sum takes
/// its terms in order. Four rows go in one pass, so that the sums are loaded and stored less often.
template <typename Lane>
void add_multiples(const Lane* factors, int64_t count, const Lane* rows, int64_t stride, int64_t length,
                   Lane* sums) {
  const auto add_rows = [&]<int64_t kRows>(int64_t first) {
    std::array<Lane, kRows> held{};
    std::copy_n(factors + first, kRows, held.begin());
    for (int64_t column = 0; column < length; ++column) {
      Lane sum = sums[column];
      for (int64_t k = 0; k < kRows; ++k)
        sum = plus(sum, times(held[k], rows[(first + k) * stride + column]));
      sums[column] = sum;
    }
  };
  int64_t first = 0;
  for (; first + 4 <= count; first += 4) add_rows.template operator()<4>(first);
  for (; first < count; ++first) add_rows.template operator()<1>(first);
}

/// This many rows of the right-hand matrix stay in cache while every row of the left-hand one meets them.
constexpr int64_t kDepthBlock = 16;

/// `sums[rows, columns] += a[rows, depth] × b[depth, columns]`
template <typename Lane>
void add_product(const Lane* a, const Lane* b, Lane* sums, int64_t rows, int64_t depth, int64_t columns) {
  for (int64_t start = 0; start < depth; start += kDepthBlock) {
    poll_interrupt();
    for (int64_t row = 0; row < rows; ++row) {
      add_multiples(a + row * depth + start, std::min(kDepthBlock, depth - start), b + start * columns,
                    columns, columns, sums + row * columns);
    }
  }
}

Tensor matrices_transposed(const Tensor& tensor) {
  std::vector<int64_t> permutation(tensor.type().rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  std::reverse(permutation.end() - 2, permutation.end());
  return transposed(tensor, permutation);
}

/// The four bytes of each word, along the last axis.
Tensor bytes_of_words(const Tensor& words, DType dtype) {
  TensorType type{dtype, words.type().shape};
  type.shape.back() *= 4;
  Tensor bytes(type);
  std::ranges::copy(words.bytes(), bytes.writable().begin());
  return bytes;
}

Shape batch_of(const TensorType& type) { return {type.shape.begin(), type.shape.end() - 2}; }

template <typename Lane>
Tensor matmul_in(const Tensor& a, const Tensor& b, const TensorType& type) {
  const int64_t rows = type.shape[type.rank() - 2];
  const int64_t depth = a.type().shape.back();
  const int64_t columns = type.shape.back();
  const std::vector<Lane> left = widened<Lane>(a);
  const std::vector<Lane> right = widened<Lane>(b);
  std::vector<Lane> sums(type.elements());
  Rows batches(std::array{broadcast_view(batch_of(a.type()), batch_of(type)),
                          broadcast_view(batch_of(b.type()), batch_of(type))});
  do {
    for (int64_t step = 0; step < batches.length(); ++step) {
      add_product(left.data() + (batches.offset(0) + step * batches.stride(0)) * rows * depth,
                  right.data() + (batches.offset(1) + step * batches.stride(1)) * depth * columns,
                  sums.data() + (batches.position() + step) * rows * columns, rows, depth, columns);
    }
  } while (batches.next());
  return narrowed(sums, type);
}

/// Adds the contribution of one tap, whose weights are `[depth, filters]`, for one input pixel of `groups ·
/// depth` channels.
template <typename Lane>
void add_tap(const Lane* pixel, const Lane* weights, Lane* sums, int64_t groups, int64_t depth,
             int64_t filters) {
  // With no channels, the operands have no addresses.
  if (depth == 0) return;
  const int64_t width = filters / groups;
  for (int64_t group = 0; group < groups; ++group) {
    add_multiples(pixel + group * depth, depth, weights + group * width, filters, width,
                  sums + group * width);
  }
}

template <typename Lane>
Tensor conv_in(const Conv& conv, Operands operands, const TensorType& type) {
  const Shape& input = operands[0].type().shape;
  const int64_t channels = input.back();
  const int64_t depth = channels / conv.groups;
  const int64_t filters = type.shape.back();
  const std::vector<Lane> image = widened<Lane>(operands[0]);
  const std::vector<Lane> weights = widened<Lane>(operands[1]);
  const std::vector<Lane> zeros(channels);
  std::vector<Lane> sums(type.elements());
  for (int64_t tap = 0; tap < element_count(conv.window.size); ++tap) {
    poll_interrupt();
    Lane* sum = sums.data();
    for (const int64_t pixel : pixels_under(conv.window, tap, input, type.shape)) {
      add_tap(pixel == kPadding ? zeros.data() : image.data() + pixel * channels,
              weights.data() + tap * depth * filters, sum, conv.groups, depth, filters);
      sum += filters;
    }
  }
  return narrowed(sums, type);
}

}  // namespace

Tensor compute(const Matmul& matmul, Operands operands, const TensorType& type) {
  Tensor a = matmul.transpose_a ? matrices_transposed(operands[0]) : operands[0];
  Tensor b = matmul.transpose_b ? matrices_transposed(operands[1]) : operands[1];
  if (matmul.widens && b.type().dtype == DType::U32) {
    a = bytes_of_words(a, DType::I8);
    b = matrices_transposed(bytes_of_words(matrices_transposed(b), DType::U8));
  }
  return with_lane(type.dtype, [&]<typename Lane>(Lane) { return matmul_in<Lane>(a, b, type); });
}

Tensor compute(const Conv& conv, Operands operands, const TensorType& type) {
  return with_lane(type.dtype, [&]<typename Lane>(Lane) { return conv_in<Lane>(conv, operands, type); });
}

}  // namespace fg::reference
