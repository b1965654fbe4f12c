// The sizes on which the importer, the optimizer and the checker of narrow weights agree.
#pragma once

#include <cstdint>

namespace fg {

/// Smaller weights stay in the cache even as float32, where they need no decoding.
inline constexpr int64_t kLeastNarrowElements = 1 << 16;

/// How many neighbours share a scale when weights or rows are rounded to codes. The scale then costs half a
/// bit for each, and an outlier spoils few others.
inline constexpr int64_t kScaleBlock = 32;
/// For a depth that is not a multiple of that. With shorter blocks, the scales would rival the codes in size.
inline constexpr int64_t kShortScaleBlock = 16;

/// The block for a depth, which it may still not divide.
constexpr int64_t scale_block_for(int64_t depth) {
  return depth % kScaleBlock == 0 ? kScaleBlock : kShortScaleBlock;
}

}  // namespace fg
