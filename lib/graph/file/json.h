// The FlatBuffer as JSON, just as flatc reads and writes it. Every constant is inline.
#pragma once

#include <string>
#include <string_view>

#include "graph/graph.h"

namespace fg::file {

/// The graphs are not yet verified.
Model parse_json(std::string_view json);
std::string to_json(const Model& model);

}  // namespace fg::file
