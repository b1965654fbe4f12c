// A model's file, opened once, that gives a graph for each set of input shapes that it takes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/load/load.h"
#include "engine/weight_pool.h"

namespace fg::engine {

/// One axis of an input or output. An open one has no size, and may have a symbol.
struct Extent {
  std::optional<int64_t> size;
  std::string symbol;

  bool operator==(const Extent&) const = default;
};

/// An input or output. A foreign model may leave out a rank, and an output's dtype.
struct Description {
  std::string name;
  std::optional<DType> dtype;
  std::optional<std::vector<Extent>> shape;
};

struct Signature {
  std::vector<Description> inputs;
  std::vector<Description> outputs;
};

Signature signature_of(const Graph& graph);

/// Any number of threads may use a source at once. Its errors name the file.
class Source {
 public:
  /// The position of one of the file's graphs, or else a capacity for each axis of the inputs. Inputs of
  /// different rungs never share a graph, so a result does not depend on which inputs came before.
  using Rung = std::variant<size_t, Shape>;

  /// Opens all the model's files before it returns. Each dimension of the options has one size.
  Source(std::string path, const LoadOptions& options);
  /// For the contents of a graph file. The name stands for it in errors.
  Source(std::string name, Model model, const LoadOptions& options);

  const Signature& signature() const { return signature_; }
  /// Whether all inputs have fixed shapes.
  bool is_fixed() const { return is_fixed_; }
  /// The source that a graph file holds, if it does.
  const std::optional<EmbeddedSource>& embedded() const { return model_.source; }

  const Metadata& metadata() const { return model_.metadata; }
  /// The contents of a graph file that opens as this source does, with no options.
  Model snapshot() const;

  /// Enters the weights of the file's graphs in the pool, for as long as the returned copies of them live.
  std::vector<Graph> share_weights(WeightPool& pool) const;

  /// The size that an axis of an input has in all the graphs of the file, if they agree on one.
  std::optional<int64_t> prepared_size(const std::string& input, size_t axis) const;

  Rung rung_for(const NamedTensors& inputs) const;
  /// Returns a graph that takes these inputs, and as many others of their rung as it can. An input whose
  /// values must be known at compile time becomes a constant. With `data_sizes`, the graph is imported anew.
  importer::Traced graph_for(const NamedTensors& inputs,
                             const std::optional<DataSizes>& data_sizes = {}) const;
  /// The graph of a model that is fixed.
  Graph fixed_graph() const;
  /// Whether there is a model from which further graphs can be imported.
  bool can_import() const { return foreign_.has_value(); }

 private:
  void open_graphs(const LoadOptions& options);
  void open_embedded(const LoadOptions& options);
  void describe_graphs();
  bool has_choices() const;

  std::string path_;
  ImportOptions options_;
  Model model_;
  std::optional<ForeignModel> foreign_;
  Signature signature_;
  bool is_fixed_ = false;
};

}  // namespace fg::engine
