#include "planner/schedule/tiling.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "planner/schedule/cost.h"
#include "planner/schedule/live_work.h"

namespace fg::planner {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
/// Each region is more code to compile and to fetch. This breaks ties in favour of fewer.
constexpr double kCostOfARegion = 0.002;
/// A line search gives up after this many sizes in a row that are no better.
constexpr int kPatience = 3;

using LoopStrides = std::set<int64_t, std::greater<>>;

/// The strides, in elements of the roots, of the loops that compute them.
LoopStrides find_strides(const Dataflow& flow, std::span<const NodeId> roots) {
  const int64_t count = flow[roots.front()].type.elements();
  const Attempt<Pieces> attempt = make_stages(flow, roots, Affine({loop_id(0), count}), piece_limit(flow));
  LoopStrides strides{1};
  if (const auto* pieces = std::get_if<Pieces>(&attempt)) {
    for (const Affine& elements : pieces->elements) {
      for (const Affine::Term& term : elements.terms()) strides.insert(term.stride);
    }
  }
  return strides;
}

Shape find_axes(const LoopStrides& strides, int64_t count) {
  Shape axes;
  int64_t rest = count;
  for (int64_t stride : strides) {
    // A loop over every second row of an odd number of rows still shows how long a row is.
    if (const int64_t common = std::gcd(stride, rest); common * common >= stride) stride = common;
    if (stride == rest || rest % stride != 0) continue;
    axes.push_back(rest / stride);
    rest = stride;
  }
  return axes;
}

/// For each axis, the period with which the work along it repeats. It is more than 1 where a loop's stride
/// does not divide the axis, as after an interleaving that is cropped. Tiles of whole periods can share their
/// code.
Shape find_periods(const LoopStrides& strides, const Shape& axes) {
  Shape periods;
  for (const int64_t unit : dense_strides(axes)) {
    const int64_t extent = axes[periods.size()];
    const auto period = std::ranges::find_if(
        strides, [&](int64_t stride) { return stride < unit * extent && stride % unit == 0; });
    periods.push_back(period != strides.end() ? *period / unit : 1);
  }
  return periods;
}

/// Returns the tile sizes to try along an axis. Between each power of two and the next, it offers the divisor
/// of `extent` with the most factors of two. It offers the power of two itself if there is no divisor, or if
/// a large divisor is not a multiple of 32. It also offers the sizes that make two and four equal tiles,
/// which suit the usual numbers of threads.
Shape candidate_sizes(int64_t extent) {
  constexpr int64_t kRoundEnough = 32;
  constexpr int64_t kMostOddFactors = 64;
  std::set<int64_t> sizes{extent};
  for (const int64_t tiles : {2, 4}) {
    if (extent % tiles == 0 && extent > 0) sizes.insert(extent / tiles);
  }
  for (int64_t power = 1; power < extent; power *= 2) {
    int64_t step = power;
    std::optional<int64_t> divisor;
    for (; !divisor && step >= std::max<int64_t>(power / kMostOddFactors, 1); step /= 2) {
      for (int64_t size = power; size < 2 * power; size += step) {
        if (extent % size == 0) divisor = size;
      }
    }
    if (divisor) sizes.insert(*divisor);
    if (!divisor || (power >= kRoundEnough && *divisor % kRoundEnough != 0)) sizes.insert(power);
  }
  return {sizes.begin(), sizes.end()};
}

/// Coordinate descent over tile sizes, which remembers every point that it has tried.
class Search {
 public:
  Search(const Shape& axes, const Shape& periods, std::function<double(const Shape&)> estimate)
      : estimate_(std::move(estimate)) {
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      Shape& sizes = candidates_.emplace_back(candidate_sizes(divide_up(axes[axis], periods[axis])));
      for (int64_t& size : sizes) size = std::min(size * periods[axis], axes[axis]);
    }
  }

  void descend(Shape sizes, bool outer_first) {
    for (Shape before; before != sizes;) {
      before = sizes;
      for (size_t step = 0; step < sizes.size(); ++step)
        search_line(sizes, outer_first ? step : sizes.size() - 1 - step);
    }
  }

  std::vector<Shape> finalists(size_t most) const {
    std::multimap<double, Shape> ranked;
    for (const auto& [sizes, cycles] : tried_) ranked.emplace(cycles, sizes);
    std::vector<Shape> best;
    for (const auto& [cycles, sizes] : ranked) {
      if (best.size() < most && cycles < kNever) best.push_back(sizes);
    }
    return best;
  }

 private:
  double cycles_at(const Shape& sizes) {
    const auto [entry, is_new] = tried_.try_emplace(sizes);
    if (is_new) entry->second = estimate_(sizes);
    return entry->second;
  }

  void search_line(Shape& best, size_t axis) {
    const Shape& line = candidates_[axis];
    const int64_t start = std::ranges::find(line, best[axis]) - line.begin();
    for (const int64_t direction : {-1, 1}) {
      Shape sizes = best;
      int misses = 0;
      for (int64_t at = start + direction; at >= 0 && at < std::ssize(line) && misses < kPatience;
           at += direction) {
        sizes[axis] = line[at];
        misses = cycles_at(sizes) < cycles_at(best) ? 0 : misses + 1;
        if (misses == 0) best = sizes;
      }
    }
  }

