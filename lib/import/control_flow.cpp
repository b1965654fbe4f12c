#include "import/control_flow.h"

#include <algorithm>

#include "import/open/axes.h"
#include "import/open/subgraph.h"
#include "support/error.h"

namespace fg::importer {
namespace {

/// The form in which a term enters or leaves a subgraph: each axis is one run of live elements.
Term passable(Term x) {
  x = held_in_f32(x);
  for (int64_t axis = 0; axis < x.rank(); ++axis) x = compacted(x, axis);
  return x;
}

Terms passable(Terms terms) {
  for (Term& term : terms) term = passable(term);
  return terms;
}

/// A port for `x`, which is cut or padded to these capacities. Its sizes are `x`'s own.
Port port_for(Term x, const Shape& capacities) {
  Tracer& tracer = *x.builder;
  Port port{tracer.graph()[x.id].name, resized(tracer, x.id, capacities)};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Size size = x.length(axis);
    port.sizes.push_back(tracer.capacity(size) > capacities[axis] ? min(size, capacities[axis]) : size);
  }
  // The sizes of an empty term say that its padding need not be written.
  const bool is_only_padding = std::ranges::count(port.sizes, Size(0)) > 0 && element_count(capacities) > 0;
  if (!is_only_padding &&
      std::ranges::all_of(port.sizes, [](const Size& size) { return size.as_constant().has_value(); }))
    port.sizes.clear();
  return port;
}

/// A new term, like `like`, for a value that has at least the capacities of these sizes.
Term term_of(Term like, ValueId value, const Sizes& sizes) {
  return with_layout(like, value, layout_of(sizes));
}

void expect_alike(Term a, Term b, std::string_view what) {
  if (a.dtype() != b.dtype() || a.rank() != b.rank())
    fail("{} {} of rank {} and {} of rank {}", what, name_of(a.dtype()), a.rank(), name_of(b.dtype()),
         b.rank());
}

Terms join_branches(Term condition, const std::array<Subgraph, 2>& subgraphs,
                    const std::array<Terms, 2>& results) {
  Tracer& tracer = *condition.builder;
  if (results[0].size() != results[1].size()) fail("its branches differ in their number of outputs");
  // The sizes on which the branches differ follow their results, as further outputs.
  std::vector<std::array<Size, 2>> differing;
  std::array<std::vector<Port>, 2> ports;
  for (size_t index = 0; index < results[0].size(); ++index) {
    expect_alike(results[0][index], results[1][index], "its branches give");
    Shape capacities;
    for (int64_t axis = 0; axis < results[0][index].rank(); ++axis) {
      const std::array sizes{results[0][index].length(axis), results[1][index].length(axis)};
      capacities.push_back(std::max(tracer.capacity(sizes[0]), tracer.capacity(sizes[1])));
      if (sizes[0] != sizes[1] && std::ranges::count(differing, sizes) == 0) differing.push_back(sizes);
    }
    for (const size_t side : {0, 1}) ports[side].push_back(port_for(results[side][index], capacities));
  }
  If op;
  std::vector<ValueId> operands{condition.id};
  for (const size_t side : {0, 1}) {
    for (const auto& sizes : differing) ports[side].push_back({.value = tracer.number(sizes[side])});
    op.branches[side] = subgraphs[side].extract({}, ports[side], operands);
  }
  const std::vector<ValueId> outputs = tracer.control(op, operands);

  Sizes measured;
  for (const auto& [first, second] : differing) {
    const int64_t most = std::max(tracer.capacity(first), tracer.capacity(second));
    const Guess guess{Guess::Kind::Count, most, most,
                      std::max(tracer.example(first), tracer.example(second))};
    measured.push_back(tracer.measure(outputs[results[0].size() + measured.size()], tracer.propose(guess)));
  }
  Terms joined;
  for (size_t index = 0; index < results[0].size(); ++index) {
    Sizes sizes = results[0][index].lengths();
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      const auto found =
          std::ranges::find(differing, std::array{sizes[axis], results[1][index].length(axis)});
      if (found != differing.end()) sizes[axis] = measured[found - differing.begin()];
    }
    joined.push_back(term_of(results[0][index], outputs[index], sizes));
  }
  return joined;
}

