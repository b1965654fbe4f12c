#include "passes/layout/panel_index.h"

#include <cstring>

#include "graph/scalar.h"
#include "graph/subgraphs.h"

namespace fg::passes {
namespace {

/// A smaller tensor is not worth sharing.
constexpr int64_t kLeastBytes = 4096;

/// A tensor as a matrix whose elements are of the size of those in some panels.
struct Matrix {
  const Tensor* tensor = nullptr;
  int64_t depth_stride = 0;
  int64_t column_stride = 0;
};

/// Whether the run holds the matrix's columns from `first` on. `widen` gives an element's bits in the matrix.
template <typename Packed, typename Widen>
bool holds_as(const Tensor& run, const Matrix& matrix, int64_t first, Widen widen) {
  using Bits = decltype(widen(Packed{}));
  const Shape& shape = run.type().shape;
  const Packed* next = run.as<Packed>().data();
  for (int64_t panel = 0; panel < shape[0]; ++panel, first += shape[2]) {
    for (int64_t row = 0; row < shape[1]; ++row) {
      const std::byte* start = matrix.tensor->bytes().data() +
                               (row * matrix.depth_stride + first * matrix.column_stride) * sizeof(Bits);
      for (int64_t column = 0; column < shape[2]; ++column) {
        const Bits bits = widen(*next++);
        if (std::memcmp(&bits, start + column * matrix.column_stride * sizeof bits, sizeof bits) != 0)
          return false;
      }
    }
  }
  return true;
}

bool holds(const Tensor& run, const Matrix& matrix, int64_t first) {
  const DType dtype = run.type().dtype;
  const auto widen = [](auto half) { return std::bit_cast<uint32_t>(half.to_float()); };
  if (!is_half(dtype)) return holds_as<uint32_t>(run, matrix, first, [](uint32_t word) { return word; });
  if (matrix.tensor->type().dtype == dtype)
    return holds_as<uint16_t>(run, matrix, first, [](uint16_t half) { return half; });
  return dtype == DType::F16 ? holds_as<Float16>(run, matrix, first, widen)
                             : holds_as<BFloat16>(run, matrix, first, widen);
}

/// How many elements of such panels the tensor would take, or 0 if they cannot hold it.
int64_t elements_in(DType panels, const TensorType& type) {
  if (panels == DType::U32 && type.dtype == DType::U8) return type.bytes() % 4 == 0 ? type.bytes() / 4 : 0;
  return panels == type.dtype || (is_half(panels) && type.dtype == DType::F32) ? type.elements() : 0;
}

int64_t columns_of(const Tensor& run) { return run.type().shape[0] * run.type().shape[2]; }

}  // namespace

void PanelIndex::add(const Graph& graph) {
  visit_graphs(graph, [&](const Graph& part) {
    for (const Command& command : part.commands) {
      for (const ValueId input : command.inputs) {
        const auto& [dtype, shape] = part.type(input);
        const bool suits = (dtype == DType::F32 || dtype == DType::U32 || is_half(dtype)) &&
                           (shape.size() == 4 || (shape.size() == 5 && shape[4] == 1)) &&
                           element_count(shape) > 0;
        const std::optional<Tensor>& constant = part[input].constant;
        if (command.as<Plugin>() != nullptr && constant && suits &&
            seen_.insert(constant->bytes().data()).second)
          runs_.push_back(constant->reshaped({shape[0], shape[1] * shape[2], shape[3]}));
      }
    }
  });
}

std::optional<PanelMatch> PanelIndex::find(const Tensor& tensor) const {
  if (tensor.type().bytes() < kLeastBytes) return std::nullopt;
  for (const Tensor& run : runs_) {
    const Shape& shape = run.type().shape;
    const int64_t elements = elements_in(run.type().dtype, tensor.type());
    const int64_t columns = elements / shape[1];
    const int64_t rest = columns - columns_of(run);
    if (elements % shape[1] != 0 || rest < 0 || rest >= 2 * shape[2]) continue;
    for (const bool is_transposed : {true, false}) {
      const Matrix matrix{&tensor, is_transposed ? 1 : columns, is_transposed ? shape[1] : 1};
      if (!holds(run, matrix, 0)) continue;
      if (rest == 0) return PanelMatch{{run}, is_transposed};
      const TensorType last_type{run.type().dtype, {1, shape[1], rest}};
      for (const Tensor& last : runs_) {
        if (last.type() == last_type && holds(last, matrix, columns_of(run)))
          return PanelMatch{{run, last}, is_transposed};
      }
    }
  }
  return std::nullopt;
}

}  // namespace fg::passes
