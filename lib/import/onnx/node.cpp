#include "import/onnx/node.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/quote.h"

namespace fg::importer::onnx {

namespace {

template <typename Evaluate>
auto at_compile_time(std::string_view role, Term term, const Evaluate& evaluate) {
  try {
    check_table_size(term.elements());
    return evaluate();
  } catch (const Error& error) {
    fail("{} must be known at compile time, but {}", role, error.what());
  }
}

std::string input_role(size_t place) { return fmt::format("input {}", place); }

}  // namespace

Node::Node(const NodeDefinition& definition, Attributes attributes,
           std::vector<std::optional<AnyValue>> inputs, Context context)
    : definition_(&definition),
      attributes_(std::move(attributes)),
      inputs_(std::move(inputs)),
      context_(std::move(context)),
      inputs_read_(inputs_.size()) {}

bool Node::has_output(size_t place) const {
  return place < definition_->outputs.size() && !definition_->outputs[place].empty();
}

const AnyValue& Node::value(size_t place) {
  if (place >= inputs_.size() || !inputs_[place]) fail("input {} is missing", place);
  inputs_read_[place] = true;
  return inputs_[place].value();
}

Outputs Node::values_from(size_t first) {
  Outputs values;
  for (size_t place = first; place < inputs_.size(); ++place) values.push_back(value(place));
  return values;
}

const Sequence& Node::sequence(size_t place) {
  const auto* sequence = std::get_if<Sequence>(&value(place));
  if (sequence == nullptr) fail("input {} must be a sequence, not a tensor", place);
  return *sequence;
}

Term Node::input(size_t place) { return as_tensor(value(place), input_role(place)); }

std::optional<Term> Node::optional_input(size_t place) {
  return has_input(place) ? std::optional(input(place)) : std::nullopt;
}

std::vector<Term> Node::inputs() {
  std::vector<Term> terms = {input(0)};
  for (size_t place = 1; place < inputs_.size(); ++place) terms.push_back(input(place));
  return terms;
}

Tensor Node::known(size_t place) { return known_value(input(place), input_role(place)); }

Tensor Node::known_value(Term term, std::string_view role) const {
  return at_compile_time(role, term, [&] { return sizes().evaluator().evaluate(term.id); });
}

Term Node::list_of_integers(size_t place) {
  const Term term = input(place);
  const bool is_one_row = term.rank() == 0 || term.elements() == term.size(-1);
  if (!is_integer(term.dtype()) || !is_one_row) {
    fail("input {} must be a list of integers, not {}", place, to_string(term.type()));
  }
  return term;
}

std::vector<int64_t> Node::known_integers(size_t place) {
  list_of_integers(place);
  return known(place).to_integers();
}

Sizes Node::known_sizes(size_t place) {
  const Term term = list_of_integers(place);
  return at_compile_time(input_role(place), term, [&] { return sizes().evaluate(term.id); });
}

Size Node::known_size(size_t place, const Size& bound) {
  return size_of(as_scalar(list_of_integers(place), input_role(place)), input_role(place),
                 builder().capacity(bound));
}

Size Node::size_of(Term term, std::string_view role, std::optional<int64_t> capacity) const {
  return at_compile_time(role, term, [&] { return sizes().element(term.id, 0, capacity); });
}

std::optional<Size> Node::known_whole_distance(size_t from, size_t to) {
  const std::optional<Size> end = sizes().whole_number(input(to).id);
  const std::optional<Size> start = end ? sizes().whole_number(input(from).id) : std::nullopt;
  return start ? std::optional(*end - *start) : std::nullopt;
}

std::optional<Sizes> Node::moved_sizes(std::string_view name, size_t place, int64_t since) {
  if (opset() < since) return find<std::vector<int64_t>>(name);
  return optional_input(place) ? std::optional(known_sizes(place)) : std::nullopt;
}

std::optional<std::vector<int64_t>> Node::optional_known_integers(size_t place) {
  if (!optional_input(place)) return std::nullopt;
  return known_integers(place);
}

int64_t Node::known_integer(size_t place) {
  const Term term = input(place);
  if (term.elements() != 1) fail("input {} must be one number, not {}", place, to_string(term.type()));
  return known(place).to_integers().front();
}

std::optional<std::vector<int64_t>> Node::moved_list(std::string_view name, size_t place, int64_t since) {
  return opset() >= since ? optional_known_integers(place) : find<std::vector<int64_t>>(name);
}

int64_t Node::integer(std::string_view name, int64_t fallback) {
  return find<int64_t>(name).value_or(fallback);
}

double Node::real(std::string_view name, float fallback) { return find<float>(name).value_or(fallback); }

std::vector<int64_t> Node::list(std::string_view name, const std::vector<int64_t>& fallback) {
  const std::vector<int64_t> numbers = find<std::vector<int64_t>>(name).value_or(fallback);
  return numbers.empty() ? fallback : numbers;
}

bool Node::flag(std::string_view name, bool fallback) {
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) fail("attribute {} is {}, not 0 or 1", name, value);
  return value == 1;
}

