// Running totals, and the largest elements.
#include "import/onnx/operators.h"
#include "import/running_total.h"

namespace fg::importer::onnx {
namespace {

template <Reducer reducer>
Outputs lower_cumulative(Node& node) {
  return {running_total(reducer, node.input(0), node.known_integer(1),
                        {.is_exclusive = node.flag("exclusive"), .is_reversed = node.flag("reverse")})};
}

Outputs lower_top_k(Node& node) {
  const Term x = node.input(0);
  const int64_t axis = node.axis(-1, x.rank());
  const Size count = node.opset() < 10 ? node.required<int64_t>("k") : node.known_size(1, x.length(axis));
  // Where any order is allowed, the sorted one is too.
  node.is_nonzero("sorted");
  const Term positions = sort(x, axis, count, node.flag("largest", true));
  return {gather(x, positions, axis), positions};
}

constexpr Operator kOperators[] = {
    {"CumProd", 26, lower_cumulative<Reducer::Product>, "Static: `axis`."},
    {"CumSum", 11, lower_cumulative<Reducer::Sum>, "Static: `axis`."},
    {"TopK", 1, lower_top_k, "NaN is the largest."},
};

}  // namespace

std::span<const Operator> ordering_operators() { return kOperators; }

}  // namespace fg::importer::onnx
