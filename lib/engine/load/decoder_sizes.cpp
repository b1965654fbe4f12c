#include "engine/load/decoder_sizes.h"

#include <algorithm>
#include <tuple>

namespace fg::engine {
namespace {

/// Any other length, such as that of an encoder's output, gets this capacity.
constexpr int64_t kOtherCapacity = 1536;

/// The open length of the first input whose name suits.
std::optional<std::string> length_of(std::span<const DeclaredPort> inputs, const ImportOptions& options,
                                     bool (*suits)(const std::string& name)) {
  for (const DeclaredPort& input : inputs) {
    if (!suits(input.name) || !input.dimensions || input.dimensions->size() < 2) continue;
    for (const OpenDimension& dimension : open_dimensions({&input, 1}, options)) {
      if (!dimension.is_leading) return dimension.name;
    }
  }
  return std::nullopt;
}

bool is_cache(const std::string& input) { return input.starts_with("past"); }

bool is_head_size(const std::string& dimension, std::span<const DeclaredPort> inputs) {
  return std::ranges::any_of(inputs, [&](const DeclaredPort& input) {
    return is_cache(input.name) && input.dimensions && input.dimensions->size() >= 4 &&
           input.dimensions->back().symbol == dimension;
  });
}

}  // namespace

std::vector<SizeGuess> decoder_guesses(std::span<const DeclaredPort> inputs, const ImportOptions& options,
                                       int64_t head_size) {
  const auto past = length_of(inputs, options, is_cache);
  if (!past) return {};
  const auto fresh = length_of(inputs, options, [](const std::string& name) { return !is_cache(name); });
  const auto total =
      length_of(inputs, options, [](const std::string& name) { return name.ends_with("mask"); });

  std::vector<SizeGuess> guesses;
  const auto add = [&](int64_t cached, int64_t tokens, int64_t token_capacity, int64_t capacity) {
    const auto example_and_capacity = [&](const OpenDimension& dimension) -> std::pair<int64_t, int64_t> {
      if (dimension.is_leading) return {1, 1};
      if (dimension.name == past) return {cached, cached == 0 ? 0 : capacity - token_capacity};
      if (dimension.name == fresh) return {tokens, token_capacity};
      if (dimension.name == total) return {cached + tokens, capacity};
      if (is_head_size(dimension.name, inputs)) return {head_size, head_size};
      return {kOtherCapacity / 4 * 3, kOtherCapacity};
    };
    SizeGuess& guess = guesses.emplace_back();
    Sizes examples;
    for (const OpenDimension& dimension : open_dimensions(inputs, options))
      std::tie(examples[dimension.name], guess.capacities[dimension.name]) = example_and_capacity(dimension);
    guess.shapes = shapes_at(inputs, options, examples);
    // An encoder's keys are empty too at first, though their length may have the name of the encoder's own.
    for (const DeclaredPort& input : inputs) {
      if (cached > 0 || !is_cache(input.name) || !guess.shapes.contains(input.name)) continue;
      const std::vector<importer::Dimension>& dimensions = input.dimensions.value();
      if (dimensions.size() >= 4 && !dimensions.end()[-2].size) guess.shapes.at(input.name).end()[-2] = 0;
    }
  };
  for (const int64_t capacity : {256, 1024, 4096}) add(capacity / 4 * 3, 1, 1, capacity);
  for (const int64_t capacity : {16, 64, 256, 1024, 2048}) add(0, capacity / 4 * 3, capacity, capacity);
  // A later turn of a chat.
  add(768, 192, 256, 4096);
  return guesses;
}

}  // namespace fg::engine
