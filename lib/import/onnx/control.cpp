// Operators that run a graph of their own. Each becomes a control command where it can. It cannot if a rank
// or a sequence differs between branches or steps, or if a node needs at compile time what a step computes. A
// graph is then made for just the branch that is taken, and a loop is unrolled.
#include <algorithm>
#include <limits>

#include "import/control_flow.h"
#include "import/onnx/operators.h"
#include "import/open/axes.h"
#include "support/log.h"
#include "support/quote.h"

namespace fg::importer::onnx {
namespace {

Terms as_tensors(const Outputs& values) {
  Terms terms;
  for (const AnyValue& value : values) terms.push_back(as_tensor(value, "each value"));
  return terms;
}

Terms try_body(Node& node, std::string_view name, const Terms& inputs) {
  return as_tensors(node.lower_body(name, {inputs.begin(), inputs.end()}, Refusing::Thrown));
}

Term as_condition(Term x) {
  if (x.dtype() != DType::Bool) fail("the condition must be a bool, not {}", name_of(x.dtype()));
  return as_scalar(x, "the condition");
}

Outputs lower_if(Node& node) {
  constexpr std::array kBranches{"then_branch", "else_branch"};
  for (const char* name : kBranches) node.ignore(name);
  const Term condition = as_condition(node.input(0));
  const Evaluator::Origins origins = node.sizes().evaluator().origins(condition.id);
  bool is_first_possible = false;
  const auto first = [&] {
    Terms results = try_body(node, kBranches[0], {});
    is_first_possible = true;
    return results;
  };
  try {
    if (origins.data || origins.measured) {
      const Terms results =
          branch(node.sizes(), condition, {first, [&] { return try_body(node, kBranches[1], {}); }});
      return {results.begin(), results.end()};
    }
  } catch (const Error& error) {
    log::debug("each branch of {} gets a graph of its own, since {}", quote(node.builder().sources().front()),
               error.what());
  }
  const Size holds = origins.data ? node.sizes().measure(condition.id, {.kind = Guess::Kind::Number,
                                                                        .example = is_first_possible ? 1 : 0})
                                  : node.size_of(condition, "the condition");
  return node.lower_body(kBranches[holds != 0 ? 0 : 1], {});
}

/// Tries `as_loop`, and then `unrolled`.
Outputs loop_or_unroll(Node& node, const std::function<Terms()>& as_loop,
                       const std::function<Outputs()>& unrolled) {
  std::string obstacle = "a node needs to know a size that changes from step to step";
  const size_t outer_symbols = node.builder().graph().symbols.size();
  try {
    const Terms results = as_loop();
    return {results.begin(), results.end()};
  } catch (const Error& error) {
    obstacle = error.what();
  } catch (const Retrace& retrace) {
    const auto* pin = std::get_if<Retrace::Pin>(&retrace.lesson);
    const auto is_outer = [&](const std::string& name) {
      return std::ranges::count(std::span(node.builder().graph().symbols).first(outer_symbols), name,
                                &Symbol::name) > 0;
    };
    if (pin == nullptr || std::ranges::all_of(pin->names, is_outer)) throw;
  }
  log::debug("{} is unrolled, since {}", quote(node.builder().sources().front()), obstacle);
  try {
    return unrolled();
  } catch (const Error& error) {
    fail("{}; it has to be unrolled, since {}", error.what(), obstacle);
  }
}

/// Unrolls a body whose first outputs are carried to its next step, and whose others are collected.
class Unrolling {
 public:
  Unrolling(Node& node, Outputs carried) : node_(&node), carried_(std::move(carried)) {
    const size_t outputs = node.required<std::shared_ptr<const Body>>("body")->outputs.size();
    if (outputs < carried_.size())
      fail("the body must give at least the {} values that it carries", carried_.size());
    collected_.resize(outputs - carried_.size());
  }

  const Outputs& carried() const { return carried_; }
  const std::vector<Sequence>& collected() const { return collected_; }

  /// The body's inputs are `before`, the carried values, and then `after`.
  void step(Outputs before, const Outputs& after) {
    check_unrolling(++steps_);
    before.insert(before.end(), carried_.begin(), carried_.end());
    before.insert(before.end(), after.begin(), after.end());
    const Outputs outputs = node_->lower_body("body", before);
    std::copy_n(outputs.begin(), carried_.size(), carried_.begin());
    for (size_t place = 0; place < collected_.size(); ++place)
      collected_[place].push_back(as_tensor(outputs[carried_.size() + place], "a scan output"));
  }

  /// Each collected output, with its steps along axis 0. With no steps, the shapes come from a trial step on
  /// these inputs.
  std::vector<Term> stacked(const Outputs& before, const Outputs& after) const {
    Unrolling all = *this;
    if (steps_ == 0 && !collected_.empty()) all.step(before, after);
    std::vector<Term> outputs(collected_.size());
    std::ranges::transform(all.collected_, outputs.begin(),
                           [&](const Sequence& steps) { return slice(stack(steps, 0), 0, 0, steps_); });
    return outputs;
  }

