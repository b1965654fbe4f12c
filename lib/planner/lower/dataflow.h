// The dataflow is the planner's form of a body. Each node says how to compute any one of its elements from
// elements of its operands. Matmuls, convolutions, pools and reductions all become one kind of node, the
// Accumulation. An element's number is its row-major position in its node.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "graph/index/box_tree.h"
#include "planner/kernel_ir.h"
#include "planner/lower/prefixes.h"

namespace fg::planner {

enum class NodeId : int32_t {};

/// How a node reads an operand.
struct Edge {
  NodeId node{};
  /// Maps the number of the reader's element to the number of the operand's.
  View view;
  /// The operand's strides along the axes that an Accumulation reduces, or along the axis that a Lookup
  /// indexes.
  Strides inner;
};

/// An input of the kernel.
struct Argument {};

/// The value of each element is its number.
struct Iota {};

/// Passes on its one operand, rearranged by the edge's view.
struct Copy {};

/// A raster of several boxes, such as a concat or a pad. The boxes do the rearranging, so its edges have
/// dense views.
struct Patchwork {
  explicit Patchwork(Raster boxes)
      : raster(std::make_shared<Raster>(std::move(boxes))), tree(std::make_shared<BoxTree>(*raster)) {}

  std::shared_ptr<const Raster> raster;
  std::shared_ptr<const BoxTree> tree;
};

/// Reduces its one operand, or the product of its two operands, over `extents`. The operands may have
/// narrower types than the result.
struct Accumulation {
  enum class Method : uint8_t {
    Unrolled,   ///< Straight-line code, in the stage of each reader.
    InnerLoop,  ///< A loop in the stage of its only reader, which takes the result from registers.
    Loop,       ///< A stage of its own.
    Gemm,
  };

  Reducer reducer = Reducer::Sum;
  Shape extents;
  Method method = Method::Loop;
  /// For some axes of `extents`, the number of first steps after which every term is the reducer's identity.
  /// The stage must stop there, since the later terms are not computed.
  std::map<size_t, Size> term_counts;
  /// Whether the operands are words, which are multiplied as by a MultiplyAdd of bytes.
  bool of_bytes = false;
  /// Whether a GEMM may use paired products.
  bool may_pair = false;
};

/// Reads its first operand at the position that its second gives.
struct Lookup {
  int64_t extent = 0;
  int32_t fault = 0;
};

enum class Placement : uint8_t {
  Inline,  ///< Computed in registers by each stage that needs it.
  Tile,    ///< Each tile computes the part that it needs, into scratch.
  Shared,  ///< Computed whole, by an earlier phase.
};

struct Node {
  /// An OpenSize of type bool is a mask, as in the graph.
  using Form =
      std::variant<Argument, Literal, OpenSize, Iota, Copy, Patchwork, Function, Accumulation, Lookup>;

  Form form;
  TensorType type;
  std::vector<Edge> operands;
  Placement placement = Placement::Inline;
  /// These say where the whole node is stored. Only arguments, outputs and shared nodes have them.
  Buffer buffer;
  View layout;
  /// The elements that must be computed.
  Demand demand;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&form);
  }
  bool is(Function function) const { return as<Function>() != nullptr && *as<Function>() == function; }
  /// Whether it only passes on elements of its operands.
  bool is_view() const { return as<Copy>() != nullptr || as<Patchwork>() != nullptr; }
  /// Whether it needs a stage of its own.
  bool is_staged_accumulation() const {
    return as<Accumulation>() != nullptr && as<Accumulation>()->method >= Accumulation::Method::Loop;
  }
};

struct Dataflow {
  /// Operands come before their readers.
  std::vector<Node> nodes;
  /// A Copy for each output that is not empty.
  std::vector<NodeId> outputs;
  /// These two become the kernel's fields of the same names.
  std::vector<kernel::Argument> arguments;
  std::vector<size_t> faults;
  /// The values that each symbol may take, if sizes are open.
  std::vector<Interval> ranges;

  const Node& operator[](NodeId id) const { return nodes[index_of(id)]; }
  Node& operator[](NodeId id) { return nodes[index_of(id)]; }
};

/// Lowers a body, whose constants must have at most one element. `layouts` says how each argument is stored,
/// or is empty if all are dense. Nodes start inline unless their command needs them stored, as a long sum or
/// a padded image does. `choose_placements` decides the rest.
Dataflow lower(const Graph& body, std::span<const View> layouts, const Target& target);

}  // namespace fg::planner
