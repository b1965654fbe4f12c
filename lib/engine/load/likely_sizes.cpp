// A model does not say which sizes it takes, so they are guessed, and a guess that the model refuses is
// dropped. All dimensions but the batch climb the ladder together. One that cannot climb, such as the height
// of a line of text, is probably meant to be small, and stays on its first rung while the others go on.
#include "engine/load/likely_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/load/decoder_sizes.h"
#include "graph/open_sizes.h"
#include "import/open/tracer.h"
#include "support/error.h"
#include "support/log.h"
#include "support/quote.h"

namespace fg::engine {
namespace {

/// Without a hint, these are likely: a batch, one length, and the sides of an image.
constexpr Interval kLikelyBatch{1, 16};
constexpr Interval kLikelyLength{2, 1024};
constexpr Interval kLikelySide{17, 1536};
/// Tools that are given no sizes use the first graph with a rung this high.
constexpr int64_t kTypicalCapacity = 256;
/// A guess beyond a batch of one is dropped if its dimensions multiply to more than this.
constexpr double kMostLikelyVolume = 16 << 20;

/// A capacity, and two sizes up to it with which to try the model.
struct Rung {
  int64_t capacity = 0;
  std::array<int64_t, 2> examples{};
};

/// The rungs that cover a range. The top one ends with the range.
std::vector<Rung> rungs_of(Interval range, bool is_hint, bool is_leading) {
  std::vector<Rung> rungs;
  for (int64_t low = range.low; low <= range.high; low = rungs.back().capacity + 1) {
    const int64_t capacity = std::min(capacity_for(low), range.high);
    // Three quarters of a rung is a multiple of a high power of two, which image models need.
    const int64_t usual = is_leading                          ? low + 1
                          : is_hint && capacity == range.high ? capacity
                                                              : capacity / 4 * 3;
    rungs.push_back({capacity, {std::clamp(usual, low, capacity), low}});
  }
  return rungs;
}

/// A recurrent state has its batch on a later axis, and often no name for it. Such a dimension is found by
/// importing the model with all its sizes equal, which merges those that must be.
std::vector<OpenDimension> with_hidden_batches(std::vector<OpenDimension> dimensions,
                                               const ForeignModel& model, const ImportOptions& options) {
  constexpr int64_t kTrialSize = 768;
  const auto is_batch = [&](const std::string& name) {
    return std::ranges::find(dimensions, name, &OpenDimension::name)->is_leading;
  };
  const auto lacks_batch = [&](const DeclaredPort& input) {
    const std::vector<OpenDimension> own = open_dimensions({&input, 1}, options);
    return !own.empty() && std::ranges::none_of(own, is_batch, &OpenDimension::name);
  };
  if (std::ranges::none_of(dimensions, &OpenDimension::is_leading) ||
      std::ranges::none_of(model.inputs, lacks_batch))
    return dimensions;
  Sizes sizes;
  for (const OpenDimension& dimension : dimensions) sizes[dimension.name] = kTrialSize;
  try {
    const Graph graph = import_open(model, options, shapes_at(model.inputs, options, sizes)).graph;
    std::map<std::string, std::set<std::string>> names_by_size;
    for (const Port& port : graph.inputs) {
      const DeclaredPort& input = *std::ranges::find(model.inputs, port.name, &DeclaredPort::name);
      for (size_t axis = 0; axis < port.sizes.size(); ++axis) {
        if (port.sizes[axis].as_symbol())
          names_by_size[to_string(port.sizes[axis])].insert(
              dimension_name(input.dimensions.value()[axis], port.name, axis));
      }
    }
    for (const auto& [size, names] : names_by_size) {
      if (std::ranges::none_of(names, is_batch)) continue;
      for (OpenDimension& dimension : dimensions) dimension.is_leading |= names.contains(dimension.name);
    }
  } catch (const Error& error) {
    log::debug("the search for batch axes is dropped: {}", error.what());
  }
  return dimensions;
}

class Guesser {
 public:
  Guesser(const ForeignModel& model, const ImportOptions& options, const SizeRanges& ranges)
      : model_(model), options_(options), has_hints_(!ranges.empty()) {
    const std::vector<OpenDimension> dimensions =
        with_hidden_batches(open_dimensions(model.inputs, options), model, options);
    const Interval likely =
        std::ranges::count(dimensions, false, &OpenDimension::is_leading) > 1 ? kLikelySide : kLikelyLength;
    for (const auto& [name, is_leading] : dimensions) {
      const bool is_hint = ranges.contains(name);
      (is_leading ? batches_ : others_)[name] = rungs_of(is_hint      ? ranges.at(name)
                                                         : is_leading ? kLikelyBatch
                                                                      : likely,
                                                         is_hint, is_leading);
    }
  }

