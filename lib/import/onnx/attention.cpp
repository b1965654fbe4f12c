// ONNX's own operators for attention.
#include "import/formulas.h"
#include "import/onnx/heads.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

/// The input's heads, which it may have apart already.
Term read_heads(Node& node, size_t place, std::string_view attribute) {
  const Term x = node.input(place);
  if (x.rank() != 4) return split_heads(x, node.required<int64_t>(attribute));
  const int64_t heads = node.integer(attribute, 0);
  if (heads != 0 && heads != x.size(1)) fail("{} is {}, but the input has {}", attribute, heads, x.size(1));
  return x;
}

Term in_form_of_input(Node& node, Term heads) {
  return node.input(0).rank() == 4 ? heads : join_heads(heads);
}

Term keys_or_values(Node& node, size_t place, size_t past_place) {
  const Term fresh = read_heads(node, place, "kv_num_heads");
  const std::optional<Term> past = node.optional_input(past_place);
  return past ? concat({*past, fresh}, 2) : fresh;
}

Term apply_mask(Node& node, const GroupedAttention& attention, Term scores, Term mask) {
  expect_rank_at_least(mask, 1, "the mask");
  const bool is_boolean = mask.dtype() == DType::Bool;
  // From opset 24, a mask may stop short of the last keys, which it then hides.
  if (node.opset() >= 24 && node.builder().is_less(mask.length(-1), scores.length(-1)))
    mask = pad(mask, -1, 0, scores.length(-1) - mask.length(-1), is_boolean ? 0 : -kInfinity);
  mask = attention.spread(mask, "the mask");
  return is_boolean ? select(mask, scores, -kInfinity) : scores + cast(mask, scores.dtype());
}

int64_t read_window_size(Node& node, std::string_view name) {
  const int64_t size = node.integer(name, -1);
  if (size < -1) fail("attribute {} is {}", name, size);
  return size;
}

/// Hides the keys that are padding, and those too far before or after each query.
Term apply_bounds(Node& node, const GroupedAttention& attention, Term scores) {
  const int64_t left = read_window_size(node, "left_window_size");
  const int64_t asked_right = read_window_size(node, "right_window_size");
  const int64_t right = node.flag("is_causal") ? 0 : asked_right;
  const std::optional<Term> past = node.optional_input(4);
  const Term keys = attention.key_numbers();
  // Queries take their places among the keys: after those of the past, or as the last before the padding.
  Term queries = attention.query_numbers();
  if (past) queries = queries + number(node.builder(), past->length(2));
  if (const auto lengths = node.optional_input(6)) {
    if (past) fail("it has both nonpad_kv_seqlen and past_key");
    expect_shape(*lengths, {scores.length(0)}, "nonpad_kv_seqlen");
    const Term ends = along(*lengths, 0, 5);
    queries = queries + (ends - number(node.builder(), scores.length(3)));
    scores = select(keys < ends, scores, -kInfinity);
  }
  if (left >= 0) scores = select(queries - keys <= static_cast<double>(left), scores, -kInfinity);
  if (right >= 0) scores = select(keys - queries <= static_cast<double>(right), scores, -kInfinity);
  return scores;
}

Outputs lower_attention(Node& node) {
  const Term queries = read_heads(node, 0, "q_num_heads");
  if (node.optional_input(4).has_value() != node.optional_input(5).has_value())
    fail("it has only one of past_key and past_value");
  const Term keys = keys_or_values(node, 1, 4);
  const Term values = keys_or_values(node, 2, 5);
  const GroupedAttention attention(queries, keys, values);

  const Term raw = attention.scores(node.find<float>("scale"));
  const Term capped = GroupedAttention::capped(raw, node.real("softcap", 0));
  const std::optional<Term> mask = node.optional_input(3);
  const Term masked =
      apply_bounds(node, attention, mask ? apply_mask(node, attention, capped, *mask) : capped);
  const Term logits = node.dtype("softmax_precision") == DType::F64 ? cast(masked, DType::F64) : masked;
  const Term weights =
      cast(masked.id == capped.id ? softmax(logits, {-1}) : guarded_softmax(logits), raw.dtype());
  const Term y = in_form_of_input(node, attention.mix(weights));

  const std::vector<Term> stages = {raw, capped, masked, weights};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) fail("attribute qk_matmul_output_mode is {}", stage);
  return {y, keys, values, attention.ungrouped(stages[stage])};
}

Outputs lower_rotary_embedding(Node& node) {
  const Term x = read_heads(node, 0, "num_heads");
  const int64_t asked = node.integer("rotary_embedding_dim", 0);
  const int64_t rotated = asked == 0 ? x.size(3) : asked;
  if (rotated < 0 || rotated > x.size(3) || rotated % 2 != 0)
    fail("{} of a head's {} features cannot be rotated in pairs", rotated, x.size(3));
  const auto table = [&](size_t place) {
    const std::optional<Term> positions = node.optional_input(3);
    const Term rows = positions ? rows_at(node.input(place), *positions) : node.input(place);
    expect_rank(rows, 3, "a cache");
    expect_shape(rows, chained({lengths(rows, 0, 2), {rotated / 2}}), "the cache for these tokens");
    return rows;
  };
  const Term cosines = table(1);
  return {in_form_of_input(node, rotate(x, cosines, table(2), node.flag("interleaved")))};
}

constexpr Operator kOperators[] = {
    {"Attention", 23, lower_attention, "Computes in float32 or better, whatever `softmax_precision` allows."},
    {"RotaryEmbedding", 23, lower_rotary_embedding},
};

}  // namespace

std::span<const Operator> attention_operators() { return kOperators; }

}  // namespace fg::importer::onnx
