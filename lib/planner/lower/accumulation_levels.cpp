#include "planner/lower/accumulation_levels.h"
#include "planner/lower/fills.h"

#include <utility>

namespace fg::planner {
namespace {

/// Windows up to 9×9 become straight-line code, which shares loads between neighbouring outputs.
constexpr int64_t kMostUnrolledTerms = 81;
/// A larger window is cut into straight-line parts of about this many terms.
constexpr int64_t kUnrolledChunk = 16;
/// Terms that are adjacent in memory are unrolled only up to this count. More are better loaded as one
/// vector.
constexpr int64_t kMostUnrolledNeighbours = 4;
/// These are the numbers of terms in one chunk. A chunk along a row can be long, because each lane sums only
/// a part of it. A chunk of products can be long because products mostly differ in sign, and because their
/// partial results take much memory.
constexpr int64_t kRowChunk = 8192;
constexpr int64_t kColumnChunk = 512;
constexpr int64_t kProductChunk = 8192;
/// A chunk for one thread is short, since the last one may be mostly padding.
constexpr int64_t kThreadChunk = 128;
/// That of a GEMM is longer, since it has a whole matrix of partial results.
constexpr int64_t kThreadGemmChunk = 512;
/// An accumulation with fewer results than this cannot keep all threads busy, so its chunks run in parallel
/// in an earlier phase.
constexpr int64_t kResultsForAllThreads = 8;
constexpr int64_t kTermsWorthAPhase = 32768;

bool runs_along_rows(const Terms& terms) {
  for (size_t axis = 0; axis < terms.extents.size(); ++axis) {
    if (terms.extents[axis] > 1 && terms.operands.front().inner[axis] == 1) return true;
  }
  return false;
}

/// Whether the node is computed in registers from dot products of bytes.
bool holds_dot_products(const Dataflow& flow, NodeId id) {
  while (flow[id].as<Function>() != nullptr || flow[id].as<Copy>() != nullptr)
    id = flow[id].operands.front().node;
  const auto* accumulation = flow[id].as<Accumulation>();
  return accumulation != nullptr && accumulation->of_bytes && !flow[id].is_staged_accumulation();
}

/// The dot products of a block of quantized weights are straight-line code, inside a loop over the blocks.
Accumulation::Method method_for(const Dataflow& flow, const Terms& terms) {
  using enum Accumulation::Method;
  if (terms.on_gemm) return Gemm;
  if (terms.is_long || holds_dot_products(flow, terms.operands.front().node)) return Loop;
  const int64_t most =
      runs_along_rows(terms) && !terms.of_bytes ? kMostUnrolledNeighbours : kMostUnrolledTerms;
  return element_count(terms.extents) <= most ? Unrolled : Loop;
}

NodeId accumulate_at_once(DataflowBuilder& builder, Terms terms, const TensorType& type) {
  const Accumulation accumulation{terms.reducer,  terms.extents, method_for(builder.flow, terms), {},
                                  terms.of_bytes, terms.may_pair};
  return builder.accumulate(accumulation, std::move(terms.operands), type);
}

/// The size near `wanted` that divides `extent`, if there is one.
int64_t even_chunk(int64_t extent, int64_t wanted) {
  for (int64_t size = wanted; size > wanted / 2; --size) {
    if (extent % size == 0) return size;
  }
  return wanted;
}

/// Accumulates `count` chunks of `terms.extents[axis]` steps each, and then accumulates their partial
/// results. If only `live` steps of the axis count, the chunks after them are masked, and so are never
/// computed.
NodeId accumulate_chunks(DataflowBuilder& builder, Terms terms, int64_t axis, int64_t count,
                         const std::optional<Size>& live, const TensorType& type) {
  const int64_t chunk = terms.extents[axis];
  const int64_t total = count * element_count(terms.extents);
  Shape chunks(terms.extents.begin(), terms.extents.begin() + axis + 1);
  chunks.back() = count;
  for (Edge& edge : terms.operands) {
    Strides strides(edge.inner.begin(), edge.inner.begin() + axis + 1);
    strides.back() *= chunk;
    edge.view.shape.insert(edge.view.shape.begin(), chunks.begin(), chunks.end());
    edge.view.strides.insert(edge.view.strides.begin(), strides.begin(), strides.end());
    edge.inner.erase(edge.inner.begin(), edge.inner.begin() + axis);
  }
  terms.extents.erase(terms.extents.begin(), terms.extents.begin() + axis);
  Shape shape = chunks;
  shape.insert(shape.end(), type.shape.begin(), type.shape.end());
  const Reducer reducer = terms.reducer;
  const bool is_shared =
      terms.splits_among_threads || (type.elements() < kResultsForAllThreads && total >= kTermsWorthAPhase);
  const bool is_long = terms.slides && method_for(builder.flow, terms) == Accumulation::Method::Unrolled;
  NodeId partials = accumulate_at_once(builder, std::move(terms), {type.dtype, shape});
  if (is_shared) {
    partials = builder.copy(partials, dense_view(shape));
    builder.flow[partials].placement = Placement::Shared;
  }
  if (live) {
    Shape along(shape.size(), 1);
    along[axis] = count;
    const NodeId mask = builder.add(OpenSize{divide_up(*live, chunk)}, {DType::Bool, along});
    const NodeId identity = builder.literal(identity_of(reducer, type.dtype), type.dtype);
    partials = builder.apply(Function::Select, {mask, partials, identity}, {type.dtype, shape});
  }
  return accumulate_in_levels(builder,
                              {.reducer = reducer,
                               .extents = {element_count(chunks)},
                               .operands = {{partials, dense_view(type.shape), {type.elements()}}},
                               .is_long = is_long},
                              type);
}

}  // namespace

NodeId accumulate_in_levels(DataflowBuilder& builder, Terms terms, const TensorType& type) {
  if (is_half(type.dtype)) {
    // Partial results must not be rounded to 16 bits.
    for (Edge& edge : terms.operands) edge.node = builder.cast(edge.node, DType::F32);
    return builder.cast(accumulate_in_levels(builder, std::move(terms), {DType::F32, type.shape}),
                        type.dtype);
  }
  const Shape extents = terms.extents;
  int64_t wanted = terms.splits_among_threads   ? (terms.on_gemm ? kThreadGemmChunk : kThreadChunk)
                   : terms.operands.size() == 2 ? kProductChunk
                   : runs_along_rows(terms)     ? kRowChunk
                                                : kColumnChunk;
  // A window that is too large for straight-line code becomes a loop over its rows, which are not.
  const bool unrolls_rows = terms.slides && !runs_along_rows(terms) &&
                            element_count(extents) > kMostUnrolledTerms &&
                            element_count(extents) <= kMostUnrolledTerms * extents.front();
  if (unrolls_rows) wanted = std::max(element_count(extents) / extents.front(), kUnrolledChunk);
  if (element_count(extents) <= 2 * wanted) return accumulate_at_once(builder, std::move(terms), type);

  int64_t axis = std::ssize(extents) - 1;
  while (axis > 0 && extents[axis] <= wanted) wanted /= extents[axis--];
  const std::optional<Size> live =
      Fills(builder.flow).live_terms(terms.reducer, extents, terms.operands, axis);
  const int64_t chunk = terms.extents[axis] = even_chunk(extents[axis], wanted);
  const int64_t count = extents[axis] / chunk;
  const NodeId whole = accumulate_chunks(builder, terms, axis, count, live, type);

  terms.extents[axis] = extents[axis] % chunk;
  if (terms.extents[axis] == 0) return whole;
  for (Edge& edge : terms.operands) edge.view.offset += count * chunk * edge.inner[axis];
  return builder.apply(combiner_of(terms.reducer), {whole, accumulate_in_levels(builder, terms, type)}, type);
}

}  // namespace fg::planner