/// Traces a loop's body again and again, until it has found every carried axis whose size a step changes.
class LoopTracer {
 public:
  LoopTracer(SizeEvaluator& sizes, const LoopForm& form, const LoopBody& body)
      : sizes_(&sizes),
        tracer_(&sizes.tracer()),
        form_(&form),
        body_(&body),
        initial_(passable(form.carried)) {}

  Terms run() {
    Terms outputs;
    while (!tracer_->attempt([&] {
      const Subgraph subgraph(*sizes_, [&] { trace_step(); });
      if (find_varying_axes()) return false;
      outputs = finish(subgraph);
      return true;
    })) {
    }
    return outputs;
  }

 private:
  /// A carried term, and one of its axes.
  using Axis = std::pair<size_t, int64_t>;

  /// The sizes of a carried term, with those that vary taken from `lengths`, which has one for each.
  Sizes sizes_of(size_t carried, const Sizes& lengths) const {
    Sizes sizes = initial_[carried].lengths();
    for (size_t index = 0; index < varying_.size(); ++index) {
      if (varying_[index].first == carried) sizes[varying_[index].second] = lengths[index];
    }
    return sizes;
  }

  Sizes measure(std::span<const ValueId> lengths) {
    Sizes measured;
    for (const ValueId length : lengths)
      measured.push_back(tracer_->measure(length, symbols_[measured.size()]));
    return measured;
  }

  void trace_step() {
    const auto parameter = [&](const TensorType& type) { return tracer_->graph().add({type}); };
    parameters_ = {{.value = parameter({DType::I64, {}})}};
    tracer_->scope().loop_indices.push_back(parameters_.front().value);
    symbols_.clear();
    rooms_.clear();
    std::vector<ValueId> lengths;
    for (const auto& [carried, axis] : varying_) {
      const int64_t room = 2 * tracer_->capacity(initial_[carried].length(axis));
      const Symbol& symbol =
          symbols_.emplace_back(tracer_->propose({.kind = Guess::Kind::Count, .room = room}));
      if (symbol.least == symbol.capacity)
        fail("the size of a carried value changes, but must be known at compile time");
      rooms_.emplace_back(symbol.capacity);
      lengths.push_back(parameter({DType::I64, {}}));
    }
    const Sizes measured = measure(lengths);
    carried_.clear();
    for (const Term initial : initial_) {
      const Sizes room = sizes_of(carried_.size(), rooms_);
      const ValueId value = parameter({tracer_->dtype(initial.id), tracer_->capacities(layout_of(room))});
      parameters_.push_back({.value = value, .sizes = initial.is_open() ? room : Sizes()});
      carried_.push_back(term_of(initial, value, sizes_of(carried_.size(), measured)));
    }
    for (const ValueId length : lengths) parameters_.push_back({.value = length});
    results_ = passable((*body_)({tracer_, parameters_.front().value}, carried_));
    if (results_.size() < carried_.size())
      fail("the body must give at least the {} values that it carries", carried_.size());
  }

