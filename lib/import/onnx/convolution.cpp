#include "import/onnx/convolution.h"

#include <algorithm>

#include "graph/infer.h"
#include "import/onnx/named_activation.h"
#include "import/onnx/operators.h"
#include "import/onnx/window.h"

namespace fg::importer::onnx {
namespace {

Shape read_kernel_shape(Node& node, Term x, Term weights) {
  expect_rank_at_least(x, 3, "the input");
  expect_rank(weights, x.rank(), "the weights");
  Shape size = sizes(weights, 2, weights.rank());
  if (const Shape stated = node.list("kernel_shape", size); stated != size) {
    fail("kernel_shape is {}, but the weights have shape {}", to_string(stated), to_string(weights.shape()));
  }
  return size;
}

/// Both kinds of convolution split the first axis of their weights among the groups.
int64_t read_groups(Node& node, Term weights) {
  const int64_t groups = node.integer("group", 1);
  if (groups < 1 || weights.size(0) % groups != 0) {
    fail("weights of shape {} do not make {} groups", to_string(weights.shape()), groups);
  }
  return groups;
}

void expect_channels(Term x, int64_t channels) {
  if (x.size(1) != channels)
    fail("the input has {} channels, but the weights are for {}", x.size(1), channels);
}

Outputs lower_conv(Node& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  const Conv conv = read_conv(node, x, weights);
  return {to_channels_first(add_bias(node, 2, convolve(to_channels_last(x), weights, conv)))};
}

Outputs lower_fused_conv(Node& node) {
  Term y = as_tensor(lower_conv(node).front(), "the convolution");
  if (const std::optional<Term> addend = node.optional_input(3)) {
    expect_shape(*addend, y.lengths(), "Z");
    y = y + *addend;
  }
  const auto numbers = node.find<std::vector<float>>("activation_params").value_or(std::vector<float>());
  const auto parameter = [&](size_t place) {
    return [&numbers, place](double fallback) { return place < numbers.size() ? numbers[place] : fallback; };
  };
  const std::optional<std::string> name = node.find<std::string>("activation");
  return {name ? named_activation(*name, parameter(0), parameter(1))(y) : y};
}

/// A depthwise convolution over a stream, whose state is the last samples of the chunks before.
Outputs lower_causal_conv(Node& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  expect_rank(x, 3, "the input");
  expect_rank(weights, 3, "the weights");
  expect_shape(weights, {x.size(1), 1, weights.size(2)}, "the weights");
  const int64_t dilation = node.opset() < 29 ? 1 : node.integer("dilation", 1);
  if (weights.size(2) < 1 || dilation < 1) fail("the window's size and dilation must be at least 1");
  const int64_t kept = checked_product({weights.size(2) - 1, dilation});
  const std::optional<Term> past = node.optional_input(3);
  if (past) expect_shape(*past, {x.length(0), x.size(1), kept}, "the past state");

  const Term samples = past ? concat({*past, x}, 2) : pad(x, 2, kept, 0, 0);
  const Conv conv{{{weights.size(2)}, {1}, {dilation}, {0}, {0}}, x.size(1)};
  const Term sums =
      x.length(2) == 0 ? to_channels_last(x) : convolve(to_channels_last(samples), weights, conv);
  const Term y = to_channels_first(add_bias(node, 2, sums));
  const bool is_linear = node.choice("activation", {"none", "silu", "swish"}) == "none";
  return {is_linear ? y : y * sigmoid(y), slice(samples, 2, x.length(2), kept)};
}

TransposedConv read_transposed_conv(Node& node, Term x, Term weights) {
  TransposedConv conv{read_explicit_window(node, read_kernel_shape(node, x, weights)),
                      read_groups(node, weights)};
  Window& window = conv.window;
  const int64_t rank = x.rank() - 2;
  const std::string auto_pad = read_auto_pad(node);
  const Shape extra = read_window_list(node, "output_padding", rank, 0);
  const bool is_sized = !node.list("output_shape", {}).empty();
  Shape stated = node.list("output_shape", Shape(rank, 1));
  // Some files list the batch and the channels too.
  if (std::ssize(stated) == x.rank()) stated.erase(stated.begin(), stated.begin() + 2);
  expect_length(stated.size(), rank, "output_shape");
  check_shape(stated);
  conv.output = stated;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Size stretched = x.length(axis + 2) * window.strides[axis];
    const Size full = stretched - window.strides[axis] + extent(window, axis) + extra[axis];
    if (!is_sized && auto_pad.starts_with("SAME")) conv.output[axis] = stretched;
    if (is_sized || auto_pad.starts_with("SAME")) {
      share_padding(window, axis, node.builder().decide(full - conv.output[axis]), auto_pad);
    } else {
      conv.output[axis] = full - window.pad_before[axis] - window.pad_after[axis];
    }
    if (node.builder().is_less(conv.output[axis], 1))
      fail("the padding leaves no output on axis {}", axis + 2);
  }
  check_listed_pads(node, window);
  return conv;
}

Outputs lower_conv_transpose(Node& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  const TransposedConv conv = read_transposed_conv(node, x, weights);
  expect_channels(x, weights.size(0));
  return {to_channels_first(add_bias(node, 2, convolve_transposed(to_channels_last(x), weights, conv)))};
}

/// Lays `x` on zeros along one axis, from `start` and `step` apart, for `length` in all.
Term spread(Term x, int64_t axis, int64_t start, int64_t step, int64_t length) {
  const int64_t used = (x.size(axis) - 1) * step + 1;
  Shape shape = x.shape();
  shape[axis] *= step;
  const Term spaced = reshape(pad(unsqueeze(x, axis + 1), axis + 1, 0, step - 1, 0), shape);
  return pad(slice(spaced, axis, 0, used), axis, start, length - start - used, 0);
}

Outputs lower_col2im(Node& node) {
  const Term columns = node.input(0);
  expect_rank(columns, 3, "the input");
  const Shape image = node.known_integers(1);
  check_shape(image);
  const Window window = read_explicit_window(node, node.known_integers(2));
  expect_length(window.size.size(), std::ssize(image), "block_shape");
  check_unrolling(checked_product(window.size));
  Shape padded;
  Shape blocks;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    padded.push_back(window.pad_before[axis] + image[axis] + window.pad_after[axis]);
    if (padded[axis] < extent(window, axis)) fail("the block is larger than the padded image");
    blocks.push_back((padded[axis] - extent(window, axis)) / window.strides[axis] + 1);
  }
  const int64_t channels = columns.size(1) / element_count(window.size);
  expect_shape(columns, {columns.size(0), channels * element_count(window.size), checked_product(blocks)},
               "the input");

