// A decoder appends one row to its cache of keys in each run. The importer spells that as a scatter into the
// input's own padding, which the program then does in place.
#pragma once

#include "import/term.h"

namespace fg::importer {

/// Whether `x` is an input of the graph that is open on the axis, and `row` has one element there.
bool can_grow(Term x, Term row, int64_t axis);
/// Their concat. The other axes must be unified.
Term grown(Term x, Term row, int64_t axis);

/// Gives each input that grows the capacity of its result, so that it need not be padded first.
Graph make_room_in_inputs(Graph graph);

}  // namespace fg::importer