  std::function<double(const Shape&)> estimate_;
  std::vector<Shape> candidates_;
  std::map<Shape, double> tried_;
};

}  // namespace

Tiling::Tiling(const Dataflow& flow, std::span<const NodeId> roots, const Target& target)
    : flow_(&flow), roots_(roots), target_(&target) {
  const LoopStrides strides = find_strides(flow, roots);
  axes_ = find_axes(strides, flow[roots.front()].type.elements());
  periods_ = find_periods(strides, axes_);
}

std::optional<std::vector<Tile>> Tiling::build(const Shape& sizes) const {
  std::vector<Tile> tiles;
  std::vector<Domain> pending = ragged_regions(sizes);
  const size_t most_regions = piece_limit(*flow_);
  while (!pending.empty()) {
    Attempt<Tile> attempt = build_tile(*flow_, roots_, pending.back().front(), *target_);
    if (std::holds_alternative<Fragmented>(attempt) || tiles.size() + pending.size() > most_regions)
      return std::nullopt;
    if (const auto* refinement = std::get_if<Refinement>(&attempt)) {
      refine_last(pending, *refinement);
    } else {
      order_tiles(tiles.emplace_back(std::get<Tile>(std::move(attempt))).region, *target_);
      pending.pop_back();
    }
  }
  return tiles;
}

std::vector<Shape> Tiling::search(size_t most) const {
  Search search(axes_, periods_, [this](const Shape& sizes) { return estimate(sizes); });
  // Descent finds only a local minimum. Shrinking the outer axes first leads to bands of whole rows, and
  // shrinking the inner axes first leads to strips of whole columns.
  search.descend(axes_, true);
  search.descend(axes_, false);
  return search.finalists(most);
}

/// Estimates the cycles of a tiling by building only the region with the most tiles. Where sizes are open,
/// any other region may be dead, so the one with the first tile is built.
double Tiling::estimate(const Shape& sizes) const {
  double count = 1;
  double regions = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    // A ragged last tile costs more than its share of a whole one.
    const int64_t rest = axes_[axis] % sizes[axis];
    count *= static_cast<double>(axes_[axis] + (rest > 0 ? (sizes[axis] - rest) / 4 : 0)) /
             static_cast<double>(sizes[axis]);
    regions += rest > 0 ? 1 : 0;
  }
  const bool is_open = !flow_->ranges.empty() && !(*flow_)[roots_.front()].demand.empty();
  std::vector<Domain> pending{ragged_regions(sizes).back()};
  for (;;) {
    Attempt<Tile> attempt = build_tile(*flow_, roots_, pending.back().front(), *target_);
    if (std::holds_alternative<Fragmented>(attempt)) return kNever;
    if (auto* tile = std::get_if<Tile>(&attempt)) {
      order_tiles(tile->region, *target_);
      const auto cycles_at = [&](std::span<const int64_t> symbols) {
        const TileClass sample{tile, count * live_ratio(pending.back().front(), symbols)};
        return phase_cycles({&sample, 1}, symbols, *target_);
      };
      return over_samples(flow_->ranges, cycles_at) * (1 + kCostOfARegion * regions);
    }
    const Refinement& refinement = std::get<Refinement>(attempt);
    refine_last(pending, refinement);
    if (refinement.kind == Refinement::Kind::Split) continue;
    ++regions;
    if (!is_open && 2 * refinement.at <= refinement.axis.extent) pending.pop_back();
  }
}

/// The share of all the roots' elements that is live, over the share that is live in a region which starts
/// at the first element.
double Tiling::live_ratio(const Affine& elements, std::span<const int64_t> symbols) const {
  const Strides strides = dense_strides(axes_);
  double ratio = 1;
  for (const auto& [period, size] : (*flow_)[roots_.front()].demand) {
    const auto step = std::ranges::upper_bound(strides, period, std::greater<>());
    if (size.as_constant() || step == strides.end()) continue;
    const int64_t length = std::clamp<int64_t>(size.evaluate(symbols), 1, period);
    const int64_t covered = std::min(round_up(elements.max() % period + 1, *step), period);
    ratio *= static_cast<double>(std::max(length, covered)) / static_cast<double>(period);
  }
  return ratio;
}

/// Returns a region for each combination of whole and partial tiles along the axes. The region whose tiles
/// are all whole comes last.
std::vector<Domain> Tiling::ragged_regions(const Shape& sizes) const {
  const Strides strides = dense_strides(axes_);
  std::vector<Domain> regions{{Affine()}};
  for (int32_t axis = 0; axis < std::ssize(axes_); ++axis) {
    const int64_t whole = axes_[axis] / sizes[axis];
    const int64_t rest = axes_[axis] % sizes[axis];
    std::vector<Domain> ends = rest > 0 ? regions : std::vector<Domain>();
    for (Domain& end : ends)
      end[0].add(whole * sizes[axis] * strides[axis]).add({loop_id(axis), rest}, strides[axis]);
    for (Domain& region : regions) {
      region[0]
          .add({tile_id(axis), whole}, sizes[axis] * strides[axis])
          .add({loop_id(axis), sizes[axis]}, strides[axis]);
    }
    regions.insert(regions.begin(), ends.begin(), ends.end());
  }
  return regions;
}

}  // namespace fg::planner
