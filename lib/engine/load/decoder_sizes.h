// The sizes that a decoder with a cache of keys and values is likely to meet. Its dimensions do not climb the
// ladder together: it reads a prompt with an empty cache, and then one token at a time.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "engine/load/likely_sizes.h"

namespace fg::engine {

struct SizeGuess {
  Shapes shapes;
  Sizes capacities;
};

/// Some exporters leave even the size of a head open, so that it too has to be guessed.
constexpr std::array<int64_t, 7> kHeadSizes{64, 128, 80, 96, 256, 32, 16};

/// Gives none unless some input whose name starts with "past" has an open length. The first guess has a cache
/// that is not empty, so the model takes it only with the right size of a head.
std::vector<SizeGuess> decoder_guesses(std::span<const DeclaredPort> inputs, const ImportOptions& options,
                                       int64_t head_size);

}  // namespace fg::engine
