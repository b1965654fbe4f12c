#include "planner/schedule/prefetch.h"

#include <algorithm>
#include <map>
#include <set>

#include "planner/schedule/cost.h"
#include "planner/schedule/register_block.h"

namespace fg::planner {
namespace {

/// A stage must take at least this long for each byte that it prefetches. Otherwise memory cannot keep up,
/// and the stall only moves into that stage.
constexpr double kLeastCyclesPerByte = 0.08;
/// At the speed of one core, this covers the latency of memory about twice.
constexpr int64_t kBytesAhead = 4096;

/// A contiguous range of a large argument. Each tile touches a different range.
struct Stream {
  size_t stage = 0;
  Address start;
  int64_t elements = 0;
};

std::optional<Stream> stream_at(const Address& address, size_t stage, const Region& region,
                                int64_t least_bytes) {
  if (!address.buffer.is<ArgumentId>() || address.index.stride(region.axes.back().id) == 0)
    return std::nullopt;
  Stream stream{stage, address, 1};
  for (const Affine::Term& term : address.index.terms()) {
    if (is_tile_axis(term.axis)) continue;
    if (is_bound_axis(term.axis) || term.stride < 0) return std::nullopt;
    stream.start.index = stream.start.index.substituted(term.axis.id, Affine());
    stream.elements *= term.axis.extent;
  }
  const bool is_unbroken = address.index.max() - stream.start.index.max() + 1 == stream.elements;
  const bool is_large = region.tiles() * stream.elements * size_of(address.buffer.dtype) > least_bytes;
  return is_unbroken && is_large ? std::optional(stream) : std::nullopt;
}

Affine points_of(const Nest& nest) { return flat_index(all_axes(nest)); }

/// A tile often alternates between stages that are bound by memory and stages that are bound by arithmetic.
/// The longest stage of the second kind prefetches, as it goes, the data that the first kind will touch next.
void prefetch_for_other_stages(const Region& region, const Target& target, Prefetches& prefetches) {
  std::map<Buffer, Stream> streams;
  size_t host = 0;
  double longest = 0;
  for (size_t stage = 0; stage < region.stages.size(); ++stage) {
    const auto* nest = std::get_if<Nest>(&region.stages[stage]);
    if (nest == nullptr) continue;
    bool waits = false;
    for_each_address(*nest, [&](const Address& address, bool /*written*/) {
      if (const auto stream = stream_at(address, stage, region, 2 * target.l2_bytes))
        waits |= streams.try_emplace(address.buffer, *stream).second;
    });
    const std::optional<Axis> lanes = lane_axis(*nest);
    if (waits || !lanes || points_of(*nest).stride(lanes->id) != 1 || nest->unroll > 1) continue;
    const double cycles = nest_cycles(*nest, lanes, target);
    if (cycles > longest) host = stage;
    longest = std::max(longest, cycles);
  }
  if (longest == 0) return;
  const Affine points = points_of(std::get<Nest>(region.stages[host]));
  std::vector<Address> addresses;
  double bytes = 0;
  for (auto& [buffer, stream] : streams) {
    if (stream.elements != points.max() + 1) continue;
    bytes += static_cast<double>(stream.elements * size_of(buffer.dtype));
    Affine& index = stream.start.index;
    if (stream.stage < host) index.add(index.stride(region.axes.back().id));
    addresses.push_back({buffer, index.add(points)});
  }
  if (longest >= kLeastCyclesPerByte * bytes) prefetches[host] = addresses;
}

/// The start of each argument of which the nest reads `elements` in each tile. The nest may be unrolled, so
/// that no one load covers them all.
void find_starts(const Nest& nest, const Region& region, int64_t elements, std::vector<Address>& starts) {
  for_each_address(nest, [&](Address start, bool written) {
    if (written || !start.buffer.is<ArgumentId>() ||
        std::ranges::count(starts, start.buffer, &Address::buffer) > 0)
      return;
    for (const Axis axis : all_axes(nest)) start.index = start.index.substituted(axis.id, Affine());
    const bool is_bound = std::ranges::any_of(start.index.terms(), is_bound_axis, &Affine::Term::axis);
    if (!is_bound && start.index.stride(region.axes.back().id) == elements) starts.push_back(start);
  });
}

/// A sum over blocks of quantized weights prefetches each vector of codes and of scales a few blocks ahead.
std::vector<Address> ahead_of_blocks(const Nest& nest) {
  const AxisId lanes = nest.loops.back().id;
  const AxisId blocks = nest.reduction.value().axes.back().id;
  std::vector<Address> addresses;
  int64_t block_bytes = 1;
  for_each_address(nest, [&](const Address& address, bool written) {
    if (written || !address.buffer.is<ArgumentId>() || address.index.stride(lanes) != 1 ||
        !binds_of(address.index).empty() || std::ranges::count(addresses, address) > 0)
      return;
    addresses.push_back(address);
    block_bytes = std::max(block_bytes, address.index.stride(blocks) * size_of(address.buffer.dtype));
  });
  for (auto& [buffer, index] : addresses)
    index.add(divide_up(2 * kBytesAhead, block_bytes) * index.stride(blocks));
  return addresses;
}

/// A product with one row keeps too few loads in flight for the hardware prefetcher, above all if it decodes
/// its weights. So it prefetches those, and the scales that a later stage reads for its sums.
std::vector<Address> ahead_of_weights(const Region& region, size_t stage) {
  const auto* product = std::get_if<Nest>(&region.stages[stage]);
  if (product == nullptr || !product->reduction || !lane_axis(*product)) return {};
  if (multiplies_bytes(*product) && !product->reduction->across_lanes && !product->reduction->axes.empty())
    return ahead_of_blocks(*product);
  if (!product->reduction->sums_products || as_shallow_product(*product, lane_axis(*product).value()))
    return {};
  std::vector<Address> addresses;
  for_each_address(*product, [&](Address address, bool written) {
    if (written || address.index.stride(lane_axis(*product).value().id) != 1 ||
        !stream_at(address, stage, region, 0))
      return;
    address.index.add(kBytesAhead / size_of(address.buffer.dtype));
    addresses.push_back(address);
  });
  if (addresses.empty()) return {};
  const Affine results = flat_index(product->loops);
  std::vector<Address> scales;
  for (const Stage& later : std::span(region.stages).subspan(stage + 1)) {
    if (const auto* nest = std::get_if<Nest>(&later)) find_starts(*nest, region, results.max() + 1, scales);
  }
  for (Address& start : scales) addresses.push_back({start.buffer, start.index.add(results)});
  return addresses;
}

}  // namespace

void prefetch_next_rows(Region& region, const Target& target) {
  if (region.axes.empty()) return;
  const Axis next = region.axes.back();
  std::set<Address> fetched;
  for (Stage& stage : region.stages) {
    auto* gemm = std::get_if<Gemm>(&stage);
    // Paired products prefetch as they copy their rows.
    if (gemm == nullptr || !gemm->a.buffer.is<ArgumentId>() || !gemm->shape.batches.empty() ||
        gemm->shape.pairs)
      continue;
    const int64_t element = size_of(gemm->a.buffer.dtype);
    const int64_t bytes = gemm->a.index.stride(next.id) * element;
    if (bytes * next.extent <= target.l2_bytes / 2 || !fetched.insert(gemm->a).second) continue;
    // The next tile's rows would not stay in the cache if they are very long, but their next chunk does.
    const bool is_deep = bytes > target.l2_bytes && gemm->shape.rows.a * element > 4 * kBytesAhead;
    gemm->shape.next_a = is_deep ? kBytesAhead / 4 : bytes;
  }
}

Prefetches plan_prefetches(const Region& region, const Target& target) {
  Prefetches prefetches(region.stages.size());
  if (region.axes.empty()) return prefetches;
  for (size_t stage = 0; stage < prefetches.size(); ++stage)
    prefetches[stage] = ahead_of_weights(region, stage);
  if (std::ranges::all_of(prefetches, &std::vector<Address>::empty))
    prefetch_for_other_stages(region, target, prefetches);
  return prefetches;
}

}  // namespace fg::planner
