// What the importers' notation does about open axes. The rule throughout is that padding may hold anything,
// so it is masked just before a command that would mix it into live elements.
#pragma once

#include "import/term.h"

namespace fg::importer {

inline bool is_open(const Parts& parts) { return !product(parts).as_constant(); }
inline bool is_open(Term x, int64_t axis) { return x.is_open() && is_open(x.layout()[axis]); }

/// Ties the graph to the example's size on one axis, or on all, for a command that cannot leave it open.
inline void fix_size(Term x, int64_t axis) { x.size(axis); }
inline void fix_sizes(Term x) { x.shape(); }

/// One part for each size.
Layout layout_of(const Sizes& sizes);

/// Cuts or pads each axis at its end.
ValueId resized(Tracer& tracer, ValueId id, const Shape& shape);

/// The new value `id`, as a term like `like` with that layout. An axis that is longer or shorter than its
/// capacity is cut or padded to it.
Term with_layout(Term like, ValueId id, Layout layout);

/// Sets the padding of an axis to `fill`, which has one element.
Term masked(Term x, int64_t axis, Term fill);
/// Changes no live element. The compiler cannot see which elements a gather, a scan or a sort reads, and this
/// tells it that the padding need not be computed.
Term with_padding_unread(Term x);

/// `x[.., positions[i], ..]`, with the layout of the positions for that axis. They are a vector of i64, and
/// index the padded axis.
Term pick(Term x, int64_t axis, Term positions);

/// Moves the live elements of an axis to where `parts`, of the same total size, has them.
Term with_parts(Term x, int64_t axis, const Parts& parts);
/// Leaves the live elements of an axis in one run at its start.
Term compacted(Term x, int64_t axis);

/// Makes two axes that must be equally long have one layout. It is an Error if they are not.
void unify(Term& a, int64_t a_axis, Term& b, int64_t b_axis);

/// Unifies the axes that broadcast against each other, and returns the layout of the result. That many last
/// axes of each term are left out.
Layout unify_broadcast(std::span<Term> terms, int64_t skipped = 0);

/// The elements of an axis from `first` up to `end`, which count its padding too. If none of them is live,
/// the chunk has one element, which holds anything.
Term chunk_of(Term x, int64_t axis, int64_t first, int64_t end);
/// Joins such chunks, which cover an axis of that length.
Term from_chunks(const std::vector<Term>& chunks, int64_t axis, const Size& length);

/// A reshape, where the term or the sizes are open.
Term reshape_open(Term x, const Sizes& asked);

}  // namespace fg::importer
