#pragma once

#include <span>
#include <vector>

#include "graph/file/format.h"

namespace fg::file {

struct Encoded {
  /// If the model has a segment, its offset is still to be filled in.
  flatbuffers::DetachedBuffer flatbuffer;
  /// The segment's constants in order, each to start at a multiple of kAlignment. The model owns the bytes.
  std::vector<std::span<const std::byte>> segment;
};

/// Constants of more than `inline_bytes` go to the segment.
Encoded encode(const Model& model, size_t inline_bytes);

}  // namespace fg::file
