#pragma once

#include <functional>
#include <set>

#include "import/evaluator.h"
#include "import/onnx/model.h"
#include "import/open/size_evaluator.h"
#include "import/term.h"

namespace fg::importer::onnx {

using Sequence = std::vector<Term>;
/// A tensor, a sequence of tensors, or an initializer of 4 bits.
using AnyValue = std::variant<Term, Sequence, Nibbles>;
using Outputs = std::vector<AnyValue>;

/// What becomes of a node in a body that cannot be lowered.
enum class Refusing : uint8_t {
  Listed,  ///< The model is refused for it.
  Thrown,  ///< It is an Error, after which the body's node may try another way.
};

/// One node, as its lowering sees it. It notes what the lowering reads, so that nothing is ignored by
/// accident. Whatever is missing, of the wrong kind or out of range throws an Error, which refuses the node.
class Node {
 public:
  struct Context {
    int64_t opset = 0;
    SizeEvaluator* sizes = nullptr;
    /// Lowers a graph of the node in place, on these inputs, and gives its outputs.
    std::function<Outputs(const Body&, const Outputs&, Refusing)> lower_body;
  };

  Node(const NodeDefinition& definition, Attributes attributes, std::vector<std::optional<AnyValue>> inputs,
       Context context);

  int64_t opset() const { return context_.opset; }
  Tracer& builder() const { return context_.sizes->tracer(); }
  SizeEvaluator& sizes() const { return *context_.sizes; }
  int64_t output_count() const { return std::ssize(definition_->outputs); }
  bool has_input(size_t place) const { return place < inputs_.size() && inputs_[place]; }
  const std::string& input_name(size_t place) const { return definition_->inputs.at(place); }
  bool has_output(size_t place) const;
  bool has_attribute(std::string_view name) const { return attributes_.contains(name); }

  Term input(size_t place);
  std::optional<Term> optional_input(size_t place);
  /// All of them, and at least one.
  std::vector<Term> inputs();
  const Sequence& sequence(size_t place);
  const AnyValue& value(size_t place);
  /// The inputs from `first` on, of which there may be none.
  Outputs values_from(size_t first);

  /// The value of an input that must be known at compile time.
  Tensor known(size_t place);
  /// The same for any term, which an Error calls by its `role`.
  Tensor known_value(Term term, std::string_view role) const;
  std::vector<int64_t> known_integers(size_t place);
  std::optional<std::vector<int64_t>> optional_known_integers(size_t place);
  Term list_of_integers(size_t place);
  /// A list of integers, as sizes. Those that come from the data are measured.
  Sizes known_sizes(size_t place);
  /// The same for an input of one element, which is likely to be at most `bound`.
  Size known_size(size_t place, const Size& bound);
  /// The same for any integer of one element, which an Error calls by its `role`.
  Size size_of(Term term, std::string_view role, std::optional<int64_t> capacity = {}) const;
  /// Whether the term is known only when the graph runs, and does not follow from sizes.
  bool is_data(Term term) const { return sizes().evaluator().origins(term.id).data; }
  /// For floats of one element each: the second less the first, if both are whole numbers that follow from
  /// open sizes.
  std::optional<Size> known_whole_distance(size_t from, size_t to);
  /// Of an input with one element.
  int64_t known_integer(size_t place);
  /// A list that was the attribute `name` until it became an input in opset `since`.
  std::optional<std::vector<int64_t>> moved_list(std::string_view name, size_t place, int64_t since);
  std::optional<Sizes> moved_sizes(std::string_view name, size_t place, int64_t since);

  template <typename Kind>
  std::optional<Kind> find(std::string_view name) {
    const Attribute* attribute = read(name);
    if (attribute == nullptr) return std::nullopt;
    if (!std::holds_alternative<Kind>(*attribute)) fail("attribute {} is of the wrong type", name);
    return std::get<Kind>(*attribute);
  }
  template <typename Kind>
  Kind required(std::string_view name) {
    std::optional<Kind> value = find<Kind>(name);
    if (!value) fail("attribute {} is missing", name);
    return *value;
  }
  int64_t integer(std::string_view name, int64_t fallback);
  double real(std::string_view name, float fallback);
  /// An empty list counts as left out.
  std::vector<int64_t> list(std::string_view name, const std::vector<int64_t>& fallback);
  /// An integer that is 0 or 1. Runtimes differ on what another number means.
  bool flag(std::string_view name, bool fallback = false);
  /// An integer that runtimes agree is true whenever it is not 0.
  bool is_nonzero(std::string_view name, bool fallback = false);
  /// A string that is one of `choices`, the first of which is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices);
  /// An integer that names a data type.
  std::optional<DType> dtype(std::string_view name);
  /// The attribute `axis`, resolved against `rank`.
  int64_t axis(int64_t fallback, int64_t rank);
  /// For an attribute that has no bearing on the result.
  void ignore(std::string_view name);

  /// Lowers the graph in that attribute.
  Outputs lower_body(std::string_view name, const Outputs& inputs, Refusing refusing = Refusing::Listed);

  /// Throws if the lowering left an attribute or an input unread.
  void check_all_read() const;

 private:
  const Attribute* read(std::string_view name);

  const NodeDefinition* definition_;
  Attributes attributes_;
  std::vector<std::optional<AnyValue>> inputs_;
  Context context_;
  std::set<const Attribute*> attributes_read_;
  std::vector<bool> inputs_read_;
};

/// Each throws an Error that calls the term by its `role`, as in "the bias".
void expect_rank(Term x, int64_t rank, std::string_view role);
void expect_rank_at_least(Term x, int64_t rank, std::string_view role);
/// That `x` stretches to `shape`, and no further.
void expect_broadcasts_to(Term x, const Sizes& shape, std::string_view role);
void expect_floats(Term x);
Term as_tensor(const AnyValue& value, std::string_view role);
/// The term, of one element, at rank 0.
Term as_scalar(Term x, std::string_view role);

void expect_length(size_t length, int64_t wanted, std::string_view role);

}  // namespace fg::importer::onnx
