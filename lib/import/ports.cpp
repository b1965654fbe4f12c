#include "import/ports.h"

#include "import/open/axes.h"

namespace fg::importer {

namespace {

constexpr int64_t kLongestShape = 2 * kMaxRank;

}  // namespace

Term add_input(const std::string& name, DType dtype, const Sizes& sizes, const ImportOptions& options,
               Tracer& builder, Evaluator& evaluator) {
  const Layout layout = layout_of(sizes);
  const TensorType type{dtype, builder.capacities(layout)};
  if (options.constants.contains(name))
    return {&builder, builder.graph().add({type, name, options.constants.at(name)})};
  const Term input{&builder, builder.input(name, type)};
  builder.set_layout(input.id, layout);
  if (input.is_open()) builder.graph().inputs.back().sizes = sizes;
  if (options.examples.contains(name)) {
    // A graph of fixed shapes is made for just these inputs, so it may as well know the few that give it
    // sizes.
    const bool is_preferred = !options.open_sizes && type.elements() <= (is_float(dtype) ? 1 : kLongestShape);
    evaluator.offer(input.id, options.examples.at(name), is_preferred);
  }
  return input;
}

void add_output(const std::string& name, Term term) {
  for (int64_t axis = 0; axis < term.rank(); ++axis) term = compacted(term, axis);
  term.builder->output(name, term.id);
  if (term.is_open()) term.builder->graph().outputs.back().sizes = term.lengths();
}

}  // namespace fg::importer
