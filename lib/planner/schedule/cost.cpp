#include "planner/schedule/cost.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>

#include "planner/schedule/footprint.h"
#include "planner/schedule/live_work.h"
#include "planner/schedule/register_block.h"
#include "planner/schedule/work_groups.h"
#include "runtime/paired/pairing.h"

namespace fg::planner {
namespace {

constexpr double kInstructionsPerCycle = 2.5;
constexpr double kMultiplyAddsPerCycle = 2;
constexpr double kLoopEntryCycles = 4;
constexpr double kHorizontalCycles = 10;
constexpr double kGemmCallCycles = 60;
/// One multiply-add of a shallow product, with its share of the loop.
constexpr double kShallowTermCycles = 0.54;
/// Paired products take two thirds of the direct sum's multiply-adds, but keep nearly every unit busy and so
/// stall a little more.
constexpr double kPairedShare = 0.71;
/// The cycles to prepare one vector of A or of B for paired products, and to judge one row of A.
constexpr double kPairedVectorOfA = 7;
constexpr double kPairedVectorOfB = 2;
constexpr double kPairedRowCycles = 40;
/// The cycles to correct and scale one row of a panel of C.
constexpr double kPairedRowOfC = 6;
constexpr double kTileCycles = 50;
constexpr double kPhaseCycles = 1000;
constexpr double kBarrierCycles = 600;

/// Cycles for a byte that goes to or from the second-level cache, the shared cache, and memory.
constexpr double kNearByte = 0.015;
constexpr double kFarByte = 0.05;
constexpr double kMemoryByte = 0.35;
/// Packed weights are prefetched. Each byte still delays the arithmetic by `kPanelByte` cycles on every pass,
/// and takes at least `kStreamedByte` cycles to arrive from memory.
constexpr double kPanelByte = 0.04;
constexpr double kStreamedByte = 0.24;
/// The share of the last-level cache that one core can count on.
constexpr double kSharedCacheBytes = 8 << 20;
/// Scratch can count on less, since every thread has its own.
constexpr double kSharedScratchBytes = 4 << 20;
/// An array between kernels, such as the scores of a long attention, or the scratch of many threads, may not
/// fit in memory at all. From these sizes on, each byte counts more cycles, so that a somewhat slower plan
/// wins.
constexpr double kHugeArrayBytes = 1 << 30;
constexpr double kHugeScratchBytes = 64 << 20;
constexpr double kHugeByte = 4;

/// Tiles may not depend on the number of threads, so a schedule is judged on a mix of machines.
struct Machine {
  double threads;
  double weight;
};
constexpr std::array<Machine, 4> kMachines = {{{1, 0.5}, {2, 0.44}, {4, 0.04}, {8, 0.02}}};

double points(std::span<const Axis> axes) {
  double count = 1;
  for (const Axis axis : axes) count *= static_cast<double>(axis.extent);
  return count;
}

double points(std::span<const GemmLoop> loops) {
  double count = 1;
  for (const GemmLoop& loop : loops) count *= static_cast<double>(loop.extent);
  return count;
}

double access_instructions(const Nest& nest, const Address& address, Axis lanes, const Target& target) {
  const int64_t stride = std::abs(address.index.stride(lanes.id));
  if (stride <= 1) return 1;
  const double one_by_one = 2.0 * static_cast<double>(std::min({stride, lanes.extent, target.lanes()}));
  const auto run =
      std::ranges::find_if(nest.loops, [&](Axis axis) { return address.index.stride(axis.id) == 1; });
  if (nest.reduction || run == nest.loops.end()) return one_by_one;
  // A transpose moves a whole run of each lane, so it gains little from short runs that lie far apart.
  return std::max(5.0, one_by_one / static_cast<double>(run->extent));
}

/// For each expression, the part of its cost that one step bears. The unrolled steps of a reduction share
/// what is the same in all of them.
std::vector<double> shares_of_a_step(const Nest& nest) {
  if (!nest.reduction || nest.unroll == 1) return std::vector<double>(nest.expressions.size(), 1);
  const Axis rows = nest.loops.end()[-2];
  const double shared =
      static_cast<double>(divide_up(rows.extent, nest.unroll)) / static_cast<double>(rows.extent);
  std::vector<double> shares;
  for (const Expression& expression : nest.expressions) {
    const Affine* index = index_used_by(expression);
    double share = index != nullptr && index->stride(rows.id) != 0 ? 1 : shared;
    for (const ExpressionId operand : expression.operands) share = std::max(share, shares[index_of(operand)]);
    shares.push_back(share);
  }
  return shares;
}

/// The columns between two rows of B.
int64_t pitch_of_b(const GemmShape& shape) { return shape.depth.b / word_elements(shape.dtype); }

double bytes_of_b(const GemmShape& shape) {
  return static_cast<double>(runtime::word_bytes(shape.dtype) * shape.depth.extent * shape.columns) *
         points(shape.batches);
}

/// How often a stage multiplies its rows by a B.
double passes_of(const Gemm& gemm) {
  return points(gemm.loops) * static_cast<double>(gemm.shape.panels.extent);
}

/// Whether B is a panel of packed weights, or a part of one that is not reused from the nearest cache,
/// because it is too large or there is only one row.
bool streams_b(const Gemm& gemm, const Target& target) {
  const int64_t pitch = pitch_of_b(gemm.shape);
  if (!gemm.b.buffer.is<ArgumentId>() || !target.gemm_blocking().fits_packed_panel(pitch)) return false;
  const bool is_large = passes_of(gemm) * bytes_of_b(gemm.shape) > static_cast<double>(target.l1_bytes);
  const bool is_vector = gemm.shape.rows.extent == 1 && gemm.shape.repeats.empty();
  return gemm.shape.columns == pitch || (gemm.shape.columns < pitch && (is_large || is_vector));
}

/// The multiplications that one word takes. Without an instruction for it, each half is widened to a lane.
/// An f64 takes two lanes as well.
double word_steps(DType operands, const Target& target) { return target.multiplies_words(operands) ? 1 : 2; }

/// Turns the cycles of a direct pass over one panel into those of a paired one.
double paired_pass_cycles(const GemmShape& shape, double direct_cycles, const Target& target) {
  const double rows = static_cast<double>(shape.rows.extent) * points(shape.repeats);
  if (rows < runtime::kLeastPairedRows) return direct_cycles;
  const double b_vectors = bytes_of_b(shape) / static_cast<double>(target.vector_bytes);
  const double row_vectors = b_vectors / static_cast<double>(shape.columns);
  const double a_cycles = rows * (kPairedRowCycles + row_vectors * kPairedVectorOfA);
  const double c_cycles = rows * static_cast<double>(runtime::paired_segments(shape)) * kPairedRowOfC;
  return kPairedShare * direct_cycles + c_cycles + b_vectors * kPairedVectorOfB +
         a_cycles / static_cast<double>(shape.panels.extent);
}

double gemm_cycles(const Gemm& gemm, const Target& target) {
  const GemmShape& shape = gemm.shape;
  // A block of few accumulators waits on the latency of its multiply-adds.
  const auto rows = static_cast<double>(shape.rows.extent);
  const double row_blocks = std::ceil(rows / static_cast<double>(target.gemm_block_rows()));
  const auto step_cycles = [&](int64_t vectors) {
    return std::max(rows * static_cast<double>(vectors) / kMultiplyAddsPerCycle, 4.2 * row_blocks);
  };
  const int64_t rest = shape.columns % target.panel_columns();
  const int64_t panels = shape.columns / target.panel_columns();
  double step = static_cast<double>(panels) * step_cycles(4);
  if (rest > 0) step += step_cycles(divide_up(rest, target.lanes()));
  // Without mask registers, a few columns alone go one at a time.
  if (!target.has_masks() && shape.columns < target.lanes())
    step += static_cast<double>(rest % 4) * step_cycles(1);
  // Entering a block and storing it take as long as a few steps.
  const double depth = static_cast<double>(shape.depth.extent) * word_steps(shape.dtype, target);
  const double steps = (depth + 0.5) * points(shape.batches) + 4;
  const double b_bytes = bytes_of_b(shape);
  double pass = points(shape.repeats) * (steps * step + kGemmCallCycles);
  if (shape.pairs) pass = paired_pass_cycles(shape, pass, target);
  if (!streams_b(gemm, target)) return passes_of(gemm) * pass;
  // Only whole panels are prefetched, so the arithmetic waits for a part of one.
  if (shape.columns < pitch_of_b(shape)) return passes_of(gemm) * (pass + b_bytes * kStreamedByte);
  return passes_of(gemm) * std::max(pass + b_bytes * kPanelByte, b_bytes * kStreamedByte);
}

/// Rises from 0 to 1 as the working set grows from half the cache to all of it.
double miss_rate(double working_set, double cache) {
  return std::clamp(2 * working_set / cache - 1, 0.0, 1.0);
}

/// Returns the cycles to access a byte when `working_set` other bytes have been touched since its last use.
double byte_cycles(double working_set, const Target& target, double shared_cache = kSharedCacheBytes) {
  return kNearByte * miss_rate(working_set, 1.25 * static_cast<double>(target.l1_bytes)) +
         (kFarByte - kNearByte) * miss_rate(working_set, static_cast<double>(target.l2_bytes)) +
         (kMemoryByte - kFarByte) * miss_rate(working_set, 2 * shared_cache);
}

/// Returns the cycles to access a byte of an array that passes between kernels, and so often between cores.
double passing_byte_cycles(double array_bytes, const Target& target) {
  return kFarByte + byte_cycles(array_bytes, target) + kHugeByte * miss_rate(array_bytes, kHugeArrayBytes);
}

double scratch_cycles(const Stage& stage, double scratch_bytes, const Target& target) {
  const double each = byte_cycles(scratch_bytes, target, kSharedScratchBytes) +
                      kHugeByte * miss_rate(scratch_bytes, kHugeScratchBytes);
  double cycles = 0;
  for (const auto& [buffer, footprint] : footprints({&stage, 1})) {
    if (buffer.is<ScratchOffset>()) cycles += footprint.bytes * each;
  }
  return cycles;
}

double stage_cycles(const Stage& stage, double scratch_bytes, const LiveWork& live, const Target& target) {
  if (const auto* nest = std::get_if<Nest>(&stage)) {
    return live.share_of(*nest, target) *
           (scratch_cycles(stage, scratch_bytes, target) + nest_cycles(*nest, lane_axis(*nest), target));
  }
  const Gemm& gemm = std::get<Gemm>(stage);
  if (gemm.limits.empty())
    return scratch_cycles(stage, scratch_bytes, target) + gemm_stage_cycles(gemm, target);
  const Stage part = live.live_part(gemm, target);
  return scratch_cycles(part, scratch_bytes, target) + gemm_stage_cycles(std::get<Gemm>(part), target);
}

bool stays_in_cache(double bytes, const Target& target) {
  return bytes <= 0.5 * static_cast<double>(target.l2_bytes);
}

/// The traffic of one array over all the tiles of a phase.
struct Traffic {
  double distinct = 0;
  double touched = 0;
  /// The part of `touched` that the previous tile also touched, and so left in the cache.
  double kept = 0;
  /// The bytes that the tiles touch between two visits to the same byte.
  double sweep = 0;
  /// Regions may touch the same bytes, so the array can be smaller than `distinct`.
  double array = 0;
  /// Whether a GEMM's estimate already includes the first read of the array.
  bool is_streamed = false;
};

double memory_cycles(std::span<const TileClass> classes, std::span<const int64_t> symbols,
                     const Target& target) {
  std::map<Buffer, Traffic> traffic;
  for (const auto& [tile, all_tiles] : classes) {
    const Region& region = tile->region;
    const LiveWork live(region, symbols);
    const double count = all_tiles * live.tile_share();
    if (count == 0) continue;
    // The last stage writes the tile's results. Its live share is taken for that of all arrays but the
    // weights.
    const auto* last = region.stages.empty() ? nullptr : std::get_if<Nest>(&region.stages.back());
    const double fill = last != nullptr ? live.share_of(*last, target) : 1;
    for (const Stage& stage : region.stages) {
      const auto* gemm = std::get_if<Gemm>(&stage);
      if (gemm != nullptr && streams_b(*gemm, target)) traffic[gemm->b.buffer].is_streamed = true;
    }
    for (const auto& [buffer, footprint] : footprints(region.stages)) {
      if (buffer.is<ScratchOffset>()) continue;
      Traffic& total = traffic[buffer];
      const double bytes = footprint.bytes * (total.is_streamed ? 1 : fill);
      double repeats = 1;
      double sweep = bytes;
      for (const Axis axis : region.axes) {
        if (!footprint.moves_along(axis)) {
          repeats *= static_cast<double>(live.tiles_along(axis));
        } else if (repeats > 1) {
          sweep *= static_cast<double>(live.tiles_along(axis));
        }
      }
      total.array =
          std::max(total.array, footprint.reach_bytes * all_tiles / static_cast<double>(region.tiles()));
      total.sweep = std::max(total.sweep, sweep);
      total.touched += bytes * count;
      total.distinct += bytes * count / repeats;
      if (!region.axes.empty() && !footprint.moves_along(region.axes.back()) &&
          stays_in_cache(bytes, target)) {
        total.kept += bytes * count * (1 - 1 / static_cast<double>(live.tiles_along(region.axes.back())));
      }
    }
  }
  double cycles = 0;
  for (const auto& [buffer, total] : traffic) {
    const double again = total.touched - total.distinct - total.kept;
    const double again_byte = byte_cycles(std::min(total.distinct, total.sweep), target);
    if (total.is_streamed) {
      cycles += again * again_byte / 2;
    } else {
      cycles += total.distinct * passing_byte_cycles(std::min(total.distinct, total.array), target) +
                total.kept * kNearByte + again * std::max(kNearByte, again_byte);
    }
  }
  return cycles;
}

}  // namespace

int64_t instructions_of(const Expression& expression) {
  if (std::holds_alternative<Literal>(expression.form) || std::holds_alternative<Total>(expression.form))
    return 0;
  const auto* function = std::get_if<Function>(&expression.form);
  return (function != nullptr ? info(*function).cost : 1) * divide_up(size_of(expression.dtype), 4);
}

double nest_cycles(const Nest& nest, std::optional<Axis> lanes, const Target& target) {
  // A nest without lanes has no loops, so no index uses the default axis, whose extent is 1.
  const Axis axis = lanes.value_or(Axis{});
  // A shallow product's terms are counted apart from what follows them.
  const std::optional<ShallowProduct> shallow = as_shallow_product(nest, axis);
  const std::vector<bool> is_reduced = shallow ? find_reduced(nest) : std::vector<bool>();
  double per_row = 0;
  double per_vector = 0;
  std::vector<bool> varies;
  const std::vector<double> shares = shares_of_a_step(nest);
  for (const Expression& expression : nest.expressions) {
    bool varying =
        std::ranges::any_of(expression.operands, [&](ExpressionId id) { return varies[index_of(id)]; });
    auto instructions = static_cast<double>(instructions_of(expression));
    if (const auto* load = std::get_if<Load>(&expression.form)) {
      instructions = varying ? 3.0 * static_cast<double>(target.lanes())
                             : access_instructions(nest, load->address, axis, target);
      varying |= load->address.index.stride(axis.id) != 0;
    }
    varies.push_back(varying || std::holds_alternative<Position>(expression.form));
    if (shallow && is_reduced[varies.size() - 1]) continue;
    (varies.back() ? per_vector : per_row) += instructions * shares[varies.size() - 1];
  }
  for (const Store& store : nest.stores)
    per_vector += 2 * access_instructions(nest, store.address, axis, target);
  const double results = points(nest.loops);
  const auto vectors = static_cast<double>(divide_up(axis.extent, target.lanes()));
  if (shallow) {
    const double sum = static_cast<double>(shallow->words) * kShallowTermCycles + 1;
    return results / static_cast<double>(axis.extent) * vectors * (sum + per_vector / kInstructionsPerCycle);
  }
  const double rows =
      results * (nest.reduction ? points(nest.reduction->axes) : 1) / static_cast<double>(axis.extent);
  const bool across_lanes = nest.reduction && nest.stores.front().address.index.stride(axis.id) == 0;
  // In a block of accumulators, loads broadcast the rows' words while the arithmetic goes on.
  if (!across_lanes && nest.reduction && multiplies_bytes(nest))
    return rows * vectors * per_vector / kInstructionsPerCycle;
  return rows * (kLoopEntryCycles + (per_row + vectors * per_vector) / kInstructionsPerCycle) +
         (across_lanes ? results * kHorizontalCycles : 0);
}

double gemm_stage_cycles(const Gemm& gemm, const Target& target) {
  // Every panel of B reads all of A again. Paired products read a copy, which has a row for each window.
  const GemmShape& shape = gemm.shape;
  const double a_bytes =
      static_cast<double>(runtime::word_bytes(shape.dtype) * shape.rows.extent * shape.depth.extent) *
      points(shape.repeats) * (shape.pairs ? points(shape.batches) : 1);
  const double working_set = a_bytes / static_cast<double>(shape.pairs ? runtime::paired_segments(shape) : 1);
  const double a_reads =
      passes_of(gemm) * static_cast<double>(divide_up(shape.columns, target.panel_columns()));
  return gemm_cycles(gemm, target) + a_bytes * a_reads * byte_cycles(working_set, target) / 2;
}

double phase_cycles(std::span<const TileClass> classes, std::span<const int64_t> symbols,
                    const Target& target) {
  if (target.is_device()) return launch_cycles(classes, symbols, target);
  double work = memory_cycles(classes, symbols, target);
  double tiles = 0;
  for (const auto& [tile, all_tiles] : classes) {
    const LiveWork live(tile->region, symbols);
    const double count = all_tiles * live.tile_share();
    double cycles = kTileCycles;
    for (const Stage& stage : tile->region.stages)
      cycles += stage_cycles(stage, static_cast<double>(tile->scratch_bytes), live, target);
    work += cycles * count;
    tiles += count;
  }
  if (tiles == 0) return 0;
  double cycles = kPhaseCycles;
  for (const auto& [threads, weight] : kMachines) {
    // Cores are never quite in step, so even a fair share ends with a wait for part of a tile.
    const double rounds = std::max(std::ceil(tiles / threads), tiles / threads + (threads > 1 ? 0.25 : 0));
    const double barrier = threads > 1 && tiles > 1 ? kBarrierCycles : 0;
    cycles += weight * threads * (std::min(rounds / tiles, 1.0) * work + barrier);
  }
  return cycles;
}

double boundary_cycles(int64_t bytes, const Target& target) {
  if (target.is_device()) return device_boundary_cycles(bytes, target);
  const auto size = static_cast<double>(bytes);
  return kPhaseCycles + kBarrierCycles + 2 * size * passing_byte_cycles(size, target);
}

void order_tiles(Region& region, const Target& target) {
  if (region.axes.size() < 2) return;
  const std::map<Buffer, Footprint> touched = footprints(region.stages);
  const auto kept_along = [&](Axis axis) {
    double kept = 0;
    for (const auto& [buffer, footprint] : touched) {
      double whole = footprint.bytes;
      for (const Axis other : region.axes)
        whole *= footprint.moves_along(other) ? static_cast<double>(other.extent) : 1;
      if (buffer.is<ScratchOffset>() || footprint.moves_along(axis) || stays_in_cache(whole, target))
        continue;
      // Even a footprint that is too large for the cache leaves a part of itself there.
      kept += footprint.bytes * (stays_in_cache(footprint.bytes, target) ? 1 : 0.25);
    }
    return kept;
  };
  const auto best = std::ranges::max_element(region.axes.rbegin(), region.axes.rend(), {}, kept_along);
  std::rotate(std::next(best).base(), best.base(), region.axes.end());
}

}  // namespace fg::planner