  /// Returns whether it found any that are new.
  bool find_varying_axes() {
    const size_t known = varying_.size();
    for (size_t index = 0; index < carried_.size(); ++index) {
      expect_alike(carried_[index], results_[index], "a step takes and gives");
      const Sizes before = carried_[index].lengths();
      // A list that starts empty takes its other sizes from its first entry, and keeps them from then on.
      const bool is_empty =
          std::ranges::count(before, Size(0)) > 0 && product(results_[index].lengths()) != 0;
      for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
        if (before[axis] != results_[index].length(axis) && (!is_empty || before[axis] == 0) &&
            std::ranges::count(varying_, Axis(index, axis)) == 0)
          varying_.emplace_back(index, axis);
      }
    }
    return varying_.size() > known;
  }

  /// Exporters write a counted loop with a condition that is always true.
  bool can_stop_early() const {
    const auto is_true = [&](Term flag) {
      Evaluator& evaluator = sizes_->evaluator();
      return evaluator.origins(flag.id).is_constant() &&
             evaluator.evaluate(flag.id).to_integers().front() != 0;
    };
    return form_->has_condition &&
           !(is_true(initial_.front()) &&
             (results_.front().id == carried_.front().id || is_true(results_.front())));
  }

  Terms finish(const Subgraph& subgraph) {
    const auto* count = std::get_if<Size>(&form_->count);
    std::vector<ValueId> operands{count != nullptr ? tracer_->number(*count)
                                                   : std::get<Term>(form_->count).id};
    std::vector<Port> ports;
    for (size_t index = 0; index < initial_.size(); ++index) {
      const Shape room = tracer_->shape(parameters_[index + 1].value);
      operands.push_back(resized(*tracer_, initial_[index].id, room));
      ports.push_back(port_for(results_[index], room));
    }
    for (const auto& [carried, axis] : varying_) {
      operands.push_back(tracer_->number(initial_[carried].length(axis)));
      ports.push_back({.value = tracer_->number(results_[carried].length(axis))});
    }
    Loop op{.carried = std::ssize(ports), .has_condition = can_stop_early()};
    const auto rows = std::span(results_).subspan(initial_.size());
    for (const Term one : rows) {
      if (std::ranges::any_of(one.lengths(), [&](const Size& size) { return subgraph.owns(size); }))
        fail("the size of a scan output may change from step to step");
      ports.push_back(port_for(one, tracer_->shape(one.id)));
    }
    op.body = subgraph.extract(parameters_, ports, operands);

    std::optional<Symbol> unknown_steps;
    Size steps = count != nullptr ? tracer_->larger(*count, 0) : 0;
    if (!rows.empty() && (count == nullptr || op.has_condition)) {
      const int64_t most =
          std::min(count != nullptr ? tracer_->capacity(steps) : kMaxElements, form_->most_steps);
      unknown_steps = tracer_->propose({.kind = Guess::Kind::Count, .most = most});
      // One row more shows that the loop had not ended when they were full.
      op.rows = std::min(unknown_steps->capacity + 1, most);
    } else if (!rows.empty()) {
      op.rows = tracer_->capacity(steps);
    }
    const std::vector<ValueId> outputs = tracer_->control(op, operands);
    if (unknown_steps) steps = tracer_->measure(outputs.front(), *unknown_steps);
    const Sizes measured = measure(std::span(outputs).subspan(1 + initial_.size(), varying_.size()));
    Terms terms;
    for (const Term initial : initial_)
      terms.push_back(term_of(initial, outputs[1 + terms.size()], sizes_of(terms.size(), measured)));
    for (const Term one : rows)
      terms.push_back(
          term_of(one, outputs[1 + varying_.size() + terms.size()], chained({{steps}, one.lengths()})));
    return terms;
  }

  SizeEvaluator* sizes_;
  Tracer* tracer_;
  const LoopForm* form_;
  const LoopBody* body_;
  Terms initial_;
  std::vector<Axis> varying_;
  /// For each varying axis. It is measured at the start of each step and after the loop, under one name, so a
  /// step that outgrows its room stops the run before anything reads what was cut off.
  std::vector<Symbol> symbols_;
  Sizes rooms_;
  // The rest are from the latest trace of a step.
  std::vector<Port> parameters_;
  Terms carried_;
  Terms results_;
};

}  // namespace

Terms branch(SizeEvaluator& sizes, Term condition, const std::array<std::function<Terms()>, 2>& bodies) {
  Terms outputs;
  sizes.tracer().attempt([&] {
    std::array<Terms, 2> results;
    const auto trace = [&](size_t side) {
      return Subgraph(sizes, [&] { results[side] = passable(bodies[side]()); });
    };
    const std::array subgraphs{trace(0), trace(1)};
    outputs = join_branches(condition, subgraphs, results);
    return true;
  });
  return outputs;
}

Terms loop(SizeEvaluator& sizes, const LoopForm& form, const LoopBody& body) {
  return LoopTracer(sizes, form, body).run();
}

Term row(Term x, Term index) {
  Tracer& tracer = *x.builder;
  const Sizes rest = lengths(x, 1, x.rank());
  if (x.length(0) == 0) return broadcast(scalar(x, 0), rest);
  Layout layout = x.layout();
  layout.front() = {1};
  const ValueId picked = tracer.add(Gather{0}, {x.id, tracer.reshape(index.id, Shape(x.rank(), 1))});
  return reshape(with_layout(x, picked, layout), rest);
}

}  // namespace fg::importer
