// Importing a model whose sizes are open. The import follows one example of the sizes, but computes with
// expressions. Wherever it must compare them, the example decides, and the outcome becomes a condition of the
// graph. So the graph is right for all sizes that meet its conditions, and other sizes get another graph.
//
// A size that comes from the data is a symbol too. Its example is a guess, unless a run has already found it.
//
// Each value is built at its capacity: an open axis is as long as its size can ever be.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>
#include <variant>
#include <vector>

#include "graph/builder.h"
#include "graph/limits.h"
#include "graph/size_checks.h"

namespace fg::importer {

/// A shape whose entries may be open.
struct Sizes : std::vector<Size> {
  using vector::vector;
  Sizes(const Shape& shape) : vector(shape.begin(), shape.end()) {}
};

Size product(const Sizes& sizes);

/// Where an axis keeps its live elements. It is a nest of parts, outermost first, each of which is live up to
/// its size and padded to its capacity. Most axes have one part. `[B, S, H]` reshaped to `[B·S, H]` has an
/// axis of the two parts B and S, with padding after each of the B runs, and so the reshape moves no data.
using Parts = Sizes;
/// For each axis of a value.
using Layout = std::vector<Parts>;

/// Thrown to start the import again, with something that it has learned. It is no Error.
struct Retrace {
  /// Some code needs this size as a number.
  struct Fix {
    Size size;
  };
  /// An operator needs two symbols to be equal.
  struct Merge {
    size_t symbol = 0;
    size_t other = 0;
  };
  /// The model takes no more than this of a symbol.
  struct Narrow {
    size_t symbol = 0;
    int64_t capacity = 0;
  };
  /// Some code needs these measured symbols as numbers.
  struct Pin {
    std::vector<std::string> names;
  };
  /// An operator needs a measured symbol to have this value for the example.
  struct Suppose {
    std::string name;
    int64_t example = 0;
  };
  std::variant<Fix, Merge, Narrow, Pin, Suppose> lesson;
};

/// The start of the name of each symbol that `Tracer::assumes` measures.
constexpr const char* kAssumption = "the assumption of ";

/// What earlier attempts at an import, and earlier runs, have found.
struct Lessons {
  /// An axis takes the example's size if the text of its size is among these.
  std::set<std::string> fixed;
  /// The rest are by the name of a measured symbol.
  DataSizes found;
  DataSizes supposed;
  std::set<std::string> pinned;
};

/// What to assume of a size that comes from the data, until a run finds otherwise.
struct Guess {
  enum class Kind : uint8_t {
    Length,  ///< It is at least 1, like a size of an input.
    Count,   ///< It is often 0, so the graph should take that too.
    Entry,   ///< It is one of a list, such as a shape, in which 1 is likely to stay 1.
    Number,  ///< The graph is made for just one value.
  };

  Kind kind = Kind::Length;
  /// By default, it follows from the kind and from the capacities of the inputs.
  std::optional<int64_t> capacity;
  /// What it is known never to exceed.
  int64_t most = kMaxElements;
  std::optional<int64_t> example;
  /// The least capacity that it gets by default.
  int64_t room = 0;
};

/// A builder that also knows the open sizes of its values. Without symbols it is just a builder.
class Tracer : public Builder {
 public:
  /// The graph has the symbols of its inputs already.
  explicit Tracer(Graph& graph, Lessons lessons = {});

  int64_t example(const Size& size) const { return size.evaluate(examples_); }
  Shape example(const Sizes& sizes) const;
  Interval range(const Size& size) const { return size.range(ranges_); }
  int64_t capacity(const Size& size) const { return range(size).high; }
  int64_t capacity(const Parts& parts) const;
  Shape capacities(const Layout& layout) const;

  // These answer for the example, and make the graph take only sizes that give the same answer.

