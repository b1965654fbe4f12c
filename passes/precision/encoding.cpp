#include "passes/precision/encoding.h"

#include <algorithm>
#include <numeric>

#include "graph/index/compose.h"
#include "reference/reference.h"

namespace fg::passes {
namespace {

/// No spelling of the decoding has this many steps.
constexpr int kMostSteps = 16;

/// The elements of a value, which are moved only when a view can no longer say where they are.
struct Viewed {
  Tensor tensor;
  View view;

  explicit Viewed(const Tensor& whole) : Viewed(whole, dense_view({whole.type().elements()})) {}
  Viewed(Tensor source, View reading) : tensor(std::move(source)), view(std::move(reading)) {}

  Tensor read(const Shape& shape) const { return read_through(tensor, view, shape); }

  Viewed through(const Raster& raster) const {
    if (tensor.type().elements() == 1) return {tensor, broadcast_view({}, raster.frame)};
    const Raster inner = view_raster(view);
    const Substitution substitution{&inner, {0}};
    if (const std::optional<Raster> both = compose(raster, {&substitution, 1});
        both && both->boxes.size() == 1)
      return {tensor, both->boxes.front().view};
    const Tensor operand = read(view.shape);
    return Viewed(reference::evaluate_as({tensor.type().dtype, raster.frame}, {raster}, {&operand, 1}));
  }
};

/// Each has as many elements as the weights.
struct Parts {
  Viewed codes;
  std::optional<Viewed> zeros;
  std::optional<Viewed> scales;
};

class PartFinder {
 public:
  PartFinder(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

  std::optional<Parts> find(ValueId value, int steps = kMostSteps) const {
    const DType dtype = graph_.type(value).dtype;
    if (const std::optional<Tensor>& constant = graph_[value].constant) {
      const bool is_narrow = is_half(dtype) || dtype == DType::I8 || dtype == DType::U8;
      return is_narrow ? std::optional(Parts{Viewed(*constant)}) : std::nullopt;
    }
    const Command* command = producer(value);
    if (command == nullptr || steps == 0) return std::nullopt;
    const auto* raster = command->as<Raster>();
    if ((raster == nullptr || command->inputs.size() != 1) && command->as<Elementwise>() == nullptr)
      return std::nullopt;
    std::optional<Parts> found = find(command->inputs.front(), steps - 1);
    if (!found) return std::nullopt;
    if (raster == nullptr) return extended(*std::move(found), *command);
    if (graph_.type(value).elements() > graph_.type(command->inputs.front()).elements()) return std::nullopt;
    found->codes = found->codes.through(*raster);
    for (std::optional<Viewed>* part : {&found->zeros, &found->scales}) {
      if (*part) *part = (*part)->through(*raster);
    }
    return found;
  }

 private:
  const Command* producer(ValueId value) const {
    const std::optional<size_t> index = uses_.producer(value);
    return index ? &graph_.commands[*index] : nullptr;
  }

  std::optional<Parts> extended(Parts parts, const Command& command) const {
    const Function function = command.as<Elementwise>()->function;
    const TensorType& type = graph_.type(command.output());
    const bool is_integer_codes = is_integer(parts.codes.tensor.type().dtype);
    if (parts.scales || type.shape != graph_.shape(command.inputs.front())) return std::nullopt;
    // An i32 holds every difference of two codes, and so does an f32.
    const bool is_exact = type.dtype == DType::F32 || (type.dtype == DType::I32 && is_integer_codes);
    if (function == Function::Cast) {
      const bool keeps_zeros = type.dtype == DType::F32 || !parts.zeros;
      return is_exact && keeps_zeros ? std::optional(parts) : std::nullopt;
    }
    const bool subtracts = function == Function::Sub && is_exact && !parts.zeros;
    if (!is_integer_codes || (!subtracts && (function != Function::Mul || type.dtype != DType::F32)))
      return std::nullopt;
    std::optional<Viewed> numbers = evaluate(command.inputs[1], kMostSteps);
    if (!numbers) return std::nullopt;
    if (Tensor& tensor = numbers->tensor; type.dtype == DType::I32) {
      const auto is_code = [](int32_t number) { return number >= INT8_MIN && number <= UINT8_MAX; };
      if (!std::ranges::all_of(tensor.as<int32_t>(), is_code)) return std::nullopt;
      tensor = reference::evaluate_as({DType::F32, tensor.type().shape}, {Elementwise{Function::Cast}},
                                      {&tensor, 1});
    }
    (subtracts ? parts.zeros : parts.scales) =
        numbers->through(view_raster(broadcast_view(graph_.shape(command.inputs[1]), type.shape)));
    return parts;
  }

  /// The value, if it is a constant that has only been cast or rearranged.
  std::optional<Viewed> evaluate(ValueId value, int steps) const {
    if (const std::optional<Tensor>& constant = graph_[value].constant) return Viewed(*constant);
    const Command* command = producer(value);
    if (command == nullptr || steps == 0 || command->inputs.size() != 1 ||
        (!command->as<Raster>() && !command->as<Elementwise>()))
      return std::nullopt;
    std::optional<Viewed> operand = evaluate(command->inputs.front(), steps - 1);
    if (!operand) return std::nullopt;
    if (const auto* raster = command->as<Raster>()) return operand->through(*raster);
    Tensor& tensor = operand->tensor;
    tensor = reference::evaluate_as({graph_.type(value).dtype, tensor.type().shape}, *command, {&tensor, 1});
    return operand;
  }

  const Graph& graph_;
  const Uses& uses_;
};

/// The first row of each block of a matrix of that shape.
Tensor first_rows(const Viewed& matrix, const Shape& shape, int64_t block) {
  const View firsts{{shape[0] / block, shape[1]}, {block * shape[1], 1}};
  return matrix.through(view_raster(firsts)).read(firsts.shape);
}

/// The longest runs of rows in which the numbers of a matrix do not change, and which divide its depth.
int64_t block_of(const Viewed& matrix, const Shape& shape) {
  // A broadcast shows most of a block without the numbers being read.
  const View down_columns = coalesced(matrix.through(transpose_raster(shape, Shape{1, 0})).view);
  const int64_t shown = down_columns.strides.back() == 0 ? std::gcd(down_columns.shape.back(), shape[0]) : 1;
  const Tensor rows = first_rows(matrix, shape, shown);
  const auto row = [&](int64_t index) { return rows.as<uint32_t>().subspan(index * shape[1], shape[1]); };
  int64_t repeats = shape[0] / shown;
  for (int64_t index = 1; index < shape[0] / shown; ++index) {
    if (!std::ranges::equal(row(index), row(index - 1))) repeats = std::gcd(repeats, index);
  }
  return shown * repeats;
}

}  // namespace

std::optional<Encoding> find_encoding(const Graph& graph, const Uses& uses, ValueId weights,
                                      const View& matrix) {
  const std::optional<Parts> parts = PartFinder(graph, uses).find(weights);
  if (!parts) return std::nullopt;
  const Shape& shape = matrix.shape;
  const Viewed codes = parts->codes.through(view_raster(matrix));
  const View transposed{shape, {1, shape[0]}};
  const bool is_transposed =
      coalesced(codes.view) == transposed && codes.tensor.type().elements() == element_count(shape);
  Encoding encoding{.codes = is_transposed ? codes.tensor : codes.read(shape),
                    .matrix = is_transposed ? transposed : dense_view(shape),
                    .block = shape[0]};
  const auto varies = [](const std::optional<Viewed>& part) {
    return part && part->tensor.type().elements() > 1;
  };
  for (const std::optional<Viewed>& part : {parts->zeros, parts->scales}) {
    if (varies(part))
      encoding.block = std::gcd(encoding.block, block_of(part->through(view_raster(matrix)), shape));
  }
  const auto by_block = [&](const std::optional<Viewed>& part) -> std::optional<Tensor> {
    if (!part) return std::nullopt;
    return varies(part) ? first_rows(part->through(view_raster(matrix)), shape, encoding.block)
                        : part->tensor;
  };
  encoding.zeros = by_block(parts->zeros);
  encoding.scales = by_block(parts->scales);
  return encoding;
}

Tensor read_through(const Tensor& tensor, const View& view, const Shape& shape) {
  if (is_dense(view) && element_count(shape) == tensor.type().elements()) return tensor.reshaped(shape);
  return reference::evaluate_as({tensor.type().dtype, shape}, {view_raster(view)}, {&tensor, 1});
}

}  // namespace fg::passes
