#include "graph/open_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/limits.h"
#include "support/copy_corner.h"
#include "support/error.h"
#include "support/quote.h"

namespace fg {

Tensor constant_for_size(const TensorType& type, int64_t size) {
  if (type.dtype != DType::Bool) return Tensor::from_integers(type, {&size, 1});
  Tensor flags(type);
  const std::span<uint8_t> bytes = flags.writable<uint8_t>();
  for (int64_t index = 0; index < std::ssize(bytes); ++index) bytes[index] = index < size ? 1 : 0;
  return flags;
}

std::vector<Interval> symbol_ranges(const Graph& graph) {
  std::vector<Interval> ranges;
  for (const Symbol& symbol : graph.symbols) ranges.push_back(symbol.range());
  return ranges;
}

SymbolValues example_values(const Graph& graph) {
  SymbolValues values;
  for (const Symbol& symbol : graph.symbols) values.push_back(symbol.example);
  return values;
}

bool is_measured(const Size& size, std::span<const Symbol> symbols) {
  return std::ranges::any_of(size.symbols(),
                             [&](size_t symbol) { return symbols[symbol].kind == Symbol::Kind::Measured; });
}

std::vector<Size> sizes_of(const Graph& graph, const Port& port) {
  const Shape& shape = graph.shape(port.value);
  return port.sizes.empty() ? std::vector<Size>(shape.begin(), shape.end()) : port.sizes;
}

Shape shape_at(const Graph& graph, const Port& port, std::span<const int64_t> symbols) {
  Shape shape = graph.shape(port.value);
  for (size_t axis = 0; axis < port.sizes.size(); ++axis)
    shape[axis] = std::max<int64_t>(port.sizes[axis].evaluate(symbols), 0);
  return shape;
}

bool accepts(const Graph& graph, std::span<const int64_t> symbols) {
  const auto fits = [](int64_t value, const Symbol& symbol) {
    return value >= symbol.least && value <= symbol.capacity;
  };
  const auto may_hold = [&](const Size& condition) {
    return condition.evaluate(symbols) >= 0 || is_measured(condition, graph.symbols);
  };
  return std::ranges::equal(symbols, graph.symbols, fits) && std::ranges::all_of(graph.conditions, may_hold);
}

std::optional<SymbolValues> match_shapes(const Graph& graph, std::span<const Shape> shapes) {
  if (shapes.size() != graph.inputs.size()) return std::nullopt;
  SymbolValues symbols(graph.symbols.size());
  std::ranges::transform(graph.symbols, symbols.begin(), &Symbol::least);
  for (size_t input = 0; input < shapes.size(); ++input) {
    const std::vector<Size>& sizes = graph.inputs[input].sizes;
    for (size_t axis = 0; axis < std::min(sizes.size(), shapes[input].size()); ++axis) {
      if (const std::optional<size_t> symbol = sizes[axis].as_symbol())
        symbols[*symbol] = shapes[input][axis];
    }
  }
  const auto fits = [&](const Port& port, const Shape& shape) {
    if (port.sizes.empty()) return graph.shape(port.value) == shape;
    return std::ranges::equal(port.sizes, shape, {},
                              [&](const Size& size) { return std::max<int64_t>(size.evaluate(symbols), 0); });
  };
  if (!accepts(graph, symbols) || !std::ranges::equal(graph.inputs, shapes, fits)) return std::nullopt;
  return symbols;
}

SymbolValues match_inputs(const Graph& graph, std::span<const Tensor> inputs, int64_t seed) {
  if (inputs.size() != graph.inputs.size())
    fail("the graph's inputs number {}, but {} are given", graph.inputs.size(), inputs.size());
  std::vector<Shape> shapes;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = graph.inputs[index];
    const TensorType& type = graph.type(port.value);
    const TensorType& given = inputs[index].type();
    if (port.sizes.empty() ? given != type : given.dtype != type.dtype)
      fail("input {} takes {}, but is given {}", quote(port.name), to_string(type), to_string(given));
    shapes.push_back(given.shape);
  }
  if (std::optional<SymbolValues> symbols = match_shapes(graph, shapes)) {
    for (size_t index = 0; index < symbols->size(); ++index) {
      const Symbol& symbol = graph.symbols[index];
      if (symbol.kind == Symbol::Kind::Seed) (*symbols)[index] = std::min(seed & kMaxSeed, symbol.capacity);
    }
    return *std::move(symbols);
  }
  std::vector<std::string> given;
  for (size_t index = 0; index < inputs.size(); ++index)
    given.push_back(quote(graph.inputs[index].name) + " " + to_string(shapes[index]));
  fail("the graph is not made for the shapes {}", fmt::join(given, ", "));
}

Tensor padded(const Tensor& tensor, const Shape& shape, std::byte fill) {
  const auto& [dtype, corner] = tensor.type();
  if (shape == corner) return tensor;
  Tensor result({dtype, shape});
  std::ranges::fill(result.writable(), fill);
  fg_copy_corner(shape.size(), corner.data(), size_of(dtype), tensor.bytes().data(), corner.data(),
                 result.writable().data(), shape.data());
  return result;
}

Tensor cropped(const Tensor& tensor, const Shape& shape) {
  const auto& [dtype, whole] = tensor.type();
  if (shape == whole) return tensor;
  Tensor result({dtype, shape});
  fg_copy_corner(shape.size(), shape.data(), size_of(dtype), tensor.bytes().data(), whole.data(),
                 result.writable().data(), shape.data());
  return result;
}

}  // namespace fg
