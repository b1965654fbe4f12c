#include "planner/schedule/stages.h"

#include <algorithm>
#include <map>
#include <utility>

#include "planner/schedule/evaluator.h"

namespace fg::planner {
namespace {

Stage make_nest(Evaluator& evaluator, std::span<const NodeId> nodes, const Domain& domain) {
  Nest nest{.loops = local_axes(domain)};
  for (const NodeId node : nodes)
    nest.stores.push_back({evaluator.address(node, domain[0]), evaluator.compute(node, domain[0])});
  nest.limits = evaluator.limits(nodes, domain[0]);
  nest.expressions = std::move(evaluator.expressions());
  if (!evaluator.reductions().empty()) nest.reduction = evaluator.reductions().front();
  return nest;
}

/// Whether the accumulation's last axis, which counts the elements of a word, is whole and unbroken in both
/// operands.
bool reads_words(const Gemm& gemm, const Affine& last_axis) {
  const int64_t word = word_elements(gemm.shape.dtype);
  if (word == 1) return true;
  const Axis axis = gemm.loops.empty() ? Axis{} : gemm.loops.back();
  return axis.extent == word && last_axis == Affine(axis) && gemm.a.index.stride(axis.id) == 1 &&
         gemm.b.index.stride(axis.id) == 1;
}

Stage make_accumulation(Evaluator& evaluator, NodeId id, const Node& node, const Domain& domain) {
  const Accumulation& accumulation = *node.as<Accumulation>();
  const std::span<const Affine> point = std::span(domain).subspan(1);
  // If the terms are cut into pieces, the piece with the first term runs first, and the others add to its
  // result.
  const bool resumes = std::ranges::any_of(point, [](const Affine& index) { return index.offset() != 0; });
  const Address result = evaluator.address(id, domain[0]);
  std::vector<Limit> limits = evaluator.limits({&id, 1}, domain[0]);
  for (const auto& [axis, count] : accumulation.term_counts) limits.push_back({point[axis], count});
  if (accumulation.method == Accumulation::Method::Gemm) {
    const ExpressionId a = evaluator.follow(node.operands[0], domain[0], point);
    const ExpressionId b = evaluator.follow(node.operands[1], domain[0], point);
    if (evaluator.needed()) return {};
    const auto loaded = [&](ExpressionId operand) {
      return std::get<Load>(evaluator.expressions()[index_of(operand)].form).address;
    };
    Gemm gemm{.loops = local_axes(domain),
              .shape = {.dtype = loaded(b).buffer.dtype, .resumes = resumes, .pairs = accumulation.may_pair},
              .a = loaded(a),
              .b = loaded(b),
              .c = result,
              .limits = limits};
    if (reads_words(gemm, domain.back())) return gemm;
  }
  Nest nest{.loops = local_axes(std::span(domain).first(1)), .limits = std::move(limits)};
  nest.stores.push_back({result, evaluator.total(node, domain[0], point)});
  nest.expressions = std::move(evaluator.expressions());
  nest.reduction = evaluator.reductions().front();
  nest.reduction->resumes = resumes;
  return nest;
}

Domain whole_domain(const Node& node, const Affine& elements) {
  Domain domain{elements};
  if (!node.is_staged_accumulation()) return domain;
  size_t number = node.type.shape.size();
  for (const int64_t extent : node.as<Accumulation>()->extents)
    domain.emplace_back(Axis{loop_id(number++), extent});
  return domain;
}

/// Whether each axis that has a term count is still one loop. Only then does it stop where it must.
bool can_count_terms(const Node& node, const Domain& domain) {
  if (!node.is_staged_accumulation()) return true;
  const Accumulation& accumulation = *node.as<Accumulation>();
  return std::ranges::all_of(accumulation.term_counts, [&](const auto& entry) {
    const std::span<const Affine::Term> terms = domain[entry.first + 1].terms();
    return terms.size() == 1 && terms.front().axis.extent == accumulation.extents[entry.first];
  });
}

/// Loosens `limits` so that they also let through what `others` do.
void widen(std::vector<Limit>& limits, const std::vector<Limit>& others) {
  std::vector<Limit> both;
  for (const Limit& limit : limits) {
    const auto other = std::ranges::find_if(others, [&](const Limit& candidate) {
      return candidate.bound == limit.bound &&
             std::ranges::equal(candidate.index.terms(), limit.index.terms());
    });
    if (other != others.end()) both.push_back(other->index.offset() < limit.index.offset() ? *other : limit);
  }
  limits = std::move(both);
}

bool can_join(const Nest& nest) {
  const auto binds = [](const Expression& expression) {
    return std::holds_alternative<Bind>(expression.form);
  };
  return !nest.reduction && std::ranges::none_of(nest.expressions, binds);
}

void join(Nest& nest, Nest other) {
  widen(nest.limits, other.limits);
  std::vector<ExpressionId> renamed;
  for (Expression& expression : other.expressions) {
    for (ExpressionId& operand : expression.operands) operand = renamed[index_of(operand)];
    const auto same = std::ranges::find(nest.expressions, expression);
    renamed.push_back(static_cast<ExpressionId>(same - nest.expressions.begin()));
    if (same == nest.expressions.end()) nest.expressions.push_back(std::move(expression));
  }
  for (Store& store : other.stores)
    nest.stores.push_back({std::move(store.address), renamed[index_of(store.value)]});
}

}  // namespace

Attempt<Pieces> make_stages(const Dataflow& flow, std::span<const NodeId> nodes, const Affine& elements,
                            size_t most_pieces) {
  const Node& first = flow[nodes.front()];
  Pieces pieces;
  std::vector<Domain> pending{whole_domain(first, elements)};
  while (!pending.empty()) {
    if (pieces.stages.size() + pending.size() > most_pieces) return Fragmented{};
    const Domain& domain = pending.back();
    const AxisId first_free = unused_id(domain, AxisRole::Loop);
    Evaluator evaluator(flow, first_free.number);
    if (!can_count_terms(first, domain)) return Fragmented{};
    Stage stage = first.is_staged_accumulation() ? make_accumulation(evaluator, nodes.front(), first, domain)
                                                 : make_nest(evaluator, nodes, domain);
    if (const std::optional<Refinement>& needed = evaluator.needed()) {
      if (is_bound_axis(needed->axis)) return Fragmented{};
      if (is_tile_axis(needed->axis)) return *needed;
      // An inner loop cannot be cut.
      if (needed->axis.id.number >= first_free.number) return Fragmented{};
      refine_last(pending, *needed);
    } else if (evaluator.reductions().size() > 1) {
      return Fragmented{};
    } else {
      pieces.stages.push_back(std::move(stage));
      pieces.elements.push_back(domain.front());
      pending.pop_back();
    }
  }
  return pieces;
}

void join_siblings(std::vector<Stage>& stages) {
  if (stages.size() < 2) return;
  std::vector<Stage> joined;
  std::map<std::vector<Axis>, size_t> open;
  for (Stage& stage : stages) {
    Nest* nest = std::get_if<Nest>(&stage);
    if (nest != nullptr && can_join(*nest)) {
      const auto [sibling, is_first] = open.try_emplace(nest->loops, joined.size());
      if (!is_first && std::get<Nest>(joined[sibling->second]).stores.size() < kMostJoinedStores) {
        join(std::get<Nest>(joined[sibling->second]), std::move(*nest));
        continue;
      }
      sibling->second = joined.size();
    }
    joined.push_back(std::move(stage));
  }
  stages = std::move(joined);
}

}  // namespace fg::planner
