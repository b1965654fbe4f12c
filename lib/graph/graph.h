// The command graph: immutable, dense values of static shape, and the commands that compute them. In a graph
// with open sizes, those shapes are capacities; open_sizes.h explains that.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "graph/function.h"
#include "graph/raster.h"
#include "graph/size.h"
#include "graph/tensor.h"
#include "graph/type.h"

namespace fg {

enum class ValueId : int32_t {};

/// The index of an id in the list that it refers to.
template <typename Id>
constexpr size_t index_of(Id id) {
  return static_cast<size_t>(id);
}

/// Operands broadcast against each other by NumPy's rule.
struct Elementwise {
  Function function = Function::Cast;

  bool operator==(const Elementwise&) const = default;
};

/// NaN wins every comparison. The arg forms take one axis, which is not empty, and give the first such
/// position, as i64. Over nothing, the others give their identity.
enum class Reducer : uint8_t { Sum, Product, Max, Min, ArgMax, ArgMin };

/// The operand must be numeric. The reduced axes, listed in rising order, stay in the output with size 1.
struct Reduce {
  Reducer reducer = Reducer::Sum;
  std::vector<int64_t> axes;

  bool operator==(const Reduce&) const = default;
};

/// (data, indices), of one rank: `out[.., i, ..] = data[.., indices[.., i, ..], ..]` along `axis`. The other
/// axes broadcast. Indices are i32 or i64 and count from the end when negative; one out of range is an error.
struct Gather {
  int64_t axis = 0;

  bool operator==(const Gather&) const = default;
};

/// (data, indices, updates), of one rank: the data, after `out[.., indices[.., i, ..], ..] = updates[.., i,
/// ..]` for each `i` along `axis` in turn. On the other axes the updates have the data's sizes, and the
/// indices broadcast to them. Indices are as for a gather.
struct Scatter {
  int64_t axis = 0;
  /// Joins each update to what is there, rounding every time. It is not an arg form.
  std::optional<Reducer> reducer;

  bool operator==(const Scatter&) const = default;
};

/// Each element reduces those along `axis` up to and including its own. The operand must be numeric, and the
/// reducer not an arg form.
struct Scan {
  Reducer reducer = Reducer::Sum;
  int64_t axis = 0;
  /// Whether the totals run from the end of the axis to its start.
  bool reversed = false;
  /// Whether each total leaves out its own element.
  bool exclusive = false;

  bool operator==(const Scan&) const = default;
};

/// The positions, as i64, of the numbers that come first when those along `axis` are put in order. Equal ones
/// keep their order, and NaN is the largest.
struct Sort {
  int64_t axis = 0;
  /// The size of `axis` in the output, which is at most that in the input.
  int64_t count = 0;
  bool descending = false;

  bool operator==(const Sort&) const = default;
};

/// `[.., M, K] × [.., K, N]`, both of rank 2 or more. Batch axes broadcast, and a transposed operand has its
/// last two axes swapped.
struct Matmul {
  bool transpose_a = false;
  bool transpose_b = false;
  /// Takes bf16 × bf16 and gives f32, or u8 × i8 and gives i32, as if the operands were cast first. It
  /// also takes i32 × u32, whose elements are words of four signed and four unsigned bytes, and multiplies
  /// two words as the dot product of their bytes.
  bool widens = false;
  /// Lets the optimizer round the first operand to 8-bit codes, with a scale for each block of a row.
  bool may_quantize = false;
  /// Lets the product run as paired products, whose rounding errors differ from those of the direct sum.
  bool may_pair = false;

  bool operator==(const Matmul&) const = default;
};

/// How a window slides. Every list has one entry for each spatial axis, and no padding is negative.
struct Window {
  Shape size;
  Shape strides;
  Shape dilations;
  Shape pad_before;
  Shape pad_after;

  bool operator==(const Window&) const = default;
};

/// Channels last: `[N, spatial.., C] × [window.., C / groups, M]` gives `[N, spatial.., M]`.
/// Padding is zeros, which are multiplied like any other value.
struct Conv {
  Window window;
  int64_t groups = 1;
  /// As for a matmul, but not for words.
  bool widens = false;
  /// As for a matmul.
  bool may_pair = false;

  bool operator==(const Conv&) const = default;
};

/// The Sum or Max of each window of `[N, spatial.., C]`. Padding is the reducer's identity.
struct Pool {
  Reducer reducer = Reducer::Max;
  Window window;

  bool operator==(const Pool&) const = default;
};

/// Records why the producer of one of a plugin's inputs was not fused into the plugin.
struct Boundary {
  int32_t input = 0;
  std::string code;
  std::string detail;

  bool operator==(const Boundary&) const = default;
};

struct Graph;

/// One fused kernel. The body alone defines its meaning: the body's inputs and outputs are the command's, in
/// order. A body holds no plugins or control commands.
struct Plugin {
  /// Plugins whose bodies compute the same function have the same index.
  int32_t kernel = 0;
  std::shared_ptr<const Graph> body;
  /// A hint to the planner, which may hold any numbers or none.
  std::vector<int64_t> schedule;
  std::vector<Boundary> boundaries;

  bool operator==(const Plugin&) const = default;
};

// The next three are the control commands. The runtime carries them out, and they never join a kernel.

/// (condition, the first branch's inputs.., the second's..): the outputs of the first branch if the
/// condition, a bool of one element, is true, and else those of the second. The other branch does not run.
struct If {
  std::array<std::shared_ptr<const Graph>, 2> branches;

