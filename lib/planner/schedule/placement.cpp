#include "planner/schedule/placement.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "planner/schedule/register_block.h"
#include "planner/schedule/stages.h"

namespace fg::planner {
namespace {

/// Rows this many bytes apart, or a multiple of it, fall into at most four sets of a first-level cache.
constexpr int64_t kConflictingPitch = 1024;
/// Rows at least this long start on cache lines, so that their vectors do not straddle two.
constexpr int64_t kLeastAlignedPitch = 256;
/// Recomputing a node of up to this many instructions is no slower than storing and loading it. The first
/// limit is for a node that several readers need, and the second for one that is broadcast.
constexpr int kCheapInOtherStage = 3;
constexpr int kCheapInSameStage = 6;
/// A GEMM with at least this many rows gains from copying a B whose rows map to the same cache sets.
constexpr int64_t kRowsWorthRepacking = 16;

bool is_stored(const Node& node) { return node.placement != Placement::Inline; }

/// Returns whether `holds` is true of `root` or of a node that it depends on. The search follows the operands
/// of only those nodes that satisfy `passes`.
template <typename Passes, typename Holds>
bool reaches(const Dataflow& flow, NodeId root, Passes passes, Holds holds) {
  std::vector<bool> seen(index_of(root) + 1);
  seen.back() = true;
  for (size_t id = seen.size(); id-- > 0;) {
    if (!seen[id]) continue;
    const Node& node = flow.nodes[id];
    if (holds(node)) return true;
    if (!passes(node)) continue;
    for (const Edge& edge : node.operands) seen[index_of(edge.node)] = true;
  }
  return false;
}

/// For a node that only rearranges arguments, returns the offset of one of its elements in the argument that
/// holds it.
int64_t offset_of(const Dataflow& flow, NodeId id, int64_t element) {
  IndexSolver solver;
  Affine index(element);
  while (flow[id].is_view()) {
    if (const auto* patchwork = flow[id].as<Patchwork>()) {
      const BoxTree::Location location = patchwork->tree->locate(solver, index);
      index = location.index;
      id = flow[id].operands[patchwork->raster->boxes[location.box].input].node;
    } else {
      index = solver.apply(flow[id].operands.front().view, index);
      id = flow[id].operands.front().node;
    }
  }
  return solver.apply(flow[id].layout, index).offset();
}

bool is_in_arguments(const Dataflow& flow, NodeId id) {
  const auto is_made_here = [](const Node& node) {
    return is_stored(node) || (!node.is_view() && node.as<Argument>() == nullptr);
  };
  return !reaches(flow, id, std::mem_fn(&Node::is_view), is_made_here);
}

/// For a node that only rearranges arguments, returns the distance in elements from one row to the next.
int64_t row_pitch(const Dataflow& flow, NodeId id) {
  const int64_t columns = flow[id].type.shape.back();
  return flow[id].type.elements() == columns ? columns
                                             : offset_of(flow, id, columns) - offset_of(flow, id, 0);
}

bool gemm_reads_in_place(const Dataflow& flow, const Node& gemm, size_t operand) {
  const NodeId id = gemm.operands[operand].node;
  const TensorType& type = flow[id].type;
  const int64_t columns = type.shape.back();
  if (!is_in_arguments(flow, id)) return false;
  for (const int64_t step : {int64_t{1}, word_elements(type.dtype)}) {
    if (step < columns && offset_of(flow, id, step) - offset_of(flow, id, 0) != step) return false;
  }
  if (operand == 0 || gemm.type.elements() < kRowsWorthRepacking * columns / word_elements(type.dtype))
    return true;
  return row_pitch(flow, id) * size_of(type.dtype) % kConflictingPitch != 0;
}

void store_accumulated_operands(Dataflow& flow, const Node& node, const Accumulation& accumulation) {
  const auto is_inline = [](const Node& operand) { return !is_stored(operand); };
  const auto has_borders = [](const Node& operand) {
    return !is_stored(operand) && operand.as<Patchwork>() != nullptr;
  };
  for (size_t operand = 0; operand < node.operands.size(); ++operand) {
    const NodeId id = node.operands[operand].node;
    if (is_stored(flow[id])) continue;
    // If padding stayed inline, each tap of a window would cross its border at a different position, and the
    // loops would be cut at every one.
    const bool overlaps =
        node.type.elements() * element_count(accumulation.extents) > flow[id].type.elements();
    const bool store = accumulation.method == Accumulation::Method::Gemm
                           ? !gemm_reads_in_place(flow, node, operand)
                           : (overlaps || accumulation.method == Accumulation::Method::Unrolled) &&
                                 reaches(flow, id, is_inline, has_borders);
    if (store) flow[id].placement = Placement::Tile;
  }
}

bool stretches(const Node& reader, const Edge& edge, const Node& operand) {
  if (const auto* patchwork = reader.as<Patchwork>()) {
    return std::ranges::any_of(patchwork->raster->boxes, [&](const Box& box) {
      return reader.operands[box.input].node == edge.node &&
             element_count(box.view.shape) > operand.type.elements();
    });
  }
  const int64_t terms =
      reader.as<Accumulation>() != nullptr ? element_count(reader.as<Accumulation>()->extents) : 1;
  return reader.type.elements() * terms > operand.type.elements();
}

/// Returns the instructions that one element of each node takes, including its inline operands. Sums are
/// capped just above the limits for recomputing.
std::vector<int> element_costs(const Dataflow& flow) {
  constexpr int kMany = kCheapInSameStage + 1;
  std::vector<int> costs;
  for (const Node& node : flow.nodes) {
    int cost = node.as<Literal>() != nullptr || node.is_view() ? 0 : 1;
    if (const auto* function = node.as<Function>())
      cost = keeps_bits(*function, flow[node.operands.front().node].type.dtype, node.type.dtype)
                 ? 0
                 : info(*function).cost;
    if (node.as<Accumulation>() != nullptr) cost = kMany;
    for (const Edge& edge : node.operands) {
      int operand = costs[index_of(edge.node)];
      // A costly operand that is broadcast will be stored.
      if (operand == kMany && stretches(node, edge, flow[edge.node])) operand = 1;
      cost = node.is_view() ? std::max(cost, operand) : std::min(cost + operand, kMany);
    }
    costs.push_back(is_stored(node) ? 1 : cost);
  }
  return costs;
}

/// Describes how a node is read. Readers with the same `path` need the same element in the same iteration, so
/// they share one computation of it. A node is `stretched` if a reader needs each element several times, as
/// in a broadcast.
struct Reading {
  int64_t path = 0;
  bool by_several_paths = false;
  bool stretched = false;
};

bool keeps_position(const Node& reader, const Edge& edge) {
  const bool in_order =
      edge.view.offset == 0 && (edge.view.strides.empty() || edge.view.strides == Strides{1});
  return in_order && edge.inner.empty() && reader.as<Patchwork>() == nullptr;
}

/// Whether the node lays a few whole operands of one shape side by side. One nest then computes them all.
bool stacks_equals(const Dataflow& flow, const Node& node) {
  const auto* patchwork = node.as<Patchwork>();
  if (patchwork == nullptr || patchwork->raster->boxes.size() > kMostJoinedStores) return false;
  const View& first = patchwork->raster->boxes.front().view;
  return std::ranges::all_of(patchwork->raster->boxes, [&](const Box& box) {
    return box.view == first &&
           flow[node.operands[box.input].node].type.elements() == element_count(first.shape);
  });
}

/// Stores the costly nodes whose elements would be computed more than once. Returns whether
/// `stores_broadcasts` made it store any further node.
bool store_repeated(Dataflow& flow, bool stores_broadcasts) {
  bool has_chosen = false;
  const std::vector<int> costs = element_costs(flow);
  std::vector<std::optional<Reading>> readings(flow.nodes.size());
  int64_t paths = 0;
  for (const RootGroup& group : root_groups(flow)) {
    ++paths;
    for (const NodeId id : group.nodes) readings[index_of(id)] = {paths};
  }
  for (size_t id = flow.nodes.size(); id-- > 0;) {
    if (!readings[id]) continue;
    Node& node = flow.nodes[id];
    Reading reading = *readings[id];
    // The operand of a mask is stored in its place, since only its live elements are demanded.
    const bool is_mask = node.is(Function::Select) && flow[node.operands[0].node].as<OpenSize>() != nullptr &&
                         !reading.stretched;
    if (!node.is_view() && !is_stored(node) && !node.operands.empty() && !is_mask) {
      const bool is_costly = (reading.by_several_paths && costs[id] > kCheapInOtherStage) ||
                             (reading.stretched && costs[id] > kCheapInSameStage);
      const bool is_chosen = !is_costly && reading.stretched && stores_broadcasts;
      if (is_costly || is_chosen) node.placement = Placement::Tile;
      has_chosen |= is_chosen;
    }
    // Each path would cross the borders between boxes at a different position, and the loops would be cut at
    // every one.
    if (node.as<Patchwork>() != nullptr && reading.by_several_paths && !is_stored(node))
      node.placement = Placement::Tile;
    if (is_stored(node)) reading = {++paths};
    const bool is_stack = stacks_equals(flow, node);
    if (is_stack) reading.path = ++paths;
    for (const Edge& edge : node.operands) {
      Reading next = reading;
      // A block of rows shares each word of weights, so it is cheap to unpack them in registers.
      if (node.as<Accumulation>() != nullptr && node.as<Accumulation>()->of_bytes &&
          &edge == &node.operands[1] && !readings[index_of(edge.node)]) {
        readings[index_of(edge.node)] = {++paths};
        continue;
      }
      if (!is_stack && !keeps_position(node, edge)) next.path = ++paths;
      if (node.as<Accumulation>() != nullptr && !node.is_staged_accumulation()) next.by_several_paths = true;
      if (const auto& other = readings[index_of(edge.node)]) {
        next.by_several_paths |= other->by_several_paths || other->path != next.path;
        next.stretched |= other->stretched;
      }
      next.stretched |= costs[index_of(edge.node)] > 1 && stretches(node, edge, flow[edge.node]);
      readings[index_of(edge.node)] = next;
    }
  }
  return has_chosen;
}

/// Whether the node is a GEMM that a loop could replace. A loop neither blocks nor prefetches B, so B must
/// fit in the first-level cache, or have very few rows.
bool is_shallow_product(const Dataflow& flow, const Node& node, const Target& target) {
  constexpr int64_t kMostWordsOfB = 10 << 10;
  constexpr int64_t kVeryFewWords = 16;
  const auto* product = node.as<Accumulation>();
  if (product == nullptr || product->method != Accumulation::Method::Gemm || !product->term_counts.empty())
    return false;
  const DType dtype = flow[node.operands.back().node].type.dtype;
  const int64_t words = element_count(product->extents) / word_elements(dtype);
  // Requantizing takes long enough to hide the misses of a larger B.
  const int64_t most = dtype == DType::I8 ? 2 * kMostWordsOfB : kMostWordsOfB;
  return target.multiplies_words(dtype) &&
         (words <= kVeryFewWords || (words <= kMostShallowWords && words * node.type.shape.back() <= most));
}

/// On a device, where every product is a loop, any may hand its sums on in registers.
bool suits_inner_loop(const Dataflow& flow, const Node& node, const Target& target) {
  if (!target.is_device()) return is_shallow_product(flow, node, target);
  return node.is_staged_accumulation() && node.operands.size() == 2 &&
         node.as<Accumulation>()->term_counts.empty();
}

/// Makes inner loops of the suitable products whose elements one nest needs once each. A nest has room for
/// one of them. Returns whether there were any.
bool inline_products(Dataflow& flow, const Target& target) {
  // For each node, the nest that reads it, named by the first node that it stores, or else `kSeveral`.
  constexpr NodeId kSeveral{-1};
  std::vector<std::optional<NodeId>> nests(flow.nodes.size());
  for (const RootGroup& group : root_groups(flow)) {
    for (const NodeId id : group.nodes) nests[index_of(id)] = group.nodes.front();
  }
  std::set<NodeId> taken{kSeveral};
  for (size_t id = flow.nodes.size(); id-- > 0;) {
    if (!nests[id]) continue;
    Node& node = flow.nodes[id];
    if (suits_inner_loop(flow, node, target) && taken.insert(*nests[id]).second) {
      std::get<Accumulation>(node.form).method = Accumulation::Method::InnerLoop;
      node.placement = Placement::Inline;
    }
    const NodeId nest = is_stored(node) ? static_cast<NodeId>(id) : *nests[id];
    for (const Edge& edge : node.operands) {
      std::optional<NodeId>& reader = nests[index_of(edge.node)];
      const bool is_once = node.as<Accumulation>() == nullptr && node.as<Lookup>() == nullptr &&
                           !stretches(node, edge, flow[edge.node]) && reader.value_or(nest) == nest;
      reader = is_once ? nest : kSeveral;
    }
  }
  return taken.size() > 1;
}

/// Moves the copies that feed products, as operand number `operand`, to an earlier phase. Returns whether
/// there were any.
bool share_operands(Dataflow& flow, size_t operand) {
  bool has_shared = false;
  for (const Node& node : flow.nodes) {
    if (!node.is_staged_accumulation() || node.operands.size() != 2) continue;
    const NodeId id = node.operands[operand].node;
    const bool is_copy = flow[id].is_view() || flow[id].is(Function::Cast);
    if (!is_copy ||
        reaches(flow, id, [](const Node&) { return true; }, std::mem_fn(&Node::is_staged_accumulation)))
      continue;
    const bool has_gaps =
        operand == 1 && is_in_arguments(flow, id) && row_pitch(flow, id) > flow[id].type.shape.back();
    if (flow[id].placement != Placement::Tile && !has_gaps) continue;
    flow[id].placement = Placement::Shared;
    has_shared = true;
  }
  return has_shared;
}

/// Stores each copy whose consecutive elements are far apart in its operand. Returns whether there were any.
bool store_transposes(Dataflow& flow) {
  bool has_stored = false;
  for (Node& node : flow.nodes) {
    if (node.as<Copy>() == nullptr || is_stored(node) || is_stored(flow[node.operands.front().node]))
      continue;
    const Strides strides = coalesced(node.operands.front().view).strides;
    if (strides.empty() || strides.back() == 1 || std::ranges::count(strides, 1) == 0) continue;
    node.placement = Placement::Tile;
    has_stored = true;
  }
  return has_stored;
}

/// Outputs of one size that share work are made together.
std::vector<RootGroup> group_outputs(const Dataflow& flow, size_t phase) {
  std::vector<RootGroup> groups;
  std::vector<std::optional<size_t>> owners(flow.nodes.size());
  for (const NodeId output : flow.outputs) {
    std::vector<size_t> work;
    const auto collect = [&](const Node& node) {
      if (!node.is_view() && !node.operands.empty()) work.push_back(&node - flow.nodes.data());
      return false;
    };
    reaches(flow, output, [](const Node&) { return true; }, collect);
    size_t group = groups.size();
    for (const size_t id : work) {
      if (owners[id] &&
          flow[groups[*owners[id]].nodes.front()].type.elements() == flow[output].type.elements())
        group = *owners[id];
    }
    if (group == groups.size()) groups.push_back({.phase = phase});
    groups[group].nodes.push_back(output);
    for (const size_t id : work) owners[id] = owners[id].value_or(group);
  }
  return groups;
}

}  // namespace

bool choose_placements(Dataflow& flow, int64_t choices, const Target& target) {
  for (const Node& node : flow.nodes) {
    if (const auto* accumulation = node.as<Accumulation>();
        accumulation != nullptr && !accumulation->of_bytes)
      store_accumulated_operands(flow, node, *accumulation);
  }
  if ((choices & kStoreTransposes) != 0 && !(target.is_device() && store_transposes(flow))) return false;
  if ((choices & kShareA) != 0 && !share_operands(flow, 0)) return false;
  if ((choices & kShareB) != 0 && !share_operands(flow, 1)) return false;
  const bool stores_broadcasts = (choices & kStoreBroadcasts) != 0;
  return store_repeated(flow, stores_broadcasts) == stores_broadcasts &&
         ((choices & kInlineProducts) == 0 || inline_products(flow, target));
}

int64_t lay_out_shared(Dataflow& flow) {
  int64_t bytes = 0;
  for (Node& node : flow.nodes) {
    if (node.placement != Placement::Shared) continue;
    const View layout{node.type.shape, scratch_strides(node.type.shape, node.type.dtype)};
    const int64_t elements = layout.shape.empty() ? 1 : layout.shape.front() * layout.strides.front();
    node.layout = coalesced(layout);
    node.buffer = {SharedOffset{bytes}, node.type.dtype};
    bytes += round_up(elements * size_of(node.type.dtype), kCacheLine);
  }
  return bytes;
}

std::vector<RootGroup> root_groups(const Dataflow& flow) {
  std::vector<RootGroup> groups;
  // The first phase in which each node can be read.
  std::vector<size_t> ready(flow.nodes.size());
  size_t last = 0;
  for (size_t id = 0; id < flow.nodes.size(); ++id) {
    for (const Edge& edge : flow.nodes[id].operands)
      ready[id] = std::max(ready[id], ready[index_of(edge.node)]);
    if (flow.nodes[id].placement == Placement::Shared)
      groups.push_back({{static_cast<NodeId>(id)}, ready[id]++});
    last = std::max(last, ready[id]);
  }
  std::ranges::sort(groups, {},
                    [](const RootGroup& group) { return std::pair(group.phase, group.nodes.front()); });
  std::ranges::move(group_outputs(flow, last), std::back_inserter(groups));
  return groups;
}

Strides scratch_strides(const Shape& shape, DType dtype) {
  Strides strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    int64_t& pitch = strides[axis - 1] = strides[axis] * shape[axis];
    if (shape[axis - 1] == 1 || pitch * size_of(dtype) < kLeastAlignedPitch) continue;
    pitch = round_up(pitch, kCacheLine / size_of(dtype));
    if (pitch * size_of(dtype) % kConflictingPitch == 0) pitch += kCacheLine / size_of(dtype);
  }
  return strides;
}

Strides local_strides(const Shape& shape) {
  constexpr int64_t kLeastPaddedRow = 8;
  Shape padded = shape;
  if (!padded.empty() && padded.back() >= kLeastPaddedRow) padded.back() |= 1;
  return dense_strides(padded);
}

}  // namespace fg::planner
