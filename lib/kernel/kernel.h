// The kernel IR. A kernel is phases, with a barrier between them. A phase is a parallel loop over tiles,
// and a tile runs stages, which pass scratch to each other. Every stride is static, and every index affine.
// In a graph with open sizes, limits let loops stop before their static extents.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "graph/index/affine.h"
#include "runtime/gemm_shape.h"

namespace fg::kernel {

/// The index of an argument in `Kernel::arguments`.
enum class ArgumentId : int64_t {};
/// A byte offset into scratch, the memory in which the stages of one tile pass values to each other. Each
/// thread has its own.
enum class ScratchOffset : int64_t {};
/// A byte offset into shared memory, in which one phase passes values to later ones. All threads see it.
enum class SharedOffset : int64_t {};
/// Names a scratch buffer that the planner has yet to give an offset. A finished kernel has none.
enum class UnassignedScratch : int64_t {};

/// An array that stages read and write.
struct Buffer {
  using Location = std::variant<ArgumentId, ScratchOffset, SharedOffset, UnassignedScratch>;

  Location location;
  DType dtype = DType::F32;

  template <typename Kind>
  bool is() const {
    return std::holds_alternative<Kind>(location);
  }

  auto operator<=>(const Buffer&) const = default;
};

struct Address {
  Buffer buffer;
  /// The index counts elements from the start of the buffer.
  Affine index;

  auto operator<=>(const Address&) const = default;
};

/// The index of an expression in its nest's list.
enum class ExpressionId : int32_t {};

/// A bound axis takes the number of the Bind expression that gives it its value.
constexpr AxisId bound_id(ExpressionId bind) { return {AxisRole::Bound, static_cast<int32_t>(bind)}; }
/// Returns the Bind expressions of the bound axes that `index` uses.
std::vector<ExpressionId> binds_of(const Affine& index);

struct Literal {
  /// The low bytes hold the element's representation.
  uint64_t bits = 0;

  auto operator<=>(const Literal&) const = default;
};

/// Evaluates to the value of an index, as an i64.
struct Position {
  Affine index;

  auto operator<=>(const Position&) const = default;
};

/// Evaluates to a size that is known when the graph runs, as an i64.
struct OpenSize {
  Size size;

  bool operator==(const OpenSize&) const = default;
};

struct Load {
  Address address;

  auto operator<=>(const Load&) const = default;
};

/// Gives `axis` the value of the expression's operand, so that addresses can depend on data. A negative value
/// counts from the end. A value out of range raises fault number `fault`, and is replaced by 0.
struct Bind {
  Axis axis;
  int32_t fault = 0;

  auto operator<=>(const Bind&) const = default;
};

/// `a · b + c`, rounded once for floats.
struct MultiplyAdd {
  /// Whether the product is the dot product of the four signed bytes of an i32 and the four unsigned bytes of
  /// a u32.
  bool of_bytes = false;

  auto operator<=>(const MultiplyAdd&) const = default;
};

/// Its operand, combined over the axes of the nest's reduction.
struct Total {
  auto operator<=>(const Total&) const = default;
};

struct Expression {
  using Form = std::variant<Literal, Position, OpenSize, Load, Bind, Function, MultiplyAdd, Total>;

  Form form;
  DType dtype = DType::F32;
  /// The operands are earlier expressions. For a Load or a Position, they are the Binds of the bound axes
  /// that its index uses.
  std::vector<ExpressionId> operands;

  bool operator==(const Expression&) const = default;
};

struct Store {
  Address address;
  ExpressionId value{};
  /// The Binds of the bound axes that the address uses. Their values must be the same in every lane and in
  /// every unrolled step.
  std::vector<ExpressionId> binds;
};

/// Returns the index of a Load or a Position, and null for any other expression.
const Affine* index_used_by(const Expression& expression);

/// Returns the function that combines two partial results. The reducer must not be ArgMax or ArgMin.
Function combiner_of(Reducer reducer);
/// Returns the result of reducing no elements.
Literal identity_of(Reducer reducer, DType dtype);
Literal literal_of(const Tensor& scalar);

/// Says that only the iterations in which `index` is below `bound` matter. Each loop that the index uses
/// stops once it reaches the bound with all inner loops at 0. The index has no negative strides.
///
/// A loop may first finish a step of several iterations, such as a vector. A loop that is summed over may go
/// on only to the next multiple of `kTermStep`, since the terms after that have not been computed.
struct Limit {
  Affine index;
  Size bound;