 private:
  Node* node_;
  Outputs carried_;
  std::vector<Sequence> collected_;
  int64_t steps_ = 0;
};

Outputs unroll_loop(Node& node, const Outputs& carried) {
  Tracer& tracer = node.builder();
  const int64_t count = node.optional_input(0) ? node.known_integer(0) : std::numeric_limits<int64_t>::max();
  Unrolling loop(node, carried);
  const auto goes_on = [&] {
    const Term flag = as_scalar(as_tensor(loop.carried().front(), "the condition"), "the condition");
    return node.known_value(flag, "the condition").to_integers().front() != 0;
  };
  for (int64_t trip = 0; trip < count && goes_on(); ++trip) loop.step({number(tracer, trip)}, {});
  Outputs outputs(loop.carried().begin() + 1, loop.carried().end());
  std::ranges::copy(loop.stacked({number(tracer, 0)}, {}), std::back_inserter(outputs));
  return outputs;
}

Terms trace_loop(Node& node, const Outputs& carried) {
  LoopForm form{.count = Size(INT64_MAX), .carried = as_tensors(carried), .has_condition = true};
  if (const std::optional<Term> count = node.optional_input(0)) {
    form.count = cast(as_scalar(node.list_of_integers(0), "the trip count"), DType::I64);
    if (!node.is_data(*count)) form.count = node.size_of(*count, "the trip count");
  }
  Terms results = loop(node.sizes(), form, [&](Term index, Terms inputs) {
    inputs.insert(inputs.begin(), index);
    Terms outputs = try_body(node, "body", inputs);
    if (!outputs.empty()) outputs.front() = as_condition(outputs.front());
    return outputs;
  });
  results.erase(results.begin());
  return results;
}

/// The condition is carried like the other values, as the first of them.
Outputs lower_loop(Node& node) {
  const std::optional<Term> condition = node.optional_input(1);
  if (!node.optional_input(0) && !condition)
    fail("it has neither a trip count nor a condition, so it never ends");
  Outputs carried = node.values_from(2);
  carried.insert(carried.begin(),
                 as_condition(condition.value_or(constant(node.builder(), Tensor::scalar(DType::Bool, 1)))));
  return loop_or_unroll(
      node, [&] { return trace_loop(node, carried); }, [&] { return unroll_loop(node, carried); });
}

/// The axis of each scanned tensor, and whether it is scanned from its end.
struct ScanAxes {
  ScanAxes(Node& node, std::string_view side, int64_t count)
      : axes(node.list(fmt::format("scan_{}_axes", side), Shape(count, 0))),
        directions(node.list(fmt::format("scan_{}_directions", side), Shape(count, 0))) {
    expect_length(axes.size(), count, fmt::format("scan_{}_axes", side));
    expect_length(directions.size(), count, fmt::format("scan_{}_directions", side));
    if (std::ranges::any_of(directions, [](int64_t direction) { return direction != 0 && direction != 1; }))
      fail("each direction must be 0 or 1");
  }

  /// Reverses axis 0, if the tensor at that place is scanned from its end.
  Term oriented(Term x, size_t place) const { return directions[place] == 1 ? flip(x, {0}) : x; }

  Axes axes;
  Shape directions;
};

Outputs unroll_scan(Node& node, const Terms& states, const Terms& series) {
  const int64_t count = series.front().size(0);
  const auto entries = [&](int64_t step) {
    Outputs all;
    for (const Term x : series)
      all.emplace_back(count == 0 ? row(x, number(node.builder(), 0))
                                  : reshape(slice(x, 0, step, 1), lengths(x, 1, x.rank())));
    return all;
  };
  Unrolling scan(node, {states.begin(), states.end()});
  for (int64_t step = 0; step < count; ++step) scan.step({}, entries(step));
  Outputs outputs = scan.carried();
  std::ranges::copy(scan.stacked({}, entries(0)), std::back_inserter(outputs));
  return outputs;
}

Outputs lower_scan(Node& node) {
  const Terms inputs = node.inputs();
  const auto scanned = node.required<int64_t>("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) fail("num_scan_inputs is {}", scanned);
  const ScanAxes input_axes(node, "input", scanned);
  const Terms states(inputs.begin(), inputs.end() - scanned);
  Terms series(inputs.end() - scanned, inputs.end());
  for (size_t place = 0; place < series.size(); ++place) {
    series[place] =
        compacted(input_axes.oriented(move_axis(series[place], input_axes.axes[place], 0), place), 0);
    if (!node.builder().is_made_equal(series[place].length(0), series.front().length(0)))
      fail("the scanned inputs differ in length");
  }
  const auto step = [&](Term index, Terms operands) {
    for (const Term x : series) operands.push_back(row(x, index));
    return try_body(node, "body", operands);
  };
  Outputs outputs = loop_or_unroll(
      node, [&] { return loop(node.sizes(), {series.front().length(0), states}, step); },
      [&] { return unroll_scan(node, states, series); });
  const std::span stacked = std::span(outputs).subspan(states.size());
  const ScanAxes output_axes(node, "output", std::ssize(stacked));
  for (size_t place = 0; place < stacked.size(); ++place)
    stacked[place] =
        move_axis(output_axes.oriented(std::get<Term>(stacked[place]), place), 0, output_axes.axes[place]);
  return outputs;
}

/// An input that is a tensor goes whole to every step.
Outputs lower_sequence_map(Node& node) {
  const size_t count = node.sequence(0).size();
  const Outputs inputs = node.values_from(0);
  for (const AnyValue& input : inputs) {
    const auto* sequence = std::get_if<Sequence>(&input);
    if (sequence != nullptr && sequence->size() != count) fail("the sequences differ in length");
  }
  Unrolling map(node, {});
  for (size_t step = 0; step < count; ++step) {
    Outputs entries = inputs;
    for (AnyValue& entry : entries) {
      if (const auto* sequence = std::get_if<Sequence>(&entry)) entry = Term((*sequence)[step]);
    }
    map.step(entries, {});
  }
  return {map.collected().begin(), map.collected().end()};
}

constexpr Operator kOperators[] = {
    {"If", 1, lower_if},
    {"Loop", 1, lower_loop,
     "One that carries a sequence is unrolled, and its count and conditions are then static."},
    {"Scan", 9, lower_scan},
    {"SequenceMap", 17, lower_sequence_map},
};

}  // namespace

std::span<const Operator> control_operators() { return kOperators; }

}  // namespace fg::importer::onnx
