// What the attention operators of ONNX and of ONNX Runtime share. Heads are [batch, heads, sequence, size].
#pragma once

#include <functional>

#include "import/term.h"

namespace fg::importer::onnx {

/// From [batch, sequence, heads · size].
Term split_heads(Term x, int64_t heads);
Term join_heads(Term x);

/// Turns the first features of each head in pairs. The tables are [batch or 1, sequence, pairs].
Term rotate(Term x, Term cosines, Term sines, bool interleaved);
/// The rows of a table at positions of shape [batch, sequence].
Term rows_at(Term table, Term positions);

/// Attention in which several heads of queries may share one head of keys and values. Its scores are
/// [batch, groups, heads of a group, queries, keys], so that the keys broadcast and are not repeated.
class GroupedAttention {
 public:
  GroupedAttention(Term queries, Term keys, Term values);

  /// Without a scale, it is one over the root of a head's size. A cap of 0 is none.
  Term scores(std::optional<double> scale) const;
  static Term capped(Term scores, double cap);
  /// Lays out a mask or a bias, which must broadcast to [batch, heads, queries, keys], as the scores are.
  Term spread(Term x, std::string_view role) const;
  /// The numbers of the queries and of the keys, each along its axis of the scores.
  Term query_numbers() const;
  Term key_numbers() const;

  /// The heads of the result, for weights that are laid out as the scores are.
  Term mix(Term weights) const;
  /// The same for the softmax of the scores, which gives zeros for a row that is all hidden. A sink is a
  /// further score that has no value.
  Term mix_by_softmax(Term scores, std::optional<Term> sink = {}) const;
  /// To [batch, heads, queries, last], in the type of the queries.
  Term ungrouped(Term x) const;

 private:
  Term grouped(Term x) const;

  Term queries_;
  Term keys_;
  Term values_;
};

/// A softmax over the last axis that gives zeros for a row that is all hidden.
Term guarded_softmax(Term x);

}  // namespace fg::importer::onnx
