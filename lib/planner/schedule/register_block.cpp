#include "planner/schedule/register_block.h"

#include <array>
#include <ranges>

#include "planner/schedule/loop_order.h"

namespace fg::planner {
namespace {

/// The rows that share each vector of quantized weights. A power of two divides the tiles and capacities.
constexpr int64_t kBlockRows = 4;
constexpr int64_t kLongDotVectors = 32;
/// This many rows hide the latency of a multiply-add, and can be transposed in registers.
constexpr int64_t kMostShallowRows = 8;

/// The address of a factor that is loaded, and perhaps widened.
const Address* source_of(const Nest& nest, ExpressionId id) {
  const Expression* factor = &nest.expressions[index_of(id)];
  if (factor->form == Expression::Form(Function::Cast))
    factor = &nest.expressions[index_of(factor->operands.front())];
  const auto* load = std::get_if<Load>(&factor->form);
  return load != nullptr && factor->operands.empty() ? &load->address : nullptr;
}

/// The block leaves registers free for the arithmetic that follows the sum, and avoids remainders, each of
/// which is another copy of that arithmetic.
void block_shallow_product(Nest& nest, Axis rows, Axis lanes, const Target& target) {
  move_to_end(nest.loops, rows);
  move_to_end(nest.loops, lanes);
  const int64_t accumulators = target.has_masks() ? 16 : 12;
  const int64_t whole = std::max<int64_t>(lanes.extent / target.lanes(), 1);
  nest.vectors = whole % 4 == 0 && target.has_masks() ? 4 : whole % 2 == 0 || whole > 4 ? 2 : 1;
  nest.unroll = even_factor(rows.extent, std::min(accumulators / nest.vectors, kMostShallowRows));
}

}  // namespace

std::optional<ShallowProduct> as_shallow_product(const Nest& nest, Axis lanes) {
  if (!nest.reduction || !nest.reduction->sums_products || std::ranges::count(nest.loops, lanes) == 0)
    return std::nullopt;
  const Expression& term = nest.expressions[index_of(total_of(nest).operands.front())];
  const Address* a = source_of(nest, term.operands[0]);
  const Address* b = source_of(nest, term.operands[1]);
  if (a == nullptr || b == nullptr) return std::nullopt;
  using enum DType;
  const std::array types{a->buffer.dtype, b->buffer.dtype, term.dtype};
  if (types != std::array{F32, F32, F32} && types != std::array{BF16, BF16, F32} &&
      types != std::array{U8, I8, I32})
    return std::nullopt;

  const int64_t word = word_elements(b->buffer.dtype);
  const std::vector<Axis>& axes = nest.reduction->axes;
  const int64_t words = (flat_index(axes).max() + 1) / word;
  const bool has_words =
      word == 1 || (!axes.empty() && axes.back().extent == word && a->index.stride(axes.back().id) == 1 &&
                    b->index.stride(axes.back().id) == 1);
  if (!has_words || words > kMostShallowWords || a->index.stride(lanes.id) != 0 ||
      b->index.stride(lanes.id) != word)
    return std::nullopt;
  for (const Axis axis : std::views::reverse(nest.loops)) {
    if (b->index.stride(axis.id) == 0 && a->index.stride(axis.id) % word == 0 && axis.extent >= kBlockRows)
      return ShallowProduct{a, b, axis, words};
  }
  return std::nullopt;
}

bool choose_register_block(Nest& nest, const Target& target) {
  const bool across_lanes = nest.reduction.value().across_lanes;
  const Axis lanes = lane_axis(nest).value();
  if (const std::optional<ShallowProduct> product = as_shallow_product(nest, lanes)) {
    block_shallow_product(nest, product->rows, lanes, target);
    return true;
  }
  // The rows are a loop along which some loaded vector does not change.
  const auto is_rows = [&](Axis axis) {
    bool shares = false;
    for_each_address(nest, [&](const Address& address, bool written) {
      shares |= !written && address.buffer.is<ArgumentId>() && address.index.stride(lanes.id) == 1 &&
                address.index.stride(axis.id) == 0;
    });
    return shares;
  };
  const auto found = std::ranges::find_if(nest.loops.rbegin(), nest.loops.rend(), is_rows);
  if (found == nest.loops.rend() || nest.loops.size() < 2) return false;
  const Axis rows = *found;
  const Axis last = rows == nest.loops.back() ? nest.loops.end()[-2] : nest.loops.back();
  move_to_end(nest.loops, rows);
  move_to_end(nest.loops, last);
  // A sum over blocks of bytes needs a second register for each accumulator.
  const int64_t accumulators = target.registers() / (multiplies_bytes(nest) ? 4 : 2);
  nest.unroll = std::min(rows.extent, kBlockRows);
  nest.vectors = std::clamp<int64_t>(accumulators / nest.unroll, 1, runtime::kPanelVectors);
  // A short dot product would spend longer on joining several vectors than on filling them.
  if (across_lanes && lanes.extent < kLongDotVectors * target.lanes()) nest.vectors = 1;
  return true;
}

}  // namespace fg::planner
