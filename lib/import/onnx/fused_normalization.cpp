// The layer norms into which ONNX Runtime's tools merge a skip connection or the embeddings.
#include "import/formulas.h"
#include "import/onnx/heads.h"
#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"

namespace fg::importer::onnx {
namespace {

double read_epsilon(Node& node) { return node.real("epsilon", 1e-12F); }

Term per_feature(Term numbers, Term x, std::string_view role) {
  expect_shape(numbers, {x.size(-1)}, role);
  return numbers;
}

/// The result, the mean, and one over the deviation.
Outputs layer_norm(Node& node, Term x, Term scale, std::optional<Term> shift) {
  const Moments taken = moments(x, {-1});
  const Term deviation = sqrt(taken.variance + read_epsilon(node));
  const Term y = taken.centred / deviation * per_feature(scale, x, "gamma");
  return {shift ? y + per_feature(*shift, x, "beta") : y, widen(taken.mean), widen(1.0 / deviation)};
}

Term add_skip(Node& node, size_t bias_place) {
  const Term x = node.input(0);
  expect_rank_at_least(x, 2, "the input");
  expect_broadcasts_to(node.input(1), x.lengths(), "the skip");
  const std::optional<Term> bias = node.optional_input(bias_place);
  return (bias ? x + per_feature(*bias, x, "the bias") : x) + node.input(1);
}

Outputs lower_skip_layer_norm(Node& node) {
  const Term total = add_skip(node, 4);
  Outputs outputs = layer_norm(node, total, node.input(2), node.optional_input(3));
  outputs.emplace_back(total);
  return outputs;
}

Outputs lower_skip_simplified_layer_norm(Node& node) {
  const Term total = add_skip(node, 3);
  const Term root = sqrt(mean(total * total, {-1}) + read_epsilon(node));
  const Term zeros = broadcast(scalar(widen(root), 0), root.lengths());
  return {total / root * per_feature(node.input(2), total, "gamma"), zeros, widen(1.0 / root), total};
}

/// Both forms of the embedding's norm have their tables and parameters at the same places. `real` turns
/// numbers that were taken from the input at a place into floats.
Outputs embed_and_normalize(Node& node, std::optional<Term> positions,
                            const std::function<Term(size_t place, Term numbers)>& real) {
  const Term ids = node.input(0);
  expect_rank(ids, 2, "input_ids");
  const auto embedding = [&](size_t place, Term rows) {
    expect_broadcasts_to(rows, ids.lengths(), "the rows of an embedding");
    return real(place, rows_at(node.input(place), rows));
  };
  Term total = embedding(2, ids);
  total = total + embedding(3, positions.value_or(unsqueeze(iota(node.builder(), ids.length(1)), 0)));
  if (const std::optional<Term> segments = node.optional_input(1)) total = total + embedding(4, *segments);
  const Term scale = real(5, node.input(5));
  const AnyValue y = layer_norm(node, total, scale, real(6, node.input(6))).front();

  Term counts = broadcast(cast(number(node.builder(), 0), DType::I32), {ids.length(0)});
  if (const std::optional<Term> mask = node.optional_input(7)) {
    expect_shape(*mask, ids.lengths(), "the mask");
    counts = reshape(sum(cast(equal(*mask, 1.0), DType::I32), {1}), {ids.length(0)});
  }
  return {y, counts, total};
}

Outputs lower_embed_layer_norm(Node& node) {
  node.ignore("mask_index_type");
  return embed_and_normalize(node, node.optional_input(8), [](size_t, Term numbers) { return numbers; });
}

Outputs lower_quantized_embed_layer_norm(Node& node) {
  const auto real = [&](size_t place, Term codes) {
    const Term scale = as_scalar(read_scale(node, place + 6, "a table"), "the scale of a table");
    const std::optional<Term> zero = read_zero(node, place + 11, codes.dtype(), "a table");
    return dequantize(
        {codes, {scale, zero ? std::optional(as_scalar(*zero, "a zero point")) : std::nullopt}});
  };
  Outputs outputs = embed_and_normalize(node, std::nullopt, real);
  outputs.pop_back();
  return outputs;
}

constexpr Operator kOperators[] = {
    microsoft("EmbedLayerNormalization", lower_embed_layer_norm),
    microsoft("QEmbedLayerNormalization", lower_quantized_embed_layer_norm),
    microsoft("SkipLayerNormalization", lower_skip_layer_norm),
    microsoft("SkipSimplifiedLayerNormalization", lower_skip_simplified_layer_norm),
};

}  // namespace

std::span<const Operator> fused_normalization_operators() { return kOperators; }

}  // namespace fg::importer::onnx