  std::vector<Graph> run() {
    if (!has_hints_) try_as_decoder();
    const size_t levels = graphs_.empty() ? height_of(batches_) : 0;
    for (size_t level = 0; level < levels; ++level) climb(at_level(batches_, level), level == 0);
    if (!specialization_.empty()) {
      log::warn("{}", describe_specialization(specialization_));
    } else if (graphs_.empty()) {
      log::warn(
          "nothing is compiled ahead, since the model took none of the sizes that were tried; --dim "
          "NAME=LO..HI says which to expect. The last try gave: {}",
          refusal_);
    }
    const auto typical = std::ranges::find_if(graphs_, [](const Graph& graph) {
      return std::ranges::any_of(graph.symbols, [](const Symbol& symbol) {
        return symbol.kind == Symbol::Kind::Input && symbol.capacity >= kTypicalCapacity;
      });
    });
    if (typical != graphs_.end()) std::rotate(graphs_.begin(), typical, typical + 1);
    return std::move(graphs_);
  }

 private:
  using Ladders = std::map<std::string, std::vector<Rung>>;
  using Guess = std::map<std::string, Rung>;

  static size_t height_of(const Ladders& ladders) {
    size_t height = 1;
    for (const auto& [name, rungs] : ladders) height = std::max(height, rungs.size());
    return height;
  }

  /// The ladders end together, so a short one stays on its first rung for the lower levels.
  static Guess at_level(const Ladders& ladders, size_t level) {
    const size_t from_top = height_of(ladders) - level;
    Guess guess;
    for (const auto& [name, rungs] : ladders)
      guess[name] = rungs[rungs.size() - std::min(from_top, rungs.size())];
    return guess;
  }

  void try_as_decoder() {
    for (const int64_t head_size : kHeadSizes) {
      const std::vector<SizeGuess> guesses = decoder_guesses(model_.inputs, options_, head_size);
      if (guesses.empty() || !try_sizes(guesses.front())) continue;
      for (const SizeGuess& guess : guesses) try_sizes(guess);
      return;
    }
  }

  void climb(const Guess& batch, bool is_least_batch) {
    std::optional<Guess> first;
    for (size_t level = 0; level < height_of(others_); ++level) {
      Guess next = at_level(others_, level);
      next.insert(batch.begin(), batch.end());
      std::vector<Guess> guesses{next};
      for (const auto& [name, rungs] : others_) {
        if (first && others_.size() > 1) guesses.emplace_back(next)[name] = first->at(name);
      }
      const auto taken = std::ranges::find_if(guesses, [&](const Guess& guess) {
        return (is_least_batch || has_hints_ || volume_of(guess) <= kMostLikelyVolume) &&
               (try_guess(guess, 0) || try_guess(guess, 1));
      });
      if (taken != guesses.end() && !first) first = *taken;
    }
  }

  static double volume_of(const Guess& guess) {
    double volume = 1;
    for (const auto& [name, rung] : guess) volume *= static_cast<double>(rung.capacity);
    return volume;
  }

  bool try_guess(const Guess& guess, size_t example) {
    Sizes sizes;
    Sizes capacities;
    for (const auto& [name, rung] : guess) {
      sizes[name] = rung.examples.at(batches_.contains(name) ? 0 : example);
      capacities[name] = rung.capacity;
    }
    return try_sizes({shapes_at(model_.inputs, options_, sizes), capacities});
  }

  bool try_sizes(const SizeGuess& guess) {
    const auto& [shapes, capacities] = guess;
    const auto [known, is_new] = tried_.try_emplace({shapes, capacities}, false);
    if (!is_new) return known->second;
    try {
      importer::Traced traced = import_open(model_, options_, shapes, capacities);
      known->second = traced.specialization.empty();
      if (known->second) graphs_.push_back(std::move(traced.graph));
      if (specialization_.empty()) specialization_ = traced.specialization;
    } catch (const Error& error) {
      refusal_ = error.what();
      log::debug("a guess at the sizes is dropped: {}", refusal_);
    }
    return known->second;
  }

