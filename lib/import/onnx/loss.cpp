// The losses of a classifier, which language models also use to score a text.
#include "import/formulas.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

/// The classes are on axis 1. The labels are input 1, and the classes' weights are input 2.
Term negative_log_likelihood(Node& node, Term log_probabilities) {
  Tracer& tracer = node.builder();
  const int64_t rank = log_probabilities.rank();
  const Size classes = log_probabilities.length(1);
  if (!is_integer(node.input(1).dtype())) fail("the labels must be integers");
  const Term labels = cast(node.input(1), DType::I64);
  const Sizes shape = chained({{log_probabilities.length(0)}, lengths(log_probabilities, 2, rank)});
  expect_shape(labels, shape, "the labels");

  Term positions = refusing_negatives(labels, classes);
  std::optional<Term> is_ignored;
  if (const auto ignored = node.find<int64_t>("ignore_index")) {
    is_ignored = equal(labels, number(tracer, *ignored));
    positions = select(*is_ignored, 0.0, positions);
  }
  const auto look_up = [&](Term table) { return reshape(gather(table, unsqueeze(positions, 1), 1), shape); };
  const auto unless_ignored = [&](Term x) { return is_ignored ? select(*is_ignored, 0.0, x) : x; };

  Term weights = broadcast(scalar(log_probabilities, 1), shape);
  if (const std::optional<Term> given = node.optional_input(2)) {
    expect_shape(*given, {classes}, "the weights");
    weights = look_up(along(*given, 1, rank));
  }
  const Term losses = unless_ignored(-look_up(log_probabilities) * weights);
  const std::string reduction = node.choice("reduction", {"mean", "none", "sum"});
  if (reduction == "none") return losses;
  const auto total = [&](Term x) { return reshape(sum(x, axis_range(0, rank - 1)), {}); };
  return reduction == "sum" ? total(losses) : total(losses) / total(unless_ignored(weights));
}

Term read_scores(Node& node) {
  const Term scores = node.input(0);
  expect_floats(scores);
  expect_rank_at_least(scores, 2, "the input");
  return scores;
}

Outputs lower_negative_log_likelihood(Node& node) {
  return {negative_log_likelihood(node, read_scores(node))};
}

Outputs lower_softmax_cross_entropy(Node& node) {
  const Term log_probabilities = log_softmax(read_scores(node), {1});
  return {negative_log_likelihood(node, log_probabilities), log_probabilities};
}

constexpr Operator kOperators[] = {
    {"NegativeLogLikelihoodLoss", 12, lower_negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 12, lower_softmax_cross_entropy},
};

}  // namespace

std::span<const Operator> loss_operators() { return kOperators; }

}  // namespace fg::importer::onnx