  // Each round adds up the taps of one spatial axis, which are always on axis 2.
  Term x = reshape(columns, joined({{columns.size(0), channels}, window.size, blocks}));
  for (int64_t axis = 0; axis < std::ssize(image); ++axis) {
    const int64_t place = x.rank() - std::ssize(image) + axis;
    const auto layer = [&](int64_t tap) {
      return spread(slice(x, 2, tap, 1), place, tap * window.dilations[axis], window.strides[axis],
                    padded[axis]);
    };
    Term total = layer(0);
    for (int64_t tap = 1; tap < window.size[axis]; ++tap) total = total + layer(tap);
    total = slice(total, place, window.pad_before[axis], image[axis]);
    x = reshape(total, joined({sizes(total, 0, 2), sizes(total, 3, total.rank())}));
  }
  return {x};
}

constexpr Operator kOperators[] = {
    {"CausalConvWithState", 27, lower_causal_conv},
    {"Col2Im", 18, lower_col2im, "Static: `image_shape` and `block_shape`."},
    {"Conv", 1, lower_conv},
    {"ConvTranspose", 1, lower_conv_transpose,
     "With `auto_pad` SAME, the output is the input times the stride, even where the filter is shorter than "
     "that."},
    microsoft("FusedConv", lower_fused_conv),
};

}  // namespace

Term add_bias(Node& node, size_t place, Term y) {
  const std::optional<Term> bias = node.optional_input(place);
  if (!bias) return y;
  expect_shape(*bias, {y.size(-1)}, "the bias");
  return y + *bias;
}

Conv read_conv(Node& node, Term x, Term weights) {
  const Shape size = read_kernel_shape(node, x, weights);
  const Conv conv{read_window(node, lengths(x, 2, x.rank()), size), read_groups(node, weights)};
  expect_channels(x, checked_product({weights.size(1), conv.groups}));
  return conv;
}

std::span<const Operator> convolution_operators() { return kOperators; }

}  // namespace fg::importer::onnx
