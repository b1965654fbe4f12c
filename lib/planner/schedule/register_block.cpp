#include "planner/schedule/register_block.h"

#include <ranges>

#include "planner/schedule/loop_order.h"

namespace fg::planner {
namespace {

/// The rows that share each vector of quantized weights. A power of two divides the tiles and capacities.
constexpr int64_t kBlockRows = 4;
constexpr int64_t kLongDotVectors = 32;
/// A shallow product has at most this many rows in a block, each of which takes a pointer or an offset.
constexpr int64_t kMostShallowRows = 12;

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

std::optional<Axis> rows_of_shallow_product(const Nest& nest, Axis lanes) {
  if (!nest.reduction || !nest.reduction->sums_products || std::ranges::count(nest.loops, lanes) == 0 ||
      flat_index(nest.reduction->axes).max() >= kMostShallowTerms)
    return std::nullopt;
  const Expression& term = nest.expressions[index_of(total_of(nest).operands.front())];
  const auto* a = std::get_if<Load>(&nest.expressions[index_of(term.operands[0])].form);
  const auto* b = std::get_if<Load>(&nest.expressions[index_of(term.operands[1])].form);
  if (a == nullptr || b == nullptr || a->address.index.stride(lanes.id) != 0 ||
      b->address.index.stride(lanes.id) != 1)
    return std::nullopt;
  for (const Axis axis : std::views::reverse(nest.loops)) {
    if (b->address.index.stride(axis.id) == 0 && axis.extent >= kBlockRows) return axis;
  }
  return std::nullopt;
}

bool choose_register_block(Nest& nest, const Target& target) {
  const bool across_lanes = nest.reduction.value().across_lanes;
  const Axis lanes = lane_axis(nest).value();
  if (const std::optional<Axis> rows = rows_of_shallow_product(nest, lanes)) {
    block_shallow_product(nest, *rows, lanes, target);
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
