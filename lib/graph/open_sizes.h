// Graphs with open sizes. Their values keep static shapes, which are capacities: along an open axis only the
// first elements are live, and the rest are padding that may hold anything.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace fg {

/// A value for each symbol of a graph.
using SymbolValues = std::vector<int64_t>;

inline bool is_open(const Graph& graph) { return !graph.symbols.empty(); }

std::vector<Interval> symbol_ranges(const Graph& graph);
SymbolValues example_values(const Graph& graph);

/// Whether the size depends on a symbol that comes from the data.
bool is_measured(const Size& size, std::span<const Symbol> symbols);

/// The sizes of an input or an output, whether they are open or not.
std::vector<Size> sizes_of(const Graph& graph, const Port& port);
Shape shape_at(const Graph& graph, const Port& port, std::span<const int64_t> symbols);

/// Whether the values are within their ranges, and meet those of the graph's conditions that are known before
/// anything is measured.
bool accepts(const Graph& graph, std::span<const int64_t> symbols);

/// The symbols' values at the start of a run on inputs of these shapes, in the graph's order. Nothing if the
/// graph does not take them.
std::optional<SymbolValues> match_shapes(const Graph& graph, std::span<const Shape> shapes);
/// The same for tensors. An Error names the input that does not fit.
SymbolValues match_inputs(const Graph& graph, std::span<const Tensor> inputs, int64_t seed = 0);

/// What a value of that type holds when its size is that number.
Tensor constant_for_size(const TensorType& type, int64_t size);

/// The tensor in the corner of one of a larger shape. Every byte of the padding is `fill`.
Tensor padded(const Tensor& tensor, const Shape& shape, std::byte fill);
/// The corner of the tensor that has a smaller shape.
Tensor cropped(const Tensor& tensor, const Shape& shape);

}  // namespace fg