bool Node::is_nonzero(std::string_view name, bool fallback) { return integer(name, fallback ? 1 : 0) != 0; }

std::string Node::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  std::string value = find<std::string>(name).value_or(std::string(*choices.begin()));
  if (std::ranges::find(choices, value) == choices.end()) {
    fail("attribute {} is {}, not one of {}", name, quote(value), fmt::join(choices, ", "));
  }
  return value;
}

std::optional<DType> Node::dtype(std::string_view name) {
  const std::optional<int64_t> code = find<int64_t>(name);
  if (!code) return std::nullopt;
  return supported(decode_dtype(*code), fmt::format("what attribute {} asks for", name));
}

int64_t Node::axis(int64_t fallback, int64_t rank) { return resolve_axis(integer("axis", fallback), rank); }

void Node::ignore(std::string_view name) { read(name); }

Outputs Node::lower_body(std::string_view name, const Outputs& inputs, Refusing refusing) {
  return context_.lower_body(*required<std::shared_ptr<const Body>>(name), inputs, refusing);
}

void Node::check_all_read() const {
  for (const auto& [name, attribute] : attributes_) {
    // ONNX leaves names that start with two underscores to tools, for their own notes.
    if (!attributes_read_.contains(&attribute) && !name.starts_with("__")) {
      fail("attribute {} is not understood at opset {}", quote(name), opset());
    }
  }
  for (size_t place = 0; place < inputs_.size(); ++place) {
    if (inputs_[place] && !inputs_read_[place])
      fail("input {} is not understood at opset {}", place, opset());
  }
}

const Attribute* Node::read(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  if (const auto* unsupported = std::get_if<Unsupported>(&found->second)) {
    fail("attribute {} is {}, which is not supported", name, unsupported->what);
  }
  attributes_read_.insert(&found->second);
  return &found->second;
}

void expect_rank(Term x, int64_t rank, std::string_view role) {
  if (x.rank() != rank) fail("{} must have rank {}, not shape {}", role, rank, to_string(x.shape()));
}

void expect_rank_at_least(Term x, int64_t rank, std::string_view role) {
  if (x.rank() < rank) fail("{} must have rank {} or more, not shape {}", role, rank, to_string(x.shape()));
}

void expect_broadcasts_to(Term x, const Sizes& shape, std::string_view role) {
  bool fits = x.rank() <= std::ssize(shape);
  for (int64_t axis = -x.rank(); fits && axis < 0; ++axis)
    fits = x.builder->is_equal(x.length(axis), shape.end()[axis]) || x.size(axis) == 1;
  if (!fits) {
    fail("{}, of shape {}, does not broadcast to {}", role, to_string(x.shape()),
         to_string(x.builder->example(shape)));
  }
}

void expect_floats(Term x) {
  if (!is_float(x.dtype())) fail("it needs floats, not {}", name_of(x.dtype()));
}

Term as_tensor(const AnyValue& value, std::string_view role) {
  if (std::holds_alternative<Nibbles>(value))
    fail("{} has 4 bits, which only DequantizeLinear and GatherBlockQuantized take", role);
  const auto* term = std::get_if<Term>(&value);
  if (term == nullptr) fail("{} must be a tensor, not a sequence", role);
  return *term;
}

Term as_scalar(Term x, std::string_view role) {
  if (x.elements() != 1) fail("{} must be one number, not {}", role, to_string(x.type()));
  return reshape(x, {});
}

void expect_length(size_t length, int64_t wanted, std::string_view role) {
  if (static_cast<int64_t>(length) != wanted) fail("{} must have {} entries, not {}", role, wanted, length);
}

}  // namespace fg::importer::onnx
