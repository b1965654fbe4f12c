// The rules of each command, shared by the Builder and the verifier. A broken rule throws an Error.
#pragma once

#include <span>

#include "graph/graph.h"

namespace fg {

/// Checks that no size is negative and that the shape is within the limits, so that arithmetic on it cannot
/// overflow.
void check_shape(std::span<const int64_t> shape);

/// The type of the result, for any op but a cast, a raster or one that holds a graph, whose types are stated.
TensorType infer_type(const Graph& graph, const Op& op, std::span<const ValueId> inputs);

/// Checks that the op, which holds no graph, may give a result of this type.
void check_result(const Graph& graph, const Op& op, std::span<const ValueId> inputs,
                  const TensorType& result);

/// Checks the command's inputs and outputs against those of the plugin's body, which is well formed.
void check_signature(const Graph& graph, const Plugin& plugin, const Command& command);

/// The window size for convolution weights of this shape, which is all but their last two axes.
Shape window_size_of(Shape weights);

/// A window with strides and dilations of 1, and no padding.
Window dense_window(Shape size);

}  // namespace fg
