#include "test_helpers/control_graphs.h"

#include "graph/builder.h"
#include "graph/subgraphs.h"
#include "test_helpers/files.h"

namespace fg::test {
namespace {

/// The second branch would fail, with an index out of range, if it ran for a large `i`.
constexpr std::string_view kBranches = R"(
  input c: bool, x: f32[3], i: i64[1]
  y, same = if(c, x, x, i) {
    input a: f32[3]
    output neg(a), a
  } else {
    input a: f32[3], at: i64[1]
    output broadcast(gather(a, at), [3]), f32[3]{9}
  } from "choice"
  output add(y, 1), same)";

/// The carried values change places, so a step must not write one before it has read the other.
constexpr std::string_view kFibonacci = R"(
  input n: i64
  steps, a, b = loop(n, i64{0}, i64{1}, carried=2) {
    input i: i64, p: i64, q: i64
    output q, add(p, q)
  } from "fibonacci"
  output steps, a, b)";

constexpr std::string_view kDoubling = R"(
  input x: f32[2], limit: f32
  steps, going, last = loop(i64{100}, true, x, limit, carried=2, has_condition=true) {
    input i: i64, on: bool, v: f32[2], top: f32
    twice = mul(v, 2)
    output less(reshape(reduce_max(twice, [0]), []), top), twice
  }
  output steps, last)";

/// Row `i` is `x` plus the odd numbers below `i`, and the rows are full before the count is reached.
constexpr std::string_view kNested = R"(
  input x: f32[2]
  steps, rows = loop(i64{9}, x, rows=5) {
    input i: i64, start: f32[2]
    inner, total = loop(i, start, carried=1) {
      input j: i64, sum: f32[2]
      next = if(equal(rem(j, 2), 1), sum, j, sum) {
        input s: f32[2], k: i64
        output add(s, cast(k, f32))
      } else {
        input s: f32[2]
        output s
      }
      output next
    }
    output total
  }
  output steps, rows)";

ControlCase make_case(std::string_view text, const std::vector<std::string>& inputs,
                      const std::vector<std::string>& outputs) {
  ControlCase result{parse_text(text)};
  for (const std::string& input : inputs) result.inputs.push_back(tensor(input));
  for (const std::string& output : outputs) result.outputs.push_back(tensor(output));
  return result;
}

}  // namespace

std::vector<ControlCase> control_cases() {
  return {
      make_case(kBranches, {"true", "f32[3]{1,2,4}", "i64[1]{99}"}, {"f32[3]{0,-1,-3}", "f32[3]{1,2,4}"}),
      make_case(kBranches, {"false", "f32[3]{1,2,4}", "i64[1]{2}"}, {"f32[3]{5}", "f32[3]{9}"}),
      make_case(kFibonacci, {"i64{10}"}, {"i64{10}", "i64{55}", "i64{89}"}),
      make_case(kFibonacci, {"i64{7}"}, {"i64{7}", "i64{13}", "i64{21}"}),
      make_case(kFibonacci, {"i64{-1}"}, {"i64{0}", "i64{0}", "i64{1}"}),
      make_case(kDoubling, {"f32[2]{1,3}", "f32{20}"}, {"i64{3}", "f32[2]{8,24}"}),
      make_case(kNested, {"f32[2]{0,10}"}, {"i64{5}", "f32[5,2]{0,10, 0,10, 1,11, 1,11, 4,14}"}),
      make_case(kMeasuredPrefix, {"i64{3}", "f32[4]{1,2,4,nan}"}, {"f32[1]{7}"}),
      make_case(kMeasuredPrefix, {"i64{0}", "f32[4]{nan}"}, {"f32[1]{0}"}),
  };
}

Graph nested_in_control(const Graph& graph, uint64_t seed) {
  Graph outer;
  Builder builder(outer);
  std::vector<ValueId> inputs;
  for (const Port& port : graph.inputs) inputs.push_back(builder.input(port.name, graph.type(port.value)));

  Command command;
  Graph inner = graph;
  if (seed % 2 == 0) {
    inner.inputs.insert(inner.inputs.begin(), {.value = inner.add({{DType::I64, {}}})});
    command = {Loop{.body = std::make_shared<const Graph>(inner), .rows = 2},
               {builder.scalar(DType::I64, 2)}};
  } else {
    const auto shared = std::make_shared<const Graph>(inner);
    command = {If{{shared, shared}}, {builder.scalar(DType::Bool, seed % 4 == 1 ? 1 : 0)}};
  }
  for (size_t count = subgraphs_of(command.op).size(); count > 0; --count)
    command.inputs.insert(command.inputs.end(), inputs.begin(), inputs.end());
  for (const TensorType& type : infer_control_types(outer, command.op, command.inputs)) {
    command.outputs.push_back(outer.add({type}));
    builder.output("y" + std::to_string(outer.outputs.size()), command.outputs.back());
  }
  outer.commands.push_back(std::move(command));
  return outer;
}

}  // namespace fg::test