  const ForeignModel& model_;
  const ImportOptions& options_;
  bool has_hints_;
  Ladders batches_;
  Ladders others_;
  std::map<std::pair<Shapes, Sizes>, bool> tried_;
  std::vector<Graph> graphs_;
  std::string specialization_;
  std::string refusal_;
};

bool has_shape(const ImportOptions& options, const std::string& input) {
  return options.shapes.contains(input) || options.constants.contains(input) ||
         options.examples.contains(input);
}

}  // namespace

std::vector<OpenDimension> open_dimensions(std::span<const DeclaredPort> inputs,
                                           const ImportOptions& options) {
  std::vector<OpenDimension> open;
  std::set<std::string> later;
  for (const auto& [input, dtype, dimensions] : inputs) {
    if (has_shape(options, input) || !dimensions) continue;
    for (size_t axis = 0; axis < dimensions->size(); ++axis) {
      const importer::Dimension& dimension = (*dimensions)[axis];
      if (dimension.size || options.dims.contains(dimension.symbol)) continue;
      const std::string name = dimension_name(dimension, input, axis);
      const auto known = std::ranges::find(open, name, &OpenDimension::name);
      OpenDimension& entry = known != open.end() ? *known : open.emplace_back(OpenDimension{name});
      if (axis > 0) later.insert(name);
      entry.is_leading = (entry.is_leading || dimensions->size() > 1) && !later.contains(name);
    }
  }
  return open;
}

bool has_fixed_shapes(std::span<const DeclaredPort> inputs, const ImportOptions& options) {
  const auto has_rank = [&](const DeclaredPort& input) {
    return input.dimensions || has_shape(options, input.name);
  };
  return std::ranges::all_of(inputs, has_rank) && open_dimensions(inputs, options).empty();
}

Shapes shapes_at(std::span<const DeclaredPort> inputs, const ImportOptions& options, const Sizes& sizes) {
  Shapes shapes;
  for (const auto& [input, dtype, dimensions] : inputs) {
    if (has_shape(options, input) || !dimensions) continue;
    Shape& shape = shapes[input];
    for (const importer::Dimension& dimension : *dimensions) {
      const std::string name = dimension_name(dimension, input, shape.size());
      shape.push_back(dimension.size ? *dimension.size
                                     : (options.dims.contains(name) ? options.dims : sizes).at(name));
    }
  }
  return shapes;
}

std::vector<Graph> import_likely_graphs(const ForeignModel& model, const ImportOptions& options,
                                        const SizeRanges& ranges) {
  return Guesser(model, options, ranges).run();
}

Graph import_for_ranges(const ForeignModel& model, const ImportOptions& options, const SizeRanges& ranges) {
  Sizes highest;
  std::vector<std::string> flags;
  for (const OpenDimension& dimension : open_dimensions(model.inputs, options)) {
    if (!ranges.contains(dimension.name))
      flags.push_back(fmt::format("--dim {}=LO..HI", quote(dimension.name)));
    if (flags.empty()) highest[dimension.name] = ranges.at(dimension.name).high;
  }
  if (!flags.empty())
    fail("exported code needs a size or a range for each open dimension; give {}", fmt::join(flags, " "));
  // Exported code has no other graph to turn to if an assumption fails.
  ImportOptions general = options;
  general.data_sizes[importer::kAssumption] = 0;
  auto [graph, specialization] =
      import_open(model, general, shapes_at(model.inputs, options, highest), highest);
  if (!specialization.empty())
    fail("it cannot be exported for a range of sizes, because {}; give --dim NAME=N", specialization);
  for (size_t index = 0; index < graph.symbols.size(); ++index) {
    if (graph.symbols[index].kind != Symbol::Kind::Input) continue;
    const int64_t low = ranges.at(graph.symbols[index].name).low;
    if (low > 1) graph.conditions.push_back(Size::symbol(index) - low);
  }
  return std::move(graph);
}

}  // namespace fg::engine