  bool is_less(const Size& a, const Size& b);
  bool is_equal(const Size& a, const Size& b);
  int64_t decide(const Size& size);
  /// From 0 up to the divisor, which is positive.
  int64_t decide_remainder(const Size& size, int64_t divisor);
  /// Where a count is involved, these two give an expression in place of a condition, since a model may have
  /// many counts and would need a graph for each combination of outcomes.
  Size smaller(const Size& a, const Size& b);
  Size larger(const Size& a, const Size& b);
  /// As `is_equal`, for sizes that an operator needs to be equal. If one is a guess, it is made to fit.
  bool is_made_equal(const Size& a, const Size& b);
  /// Throws an Error unless the sizes are equal.
  void expect_equal(const Size& a, const Size& b);

  /// The size that an axis gets: a number if the size has been fixed or is empty, and else itself.
  Size settled(const Size& size);
  /// The size of an axis as a number. For an open one, that takes a Retrace.
  int64_t fixed(const Size& size);

  /// The symbol that `measure` would make for the guess. It is named after the node in hand.
  Symbol propose(const Guess& guess);
  /// Gives the value of an `i64[]` as a size. That is a number if the symbol has only one value.
  Size measure(ValueId value, const Symbol& symbol);
  /// Calls `measure_it` only if nothing has been measured under that key in this subgraph or one around it.
  Size measured_once(const std::string& key, const std::function<Size()>& measure_it);
  /// Whether the graph may rely on a bool from the data being true, and stop if it is not. It may until a
  /// run has found some assumption to be false. `flag` is called only the first time for each key.
  bool assumes(const std::string& key, const std::function<ValueId()>& flag);
  bool is_measured(const Size& size) const;
  /// Whether the size depends on a measured symbol that may be 0.
  bool has_count(const Size& size) const;
  /// The run's seed for random numbers.
  Size seed();
  /// The name of the node in hand, with a number after it from the second time that it asks.
  std::string unique_name();

  /// A single i64, of that rank, that holds the size.
  ValueId number(const Size& size, int64_t rank = 0);
  /// A tensor of bool that is true in its first `size` elements.
  ValueId mask(const Size& size, const Shape& shape);

  bool is_open(ValueId value) const { return layouts_.contains(value); }
  Layout layout(ValueId value) const;
  /// The value has the layout's capacities for its shape.
  void set_layout(ValueId value, Layout layout);

  /// The first node that tied the graph to one value of a size that could have had many. Or else empty.
  const std::string& specializing_node() const { return specializing_node_; }
  /// The first sizes that had to be equal and were not.
  const std::optional<std::pair<Size, Size>>& mismatch() const { return mismatch_; }

  /// The symbols whose guesses have decided something, with those guesses.
  const DataSizes& deciding_guesses() const { return deciding_guesses_; }

  /// What holds only until the end of the subgraph that is being traced.
  struct Scope {
    std::set<std::string> conditions;
    std::map<std::string, Size> measured;
    /// The index of each loop around it, the outermost first.
    std::vector<ValueId> loop_indices;
    int64_t depth = 0;
  };
  Scope& scope() { return scope_; }

  /// Runs `action`. If that throws or returns false, the symbols and the names that it took are given back.
  bool attempt(const std::function<bool()>& action);

 private:
  void add_symbol(Symbol symbol);
  bool is_guessed(const Symbol& symbol) const;
  void require(const Size& condition);
  void note_specialization(const Size& size);
  ValueId size_value(const TensorType& type, const Size& size);

  std::vector<Interval> ranges_;
  std::vector<int64_t> examples_;
  Lessons lessons_;
  Scope scope_;
  /// How often each node has asked for a name.
  std::map<std::string, int64_t> names_;
  DataSizes deciding_guesses_;
  /// By type and size.
  std::map<std::pair<std::string, std::string>, ValueId> size_values_;
  std::unordered_map<ValueId, Layout> layouts_;
  std::string specializing_node_;
  std::optional<std::pair<Size, Size>> mismatch_;
};

}  // namespace fg::importer
