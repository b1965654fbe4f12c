// Runs the reference as a compiler might have rounded it, to measure how sensitive each output is.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace fg::inspect {

/// What may be rounded differently from the reference, beyond sums and elementary functions, which always
/// may be. A kernel has none of these freedoms against its own body.
struct Freedom {
  /// The passes may have folded scales, multiplied by reciprocals, and used Winograd's convolution.
  bool rewrites = false;
  /// The scales on the way to a quantization may have been merged.
  bool requantizes = false;
  /// The operands of products may have been rounded to bf16.
  bool uses_bf16 = false;
  /// The rows that are multiplied by large weights may have been rounded to 8 bits.
  bool quantizes_rows = false;
  /// Large weights that are floats may have been rounded to this many bits.
  int weight_bits = 32;
};

/// The freedom between a compiled graph and another graph that should compute the same. Only an original
/// may have wider weights.
Freedom freedom_between(const Graph& compiled, const Graph& baseline, bool is_original = false);

struct Noise {
  uint64_t seed = 0;
  /// Multiplies every disturbance. Two runs whose gains are opposite push each value both ways.
  double gain = 1;
  /// Whether equal numbers are disturbed alike, as rounding does it. On a flat image such errors add up,
  /// where independent ones would cancel.
  bool follows_values = true;
};

/// The reference's outputs when the result of each inexact command is disturbed by somewhat more than its
/// rounding error. The graph has no plugins. There are none if the noise moves a size beyond what the graph
/// takes.
std::vector<Tensor> run_with_noise(const Graph& graph, std::span<const Tensor> inputs, Freedom freedom,
                                   Noise noise);

/// A difference counts as rounding if it is within this many times the effect of the noise.
constexpr double kNoiseMargin = 4;
/// Among many elements, a few are unlucky in both their error and their noise. They get this margin instead.
constexpr double kOutlierMargin = 16;

}  // namespace fg::inspect
