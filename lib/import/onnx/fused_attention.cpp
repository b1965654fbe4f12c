// The attention operators that ONNX Runtime's tools write. Where their documentation is silent, these follow
// its CPU kernels.
#include <array>

#include "import/formulas.h"
#include "import/onnx/convolution.h"
#include "import/onnx/heads.h"
#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"
#include "import/open/axes.h"
#include "import/open/growing_inputs.h"

namespace fg::importer::onnx {
namespace {

std::optional<double> read_score_scale(Node& node) {
  const double scale = node.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

void refuse_flags(Node& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (node.is_nonzero(name)) fail("attribute {} is not supported", name);
  }
}

/// Which keys each query may see, laid out as the scores are. A list gives the end of each batch's keys, and
/// may go on with their starts. Otherwise it is [batch, keys] or [batch, queries, keys], and is true above 0.
Term visible_keys(const GroupedAttention& attention, Term mask, const Size& batch) {
  if (!is_integer(mask.dtype())) fail("the mask must be of integers, not {}", name_of(mask.dtype()));
  if (mask.rank() == 2) return attention.spread(unsqueeze(unsqueeze(0.0 < mask, 1), 1), "the mask");
  if (mask.rank() == 3) return attention.spread(unsqueeze(0.0 < mask, 1), "the mask");
  expect_rank(mask, 1, "a mask that is not of rank 2 or 3");
  const auto bounds = [&](const Size& first) {
    return along(cast(slice(mask, 0, first, batch), DType::I64), 0, 5);
  };
  const Term keys = attention.key_numbers();
  if (mask.builder->is_made_equal(mask.length(0), batch)) return keys < bounds(0);
  expect_shape(mask, {2 * batch}, "a mask of ends and starts");
  return (keys < bounds(0)) & (bounds(batch) <= keys);
}

struct Masks {
  std::optional<Term> padding;
  std::optional<Term> bias;
  /// How many of the keys come before the first query.
  Size past;
};

/// A padded key is not hidden outright, but has a large number added to its score.
Term attend(Node& node, Term queries, Term keys, Term values, const Masks& masks) {
  const GroupedAttention attention(queries, keys, values);
  Term scores = attention.scores(read_score_scale(node));
  const double penalty = node.real("mask_filter_value", -10000);
  if (masks.padding) {
    const Term is_visible = visible_keys(attention, *masks.padding, queries.length(0));
    scores = scores + select(is_visible, scalar(scores, 0), penalty);
  }
  if (masks.bias) scores = scores + attention.spread(widen(*masks.bias), "the attention bias");
  if (node.flag("unidirectional") && queries.length(2) != 1) {
    if (!node.builder().is_made_equal(keys.length(2), masks.past + queries.length(2)))
      fail("unidirectional attention needs as many new keys as queries");
    const Term last = attention.query_numbers() + number(node.builder(), masks.past);
    scores = select(attention.key_numbers() <= last, scores, -kInfinity);
  }
  return join_heads(attention.mix(softmax(scores, {-1})));
}

/// Self-attention over `projected`, which holds the queries, the keys and the values side by side. The past
/// and the present each stack the keys on the values.
Outputs attend_to_self(Node& node, Term projected, std::optional<Term> past, Masks masks) {
  refuse_flags(node, {"do_rotary", "past_present_share_buffer"});
  const Shape widths = node.list("qkv_hidden_sizes", Shape(3, projected.size(2) / 3));
  expect_length(widths.size(), 3, "qkv_hidden_sizes");
  if (checked_sum(checked_sum(widths[0], widths[1]), widths[2]) != projected.size(2))
    fail("{} columns do not make queries, keys and values of {}", projected.size(2), to_string(widths));
  std::vector<Term> heads;
  for (int64_t first = 0; const int64_t width : widths) {
    heads.push_back(split_heads(slice(projected, 2, first, width), node.required<int64_t>("num_heads")));
    first += width;
  }
  if (past) {
    expect_rank(*past, 5, "the past");
    expect_shape(*past, {2, heads[1].length(0), heads[1].size(1), past->length(3), heads[1].size(3)},
                 "the past");
    masks.past = past->length(3);
    for (const int64_t part : {0, 1}) {
      const Term earlier = reshape(slice(*past, 0, part, 1), lengths(*past, 1, 5));
      heads[part + 1] = concat({earlier, heads[part + 1]}, 2);
    }
  }
  Outputs outputs{attend(node, heads[0], heads[1], heads[2], masks)};
  if (node.has_output(1)) outputs.emplace_back(stack({heads[1], heads[2]}, 0));
  return outputs;
}

Outputs lower_attention(Node& node) {
  expect_rank(node.input(0), 3, "the input");
  expect_rank(node.input(1), 2, "the weights");
  node.ignore("rotary_embedding_dim");
  const Term projected = add_bias(node, 2, matmul(node.input(0), node.input(1)));
  return attend_to_self(node, projected, node.optional_input(4),
                        {node.optional_input(3), node.optional_input(5)});
}

Outputs lower_quantized_attention(Node& node) {
  const Term x = read_bytes(node, 0, "the input");
  const Term weights = read_bytes(node, 1, "the weights");
  expect_rank(x, 3, "the input");
  expect_rank(weights, 2, "the weights");
  std::optional<Term> x_zero = read_zero(node, 6, x.dtype(), "the input");
  std::optional<Term> weights_zero = read_zero(node, 7, weights.dtype(), "the weights");
  if (x_zero) x_zero = as_scalar(*x_zero, "the zero point of the input");
  if (weights_zero) weights_zero = per_axis(*weights_zero, weights, 1, "the zero point of the weights");
  const Term left = centred(x, x_zero);
  const Term sums = matmul(left, centred(weights, weights_zero));
  const Term x_scale = as_scalar(read_scale(node, 3, "the input"), "the scale of the input");
  const Term scale =
      x_scale * per_axis(read_scale(node, 4, "the weights"), weights, 1, "the scale of the weights");
  if (!node.has_input(2)) fail("input 2 is missing");
  const Term projected = add_bias(node, 2, cast(sums, scale.dtype()) * scale);
  return attend_to_self(node, projected, node.optional_input(8), {node.optional_input(5)});
}

Outputs lower_multi_head_attention(Node& node) {
  const auto count = node.required<int64_t>("num_heads");
  const std::optional<Term> bias = node.optional_input(3);
  expect_rank(node.input(0), 3, "the queries");
  const int64_t width = node.input(0).size(2);
  std::vector<Term> heads;
  for (const int64_t place : {0, 1, 2}) {
    // Keys and values whose heads are apart are a cache from an earlier run, and have had their bias.
    const Term x = node.input(place);
    if (x.rank() == 4) expect_shape(x, {x.length(0), count, x.length(2), x.length(3)}, "a cache");
    const auto own_bias = [&] { return slice(*bias, 0, place * width, x.size(-1)); };
    heads.push_back(x.rank() == 4 ? x : split_heads(bias ? x + own_bias() : x, count));
  }
  if (bias) expect_shape(*bias, {2 * width + count * heads[2].size(3)}, "the bias");
  Masks masks{node.optional_input(4), node.optional_input(5)};
  if (const std::optional<Term> past = node.optional_input(6)) {
    expect_rank(*past, 4, "past_key");
    expect_rank(node.input(1), 3, "the keys that follow a past");
    masks.past = past->length(2);
    heads[1] = concat({*past, heads[1]}, 2);
    heads[2] = concat({node.input(7), heads[2]}, 2);
  }
  return {attend(node, heads[0], heads[1], heads[2], masks), heads[1], heads[2]};
}

Outputs lower_rotary_embedding(Node& node) {
  refuse_flags(node, {"is_packed_batching"});
  if (node.real("scale", 1) != 1) fail("attribute scale is not 1");
  const Term input = node.input(0);
  expect_rank(node.input(2), 2, "the cache of cosines");
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const int64_t pairs = rotated > 0 ? rotated / 2 : node.input(2).size(1);
  int64_t heads = node.integer("num_heads", 0);
  if (rotated <= 0 && pairs > 0 && input.rank() == 3) heads = input.size(2) / (2 * pairs);
  const Term x = input.rank() == 4 ? input : split_heads(input, heads);

  // One position is that of the first token.
  Term positions = node.input(1);
  if (positions.rank() < 2)
    positions = unsqueeze(as_scalar(positions, "position_ids") + iota(node.builder(), x.length(2)), 0);
  const auto table = [&](size_t place) { return rows_at(slice(node.input(place), 1, 0, pairs), positions); };
  const Term cosines = table(2);
  const Term y = rotate(x, cosines, table(3), node.flag("interleaved"));
  return {input.rank() == 4 ? y : join_heads(y)};
}

/// The queries, keys and values of GroupQueryAttention, which may be side by side in its first input.
std::array<Term, 3> read_grouped_heads(Node& node) {
  const auto heads = node.required<int64_t>("num_heads");
  const auto groups = node.required<int64_t>("kv_num_heads");
  if (node.optional_input(1)) {
    return {split_heads(node.input(0), heads), split_heads(node.input(1), groups),
            split_heads(node.input(2), groups)};
  }
  const Term all = split_heads(node.input(0), checked_sum(heads, checked_product({2, groups})));
  return {slice(all, 1, 0, heads), slice(all, 1, heads, groups), slice(all, 1, heads + groups, groups)};
}

/// A cache of `total` rows, which holds the past up to each batch's `start`, then the fresh rows, and then
/// zeros. A start that leaves a gap or no room gives an index out of range.
Term updated_cache(std::optional<Term> past, Term fresh, Term starts, const Size& total) {
  Tracer& tracer = *fresh.builder;
  const Term count = number(tracer, fresh.length(2));
  const Term start = along(starts, 0, 4);
  const Term row = along(iota(tracer, total), 2, 4);
  const Term kept = number(tracer, past ? past->length(2) : 0);
  const Term fits = (0.0 <= start) & (start <= kept) & (start + count <= number(tracer, total));
  const Term moved = gather(fresh, select(fits, clamp(row - start, 0.0, count - 1.0), count), 2);
  const Term recent = select(row < start + count, moved, 0.0);
  if (!past || past->length(2) == 0) return recent;
  expect_shape(*past, {fresh.length(0), fresh.size(1), past->length(2), fresh.size(3)}, "the past");
  return select(row < start, pad(*past, 2, 0, total - past->length(2), 0), recent);
}

/// Whether each batch's one fresh row comes right after the whole past, as it does unless prompts were
/// padded.
bool follows_past(Node& node, Term past, Term fresh, Term starts, const Size& total) {
  Tracer& tracer = node.builder();
  if (!can_grow(past, fresh, 2) || !tracer.is_equal(total, past.length(2) + 1)) return false;
  expect_shape(past, {fresh.length(0), fresh.size(1), past.length(2), fresh.size(3)}, "the past");
  const std::string key = fmt::format("{} after {}", index_of(node.input(5).id), to_string(past.length(2)));
  return tracer.assumes(key, [&] {
    return equal(reduce(Reducer::Max, abs(starts - number(tracer, past.length(2))), {0}), 0.0).id;
  });
}

/// Attends from some of the queries, the first of which is at `starts`, to keys up to `ends`. A sink is a
/// score that takes a share of the weight, but has no value.
Term attend_causally(Node& node, const GroupedAttention& attention, Term starts, Term ends) {
  Term scores = GroupedAttention::capped(attention.scores(read_score_scale(node)), node.real("softcap", 0));
  if (const std::optional<Term> bias = node.optional_input(10))
    scores = scores + attention.spread(widen(*bias), "the attention bias");
  const Term keys = cast(attention.key_numbers(), DType::I32);
  const Term queries = attention.query_numbers() + along(starts, 0, 5);
  Term is_visible = keys <= cast(min(queries, along(ends, 0, 5) - 1.0), DType::I32);
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0)
    is_visible = is_visible & (cast(max(queries - static_cast<double>(window), -1.0), DType::I32) < keys);
  scores = select(is_visible, scores, -kInfinity);

