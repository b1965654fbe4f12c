#include "planner/schedule/arrange.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <limits>
#include <utility>

#include "planner/schedule/cost.h"
#include "planner/schedule/loop_order.h"
#include "planner/schedule/register_block.h"
#include "planner/schedule/work_groups.h"
#include "runtime/paired/pairing.h"

namespace fg::planner {
namespace {

/// The side of a transpose in registers.
constexpr int64_t kTransposeTile = 8;
/// Instructions in one step of a nest, beyond which more vectors at once only cost compile time.
constexpr int64_t kStepInstructions = 160;
constexpr int64_t kUnrolledExpressions = 1200;
/// A GEMM this shallow spends much of its time between steps of the batch.
constexpr int64_t kShallowDepth = 16;

using Indices = std::vector<Affine*>;

template <typename Accessor>
Indices indices_of(Accessor& accessor) {
  Indices indices;
  for_each_address(accessor, [&](Address& address, bool /*written*/) { indices.push_back(&address.index); });
  return indices;
}

/// The indices of the limits count too, so that a loop with a limit does not merge into one without.
Indices with_limits(Indices indices, std::vector<Limit>& limits) {
  for (Limit& limit : limits) indices.push_back(&limit.index);
  return indices;
}

/// Takes out of each limit the loops that could never stop early, such as the loop over the channels where
/// the bound is a number of whole pixels. Limits that are left with no loop go too.
void simplify(std::vector<Limit>& limits) {
  for (auto& [index, bound] : limits) {
    std::vector<Affine::Term> terms(index.terms().begin(), index.terms().end());
    std::ranges::sort(terms, {}, &Affine::Term::stride);
    const int64_t unit = bound.known_divisor();
    int64_t reach = index.offset() % std::max<int64_t>(unit, 1);
    for (const auto& [axis, stride] : terms) {
      reach += stride * (axis.extent - 1);
      if (reach < unit) index = index.substituted(axis.id, Affine());
    }
  }
  std::erase_if(limits, [](const Limit& limit) {
    return std::ranges::all_of(limit.index.terms(), is_tile_axis, &Affine::Term::axis);
  });
}

bool has_limit(Axis axis, const std::vector<Limit>& limits) {
  return axis.extent > 1 &&
         std::ranges::any_of(limits, [&](const Limit& limit) { return limit.index.stride(axis.id) != 0; });
}

bool steps_as_one(Axis outer, Axis inner, const Indices& indices) {
  return std::ranges::all_of(indices, [&](const Affine* index) {
    return index->stride(outer.id) == index->stride(inner.id) * inner.extent;
  });
}

/// Merges pairs of loops that every index walks through as one loop. For example, `i < 4` and `j < 8` become
/// one loop of 32 if all indices have the form `s·(8·i + j)`. `allows` can refuse an inner loop.
void coalesce(
    std::vector<Axis>& axes, const Indices& indices,
    const std::function<bool(Axis inner)>& allows = [](Axis) { return true; }) {
  for (size_t position = 0; position < axes.size();) {
    const Axis inner = axes[position];
    const auto outer = std::ranges::find_if(
        axes, [&](Axis axis) { return axis != inner && steps_as_one(axis, inner, indices); });
    if (outer == axes.end() || !allows(inner)) {
      ++position;
      continue;
    }
    axes[position].extent *= outer->extent;
    for (Affine* index : indices)
      *index = index->substituted(outer->id, Affine()).substituted(inner.id, Affine(axes[position]));
    axes.erase(outer);
    position = 0;
  }
}

/// Some accesses may be strided along the lanes. This returns the outer loop along which the widest strides
/// are contiguous. Unrolling that loop lets them move whole vectors and transpose them in registers.
std::optional<Axis> transposing_axis(const Nest& nest) {
  std::optional<Axis> best;
  int64_t most = 0;
  for (const Axis axis : std::span(nest.loops).first(nest.loops.size() - 1)) {
    int64_t gain = 0;
    for_each_address(nest, [&](const Address& address, bool /*written*/) {
      const int64_t stride = std::abs(address.index.stride(nest.loops.back().id));
      if (address.index.stride(axis.id) == 1 && stride > 1) gain += std::min(stride, kTransposeTile);
    });
    if (gain > most) best = axis;
    most = std::max(most, gain);
  }
  return best;
}

/// Returns the innermost outer loop whose consecutive steps load some of the same elements, as a sliding
/// window does. Unrolling that loop lets the steps share those loads.
std::optional<Axis> sliding_axis(const Nest& nest) {
  std::vector<std::pair<Buffer, const Affine*>> loads;
  for_each_address(nest, [&](const Address& address, bool written) {
    if (!written) loads.emplace_back(address.buffer, &address.index);
  });
  for (size_t position = nest.loops.size() - 1; position-- > 0;) {
    for (const auto& [buffer, index] : loads) {
      const int64_t stride = index->stride(nest.loops[position].id);
      const auto is_next = [&](const auto& other) {
        return other.second->offset() == index->offset() + stride && other.first == buffer;
      };
      if (stride != 0 && std::ranges::any_of(loads, is_next)) return nest.loops[position];
    }
  }
  return std::nullopt;
}

void choose_unrolling(Nest& nest, const Target& target) {
  if ((nest.reduction && nest.reduction->across_lanes) || nest.loops.size() < 2) return;
  std::optional<Axis> axis = nest.reduction ? std::nullopt : transposing_axis(nest);
  if (axis) {
    nest.unroll = std::min(axis->extent, kTransposeTile);
  } else if (nest.stores.size() == 1 && (axis = sliding_axis(nest))) {
    // Each step holds an accumulator and an input in registers, and in a reduction a total too.
    const int64_t most = std::min(target.registers() / (nest.reduction ? 3 : 2) - 1,
                                  kUnrolledExpressions / std::ssize(nest.expressions));
    nest.unroll = even_factor(axis->extent, std::max<int64_t>(most, 1));
  } else {
    return;
  }
  const Axis lanes = nest.loops.back();
  move_to_end(nest.loops, *axis);
  move_to_end(nest.loops, lanes);
}

void choose_vectors(Nest& nest, const Target& target) {
  const std::optional<Axis> lanes = lane_axis(nest);
  if (!lanes || nest.unroll > 1) return;
  bool is_plain = true;
  for_each_address(nest, [&](const Address& address, bool /*written*/) {
    is_plain &= std::abs(address.index.stride(lanes->id)) <= 1;
  });
  int64_t instructions = 0;
  for (const Expression& expression : nest.expressions) instructions += instructions_of(expression);
  const int64_t whole = lanes->extent / target.lanes();
  // A reduction down columns jumps from row to row, so it should read a long run of each.
  const bool jumps = nest.reduction && !nest.reduction->across_lanes;
  for (int64_t vectors = 2; vectors <= (jumps ? target.registers() / 2 : 4); vectors *= 2) {
    // Leftover vectors need another copy of the loop body, which pays only in a long loop.
    const bool suits = whole >= vectors && (whole % vectors == 0 || whole >= 4 * vectors);
    if (is_plain && suits &&
        (vectors * instructions <= kStepInstructions || (multiplies_bytes(nest) && vectors <= 4)) &&
        (jumps || nest.stores.size() * vectors <= 8))
      nest.vectors = vectors;
  }
}

void choose_lanes(Nest& nest, const Target& target) {
  std::optional<Axis> best;
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](const std::vector<Axis>& axes) {
    for (const Axis axis : axes) {
      const double cycles = nest_cycles(nest, axis, target);
      if (cycles <= least) best = axis;
      least = std::min(least, cycles);
    }
  };
  consider(nest.loops);
  if (nest.reduction) consider(nest.reduction->axes);
  if (!best) return;
  const bool is_loop = std::ranges::find(nest.loops, *best) != nest.loops.end();
  if (nest.reduction) nest.reduction->across_lanes = !is_loop;
  move_to_end(is_loop ? nest.loops : nest.reduction->axes, *best);
}

void arrange_nest(Nest& nest, const Target& target) {
  Indices indices = indices_of(nest);
  const Affine& stored = *indices.back();
  for (Expression& expression : nest.expressions) {
    if (auto* position = std::get_if<Position>(&expression.form)) indices.push_back(&position->index);
  }
  indices = with_limits(std::move(indices), nest.limits);
  coalesce(nest.loops, indices);
  std::ranges::sort(nest.loops, std::greater<>(),
                    [&](Axis axis) { return std::abs(stored.stride(axis.id)); });
  if (nest.reduction) coalesce(nest.reduction->axes, indices);
  simplify(nest.limits);
  if (target.is_device()) return arrange_for_work_group(nest, target);
  choose_lanes(nest, target);
  if (is_product(nest) && lane_axis(nest) && choose_register_block(nest, target)) return;
  choose_unrolling(nest, target);
  choose_vectors(nest, target);
}

GemmLoop loop_of(const Gemm& gemm, Axis axis) {
  return {axis.extent, gemm.a.index.stride(axis.id), gemm.b.index.stride(axis.id),
          gemm.c.index.stride(axis.id)};
}

void forget_axis(Gemm& gemm, Axis axis) {
  for (Affine* index : indices_of(gemm)) *index = index->substituted(axis.id, Affine());
}

/// A loop that moves into the GEMM's shape, and the axis that it was.
struct MatrixLoop : GemmLoop {
  Axis axis;

