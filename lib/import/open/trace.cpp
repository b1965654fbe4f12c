#include "import/open/trace.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/remove_dead.h"
#include "import/open/growing_inputs.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/overloaded.h"
#include "support/quote.h"

namespace fg::importer {
namespace {

/// Each attempt settles one size, so real models need a handful.
constexpr int kMostAttempts = 200;

/// Axes of the inputs that have one size.
struct Group {
  Symbol symbol;
  std::vector<std::pair<std::string, size_t>> axes;
};

class Trace {
 public:
  Trace(const InputAxes& inputs, const BuildGraph& build, const DataSizes& data_sizes)
      : inputs_(&inputs), build_(&build), lessons_{.found = data_sizes} {
    for (const auto& [input, axes] : inputs) {
      for (size_t axis = 0; axis < axes.size(); ++axis) {
        if (axes[axis].capacity > 1) group_for(axes[axis]).axes.emplace_back(input, axis);
      }
    }
  }

  Traced run() {
    for (int attempts = 0;; ++attempts) {
      poll_interrupt();
      try {
        if (attempts >= (groups_.empty() ? 2 : 1) * kMostAttempts) fail("its sizes do not settle");
        return {attempt(), specialization_};
      } catch (const Retrace& retrace) {
        learn(retrace);
      } catch (const Error& error) {
        if (groups_.empty()) fail("{}{}", error.what(), mismatch_);
        // Either the inputs are wrong, which building for them alone will say better, or something in the
        // model cannot be done with open sizes.
        specialization_ = error.what();
        groups_.clear();
      }
    }
  }

 private:
  Group& group_for(const InputAxis& wanted) {
    const auto group = std::ranges::find_if(groups_, [&](const Group& other) {
      return other.symbol.name == wanted.name && other.symbol.example == wanted.example;
    });
    if (group != groups_.end()) return *group;
    return groups_.emplace_back(Group{{wanted.name, wanted.capacity, wanted.example}});
  }

  Graph attempt() {
    Graph graph;
    std::map<std::string, Sizes> sizes;
    for (const auto& [input, axes] : *inputs_) {
      Sizes& entry = sizes[input];
      for (const InputAxis& axis : axes) entry.emplace_back(axis.example);
    }
    for (const Group& group : groups_) {
      for (const auto& [input, axis] : group.axes) sizes[input][axis] = Size::symbol(graph.symbols.size());
      graph.symbols.push_back(group.symbol);
    }
    Tracer tracer(graph, lessons_);
    try {
      (*build_)(tracer, sizes);
    } catch (...) {
      take_notes(tracer);
      throw;
    }
    take_notes(tracer);
    return remove_dead(make_room_in_inputs(std::move(graph)));
  }

  void take_notes(const Tracer& tracer) {
    if (specialization_.empty() && !tracer.specializing_node().empty())
      specialization_ = fmt::format("node {} needs to know a size", quote(tracer.specializing_node()));
    if (const auto& sizes = tracer.mismatch()) {
      const auto describe = [&](const Size& size) {
        return fmt::format("{}{}", tracer.example(size), origin_of(size));
      };
      mismatch_ =
          fmt::format("\nthe sizes {} and {} must be equal", describe(sizes->first), describe(sizes->second));
    }
  }

  std::string origin_of(const Size& size) const {
    std::vector<std::string> axes;
    for (size_t symbol = 0; symbol < groups_.size(); ++symbol) {
      const auto& [input, axis] = groups_[symbol].axes.front();
      if (size.depends_on(symbol)) axes.push_back(fmt::format("axis {} of input {}", axis, quote(input)));
    }
    return axes.empty() ? "" : fmt::format(" (from {})", fmt::join(axes, " and "));
  }

  /// Takes the symbols that `is_dropped` out of the graph, which renumbers the rest.
  void drop_symbols(const std::function<bool(size_t)>& is_dropped) {
    for (size_t symbol = groups_.size(); symbol-- > 0;) {
      if (is_dropped(symbol)) groups_.erase(groups_.begin() + static_cast<int64_t>(symbol));
    }
    lessons_.fixed.clear();
  }

  void fix(const Size& size) {
    const bool is_multiple_of_symbol = divide_exactly(size, size.known_divisor())->as_symbol().has_value();
    if (is_multiple_of_symbol || !lessons_.fixed.insert(to_string(size)).second)
      drop_symbols([&](size_t symbol) { return size.depends_on(symbol); });
  }

  void merge(size_t symbol, size_t other) {
    Group& kept = groups_[std::min(symbol, other)];
    const Group& gone = groups_[std::max(symbol, other)];
    kept.axes.insert(kept.axes.end(), gone.axes.begin(), gone.axes.end());
    kept.symbol.capacity = std::min(kept.symbol.capacity, gone.symbol.capacity);
    drop_symbols([&](size_t index) { return index == std::max(symbol, other); });
  }

  void learn(const Retrace& retrace) {
    std::visit(
        Overloaded{
            [&](const Retrace::Fix& lesson) { fix(lesson.size); },
            [&](const Retrace::Merge& lesson) { merge(lesson.symbol, lesson.other); },
            [&](const Retrace::Pin& lesson) {
              lessons_.pinned.insert(lesson.names.begin(), lesson.names.end());
            },
            [&](const Retrace::Suppose& lesson) { lessons_.supposed[lesson.name] = lesson.example; },
            [&](const Retrace::Narrow& lesson) { groups_[lesson.symbol].symbol.capacity = lesson.capacity; }},
        retrace.lesson);
  }

  const InputAxes* inputs_;
  const BuildGraph* build_;
  /// One for each symbol.
  std::vector<Group> groups_;
  Lessons lessons_;
  std::string specialization_;
  std::string mismatch_;
};

}  // namespace

Traced trace(const InputAxes& inputs, const BuildGraph& build, const DataSizes& data_sizes) {
  return Trace(inputs, build, data_sizes).run();
}

}  // namespace fg::importer
