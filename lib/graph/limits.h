// What a graph may ask for. docs/file-format.md states the same numbers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fg {

/// Of a value, and of a raster's frame.
inline constexpr int64_t kMaxRank = 32;

/// In one tensor or frame. Axes of size 0 count as 1 here, so that the strides of an empty tensor are as
/// bounded as any others. It also bounds the magnitude of a box's strides.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

/// A window's size, stride, dilation or padding on one axis. Times kMaxElements, it still fits 64 bits.
inline constexpr int64_t kMaxWindowSize = int64_t{1} << 20;

/// The positions in one window, over all of its axes.
inline constexpr int64_t kMaxWindowElements = int64_t{1} << 30;

/// Branches and loops inside each other.
inline constexpr int64_t kMaxSubgraphNesting = 16;

/// The largest seed for random numbers.
inline constexpr int64_t kMaxSeed = (int64_t{1} << 62) - 1;

/// Calls inside calls, in the text form.
inline constexpr int64_t kMaxTextNesting = 100;

/// The elements that one text may make without spelling them out, by `random` or by repeating a number.
inline constexpr int64_t kMaxGeneratedElements = int64_t{1} << 27;

/// A JSON file. Its FlatBuffer may be a few times larger, and must stay under 2 GiB.
inline constexpr size_t kMaxJsonBytes = size_t{1} << 28;

}  // namespace fg
