// Indexing by tuples: the last axis of the indices holds a position on each of the data's first axes.
#pragma once

#include "import/term.h"

namespace fg::importer {

/// For `tuples` of shape [batch, count, depth], the place of each in a dense block of `shape`.
Term flat_positions(Term tuples, const Sizes& shape);

Term scatter_at_tuples(Term data, Term indices, Term updates, std::optional<Reducer> reducer);

}  // namespace fg::importer
