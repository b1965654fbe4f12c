#include "planner/schedule/work_groups.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "kernel/hoist.h"
#include "kernel/work_split.h"
#include "planner/schedule/footprint.h"
#include "planner/schedule/live_work.h"
#include "planner/schedule/loop_order.h"

namespace fg::planner {
namespace {

constexpr double kLaunchCycles = 5000;
constexpr double kGroupCycles = 100;
constexpr double kBarrierCycles = 40;
/// One scalar instruction in all the items of a group. One on whole vectors takes twice as long.
constexpr double kInstructionCycles = 4;
/// The instructions that find a block's place, and that step a loop.
constexpr double kBlockInstructions = 6;
constexpr double kStepInstructions = 1;
/// How much more each element costs if an access of global memory is not contiguous.
constexpr double kUncoalesced = 8;
/// A compute unit's cycles for each byte that a group touches, and for each that must also come from memory.
constexpr double kCachedByte = 1.0 / 32;
constexpr double kMemoryByte = 1.0 / 16;
/// A group that takes all the local memory leaves no room for others to hide its latency. One that needs more
/// keeps its scratch in global memory.
constexpr double kCostOfFullLocalMemory = 0.5;
constexpr double kCostOfSpilling = 3;
/// A work-item has registers for the sums of this many rows.
constexpr int64_t kMostRows = 8;

/// The instructions of one access by a block's row.
double access_instructions(const Address& address, const kernel::WorkSplit& split, Axis lanes,
                           double on_vectors) {
  const int64_t stride = address.index.stride(lanes.id);
  if (stride == 0) return 1;
  if (std::abs(stride) == 1) return on_vectors;
  return static_cast<double>(split.width) * (address.buffer.is<ScratchOffset>() ? 1 : kUncoalesced);
}

double group_cycles(const Nest& nest, const kernel::WorkGroups& groups) {
  const kernel::WorkSplit split = kernel::split_work(nest, groups);
  const Axis lanes = lane_axis(nest).value_or(Axis{});
  const std::vector<bool> is_vector = varies_along(nest, lanes);
  const std::vector<bool> is_per_row = varies_along(nest, split.rows);
  const std::vector<size_t> depths = hoisted_depths(nest);
  const double on_vectors = 1 + static_cast<double>(split.width) / static_cast<double>(groups.width);
  const auto rows = static_cast<double>(split.unroll);

  double per_block = kBlockInstructions;
  double per_term = kStepInstructions;
  for (size_t id = 0; id < depths.size(); ++id) {
    const Expression& expression = nest.expressions[id];
    const auto* load = std::get_if<Load>(&expression.form);
    const double each =
        load != nullptr ? access_instructions(load->address, split, lanes, on_vectors)
                        : static_cast<double>(instructions_of(expression)) * (is_vector[id] ? on_vectors : 1);
    (depths[id] > nest.loops.size() ? per_term : per_block) += each * (is_per_row[id] ? rows : 1);
  }
  for (const Store& store : nest.stores)
    per_block += rows * access_instructions(store.address, split, lanes, on_vectors);

  double barriers = 1;
  if (nest.reduction) {
    double terms = 1;
    for (const Axis axis : nest.reduction->axes)
      terms *= static_cast<double>(axis.extent) / static_cast<double>(split.step_of(axis));
    // Items that each read a row of their own are not coalesced.
    if (nest.reduction->across_lanes && split.team == 1) per_term *= 2;
    per_block += per_term * terms / static_cast<double>(split.team) +
                 (nest.reduction->across_lanes ? static_cast<double>(split.width) : 0);
    barriers += split.team > 1 ? 2 : 0;
  }
  for (const Axis axis : split.ordered) per_block *= static_cast<double>(axis.extent);
  // Other groups make up for some of the items that are idle in the last round.
  const double rounds = static_cast<double>(split.blocks * split.team) / static_cast<double>(groups.items);
  return (rounds + std::ceil(rounds)) / 2 * per_block * kInstructionCycles + barriers * kBarrierCycles;
}

double traffic_cycles(const Region& region, const LiveWork& live) {
  double cycles = 0;
  for (const auto& [buffer, footprint] : footprints(region.stages)) {
    if (buffer.is<ScratchOffset>()) continue;
    double sharers = 1;
    for (const Axis axis : region.axes)
      sharers *= footprint.moves_along(axis) ? 1 : static_cast<double>(live.tiles_along(axis));
    cycles += footprint.bytes * (kCachedByte + kMemoryByte / std::max(sharers, 1.0));
  }
  return cycles;
}

/// Keeps the cheapest of the arrangements that a nest goes through.
class Cheapest {
 public:
  Cheapest(Nest& nest, const Target& target) : nest_(&nest), target_(&target) {}