  bool operator==(const If&) const = default;
};

/// Runs its body up to `count` times. The count, the step's index and the number of steps are each an
/// `i64[]`.
///
///     command:  (count, carried.., captured..)  gives  (steps, carried.., stacked..)
///     body:     (index, carried.., captured..)  gives  (carried.., one row of each stacked..)
struct Loop {
  std::shared_ptr<const Graph> body;
  /// How many values each step hands to the next.
  int64_t carried = 0;
  /// The first axis of the stacked outputs. If there are any, the loop stops when they are full. The rows
  /// that it does not reach are padding.
  int64_t rows = 0;
  /// Whether the first carried value is a bool of one element, without which no further step starts.
  bool has_condition = false;

  bool operator==(const Loop&) const = default;
};

/// Gives a symbol the value of its `i64[]` operand, which is also its result. It always runs, and stops the
/// run if the value is outside the symbol's range. Only what comes after it may depend on the symbol.
struct Measure {
  int64_t symbol = 0;

  bool operator==(const Measure&) const = default;
};

using Op = std::variant<Elementwise, Raster, Reduce, Gather, Scatter, Scan, Sort, Matmul, Conv, Pool, Plugin,
                        If, Loop, Measure>;

/// The branches of an If or the body of a Loop, and otherwise nothing.
inline std::span<const std::shared_ptr<const Graph>> subgraphs_of(const Op& op) {
  if (const auto* choice = std::get_if<If>(&op)) return choice->branches;
  if (const auto* loop = std::get_if<Loop>(&op)) return {&loop->body, 1};
  return {};
}

struct Command {
  Op op;
  std::vector<ValueId> inputs;
  /// Only a plugin, an If or a Loop has more than one.
  std::vector<ValueId> outputs;
  /// The nodes of the source model that this command came from.
  std::vector<std::string> sources;

  ValueId output() const { return outputs.front(); }
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
  bool is_control() const { return as<If>() != nullptr || as<Loop>() != nullptr || as<Measure>() != nullptr; }
  bool is_product() const { return as<Matmul>() != nullptr || as<Conv>() != nullptr; }
  bool widens() const {
    return (as<Matmul>() != nullptr && as<Matmul>()->widens) || (as<Conv>() != nullptr && as<Conv>()->widens);
  }
};

/// A graph input, a constant, a size, or the output of one command.
struct Value {
  TensorType type;
  /// For people only: it may be empty or repeated.
  std::string name;
  std::optional<Tensor> constant;
  /// Makes the value depend on the graph's symbols alone. A single i64 is this number. A tensor of bool is
  /// true in that many first elements, and so is the mask of an open axis.
  std::optional<Size> size;
};

/// A graph input or output, under the name that callers know. Any value may be an output, more than once.
struct Port {
  std::string name;
  ValueId value{};
  /// The shape that callers see, if some axis is open. It is the corner of the value that starts at 0.
  std::vector<Size> sizes;
};

/// A number that is known only when the graph runs.
struct Symbol {
  enum class Kind : uint8_t {
    Input,     ///< The size of some axis of an input, from 1 to the capacity.
    Measured,  ///< A Measure command takes it from the data.
    Seed,      ///< The run's seed for random numbers, from 0 to the capacity.
  };

  std::string name;
  int64_t capacity = 1;
  /// A value that meets the graph's conditions, for tools that are given no sizes.
  int64_t example = 1;
  Kind kind = Kind::Input;
  int64_t least = 1;

  Interval range() const { return {least, capacity}; }
};

struct Graph {
  std::vector<Value> values;
  /// Each command comes after those that write its inputs.
  std::vector<Command> commands;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// Plugins' bodies and subgraphs have none of their own, and use those of the outermost graph.
  std::vector<Symbol> symbols;
  /// The graph takes only symbols for which none of these is negative. A subgraph's count only if it runs.
  std::vector<Size> conditions;

  const Value& operator[](ValueId id) const { return values[index_of(id)]; }
  const TensorType& type(ValueId id) const { return (*this)[id].type; }
  const Shape& shape(ValueId id) const { return type(id).shape; }

  ValueId add(Value value) {
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size() - 1);
  }
};

/// The ONNX model that a file was made from, which gives a graph for any sizes that the file's graphs lack.
struct EmbeddedSource {
  /// Has no inputs. Its first output is the bytes of the ONNX file, in which each large tensor is external
  /// data whose location is the position of another output.
  Graph tensors;
  /// The values at which the model is cut, if it is.
  std::vector<std::string> outputs;
  /// How the file's graphs were optimized, and so how further ones are.
  std::string precision;
  std::vector<std::string> disabled_passes;
};

/// What a source model says of itself. It has no bearing on results.
struct Metadata {
  using Entries = std::map<std::string, std::string>;

  /// The entries that its author added, such as a list of labels.
  Entries custom;
  /// The fields of its format that are not empty, such as "producer_name".
  Entries about;
};

/// What a file holds: a graph for each set of input shapes, or for each range of them. Constants that share
/// bytes are stored once.
struct Model {
  std::vector<Graph> graphs;
  std::optional<EmbeddedSource> source;
  Metadata metadata;
};

}  // namespace fg
