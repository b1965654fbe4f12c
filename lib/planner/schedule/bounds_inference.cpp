#include "planner/schedule/bounds_inference.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "planner/allocate.h"
#include "planner/schedule/arrange.h"
#include "planner/schedule/evaluator.h"
#include "planner/schedule/placement.h"

namespace fg::planner {
namespace {

/// The coordinates `shift + [low, high]`, where `shift` depends on the tile alone.
struct Range {
  Affine shift;
  int64_t low = 0;
  int64_t high = 0;
};

Range interval_of(const Affine& coordinate) {
  Affine shift;
  for (const Affine::Term& term : coordinate.terms()) {
    if (is_tile_axis(term.axis)) shift.add(term.axis, term.stride);
  }
  return {shift, coordinate.min() - shift.min(), coordinate.max() - shift.max()};
}

Range hull(const Range& a, const Range& b) {
  if (a.shift == b.shift) return {a.shift, std::min(a.low, b.low), std::max(a.high, b.high)};
  return {{},
          std::min(a.low + a.shift.min(), b.low + b.shift.min()),
          std::max(a.high + a.shift.max(), b.high + b.shift.max())};
}

/// The part of a node that one tile keeps in scratch.
struct Rectangle {
  std::vector<Range> intervals;
  Strides strides;
  Lifetime lifetime;
  /// The index of its memory in the allocation. A rectangle that reuses another in place has the same slot.
  size_t slot = 0;

  Shape shape() const {
    Shape sizes;
    for (const Range& interval : intervals) sizes.push_back(interval.high - interval.low + 1);
    return sizes;
  }
};

class TileBuilder {
 public:
  TileBuilder(const Dataflow& flow, const Target& target)
      : flow_(flow), target_(target), most_pieces_(piece_limit(flow)) {}

  Attempt<Tile> build(std::span<const NodeId> roots, const Affine& elements) {
    if (auto failure = prepend_stages(roots, elements)) return *std::move(failure);
    // Nodes are visited from the highest id down. Readers have higher ids than their operands, so every read
    // of a node is known by the time that it is visited.
    for (auto next = rectangles_.end(); next != rectangles_.begin();) {
      const auto& [node, rectangle] = *--next;
      if (auto failure = prepend_stages({&node, 1}, elements_of(node, rectangle))) return *std::move(failure);
    }
    std::ranges::reverse(reversed_);
    Tile tile{.region = {.stages = std::move(reversed_)}};
    for (const Affine::Term& term : elements.terms()) {
      if (is_tile_axis(term.axis)) tile.region.axes.push_back(term.axis);
    }
    std::ranges::sort(tile.region.axes, std::greater<>(),
                      [&](Axis axis) { return elements.stride(axis.id); });
    tile.scratch_bytes = lay_out_scratch(tile.region.stages);
    for (Stage& stage : tile.region.stages) {
      if (!arrange(stage, target_)) return Fragmented{};
    }
    tile.region.limits = tile_limits(roots, elements);
    return tile;
  }

 private:
  std::optional<Attempt<Tile>> prepend_stages(std::span<const NodeId> nodes, const Affine& elements) {
    Attempt<Pieces> attempt = make_stages(flow_, nodes, elements, most_pieces_);
    if (const auto* refinement = std::get_if<Refinement>(&attempt)) return *refinement;
    if (std::holds_alternative<Fragmented>(attempt)) return Fragmented{};
    std::vector<Stage>& stages = std::get<Pieces>(attempt).stages;
    join_siblings(stages);
    for (const Stage& stage : stages) {
      for_each_address(stage, [&](const Address& address, bool written) {
        if (!written && address.buffer.is<UnassignedScratch>()) cover(address);
      });
    }
    std::move(stages.rbegin(), stages.rend(), std::back_inserter(reversed_));
    return std::nullopt;
  }

  /// A tile is live if its first element is demanded.
  std::vector<Limit> tile_limits(std::span<const NodeId> roots, const Affine& elements) const {
    if (flow_.ranges.empty()) return {};
    Evaluator evaluator(flow_);
    std::vector<Limit> limits = evaluator.limits(roots, elements);
    if (evaluator.needed()) return {};
    for (Limit& limit : limits) limit.index = interval_of(limit.index).shift.add(limit.index.offset());
    return limits;
  }

  static NodeId node_of(const Address& address) {
    return static_cast<NodeId>(std::get<UnassignedScratch>(address.buffer.location));
  }

  std::vector<Affine> coordinates_of(const Address& address) const {
    return IndexSolver().coordinates(flow_[node_of(address)].type.shape, address.index);
  }

  void cover(const Address& address) {
    const auto [entry, is_new] = rectangles_.try_emplace(node_of(address));
    std::vector<Range>& intervals = entry->second.intervals;
    const std::vector<Affine> point = coordinates_of(address);
    intervals.resize(point.size());
    for (size_t axis = 0; axis < point.size(); ++axis) {
      intervals[axis] = is_new ? interval_of(point[axis]) : hull(intervals[axis], interval_of(point[axis]));
    }
  }

