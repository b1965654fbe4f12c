#include "graph/names.h"

#include <algorithm>
#include <array>

#include "support/overloaded.h"
#include "support/quote.h"

namespace fg {
namespace {

constexpr std::array<std::string_view, 6> kReducers = {"sum", "product", "max", "min", "argmax", "argmin"};
static_assert(kReducers.size() == index_of(Reducer::ArgMin) + 1);

}  // namespace

std::string_view name_of(Reducer reducer) { return kReducers.at(index_of(reducer)); }

std::optional<Reducer> parse_reducer(std::string_view name) {
  const auto* found = std::ranges::find(kReducers, name);
  if (found == kReducers.end()) return std::nullopt;
  return static_cast<Reducer>(found - kReducers.begin());
}

std::string op_name(const Op& op) {
  return std::visit(
      Overloaded{
          [](const Elementwise& elementwise) { return std::string(info(elementwise.function).name); },
          [](const Raster&) { return std::string("raster"); },
          [](const Reduce& reduce) { return "reduce_" + std::string(name_of(reduce.reducer)); },
          [](const Gather&) { return std::string("gather"); },
          [](const Scatter& scatter) {
            return scatter.reducer ? "scatter_" + std::string(name_of(*scatter.reducer)) : "scatter";
          },
          [](const Scan& scan) { return "scan_" + std::string(name_of(scan.reducer)); },
          [](const Sort&) { return std::string("sort"); },
          [](const Matmul&) { return std::string("matmul"); },
          [](const Conv&) { return std::string("conv"); },
          [](const Pool& pool) { return "pool_" + std::string(name_of(pool.reducer)); },
          [](const Plugin&) { return std::string("plugin"); },
          [](const If&) { return std::string("if"); },
          [](const Loop&) { return std::string("loop"); },
          [](const Measure&) { return std::string("measure"); },
      },
      op);
}

std::string describe(const Command& command) {
  if (command.sources.empty()) return op_name(command.op);
  return op_name(command.op) + " from " + quote(command.sources.front());
}

}  // namespace fg
