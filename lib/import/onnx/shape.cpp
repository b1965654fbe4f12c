// Operators that arrange all of a tensor's elements anew.
#include <algorithm>

#include "graph/infer.h"
#include "import/onnx/operators.h"

namespace fg::importer::onnx {
namespace {

Outputs lower_reshape(Node& node) {
  const Term x = node.input(0);
  Tracer& tracer = node.builder();
  const Sizes asked = node.known_sizes(1);
  const bool keep_zeros = node.flag("allowzero");
  const Size elements = product(x.lengths());
  Sizes shape = asked;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_kept = axis < x.rank() && shape[axis] == x.length(axis);
    if (!keep_zeros && !is_kept && tracer.is_equal(shape[axis], 0)) shape[axis] = x.length(axis);
  }
  if (const auto rest =
          std::ranges::find_if(shape, [&](const Size& size) { return tracer.is_equal(size, -1); });
      rest != shape.end()) {
    *rest = 1;
    const Size others = product(shape);
    *rest = tracer.is_less(0, others)
                ? divide_exactly(elements, others).value_or(divide_down(elements, others))
                : -1;
  }
  if (std::ranges::any_of(shape, [&](const Size& size) { return tracer.is_less(size, 0); }) ||
      !tracer.is_made_equal(product(shape), elements)) {
    fail("{} cannot be reshaped to {}", to_string(x.shape()), to_string(tracer.example(asked)));
  }
  return {reshape(x, shape)};
}

Outputs lower_flatten(Node& node) {
  const Term x = node.input(0);
  const int64_t asked = node.integer("axis", 1);
  const int64_t axis = asked == x.rank() ? asked : resolve_axis(asked, x.rank());
  return {reshape(x, {product(lengths(x, 0, axis)), product(lengths(x, axis, x.rank()))})};
}

Outputs lower_squeeze(Node& node) {
  const Term x = node.input(0);
  const std::optional<Axes> given = node.moved_list("axes", 1, 13);
  if (given && given->empty() && std::ranges::count(x.shape(), 1) > 0) {
    fail("its axes are an empty list, which some runtimes take for all and some for none");
  }
  const Axes axes = resolve_axis_set(given.value_or(Axes()), x.rank());
  Sizes shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool dropped =
        given ? std::ranges::count(axes, axis) > 0 : node.builder().is_equal(x.length(axis), 1);
    if (dropped && x.size(axis) != 1) fail("axis {} of {} is not of size 1", axis, to_string(x.shape()));
    if (!dropped) shape.push_back(x.length(axis));
  }
  return {reshape(x, shape)};
}

Outputs lower_unsqueeze(Node& node) {
  const Term x = node.input(0);
  const std::optional<Axes> given = node.moved_list("axes", 1, 13);
  if (!given) fail("the axes are missing");
  Axes axes = resolve_axes(*given, x.rank() + std::ssize(*given));
  std::ranges::sort(axes);
  Sizes shape = x.lengths();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {reshape(x, shape)};
}

Outputs lower_transpose(Node& node) {
  const Term x = node.input(0);
  Axes reversed = axis_range(0, x.rank());
  std::ranges::reverse(reversed);
  const Axes permutation = node.find<Axes>("perm").value_or(reversed);
  expect_length(permutation.size(), x.rank(), "perm");
  return {transpose(x, resolve_axes(permutation, x.rank()))};
}

Outputs lower_expand(Node& node) {
  const Term x = node.input(0);
  Sizes shape = node.known_sizes(1);
  Tracer& tracer = node.builder();
  const Shape asked = tracer.example(shape);
  shape.insert(shape.begin(), std::max<int64_t>(x.rank() - std::ssize(shape), 0), 1);
  for (int64_t axis = -x.rank(); axis < 0; ++axis) {
    Size& size = shape.end()[axis];
    if (tracer.example(size) == 1 && tracer.is_equal(size, 1)) size = x.length(axis);
    if (tracer.example(x.length(axis)) != 1 && !tracer.is_made_equal(size, x.length(axis)))
      fail("{} does not broadcast with {}", to_string(tracer.example(x.lengths())), to_string(asked));
  }
  return {broadcast(x, shape)};
}

Outputs lower_tile(Node& node) {
  const Term x = node.input(0);
  const Sizes repeats = node.known_sizes(1);
  expect_length(repeats.size(), x.rank(), "the repeats");
  Term y = x;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (node.builder().is_less(repeats[axis], 0))
      fail("the repeats {} hold a negative number", to_string(node.builder().example(repeats)));
    if (repeats[axis] == 1) continue;
    const Sizes before = lengths(y, 0, axis);
    const Sizes after = lengths(y, axis + 1, y.rank());
    const Term copies =
        broadcast(unsqueeze(y, axis), chained({before, {repeats[axis], y.length(axis)}, after}));
    y = reshape(copies, chained({before, {repeats[axis] * y.length(axis)}, after}));
  }
  return {y};
}

int64_t read_block_size(Node& node) {
  expect_rank(node.input(0), 4, "the input");
  const auto block = node.required<int64_t>("blocksize");
  if (block < 1) fail("blocksize is {}", block);
  return block;
}

Outputs lower_depth_to_space(Node& node) {
  const Term x = node.input(0);
  const int64_t block = read_block_size(node);
  if (x.size(1) % checked_product({block, block}) != 0) {
    fail("{} channels do not fill blocks of {} by {}", x.size(1), block, block);
  }
  const int64_t depth = x.size(1) / (block * block);
  const Term blocks =
      node.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {x.length(0), block, block, depth, x.length(2), x.length(3)}),
                      {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {x.length(0), depth, block, block, x.length(2), x.length(3)}),
                      {0, 1, 4, 2, 5, 3});
  return {reshape(blocks, {x.length(0), depth, x.length(2) * block, x.length(3) * block})};
}

Outputs lower_space_to_depth(Node& node) {
  const Term x = node.input(0);
  const int64_t block = read_block_size(node);
  const Size height = divide_down(x.length(2), block);
  const Size width = divide_down(x.length(3), block);
  if (!node.builder().is_equal(height * block, x.length(2)) ||
      !node.builder().is_equal(width * block, x.length(3))) {
    fail("{} does not divide into blocks of {} by {}", to_string(x.shape()), block, block);
  }
  const Term blocks = reshape(x, {x.length(0), x.size(1), height, block, width, block});
  const Axes order =
      node.choice("mode", {"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  return {reshape(transpose(blocks, order), {x.length(0), x.size(1) * block * block, height, width})};
}

constexpr Operator kOperators[] = {
    {"DepthToSpace", 1, lower_depth_to_space},
    {"Expand", 8, lower_expand},
    {"Flatten", 1, lower_flatten},
    {"Reshape", 5, lower_reshape},
    {"SpaceToDepth", 1, lower_space_to_depth},
    {"Squeeze", 1, lower_squeeze, "Static: `axes`. An empty list of them is refused where it is ambiguous."},
    {"Tile", 6, lower_tile},
    {"Transpose", 1, lower_transpose},
    {"Unsqueeze", 1, lower_unsqueeze, "Static: `axes`."},
};

}  // namespace

std::span<const Operator> shape_operators() { return kOperators; }

}  // namespace fg::importer::onnx