  Affine elements_of(NodeId node, const Rectangle& rectangle) const {
    const Strides strides = dense_strides(flow_[node].type.shape);
    Affine elements;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      const auto& [shift, low, high] = rectangle.intervals[axis];
      elements.add(shift, strides[axis])
          .add(low * strides[axis])
          .add({loop_id(axis), high - low + 1}, strides[axis]);
    }
    return elements;
  }

  /// Assigns each rectangle an offset in scratch, rewrites element numbers as indices into the rectangles,
  /// and returns the size of the scratch in bytes.
  int64_t lay_out_scratch(std::vector<Stage>& stages) {
    for (auto& [node, rectangle] : rectangles_) {
      const Shape shape = rectangle.shape();
      const DType dtype = flow_[node].type.dtype;
      rectangle.strides = target_.is_device() ? local_strides(shape) : scratch_strides(shape, dtype);
      rectangle.lifetime = {(shape.empty() ? 1 : shape[0] * rectangle.strides[0]) * size_of(dtype),
                            stages.size(), 0};
    }
    for_each_scratch_address(stages, [&](Address& address, size_t step) {
      Lifetime& lifetime = rectangles_.at(node_of(address)).lifetime;
      lifetime.first = std::min(lifetime.first, step);
      lifetime.last = step;
    });
    for_each_scratch_address(stages, [&](Address& address, size_t /*step*/) {
      address.index = index_in(rectangles_.at(node_of(address)), coordinates_of(address));
    });
    std::vector<Lifetime> lifetimes;
    for (auto& [node, rectangle] : rectangles_) {
      const Rectangle* source = reusable_in_place(node, stages[rectangle.lifetime.first]);
      rectangle.slot = source != nullptr ? source->slot : lifetimes.size();
      if (source == nullptr) lifetimes.push_back(rectangle.lifetime);
      lifetimes[rectangle.slot].last = rectangle.lifetime.last;
    }
    const Allocation allocation = allocate(lifetimes);
    for_each_scratch_address(stages, [&](Address& address, size_t /*step*/) {
      address.buffer.location = ScratchOffset{allocation.offsets[rectangles_.at(node_of(address)).slot]};
    });
    return allocation.bytes;
  }

  /// Returns a rectangle whose memory `node` can reuse in place, or null. `stage` is the first stage that
  /// writes the node. It must be the last to read that rectangle, and each iteration must read it at the very
  /// index that it writes.
  const Rectangle* reusable_in_place(NodeId node, const Stage& stage) const {
    const auto* nest = std::get_if<Nest>(&stage);
    if (nest == nullptr || nest->reduction || nest->stores.size() != 1) return nullptr;
    const Lifetime& written = rectangles_.at(node).lifetime;
    const Address& store = nest->stores.front().address;
    std::map<NodeId, bool> has_same_index;
    for_each_address(*nest, [&](const Address& address, bool is_store) {
      if (is_store || !address.buffer.is<UnassignedScratch>()) return;
      has_same_index.try_emplace(node_of(address), true).first->second &=
          address.index == store.index && address.buffer.dtype == store.buffer.dtype;
    });
    for (const auto& [source, is_same] : has_same_index) {
      const Rectangle& read = rectangles_.at(source);
      if (is_same && read.lifetime.last == written.first && read.lifetime.bytes == written.bytes)
        return &read;
    }
    return nullptr;
  }

  static Affine index_in(const Rectangle& rectangle, const std::vector<Affine>& point) {
    Affine index;
    for (size_t axis = 0; axis < point.size(); ++axis) {
      const int64_t stride = rectangle.strides[axis];
      index.add(point[axis], stride)
          .add(rectangle.intervals[axis].shift, -stride)
          .add(-rectangle.intervals[axis].low * stride);
    }
    return index;
  }

  template <typename Visit>
  static void for_each_scratch_address(std::vector<Stage>& stages, Visit visit) {
    for (size_t step = 0; step < stages.size(); ++step) {
      for_each_address(stages[step], [&](Address& address, bool /*written*/) {
        if (address.buffer.is<UnassignedScratch>()) visit(address, step);
      });
    }
  }

  const Dataflow& flow_;
  const Target& target_;
  size_t most_pieces_;
  std::map<NodeId, Rectangle> rectangles_;
  std::vector<Stage> reversed_;
};

}  // namespace

Attempt<Tile> build_tile(const Dataflow& flow, std::span<const NodeId> roots, const Affine& elements,
                         const Target& target) {
  return TileBuilder(flow, target).build(roots, elements);
}

size_t piece_limit(const Dataflow& flow) {
  size_t limit = 32;
  for (const Node& node : flow.nodes) {
    if (const auto* patchwork = node.as<Patchwork>()) limit += 4 * patchwork->raster->boxes.size();
  }
  return limit;
}

}  // namespace fg::planner
