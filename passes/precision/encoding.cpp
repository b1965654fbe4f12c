#include "passes/precision/encoding.h"

#include <algorithm>
#include <numeric>

#include "reference/reference.h"

namespace fg::passes {
namespace {

/// No spelling of the decoding has this many steps.
constexpr int kMostSteps = 16;

class EncodingFinder {
 public:
  EncodingFinder(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

  std::optional<Encoding> find(ValueId value, int steps = kMostSteps) const {
    const DType dtype = graph_.type(value).dtype;
    if (const std::optional<Tensor>& constant = graph_[value].constant) {
      const bool is_narrow = is_half(dtype) || dtype == DType::I8 || dtype == DType::U8;
      return is_narrow ? std::optional(Encoding{*constant}) : std::nullopt;
    }
    const Command* command = producer(value);
    if (command == nullptr || steps == 0) return std::nullopt;
    const auto* raster = command->as<Raster>();
    if ((raster == nullptr || command->inputs.size() != 1) && command->as<Elementwise>() == nullptr)
      return std::nullopt;
    std::optional<Encoding> found = find(command->inputs.front(), steps - 1);
    if (!found) return std::nullopt;
    if (raster == nullptr) return extended(*std::move(found), *command);
    if (graph_.type(value).elements() > found->codes.type().elements()) return std::nullopt;
    found->codes = rearranged(found->codes, *raster, graph_.shape(value));
    for (std::optional<Tensor>* part : {&found->zeros, &found->scales}) {
      if (*part && (*part)->type().elements() > 1) *part = rearranged(**part, *raster, graph_.shape(value));
    }
    return found;
  }

 private:
  const Command* producer(ValueId value) const {
    const std::optional<size_t> index = uses_.producer(value);
    return index ? &graph_.commands[*index] : nullptr;
  }

  std::optional<Encoding> extended(Encoding encoding, const Command& command) const {
    const Function function = command.as<Elementwise>()->function;
    const TensorType& type = graph_.type(command.output());
    const bool is_integer_codes = is_integer(encoding.codes.type().dtype);
    if (encoding.scales || type.shape != encoding.codes.type().shape) return std::nullopt;
    // An i32 holds every difference of two codes, and so does an f32.
    const bool is_exact = type.dtype == DType::F32 || (type.dtype == DType::I32 && is_integer_codes);
    if (function == Function::Cast) {
      const bool keeps_zeros = type.dtype == DType::F32 || !encoding.zeros;
      return is_exact && keeps_zeros ? std::optional(encoding) : std::nullopt;
    }
    const bool subtracts = function == Function::Sub && is_exact && !encoding.zeros;
    if (!is_integer_codes || (!subtracts && (function != Function::Mul || type.dtype != DType::F32)))
      return std::nullopt;
    std::optional<Tensor> numbers = evaluate(command.inputs[1], kMostSteps);
    if (!numbers) return std::nullopt;
    if (type.dtype == DType::I32) {
      const auto is_code = [](int32_t number) { return number >= INT8_MIN && number <= UINT8_MAX; };
      if (!std::ranges::all_of(numbers->as<int32_t>(), is_code)) return std::nullopt;
      numbers = reference::evaluate_as({DType::F32, numbers->type().shape}, {Elementwise{Function::Cast}},
                                       {&*numbers, 1});
    }
    if (numbers->type().elements() > 1)
      numbers =
          rearranged(*numbers, view_raster(broadcast_view(numbers->type().shape, type.shape)), type.shape);
    (subtracts ? encoding.zeros : encoding.scales) = numbers;
    return encoding;
  }

  /// The value, if it is a constant that has only been cast or rearranged.
  std::optional<Tensor> evaluate(ValueId value, int steps) const {
    const Command* command = producer(value);
    if (command == nullptr) return graph_[value].constant;
    if (steps == 0 || command->inputs.size() != 1 || (!command->as<Raster>() && !command->as<Elementwise>()))
      return std::nullopt;
    const std::optional<Tensor> operand = evaluate(command->inputs.front(), steps - 1);
    return operand ? std::optional(reference::evaluate(graph_, *command, {&*operand, 1}).front())
                   : std::nullopt;
  }

  const Graph& graph_;
  const Uses& uses_;
};

/// The largest divisor of `block` in whose runs of rows the numbers do not change.
int64_t block_of(const std::optional<Tensor>& numbers, const View& matrix, int64_t block) {
  if (!numbers || numbers->type().elements() == 1) return block;
  const std::span<const uint32_t> bits = numbers->as<uint32_t>();
  const int64_t depth = matrix.shape[0];
  const int64_t columns = matrix.shape[1];
  // The rows are compared in the order in which they lie in memory.
  std::vector<uint32_t> changes(depth);
  if (matrix.strides[0] == 1) {
    for (const uint32_t* column = bits.data(); column < bits.data() + bits.size(); column += depth) {
      for (int64_t row = 1; row < depth; ++row) changes[row] |= column[row] ^ column[row - 1];
    }
  } else {
    for (int64_t row = 1; row < depth; ++row)
      changes[row] =
          std::ranges::equal(bits.subspan(row * columns, columns), bits.subspan((row - 1) * columns, columns))
              ? 0
              : 1;
  }
  for (int64_t row = 1; row < depth; ++row) block = changes[row] != 0 ? std::gcd(block, row) : block;
  return block;
}

}  // namespace

std::optional<Encoding> find_encoding(const Graph& graph, const Uses& uses, ValueId weights) {
  return EncodingFinder(graph, uses).find(weights);
}

int64_t block_size(const Encoding& encoding, const View& matrix) {
  return block_of(encoding.scales, matrix, block_of(encoding.zeros, matrix, matrix.shape[0]));
}

Tensor rearranged(const Tensor& tensor, const Raster& raster, const Shape& shape) {
  if (is_contiguous(raster) && element_count(shape) == tensor.type().elements())
    return tensor.reshaped(shape);
  return reference::evaluate_as({tensor.type().dtype, shape}, {raster}, {&tensor, 1});
}

}  // namespace fg::passes
