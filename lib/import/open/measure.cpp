// The tracer's symbols for sizes that come from the data.
#include <algorithm>
#include <bit>

#include "graph/open_sizes.h"
#include "import/open/tracer.h"

namespace fg::importer {
namespace {

/// A length from the data tends to follow those of the inputs, as speech follows its text.
constexpr int64_t kGrowth = 4;
constexpr Interval kLengthCapacities{256, 4096};
/// A count with a known bound gets all the room that it can need, up to this.
constexpr int64_t kBoundedCapacity = 16384;
/// The entries of a list multiply, so each gets little room.
constexpr int64_t kEntryCapacity = 16;

int64_t usual_capacity(const Guess& guess, const Graph& graph) {
  if (guess.kind == Guess::Kind::Entry) return kEntryCapacity;
  if (guess.most < kMaxElements) return kBoundedCapacity;
  int64_t largest = 0;
  for (const Symbol& symbol : graph.symbols) {
    if (symbol.kind == Symbol::Kind::Input) largest = std::max(largest, kGrowth * symbol.capacity);
  }
  // It may also be a part of a fixed axis, as a box is of an image.
  for (const Port& input : graph.inputs) {
    for (const int64_t length : graph.shape(input.value))
      largest = std::max<int64_t>(largest, std::bit_ceil<uint64_t>(length));
  }
  return std::clamp(largest, kLengthCapacities.low, kLengthCapacities.high);
}

std::optional<int64_t> find(const DataSizes& sizes, const std::string& name) {
  return sizes.contains(name) ? std::optional(sizes.at(name)) : std::nullopt;
}

}  // namespace

std::string Tracer::unique_name() {
  const std::string node = sources().empty() ? "size" : sources().front();
  const int64_t count = ++names_[node];
  return count == 1 ? node : fmt::format("{}#{}", node, count);
}

Symbol Tracer::propose(const Guess& guess) {
  using enum Guess::Kind;
  Symbol symbol{.name = unique_name(), .kind = Symbol::Kind::Measured};
  const std::optional<int64_t> found = find(lessons_.found, symbol.name);
  symbol.capacity = guess.capacity.value_or(std::max(usual_capacity(guess, graph()), guess.room));
  if (found && *found > 0 && *found <= kMaxElements)
    symbol.capacity = std::max<int64_t>(symbol.capacity, std::bit_ceil<uint64_t>(*found));
  symbol.capacity = std::min(symbol.capacity, guess.most);
  // In a loop, one graph must take the sizes of all steps.
  symbol.least = guess.kind == Count || !scope_.loop_indices.empty() ? 0 : 1;
  const int64_t usual = guess.example.value_or(symbol.capacity - symbol.capacity / 4);
  symbol.example = std::min(found.value_or(find(lessons_.supposed, symbol.name).value_or(usual)), guess.most);

  if (guess.kind == Number || lessons_.pinned.contains(symbol.name) || symbol.example < 1 ||
      symbol.example > symbol.capacity || (guess.kind == Entry && symbol.example == 1)) {
    symbol.least = symbol.capacity = symbol.example =
        guess.kind == Number ? found.value_or(usual) : symbol.example;
    if (!found) deciding_guesses_[symbol.name] = symbol.example;
  }
  return symbol;
}

Size Tracer::measure(ValueId value, const Symbol& symbol) {
  const size_t index = graph().symbols.size();
  add_symbol(symbol);
  add(Measure{static_cast<int64_t>(index)}, {value});
  return symbol.least == symbol.capacity ? Size(symbol.least) : Size::symbol(index);
}

Size Tracer::measured_once(const std::string& key, const std::function<Size()>& measure_it) {
  if (!scope_.measured.contains(key)) scope_.measured.emplace(key, measure_it());
  return scope_.measured.at(key);
}

bool Tracer::assumes(const std::string& key, const std::function<ValueId()>& flag) {
  const auto is_refuted = [](const auto& size) { return size.first.starts_with(kAssumption); };
  if (scope_.depth > 0 || std::ranges::any_of(lessons_.found, is_refuted)) return false;
  measured_once(key, [&] {
    const ValueId value = cast(reshape(flag(), {}), DType::I64);
    return measure(value, {kAssumption + unique_name(), 1, 1, Symbol::Kind::Measured, 1});
  });
  return true;
}

Size Tracer::seed() {
  const std::vector<Symbol>& symbols = graph().symbols;
  const size_t index = std::ranges::find(symbols, Symbol::Kind::Seed, &Symbol::kind) - symbols.begin();
  if (index == symbols.size()) add_symbol({"seed", kMaxSeed, 0, Symbol::Kind::Seed, 0});
  return Size::symbol(index);
}

void Tracer::add_symbol(Symbol symbol) {
  ranges_.push_back(symbol.range());
  examples_.push_back(symbol.example);
  graph().symbols.push_back(std::move(symbol));
}

bool Tracer::is_measured(const Size& size) const { return fg::is_measured(size, graph().symbols); }

bool Tracer::has_count(const Size& size) const {
  return std::ranges::any_of(size.symbols(), [&](size_t symbol) { return ranges_[symbol].low == 0; });
}

bool Tracer::is_guessed(const Symbol& symbol) const {
  return symbol.kind == Symbol::Kind::Measured && !lessons_.found.contains(symbol.name);
}

bool Tracer::attempt(const std::function<bool()>& action) {
  const auto rewind = [this, count = ranges_.size(), names = names_] {
    graph().symbols.resize(count);
    ranges_.resize(count);
    examples_.resize(count);
    names_ = names;
    return false;
  };
  try {
    return action() || rewind();
  } catch (...) {
    rewind();
    throw;
  }
}

}  // namespace fg::importer