  bool operator==(const Limit&) const = default;
};

using runtime::kTermStep;

/// The further axes, inside a nest's loops, over which its one Total runs. The nest may go on to compute with
/// the total while that is in registers.
struct Reduction {
  Reducer reducer = Reducer::Sum;
  /// Outermost first.
  std::vector<Axis> axes;
  /// Whether the lanes run along the last of these axes, and not along the last loop.
  bool across_lanes = false;
  /// Whether the total is combined with what its destination already holds. It must be the only value stored.
  bool resumes = false;
  /// Whether each term is a product of a matmul, which may be fused with its addition.
  bool sums_products = false;
};

/// A vectorized loop nest, which may be a reduction. Its iterations run in order, and each does its loads
/// before its stores. Iterations that differ only in the last loop, or in the unrolled loop, run together, so
/// none of them may depend on the stores of another.
struct Nest {
  /// The loops are listed outermost first. Vector lanes run along the last.
  std::vector<Axis> loops;
  /// The unroll factor of the second-to-last loop. Unrolled steps can share loads, or transpose a block in
  /// registers. In a reduction, each has accumulators of its own.
  int64_t unroll = 1;
  /// The number of vectors that one iteration processes. Using several lets long chains of dependent
  /// instructions overlap.
  int64_t vectors = 1;
  std::vector<Expression> expressions;
  std::vector<Store> stores;
  std::optional<Reduction> reduction;
  std::vector<Limit> limits;
};

/// Whether the nest takes dot products of bytes.
bool multiplies_bytes(const Nest& nest);
/// Whether the nest reduces the products of a matmul or a convolution.
bool is_product(const Nest& nest);
/// The Total of a nest that has a reduction.
const Expression& total_of(const Nest& nest);
/// For each expression, whether it is the nest's Total or is needed to compute it.
std::vector<bool> find_reduced(const Nest& nest);
/// The axis that a nest's lanes run along, unless it has no axes at all.
std::optional<Axis> lane_axis(const Nest& nest);
/// Returns a nest's loops followed by the axes of its reduction, outermost first.
std::vector<Axis> all_axes(const Nest& nest);

using runtime::GemmLoop;
using runtime::GemmShape;
using runtime::word_elements;

/// Calls a batch-reduce GEMM once for each iteration of `loops`. Each address gives the first element of a
/// matrix.
struct Gemm {
  std::vector<Axis> loops;
  GemmShape shape;
  Address a;
  Address b;
  Address c;
  std::vector<Limit> limits;
  /// If `shape` is open, the axes by which the limits know its loops, in the order of
  /// `GemmShape::live_loops`. An axis of extent 1 stands for a loop that has no limit.
  std::vector<Axis> matrix_axes;
};

using Stage = std::variant<Nest, Gemm>;

const std::vector<Limit>& limits_of(const Stage& stage);

/// Calls `visit(address, whether it is written)` for each access of a stage, a nest or a GEMM.
template <typename Accessor, typename Visit>
void for_each_address(Accessor& accessor, Visit&& visit) {
  using Kind = std::remove_const_t<Accessor>;
  if constexpr (std::is_same_v<Kind, Stage>) {
    std::visit([&](auto& stage) { for_each_address(stage, visit); }, accessor);
  } else if constexpr (std::is_same_v<Kind, Gemm>) {
    visit(accessor.a, false);
    visit(accessor.b, false);
    visit(accessor.c, true);
  } else {
    for (auto& expression : accessor.expressions) {
      if (auto* load = std::get_if<Load>(&expression.form)) visit(load->address, false);
    }
    for (auto& store : accessor.stores) visit(store.address, true);
  }
}

/// A loop as one access sees it: `extent` steps, each of which moves the address by `stride` elements.
struct StridedLoop {
  int64_t stride = 0;
  int64_t extent = 1;

  auto operator<=>(const StridedLoop&) const = default;
};

/// A GEMM's address gives only the first element of a matrix. This returns the loops that reach the other
/// elements, and nothing for a nest. `address` must be a reference into `stage`.
std::vector<StridedLoop> matrix_loops(const Stage& stage, const Address& address);

/// A set of tiles that run the same code, one for each point of `axes`. Smaller tiles at the end of an axis,
/// and tiles that touch a border, need other code and so form other regions.
struct Region {
  std::vector<Axis> axes;
  std::vector<Stage> stages;
  /// The tiles that pass these are live, and only they are numbered and run.
  std::vector<Limit> limits;

  int64_t tiles() const;
};

/// Holds when an argument, which is one boolean, has the given value.
struct Condition {
  ArgumentId argument{};
  bool value = true;

  bool operator==(const Condition&) const = default;
};

struct Phase {
  std::vector<Region> regions;
  /// If there is a condition, the phase runs only when it holds.
  std::optional<Condition> condition;

  /// Counts all tiles, whether they are live or not.
  int64_t tiles() const;
};

/// An input or an output of a kernel.
struct Argument {
  DType dtype = DType::F32;
  /// The number of elements from the first to the last, including any gaps that its strides leave.
  int64_t elements = 0;
  bool is_output = false;
};

struct Kernel {
  /// One word for people: "conv", "matmul", "attention", "reduce", "elementwise"...
  std::string kind;
  /// The inputs and then the outputs.
  std::vector<Argument> arguments;
  std::vector<Phase> phases;
  /// The distinct shapes of its GEMM stages, in the order of the table that its code is given.
  std::vector<GemmShape> gemms;
  /// Fault numbers start at 1. Entry `n - 1` gives the index, among the body's commands, of the gather or
  /// scatter that raises fault `n`.
  std::vector<size_t> faults;
  int64_t scratch_bytes = 0;
  int64_t shared_bytes = 0;
};

/// The kernel as text, for people and for tests.
std::string to_text(const Kernel& kernel);
std::string to_text(const Address& address);
std::string to_text(Axis axis);

}  // namespace fg::kernel
