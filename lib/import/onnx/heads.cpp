#include "import/onnx/heads.h"

#include <cmath>

#include "import/formulas.h"
#include "import/onnx/node.h"

namespace fg::importer::onnx {

Term split_heads(Term x, int64_t heads) {
  expect_rank(x, 3, "an input whose heads are joined");
  if (heads < 1 || x.size(2) % heads != 0) fail("{} features do not make {} heads", x.size(2), heads);
  return move_axis(reshape(x, {x.length(0), x.length(1), heads, x.size(2) / heads}), 2, 1);
}

Term join_heads(Term x) {
  return reshape(move_axis(x, 1, 2), {x.length(0), x.length(2), x.size(1) * x.size(3)});
}

Term rotate(Term x, Term cosines, Term sines, bool interleaved) {
  expect_rank(cosines, 3, "the table of cosines");
  const int64_t pairs = cosines.size(2);
  if (2 * pairs > x.size(3)) fail("a head of {} features does not have {} pairs to rotate", x.size(3), pairs);
  for (Term* table : {&cosines, &sines}) {
    expect_shape(*table, {table->length(0) == 1 ? 1 : x.length(0), x.length(2), pairs},
                 "the table for these tokens");
    *table = unsqueeze(*table, 1);
  }
  const Term a = slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Term b = interleaved ? slice(x, 3, 1, pairs, 2) : slice(x, 3, pairs, pairs);
  const std::vector<Term> turned = {a * cosines - b * sines, a * sines + b * cosines};
  const Term y =
      interleaved ? reshape(stack(turned, 4), chained({lengths(x, 0, 3), {2 * pairs}})) : concat(turned, 3);
  return 2 * pairs < x.size(3) ? concat({y, slice(x, 3, 2 * pairs, x.size(3) - 2 * pairs)}, 3) : y;
}

Term rows_at(Term table, Term positions) {
  expect_rank(table, 2, "a table");
  expect_rank(positions, 2, "the positions in a table");
  return gather(unsqueeze(table, 0),
                unsqueeze(refusing_negatives(cast(positions, DType::I64), table.length(0)), 2), 1);
}

GroupedAttention::GroupedAttention(Term queries, Term keys, Term values)
    : queries_(queries), keys_(keys), values_(values) {
  for (const Term x : {queries, keys, values}) expect_floats(x);
  const int64_t groups = keys.size(1);
  if (groups == 0 || queries.size(1) % groups != 0)
    fail("{} query heads cannot share {} key heads", queries.size(1), groups);
  expect_shape(keys, {queries.length(0), groups, keys.length(2), queries.size(3)}, "the keys");
  expect_shape(values, chained({lengths(keys, 0, 3), {values.length(3)}}), "the values");
}

Term GroupedAttention::grouped(Term x) const {
  const Sizes shape = chained({Shape(4 - x.rank(), 1), x.lengths()});
  const int64_t groups = shape[1] == 1 ? 1 : keys_.size(1);
  return reshape(x, {shape[0], groups, divide_down(shape[1], groups), shape[2], shape[3]});
}

Term GroupedAttention::ungrouped(Term x) const {
  return reshape(cast(x, queries_.dtype()), chained({lengths(queries_, 0, 3), {x.length(-1)}}));
}

Term GroupedAttention::scores(std::optional<double> scale) const {
  const Term queries = grouped(widen(queries_));
  return matmul(queries, grouped(widen(keys_)), {.transpose_b = true}) *
         scale.value_or(1 / std::sqrt(static_cast<double>(queries_.size(3))));
}

Term GroupedAttention::capped(Term scores, double cap) {
  if (cap < 0) fail("attribute softcap is {}", cap);
  return cap > 0 ? tanh(scores / cap) * cap : scores;
}

Term GroupedAttention::spread(Term x, std::string_view role) const {
  expect_broadcasts_to(x, chained({lengths(queries_, 0, 3), {keys_.length(2)}}), role);
  return grouped(x);
}

Term GroupedAttention::query_numbers() const { return along(iota(*keys_.builder, queries_.length(2)), 3, 5); }

Term GroupedAttention::key_numbers() const { return along(iota(*keys_.builder, keys_.length(2)), 4, 5); }

Term GroupedAttention::mix(Term weights) const {
  return ungrouped(matmul(weights, cast(grouped(widen(values_)), weights.dtype())));
}

/// It divides the result and not the weights, which are many more.
Term GroupedAttention::mix_by_softmax(Term scores, std::optional<Term> sink) const {
  const Term top =
      max(reduce(Reducer::Max, scores, {-1}), sink ? Operand(*sink) : -largest_finite(scores.dtype()));
  const Term powers = exp(scores - top);
  // The sum of any row that is not all hidden is at least 1.
  const Term total = sink ? sum(powers, {-1}) + exp(*sink - top) : max(sum(powers, {-1}), 0.5);
  return ungrouped(matmul(powers, cast(grouped(widen(values_)), powers.dtype())) / total);
}

Term guarded_softmax(Term x) {
  // The sum of any row that is not all hidden is at least 1.
  const Term powers = exp(x - max(reduce(Reducer::Max, x, {-1}), -largest_finite(x.dtype())));
  return powers / max(sum(powers, {-1}), 0.5);
}

}  // namespace fg::importer::onnx