  std::optional<Term> sink;
  if (node.integer("smooth_softmax", 0) == 1) sink = scalar(scores, 0);
  if (const std::optional<Term> sinks = node.optional_input(11)) {
    expect_rank(*sinks, 1, "head_sink");
    sink = attention.spread(along(widen(*sinks), 1, 4), "head_sink");
  }
  return attention.mix_by_softmax(scores, sink);
}

/// The queries of a prompt go in a few chunks, each of which skips the keys after its last. That saves nearly
/// half of the work.
Term attend_in_chunks(Node& node, const std::array<Term, 3>& heads, Term starts, Term ends) {
  constexpr int64_t kLeastChunk = 64;
  constexpr int64_t kMostChunks = 8;
  const auto& [queries, keys, values] = heads;
  Tracer& tracer = node.builder();
  const int64_t capacity = tracer.capacity(queries.length(2));
  const int64_t chunk = std::max(kLeastChunk, round_up(divide_up(capacity, kMostChunks), kLeastChunk));
  std::vector<Term> parts;
  for (int64_t first = 0; first < capacity; first += chunk) {
    const int64_t end = std::min(first + chunk, capacity);
    const GroupedAttention attention(chunk_of(queries, 2, first, end), chunk_of(keys, 2, 0, end),
                                     chunk_of(values, 2, 0, end));
    parts.push_back(join_heads(attend_causally(node, attention, starts + static_cast<double>(first), ends)));
  }
  return from_chunks(parts, 1, queries.length(2));
}

/// A prompt counts on from the first of the given positions, and ignores the others.
Term rotary_positions(std::optional<Term> given, Term starts, Term is_prompt, const Size& count) {
  const Term steps = iota(*starts.builder, count);
  if (!given) return unsqueeze(starts, 1) + steps;
  expect_rank(*given, 2, "position_ids");
  return select(is_prompt, slice(slice(*given, 0, 0, 1), 1, 0, 1) + steps, *given);
}

Outputs lower_group_query_attention(Node& node) {
  Tracer& tracer = node.builder();
  refuse_flags(node, {"qk_output", "kv_cache_bit_width", "sliding_window_cache"});
  if (!node.flag("causal", true)) fail("attention that is not causal is not supported");
  auto [queries, keys, values] = read_grouped_heads(node);
  const Size count = queries.length(2);
  const Size total = node.size_of(as_scalar(node.input(6), "total_sequence_length"), "total_sequence_length");

  // A prompt fills the cache from its start, and may be padded at its end.
  const Term ends = reshape(cast(node.input(5), DType::I64), {queries.length(0)}) + 1.0;
  const Term is_prompt = equal(number(tracer, count), number(tracer, total));
  const Term starts = select(is_prompt, 0.0, ends - number(tracer, count));

  const bool interleaved = node.flag("rotary_interleaved");
  std::optional<Term> positions = node.optional_input(9);
  // Exporters may give the caches even where nothing is rotated.
  for (const size_t place : {7, 8}) node.optional_input(place);
  if (node.flag("do_rotary")) {
    positions = rotary_positions(positions, starts, is_prompt, count);
    const Term cosines = rows_at(node.input(7), *positions);
    const Term sines = rows_at(node.input(8), *positions);
    queries = rotate(queries, cosines, sines, interleaved);
    keys = rotate(keys, cosines, sines, interleaved);
  }

  const std::optional<Term> past = node.optional_input(3);
  if (past) expect_rank(*past, 4, "past_key");
  if (past) expect_rank(node.input(4), 4, "past_value");
  const bool is_all_fresh = (!past || past->length(2) == 0) && tracer.is_equal(count, total);
  if (past && follows_past(node, *past, keys, starts, total)) {
    expect_shape(node.input(4), past->lengths(), "past_value");
    keys = concat({*past, keys}, 2);
    values = concat({node.input(4), values}, 2);
  } else if (!is_all_fresh) {
    const Size rows = past ? tracer.larger(total, past->length(2)) : total;
    keys = updated_cache(past, keys, starts, rows);
    values = updated_cache(past ? std::optional(node.input(4)) : std::nullopt, values, starts, rows);
  }
  if (is_all_fresh && count != 0 && !node.optional_input(10))
    return {attend_in_chunks(node, {queries, keys, values}, starts, ends), keys, values};
  return {join_heads(attend_causally(node, GroupedAttention(queries, keys, values), starts, ends)), keys,
          values};
}

constexpr Operator kOperators[] = {
    microsoft("Attention", lower_attention, "Without `do_rotary` or a buffer that past and present share."),
    microsoft("GroupQueryAttention", lower_group_query_attention,
              "Causal, with a cache of floats. The present has zeros after each batch's last token."),
    microsoft("MultiHeadAttention", lower_multi_head_attention, "With queries, keys and values apart."),
    microsoft("QAttention", lower_quantized_attention),
    microsoft("RotaryEmbedding", lower_rotary_embedding),
};

}  // namespace

std::span<const Operator> fused_attention_operators() { return kOperators; }

}  // namespace fg::importer::onnx
