#include "import/formulas.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

double read_epsilon(Node& node) { return node.real("epsilon", 1e-5F); }

/// The input, in f64 if the attribute `stash_type` asks for that.
Term stashed_input(Node& node) {
  const Term x = node.input(0);
  const DType stash = node.dtype("stash_type").value_or(DType::F32);
  if (!is_float(stash)) fail("stash_type is {}, not a float type", name_of(stash));
  return stash == DType::F64 ? cast(x, stash) : x;
}

/// An input with a number for each entry on axis 1 of `x`, laid along that axis.
Term per_channel(Node& node, size_t place, Term x, std::string_view role) {
  expect_shape(node.input(place), {x.size(1)}, role);
  return along(cast(node.input(place), x.dtype()), 1, x.rank());
}

Term scale_and_shift_channels(Node& node, Term x) {
  const Term scaled = x * per_channel(node, 1, x, "the scale");
  return scaled + per_channel(node, 2, x, "the bias");
}

Term standardize(Term x, const Axes& axes, double epsilon) {
  const Moments taken = moments(x, axes);
  return taken.centred / sqrt(taken.variance + epsilon);
}

/// Normalizes by the batch's own statistics, and blends those into the running ones.
Outputs normalize_by_batch(Node& node, Term x) {
  Axes axes = axis_range(0, x.rank());
  axes.erase(axes.begin() + 1);
  const Moments taken = moments(x, axes);
  const Term y = scale_and_shift_channels(node, taken.centred / sqrt(taken.variance + read_epsilon(node)));
  const double momentum = node.real("momentum", 0.9F);
  const auto running = [&](size_t place, Term statistic, std::string_view role) {
    const Term blend = per_channel(node, place, x, role) * momentum + statistic * (1 - momentum);
    return cast(reshape(blend, {x.size(1)}), node.input(place).dtype());
  };
  return {reshape(y, node.input(0).lengths()), running(3, taken.mean, "the mean"),
          running(4, taken.variance, "the variance")};
}

Outputs lower_batch_normalization(Node& node) {
  const Term input = node.input(0);
  expect_rank_at_least(input, 1, "the input");
  const Term x = input.rank() == 1 ? unsqueeze(input, 1) : input;
  if (node.flag("training_mode")) return normalize_by_batch(node, x);
  if (node.has_output(1)) fail("it gives statistics, which needs training_mode");
  node.ignore("momentum");
  const bool spatial = node.flag("spatial", true);
  const auto parameter = [&](size_t place, std::string_view role) {
    if (spatial) return per_channel(node, place, x, role);
    expect_shape(node.input(place), sizes(x, 1, x.rank()), role);
    return cast(node.input(place), x.dtype());
  };
  const Term deviation = sqrt(parameter(4, "the variance") + read_epsilon(node));
  const Term factor = parameter(1, "the scale") / deviation;
  const Term scaled_mean = parameter(3, "the mean") * factor;
  const Term shift = parameter(2, "the bias") - scaled_mean;
  return {reshape(x * factor + shift, input.lengths())};
}

Outputs lower_instance_normalization(Node& node) {
  const Term x = node.input(0);
  expect_rank_at_least(x, 3, "the input");
  const Term standard = standardize(x, axis_range(2, x.rank()), read_epsilon(node));
  return {scale_and_shift_channels(node, standard)};
}

Outputs lower_group_normalization(Node& node) {
  const Term x = stashed_input(node);
  const auto groups = node.required<int64_t>("num_groups");
  if (groups < 1 || x.size(1) % groups != 0) fail("{} channels do not make {} groups", x.size(1), groups);
  const Term grouped =
      reshape(x, {x.length(0), groups, x.size(1) / groups * product(lengths(x, 2, x.rank()))});
  const Term standard = standardize(grouped, {2}, read_epsilon(node));
  // Before opset 21, the scale and the bias have a number for each group.
  const Term y =
      scale_and_shift_channels(node, node.opset() < 21 ? standard : reshape(standard, x.lengths()));
  return {reshape(cast(y, node.input(0).dtype()), x.lengths())};
}

Term broadcast_parameter(Term parameter, Term x, std::string_view role) {
  expect_broadcasts_to(parameter, x.lengths(), role);
  return cast(parameter, x.dtype());
}

Outputs lower_layer_normalization(Node& node) {
  const Term x = stashed_input(node);
  const Moments taken = moments(x, axis_range(node.axis(-1, x.rank()), x.rank()));
  const Term deviation = sqrt(taken.variance + read_epsilon(node));
  Term y = taken.centred / deviation;
  y = y * broadcast_parameter(node.input(1), x, "the scale");
  if (const auto bias = node.optional_input(2)) y = y + broadcast_parameter(*bias, x, "the bias");
  const DType stash = node.dtype("stash_type").value_or(DType::F32);
  return {cast(y, node.input(0).dtype()), cast(taken.mean, stash), cast(1.0 / deviation, stash)};
}

Outputs lower_rms_normalization(Node& node) {
  const Term x = stashed_input(node);
  const Term root = sqrt(mean(x * x, axis_range(node.axis(-1, x.rank()), x.rank())) + read_epsilon(node));
  const Term y = x / root;
  return {cast(y * broadcast_parameter(node.input(1), x, "the scale"), node.input(1).dtype()),
          cast(1.0 / root, node.dtype("stash_type").value_or(DType::F32))};
}

Outputs lower_mean_variance_normalization(Node& node) {
  const Term x = node.input(0);
  const Axes axes = node.find<Axes>("axes").value_or(Axes{0, 2, 3});
  const Moments taken = moments(x, axes.empty() ? axis_range(0, x.rank()) : axes);
  return {taken.centred / (sqrt(taken.variance) + node.real("epsilon", 1e-9F))};
}

Outputs lower_lp_normalization(Node& node) {
  const Term x = node.input(0);
  const Axes axes = {node.axis(-1, x.rank())};
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) fail("attribute p is {}, not 1 or 2", p);
  const Term norm = p == 1 ? sum(abs(x), axes) : sqrt(sum(x * x, axes));
  const Term quotient = x / norm;
  return {select(equal(norm, 0.0), 0.0, quotient)};
}

Outputs lower_lrn(Node& node) {
  const Term x = node.input(0);
  const auto size = node.required<int64_t>("size");
  if (size < 1) fail("attribute size is {}", size);
  // The window slides over the channels, so they are the pool's one spatial axis.
  const Term squares = reshape(x * x, {x.length(0), x.size(1), product(lengths(x, 2, x.rank()))});
  const Term energy =
      reshape(pool(squares, {Reducer::Sum, {{size}, {1}, {1}, {(size - 1) / 2}, {size / 2}}}), x.lengths());
  const Term base = energy * (node.real("alpha", 1e-4F) / static_cast<double>(size)) + node.real("bias", 1);
  return {x / apply(Function::Pow, {base, node.real("beta", 0.75F)})};
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", 7, lower_batch_normalization, "Before opset 14, it gives no statistics."},
    {"GroupNormalization", 18, lower_group_normalization},
    {"InstanceNormalization", 6, lower_instance_normalization},
    {"LRN", 1, lower_lrn},
    {"LayerNormalization", 1, lower_layer_normalization},
    {"LpNormalization", 1, lower_lp_normalization},
    {"MeanVarianceNormalization", 9, lower_mean_variance_normalization},
    {"RMSNormalization", 23, lower_rms_normalization},
    {"SimplifiedLayerNormalization", 1, lower_rms_normalization,
     "This is ONNX Runtime's name for RMSNormalization."},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kOperators; }

}  // namespace fg::importer::onnx