  const GemmLoop& without_axis() const { return *this; }
};

/// Removes the loops that satisfy `suits` from the stage, and returns them with the largest strides first.
std::vector<MatrixLoop> take_loops(Gemm& gemm, const std::function<bool(const GemmLoop&)>& suits) {
  std::vector<MatrixLoop> taken;
  std::erase_if(gemm.loops, [&](Axis axis) {
    if (!suits(loop_of(gemm, axis))) return false;
    taken.push_back({loop_of(gemm, axis), axis});
    forget_axis(gemm, axis);
    return true;
  });
  std::ranges::sort(taken, std::greater<>(), [](const GemmLoop& loop) { return std::pair(loop.b, loop.c); });
  return taken;
}

/// Removes and returns the longest loop that satisfies `suits`. Returns `otherwise` if there is none.
MatrixLoop take_longest(std::vector<MatrixLoop>& loops, const std::function<bool(const GemmLoop&)>& suits,
                        GemmLoop otherwise) {
  const auto length = [&](const GemmLoop& loop) { return suits(loop) ? loop.extent : 0; };
  const auto longest = std::ranges::max_element(loops.rbegin(), loops.rend(), {}, length);
  if (longest == loops.rend() || !suits(*longest)) return {otherwise};
  const MatrixLoop taken = *longest;
  loops.erase(std::next(longest).base());
  return taken;
}

bool arrange_gemm(Gemm& gemm) {
  GemmShape& shape = gemm.shape;
  const int64_t word = word_elements(shape.dtype);
  if (word > 1) {
    const Axis part = gemm.loops.back();
    if (has_limit(part, gemm.limits)) return false;
    forget_axis(gemm, part);
    gemm.loops.pop_back();
  }
  // Loops of the sum are merged only while the depth is small. A deep GEMM gains nothing from more, and in a
  // convolution the merged rows of A would overlap.
  coalesce(gemm.loops, with_limits(indices_of(gemm), gemm.limits),
           [&](Axis inner) { return loop_of(gemm, inner).c != 0 || inner.extent < kShallowDepth; });
  simplify(gemm.limits);
  const std::vector<MatrixLoop> across =
      take_loops(gemm, [&](const GemmLoop& loop) { return loop.a == 0 && loop.b == word && loop.c == 1; });
  const Axis columns = across.empty() ? Axis{} : across.back().axis;
  shape.columns = columns.extent;
  std::vector<MatrixLoop> batches = take_loops(gemm, [](const GemmLoop& loop) { return loop.c == 0; });
  const MatrixLoop depth = take_longest(
      batches, [&](const GemmLoop& loop) { return loop.a == word && loop.b >= shape.columns * word; },
      {1, word, shape.columns * word, 0});
  std::vector<MatrixLoop> repeats = take_loops(gemm, [](const GemmLoop& loop) { return loop.b == 0; });
  const MatrixLoop rows =
      take_longest(repeats, [&](const GemmLoop& loop) { return loop.a > 0 && loop.c >= shape.columns; },
                   {1, depth.extent * word, 0, shape.columns});
  shape.depth = depth.without_axis();
  shape.batches.assign(batches.begin(), batches.end());
  shape.rows = rows.without_axis();
  shape.repeats.assign(repeats.begin(), repeats.end());
  // The remaining loops all move through B. They are ordered so that B is read from front to back.
  std::ranges::sort(gemm.loops, std::greater<>(), [&](Axis axis) { return gemm.b.index.stride(axis.id); });

  const auto is_open = [&](const MatrixLoop& loop) { return has_limit(loop.axis, gemm.limits); };
  shape.open = {.columns = has_limit(columns, gemm.limits),
                .depth = is_open(depth),
                .rows = is_open(rows) || std::ranges::any_of(repeats, is_open)};
  if (shape.is_open()) {
    gemm.matrix_axes = {columns, depth.axis, rows.axis};
    for (const MatrixLoop& repeat : repeats) gemm.matrix_axes.push_back(repeat.axis);
  }
  return batches.empty() || (!shape.open.depth && std::ranges::none_of(batches, is_open));
}

/// Keeps a GEMM's permission to pair its products only if that is faster. One call then takes all the panels
/// that multiply the same rows, so that it prepares those rows once.
void choose_pairing(Gemm& gemm, const Target& target) {
  if (!std::exchange(gemm.shape.pairs, false) || !target.has_separate_adders ||
      !gemm.b.buffer.is<ArgumentId>() || !runtime::can_pair(gemm.shape))
    return;
  Gemm paired = gemm;
  paired.shape.pairs = true;
  const auto panels = std::ranges::find_if(gemm.loops, [&](Axis axis) {
    return gemm.a.index.stride(axis.id) == 0 && !has_limit(axis, gemm.limits);
  });
  if (panels != gemm.loops.end()) {
    paired.shape.panels = loop_of(gemm, *panels);
    forget_axis(paired, *panels);
    std::erase(paired.loops, *panels);
  }
  if (gemm_stage_cycles(paired, target) < gemm_stage_cycles(gemm, target)) gemm = std::move(paired);
}

}  // namespace

bool arrange(Stage& stage, const Target& target) {
  if (auto* nest = std::get_if<Nest>(&stage)) {
    arrange_nest(*nest, target);
    return true;
  }
  Gemm& gemm = std::get<Gemm>(stage);
  if (!arrange_gemm(gemm)) return false;
  choose_pairing(gemm, target);
  return true;
}

}  // namespace fg::planner
