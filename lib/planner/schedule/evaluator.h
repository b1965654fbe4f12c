#pragma once

#include <utility>
#include <vector>

#include "graph/index/affine.h"
#include "planner/kernel_ir.h"
#include "planner/lower/dataflow.h"

namespace fg::planner {

/// Builds the expressions of one stage, which compute elements of nodes at affine positions. Inline nodes are
/// expanded, and stored nodes are loaded. Once `needed()` holds a refinement, the results are meaningless.
///
/// Scratch is not laid out yet. An address in it names its node as an UnassignedScratch, and its index is the
/// element's number.
class Evaluator {
 public:
  /// The axes of an inner loop are numbered from `first_free_loop`.
  explicit Evaluator(const Dataflow& flow, int32_t first_free_loop = 0)
      : flow_(&flow), first_free_loop_(first_free_loop), known_(flow.nodes.size()) {}

  const std::optional<Refinement>& needed() const { return solver_.needed(); }
  std::vector<Expression>& expressions() { return expressions_; }
  /// One for each Total among the expressions.
  const std::vector<Reduction>& reductions() const { return reductions_; }

  /// Computes an element from the node's operands, even if the node is stored.
  ExpressionId compute(NodeId id, const Affine& element);
  /// Reads the operand that `element` needs through `edge`. For an Accumulation or a Lookup, `point` gives
  /// the position along the inner axes.
  ExpressionId follow(const Edge& edge, const Affine& element, std::span<const Affine> point = {});
  /// Reduces the terms of an accumulation over the loops of `point`.
  ExpressionId total(const Node& node, const Affine& element, std::span<const Affine> point);
  /// Returns the address of an element of a stored node, an argument or an output.
  Address address(NodeId id, const Affine& element);
  /// The limits under which `element` is demanded of one of the nodes, which have the same size.
  std::vector<Limit> limits(std::span<const NodeId> nodes, const Affine& element);

 private:
  ExpressionId read(NodeId id, const Affine& element);
  /// Reads an operand of an accumulation, and converts it to the accumulation's type.
  ExpressionId factor(const Node& accumulation, const Edge& edge, const Affine& element,
                      std::span<const Affine> point);
  ExpressionId term(const Node& accumulation, const Affine& element, std::span<const Affine> point);
  ExpressionId inner_loop(const Node& node, const Affine& element);
  ExpressionId unroll(const Node& node, const Accumulation& accumulation, const Affine& element);
  ExpressionId open_size(const Node& node, const Size& size, const Affine& element);
  ExpressionId look_up(const Node& node, const Lookup& lookup, const Affine& element);
  ExpressionId add(Expression::Form form, DType dtype, std::vector<ExpressionId> operands = {});

  const Dataflow* flow_;
  int32_t first_free_loop_;
  IndexSolver solver_;
  std::vector<Reduction> reductions_;
  std::vector<Expression> expressions_;
  std::vector<std::vector<std::pair<Affine, ExpressionId>>> known_;
};

}  // namespace fg::planner
