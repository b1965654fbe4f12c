// Demand analysis finds the elements that a kernel with open sizes has to compute. It works back from the
// live elements of the outputs, and what it does not reach may be left unwritten.
//
// Masks make the demand shrink. A select on the mask of an axis needs its operand only where the mask is
// true. If the select gives the identity of the accumulation that reads it, then the accumulation can stop
// there too.
#pragma once

#include <string>

#include "planner/lower/dataflow.h"

namespace fg::planner {

/// What the graph around a body needs of it. The default suits a graph with no open sizes.
struct Needs {
  std::vector<Symbol> symbols;
  /// For each output of the body.
  std::vector<Demand> outputs;
  /// Whether the body is a scatter whose result is in the memory of its data, which then needs no copy.
  bool is_in_place = false;
};

/// A key that is equal for equal needs within one graph.
std::string signature(const Needs& needs);

/// Sets the demand of each node, and the term counts of accumulations.
void find_demands(Dataflow& flow, const Needs& needs);

/// The demands on all values of a graph, whose commands may be plugins or not.
class GraphDemands {
 public:
  GraphDemands(const Graph& graph, const Target& target);

  const Demand& operator[](ValueId value) const { return demands_[index_of(value)]; }
  /// Whether no element of these values ever matters.
  bool are_unneeded(std::span<const ValueId> values) const;
  /// For a body that writes these values.
  Needs needs_of(std::span<const ValueId> outputs) const;

 private:
  std::vector<Symbol> symbols_;
  std::vector<Demand> demands_;
};

}  // namespace fg::planner
