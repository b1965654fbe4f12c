#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "import/evaluator.h"

namespace fg::importer {

/// Follows the arithmetic that a model does on its shapes, so that an operand such as a Reshape's is known as
/// expressions and need not be fixed.
class SizeEvaluator {
 public:
  SizeEvaluator(Tracer& tracer, Evaluator& evaluator) : tracer_(&tracer), evaluator_(&evaluator) {}

  Tracer& tracer() const { return *tracer_; }
  Evaluator& evaluator() const { return *evaluator_; }

  /// The elements of a value of integers. Those that come from the data are measured. Whatever else cannot be
  /// followed is left to the Evaluator, and so may throw.
  Sizes evaluate(ValueId value);
  /// The same for one element. If it is measured, it gets that capacity until a run finds more.
  Size element(ValueId value, int64_t index, std::optional<int64_t> capacity = {});
  /// A value that holds just that element, and depends on the data only if that element does.
  ValueId entry(ValueId value, int64_t index);
  /// An integer of one element as a size, which is measured unless it is constant.
  Size measure(ValueId value, const Guess& guess);
  /// Drops what was worked out under the conditions of a subgraph that has ended.
  void forget();

  /// For a float of one element that does not come from the data.
  std::optional<Size> whole_number(ValueId value);

  /// For values of one element, of which `from` comes from the data: the size that was added to it to give
  /// `to`, if that is how `to` was made.
  std::optional<Size> distance(ValueId from, ValueId to);

 private:
  /// Models scale sizes in floats before they round them.
  struct Fraction {
    Size numerator;
    int64_t denominator = 1;
  };
  using Fractions = std::vector<Fraction>;

  /// A value, and a position in it.
  using Element = std::pair<ValueId, int64_t>;

  std::vector<Element> sources_of(const Command& command);
  Element source_of(Element element);
  std::optional<Fractions> reduce(const Command& command);
  const Fractions& fractions(ValueId value, int depth);
  std::optional<Fractions> follow(const Command& command, int depth);
  Fractions rearrange(const Command& command, int depth);
  std::optional<Fractions> map_elements(const Command& command, int depth);
  std::optional<Fraction> apply(Function function, const Fractions& operands, DType result);
  std::optional<Fraction> apply_to_integers(Function function, const Size& a, const Size& b);
  Size truncate(const Size& dividend, const Size& divisor);

  Tracer* tracer_;
  Evaluator* evaluator_;
  std::unordered_map<ValueId, Fractions> known_;
};

}  // namespace fg::importer
