// The .fb container: a FlatBuffer, and after it the segment of large constants.
#pragma once

#include "graph/graph.h"
#include "support/mapped_file.h"

namespace fg::file {

bool has_identifier(const SharedBytes& content);

/// Refuses a version that is not ours. It reads nothing else, so it suits a buffer of any version.
void check_version(const SharedBytes& content);

/// The graphs are not yet verified.
Model read_binary(const SharedBytes& content);
/// Gives the file to `write`, piece by piece.
void write_binary(const Model& model, const std::function<void(std::span<const std::byte>)>& write);

}  // namespace fg::file
