#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/tensor.h"

namespace fg {

/// What a foreign model leaves open and a command graph must fix. A name that the model lacks is an Error.
struct ImportOptions {
  /// Whole shapes, by input name.
  std::map<std::string, Shape> shapes;
  /// Sizes, by the name of a symbolic dimension.
  std::map<std::string, int64_t> dims;
  /// Inputs to freeze, by name. They are not inputs of the graph.
  std::map<std::string, Tensor> constants;
  /// Values that the inputs are about to take, by name. They supply shapes. One that must be known at
  /// compile time is frozen, and is then not an input of the graph.
  std::map<std::string, Tensor> examples;
  /// Values to give in place of the model's outputs. Only the nodes and inputs that they need are imported.
  std::vector<std::string> outputs;
  /// Values that the graph should take for sizes that come from the data, by the names of their symbols. The
  /// others are guessed.
  std::map<std::string, int64_t> data_sizes;
  /// If set, an import that fails for its guesses tells this function why, and gives a probe: a graph that
  /// only measures the sizes, and always stops. Its runs find what the next import needs.
  std::function<void(const std::string& reason)> on_probe;

  /// Leaves open the axes that the model does and the options above do not fix. The graph then takes the
  /// examples' shapes and many others.
  struct OpenSizes {
    /// For the inputs that have no example.
    std::map<std::string, Shape> example_shapes;
    /// The capacity of an axis, from its name and the example's size. One of 1 or less fixes it.
    std::function<int64_t(const std::string& name, int64_t example)> capacity;
    /// Is told why, if some node ties the graph to a size of the example.
    std::function<void(const std::string& reason)> on_specialization;
  };
  std::optional<OpenSizes> open_sizes;
};

/// A narrower form in which to store a model's large weights.
enum class WeightFormat : uint8_t { F16, Int8, Int4 };

/// An input that a caller must supply, as the model declares it.
struct ModelInput {
  std::string name;
  DType dtype = DType::F32;
};

}  // namespace fg
