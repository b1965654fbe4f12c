// The text form, which docs/file-format.md describes.
#pragma once

#include <string>
#include <string_view>

#include "graph/graph.h"

namespace fg {

enum class Constants : uint8_t {
  Whole,   ///< The text parses back to the same graph, bit for bit.
  Elided,  ///< For reading: large constants show only their type.
};

std::string to_text(const Graph& graph, Constants constants = Constants::Whole);
/// The graph is verified. An Error names the line.
Graph parse_text(std::string_view text);

/// The same for a file, which may hold several graphs.
std::string to_text(const Model& model, Constants constants = Constants::Whole);
Model parse_model_text(std::string_view text);

}  // namespace fg
