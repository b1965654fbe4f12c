// Scatter, scan and sort, which each work on one line of elements along an axis at a time.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "reference/commands.h"
#include "reference/totals.h"

namespace fg::reference {
namespace {

/// The offsets of one line's elements in a dense tensor.
struct Line {
  int64_t offset = 0;
  int64_t stride = 0;

  int64_t operator[](int64_t step) const { return offset + step * stride; }
};

int64_t line_count(const TensorType& type, int64_t axis) { return type.elements() / type.shape[axis]; }

Line line_of(const TensorType& type, int64_t axis, int64_t number) {
  const int64_t stride = element_count(std::span(type.shape).subspan(axis + 1));
  return {number / stride * stride * type.shape[axis] + number % stride, stride};
}

template <typename Lane>
void join_update(Reducer reducer, const Tensor& updates, int64_t from, Tensor& result, int64_t to) {
  Lane total{};
  Lane update{};
  load<Lane>(result, to, 1, {&total, 1});
  load<Lane>(updates, from, 1, {&update, 1});
  total = combine(reducer, total, update);
  store<Lane>({&total, 1}, result, to);
}

template <typename Lane>
Tensor scatter_in(const Scatter& scatter, const Tensor& data, const std::vector<int64_t>& indices,
                  const Tensor& updates) {
  const int64_t extent = data.type().shape[scatter.axis];
  const int64_t size = size_of(data.type().dtype);
  Tensor result(data.type());
  std::ranges::copy(data.bytes(), result.writable().begin());
  for (int64_t number = 0; number < line_count(data.type(), scatter.axis); ++number) {
    const Line source = line_of(updates.type(), scatter.axis, number);
    const Line target = line_of(data.type(), scatter.axis, number);
    for (int64_t step = 0; step < updates.type().shape[scatter.axis]; ++step) {
      const int64_t index = indices[source[step]];
      if (index < -extent || index >= extent)
        fail("index {} is out of range for an axis of size {}", index, extent);
      const int64_t to = target[index < 0 ? index + extent : index];
      if (scatter.reducer) {
        join_update<Lane>(*scatter.reducer, updates, source[step], result, to);
      } else {
        std::memcpy(&result.writable()[to * size], &updates.bytes()[source[step] * size], size);
      }
    }
  }
  return result;
}

template <typename Lane>
Tensor scan_in(const Scan& scan, const Tensor& input) {
  const TensorType& type = input.type();
  const Lane start = identity<Lane>(scan.reducer, type.dtype);
  std::vector<Lane> lanes = widened<Lane>(input);
  for (int64_t number = 0; number < line_count(type, scan.axis); ++number) {
    const Line line = line_of(type, scan.axis, number);
    Lane total = start;
    const int64_t length = type.shape[scan.axis];
    for (int64_t step = 0; step < length; ++step) {
      Lane& lane = lanes[line[scan.reversed ? length - 1 - step : step]];
      const Lane before = std::exchange(total, combine(scan.reducer, total, lane));
      lane = scan.exclusive ? before : total;
    }
  }
  return narrowed(lanes, type);
}

template <typename Lane>
Tensor sort_in(const Sort& sort, const Tensor& input, const TensorType& type) {
  std::vector<Lane> keys(input.type().shape[sort.axis]);
  const auto is_smaller = [&](int64_t a, int64_t b) {
    return keys[a] < keys[b] || (std::isnan(keys[b]) && !std::isnan(keys[a]));
  };
  std::vector<int64_t> order(keys.size());
  std::vector<int64_t> positions(type.elements());
  for (int64_t number = 0; number < line_count(type, sort.axis); ++number) {
    const Line source = line_of(input.type(), sort.axis, number);
    load<Lane>(input, source.offset, source.stride, keys);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      if (is_smaller(a, b)) return !sort.descending;
      return is_smaller(b, a) ? sort.descending : a < b;
    });
    const Line target = line_of(type, sort.axis, number);
    for (int64_t step = 0; step < sort.count; ++step) positions[target[step]] = order[step];
  }
  return narrowed(positions, type);
}

}  // namespace

Tensor compute(const Scatter& scatter, Operands operands, const TensorType& type) {
  const Tensor& updates = operands[2];
  if (updates.type().elements() == 0) return operands[0];
  const TensorType& given = operands[1].type();
  const Shape& shape = updates.type().shape;
  const std::vector<int64_t> indices = widened<int64_t>(
      compute(view_raster(broadcast_view(given.shape, shape)), operands.subspan(1, 1), {given.dtype, shape}));
  return with_lane(type.dtype, [&]<typename Lane>(Lane) {
    return scatter_in<Lane>(scatter, operands[0], indices, updates);
  });
}

Tensor compute(const Scan& scan, Operands operands, const TensorType& type) {
  return with_lane(type.dtype, [&]<typename Lane>(Lane) { return scan_in<Lane>(scan, operands[0]); });
}

Tensor compute(const Sort& sort, Operands operands, const TensorType& type) {
  return with_lane(operands[0].type().dtype,
                   [&]<typename Lane>(Lane) { return sort_in<Lane>(sort, operands[0], type); });
}

}  // namespace fg::reference
