// Where a session's model comes from: a path, or the contents of such a file in the caller's memory.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "support/mapped_file.h"

namespace fg::engine {

struct ModelFile {
  /// For contents, a name that ends in the extension of their format.
  std::string path;
  /// They must live until the session has been made.
  std::optional<std::span<const std::byte>> contents;

  /// Tells the format from the first bytes.
  static ModelFile in_memory(std::span<const std::byte> bytes);

  /// Gives the model's own file, or one that it refers to, as an OpenFile does. Contents can refer to none.
  SharedBytes open(const std::string& file, bool maps) const;
};

}  // namespace fg::engine