  void consider() {
    const double cycles = group_cycles(*nest_, target_->groups);
    if (cycles > least_) return;
    least_ = cycles;
    best_ = {.loops = nest_->loops, .unroll = nest_->unroll, .reduction = nest_->reduction};
  }

  void restore() {
    nest_->loops = best_.loops;
    nest_->unroll = best_.unroll;
    nest_->reduction = best_.reduction;
  }

 private:
  Nest* nest_;
  const Target* target_;
  double least_ = std::numeric_limits<double>::infinity();
  Nest best_;
};

}  // namespace

void arrange_for_work_group(Nest& nest, const Target& target) {
  const std::vector<Axis> loops = nest.loops;
  Cheapest cheapest(nest, target);
  cheapest.consider();
  for (const Axis lanes : loops) {
    nest.loops = loops;
    move_to_end(nest.loops, lanes);
    cheapest.consider();
  }
  nest.loops = loops;
  for (const Axis lanes : nest.reduction ? nest.reduction->axes : std::vector<Axis>()) {
    nest.reduction.value().across_lanes = true;
    move_to_end(nest.reduction.value().axes, lanes);
    cheapest.consider();
  }
  if (is_product(nest) && loops.size() > 1) {
    // The loops are in the order of the result's strides, so the last runs along its columns.
    cheapest.restore();
    nest.reduction.value().across_lanes = false;
    for (const Axis rows : std::span(loops).first(loops.size() - 1)) {
      nest.loops = loops;
      move_to_end(nest.loops, rows);
      move_to_end(nest.loops, loops.back());
      for (nest.unroll = 2; nest.unroll <= kMostRows; ++nest.unroll) {
        if (rows.extent % nest.unroll == 0) cheapest.consider();
      }
    }
  }
  cheapest.restore();
}

double launch_cycles(std::span<const TileClass> classes, std::span<const int64_t> symbols,
                     const Target& target) {
  double total = 0;
  double longest = 0;
  for (const auto& [tile, all_tiles] : classes) {
    const LiveWork live(tile->region, symbols);
    if (live.tile_share() == 0) continue;
    double cycles = kGroupCycles + traffic_cycles(tile->region, live);
    for (const Stage& stage : tile->region.stages) {
      const Nest& nest = std::get<Nest>(stage);
      cycles += live.share_of(nest, target) * group_cycles(nest, target.groups);
    }
    const double fullness =
        static_cast<double>(tile->scratch_bytes) / static_cast<double>(target.groups.local_bytes);
    cycles *= fullness > 1 ? kCostOfSpilling + std::log2(fullness)
                           : 1 + kCostOfFullLocalMemory * fullness * fullness;
    total += cycles * all_tiles * live.tile_share();
    longest = std::max(longest, cycles);
  }
  // The launch ends with a wait for one group.
  return total == 0 ? 0 : kLaunchCycles + total / static_cast<double>(target.groups.compute_units) + longest;
}

double device_boundary_cycles(int64_t bytes, const Target& target) {
  return kLaunchCycles + 2 * static_cast<double>(bytes) * (kCachedByte + kMemoryByte) /
                             static_cast<double>(target.groups.compute_units);
}

}  // namespace fg::planner
