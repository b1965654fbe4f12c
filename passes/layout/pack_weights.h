#pragma once

#include "graph/builder.h"
#include "kernel/target.h"

namespace fg::passes {

/// Stores the constant weights of each GEMM as panels of columns, in the order in which the GEMM reads them.
/// The command becomes a plugin that also holds the rasters that unpack the panels, so its meaning is
/// unchanged. The packing itself is a raster on constants, which `fold_constants` evaluates later.
Graph pack_weights(Graph graph, const kernel::Target& target);

/// Does the same for one command that has such weights. The plugin is the last command appended.
void append_packed(Builder& builder, Command command, const kernel::Target& target);

/// Weights as `[panel, batch, depth in words, column, element of the word]`. The last panel may differ in
/// width from the others, and is then a value of its own.
using Panels = std::vector<ValueId>;

/// The views that give the panels of `matrices`, with `word` elements of the depth side by side.
std::vector<View> panel_views(const View& matrices, int64_t word, runtime::GemmBlocking blocking);

/// Packs `weights`, which the view `matrices` reads as `[batch, depth, columns]`.
Panels pack(Builder& builder, ValueId weights, const View& matrices, const kernel::Target& target);

/// The inverse of `pack`. Returns `[batch, depth, columns]`, or `[depth, batch, columns]` if `depth_first`.
ValueId unpack(Builder& builder, const Panels& panels, bool depth_first);

}  // namespace fg::passes
