#include "import/tuples.h"

#include "support/error.h"

namespace fg::importer {

Term flat_positions(Term tuples, const Sizes& shape) {
  Tracer& tracer = *tuples.builder;
  if (shape.empty()) return broadcast(scalar(tuples, 0), {tuples.length(0), tuples.length(1), 1});
  if (shape.size() == 1) return tuples;
  // Unlike arithmetic, looking an index up in a table checks its range and resolves a negative one.
  const auto component = [&](int64_t axis) {
    return gather(along(iota(tracer, shape[axis]), 2, 3), slice(tuples, 2, axis, 1), 2);
  };
  Term flat = component(0);
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis) {
    flat = flat * number(tracer, shape[axis]);
    flat = flat + component(axis);
  }
  return flat;
}

Term scatter_at_tuples(Term data, Term indices, Term updates, std::optional<Reducer> reducer) {
  const int64_t depth = indices.size(-1);
  if (depth > data.rank())
    fail("indices of shape {} do not suit data of shape {}", to_string(indices.shape()),
         to_string(data.shape()));
  const Sizes places = lengths(indices, 0, indices.rank() - 1);
  const Sizes indexed = lengths(data, 0, depth);
  const Sizes rest = lengths(data, depth, data.rank());
  expect_shape(updates, chained({places, rest}), "the updates");
  const Term positions = flat_positions(reshape(indices, {1, product(places), depth}), indexed);
  const Term rows = reshape(data, {1, product(indexed), product(rest)});
  const Term new_rows = reshape(updates, {1, product(lengths(updates, 0, std::ssize(places))),
                                          product(lengths(updates, std::ssize(places), updates.rank()))});
  return reshape(scatter({1, reducer}, rows, positions, new_rows), data.lengths());
}

}  // namespace fg::importer
