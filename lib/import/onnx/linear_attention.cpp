// LinearAttention keeps a matrix for each head, which every token decays, corrects, writes and then reads.
#include <cmath>

#include "import/control_flow.h"
#include "import/onnx/operators.h"
#include "import/open/axes.h"

namespace fg::importer::onnx {
namespace {

/// The inputs of all tokens, each of shape `[batch, tokens, heads of the state, rows, columns]`.
struct Tokens {
  /// A row for each query head that reads the state.
  Term queries;
  /// One column.
  Term keys;
  /// One row.
  Term values;
  /// The factors of the state's rows.
  std::optional<Term> decays;
  /// How far a write replaces what the state holds for its key.
  std::optional<Term> rates;
};

/// Unpacks `[batch, tokens, heads · width]`, whose first two sizes must be the query's.
Term unpack_heads(Node& node, size_t place, int64_t heads, std::string_view role) {
  const Term x = node.input(place);
  expect_floats(x);
  expect_rank(x, 3, role);
  if (x.size(2) == 0 || x.size(2) % heads != 0)
    fail("{}, of width {}, does not make {} heads", role, x.size(2), heads);
  const Sizes outer = lengths(node.input(0), 0, 2);
  expect_shape(x, chained({outer, {x.size(2)}}), role);
  return reshape(cast(x, DType::F32), chained({outer, {heads, x.size(2) / heads}}));
}

Tokens read_tokens(Node& node) {
  const auto query_heads = node.required<int64_t>("q_num_heads");
  const auto key_heads = node.required<int64_t>("kv_num_heads");
  const int64_t value_heads = node.opset() < 29 ? 0 : node.integer("v_num_heads", 0);
  const int64_t heads = value_heads == 0 ? key_heads : value_heads;
  if (query_heads < 1 || key_heads < 1 || heads < 1 || query_heads % key_heads != 0 ||
      heads % key_heads != 0 || (value_heads != 0 && query_heads != key_heads))
    fail("{} query heads, {} key heads and {} value heads do not fit together", query_heads, key_heads,
         heads);

  const Term queries = unpack_heads(node, 0, query_heads, "the query");
  const Term keys = unpack_heads(node, 1, key_heads, "the key");
  const Term values = unpack_heads(node, 2, heads, "the value");
  const int64_t width = queries.size(3);
  if (keys.size(3) != width) fail("the query's heads have width {}, and the key's {}", width, keys.size(3));
  const Term grouped = reshape(queries, chained({lengths(keys, 0, 3), {query_heads / key_heads, width}}));
  Tokens tokens{repeat_each(grouped, 2, heads / key_heads),
                unsqueeze(repeat_each(keys, 2, heads / key_heads), 4), unsqueeze(values, 3)};

  const std::string rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (rule.starts_with("gated")) {
    const Term decay = unpack_heads(node, 4, heads, "the decay");
    if (decay.size(3) != 1 && decay.size(3) != width)
      fail("the decay must have 1 or {} entries for each head", width);
    tokens.decays = unsqueeze(exp(decay), 4);
  }
  if (rule.ends_with("delta")) {
    const Term rate = unpack_heads(node, 5, node.input(5).size(-1) == 1 ? 1 : heads, "beta");
    if (rate.size(3) != 1) fail("beta must have one entry, or one for each head");
    tokens.rates = unsqueeze(rate, 4);
  }
  return tokens;
}

/// The same with the tokens as the first axis.
Tokens by_time(const Tokens& tokens) {
  const auto moved = [](Term x) { return compacted(move_axis(x, 1, 0), 0); };
  const auto moved_if_any = [&](std::optional<Term> x) {
    return x ? std::optional(moved(*x)) : std::nullopt;
  };
  return {moved(tokens.queries), moved(tokens.keys), moved(tokens.values), moved_if_any(tokens.decays),
          moved_if_any(tokens.rates)};
}

Outputs lower_linear_attention(Node& node) {
  const Tokens tokens = read_tokens(node);
  node.ignore("chunk_size");
  const Size count = tokens.keys.length(1);
  const Size batch = tokens.keys.length(0);
  const int64_t width = tokens.keys.size(3);
  const Sizes matrices{tokens.keys.size(2), width, tokens.values.size(4)};
  const std::optional<Term> past = node.optional_input(3);
  if (past) expect_shape(*past, chained({{batch}, matrices}), "the past state");

  const Term initial =
      past ? cast(*past, DType::F32) : broadcast(scalar(tokens.keys, 0), chained({{batch}, matrices}));
  const bool keeps_history = node.opset() >= 29 && node.has_output(2);
  const Tokens series = by_time(tokens);
  const auto step = [&](Term token, const Terms& carried) {
    Term state = carried.front();
    if (series.decays) state = state * row(*series.decays, token);
    const Term key = row(series.keys, token);
    Term value = row(series.values, token);
    if (series.rates) value = (value - sum(state * key, {2})) * row(*series.rates, token);
    state = state + key * value;
    Terms results{state, matmul(row(series.queries, token), state)};
    if (keeps_history) results.push_back(state);
    return results;
  };
  const Terms results = loop(node.sizes(), {count, {initial}}, step);
  const Term read = move_axis(results[1], 0, 1);
  const double scale = node.real("scale", 0);
  const Term scaled = read * (scale == 0 ? 1 / std::sqrt(static_cast<double>(width)) : scale);
  const DType state_dtype = past.value_or(node.input(0)).dtype();
  Outputs outputs{cast(reshape(scaled, {batch, count, product(lengths(read, 2, 5))}), node.input(0).dtype()),
                  cast(results[0], state_dtype)};
  if (keeps_history) outputs.emplace_back(cast(move_axis(results[2], 0, 1), state_dtype));
  return outputs;
}

constexpr Operator kOperators[] = {
    {"LinearAttention", 27, lower_linear_attention},
};

}  // namespace

std::span<const Operator> linear_attention_operators() { return kOperators; }

}  // namespace fg::importer::onnx
