// Loads a file of any supported format as verified graphs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/load/inputs.h"
#include "engine/load/ladder.h"
#include "engine/load/source_files.h"
#include "graph/graph.h"
#include "graph/size_checks.h"
#include "runtime/cpu_count.h"

namespace fg::engine {

/// By the name of a dimension.
using SizeLists = std::map<std::string, std::vector<int64_t>>;

/// Decides which graphs are loaded of a model whose sizes are still open.
enum class Purpose : uint8_t {
  Use,     ///< One graph, whose examples are the sizes that are given, or else typical ones.
  Write,   ///< A graph for each likely rung, and the source.
  Export,  ///< One graph for the whole of the ranges.
};

/// The user's choices for what a model leaves open. Only an ONNX or MNN model has symbolic dimensions, or can
/// be cut at other outputs.
struct LoadOptions {
  /// Each is "[NAME=]FILE".
  std::vector<std::string> inputs;
  /// Inputs to freeze. Each is "NAME=FILE".
  std::vector<std::string> constants;
  /// More inputs to freeze, which are already in memory. The graphs keep them.
  NamedTensors frozen;
  std::map<std::string, Shape> shapes;
  /// Each combination of sizes is a graph.
  SizeLists dims;
  /// The sizes to expect of dimensions that stay open.
  SizeRanges ranges;
  /// Sizes from the data that the graphs should take. If there is a map, even an empty one, the graphs are
  /// imported anew from a file's source.
  std::optional<DataSizes> data_sizes;
  std::vector<std::string> outputs;
  /// Gives seeded weights to an MNN model that has been stripped of its own.
  bool random_weights = false;
  /// Narrows the large weights of an ONNX model.
  std::optional<WeightFormat> weights;
  /// The most threads that narrowing may use.
  int threads = runtime::available_cpus();
  OpenFile open_file = read_file;
  Purpose purpose = Purpose::Use;
};

struct Loaded {
  /// The file's graphs that suit the shapes and the inputs. Only a model that is loaded for writing may have
  /// none.
  Model model;
  /// The input tensors, converted to the types that the model takes.
  NamedTensors inputs;
  /// The model's file, its external weights, and the files of tensors.
  SourceFiles files;
  /// Whether the options fix every size of a file whose sizes are open.
  bool is_fixed = false;
};

/// Whether the file is in another system's format, and so is imported.
bool is_foreign(const std::string& path);

/// Takes "f16", "int8", "int4" or nothing. Where there is nothing, a precision of "int8" asks for weights of
/// 8 bits, if the file is an ONNX model.
std::optional<WeightFormat> find_weight_format(const std::optional<std::string>& name,
                                               const std::optional<std::string>& precision,
                                               const std::string& path);

/// Reads an ONNX model as the tensors of an EmbeddedSource, with its weights narrowed if the options say so.
Graph embed_onnx(const std::string& path, const LoadOptions& options);

/// Throws an Error if the options would cut a command graph at other outputs.
void require_all_outputs(const LoadOptions& options);

std::vector<InputSlot> slots_of(const ForeignModel& model);

/// An input for which `options` gives no file takes the tensor of the same name in `known`, if there is one.
Loaded load(const std::string& path, const LoadOptions& options, const NamedTensors& known = {});

/// Throws an Error if the model that was loaded has no input for one of the known tensors.
void require_all_taken(const std::string& path, const NamedTensors& known, const Loaded& loaded);

std::string describe_shapes(const NamedTensors& tensors);
/// The names and shapes of the inputs, which tell a file's graphs apart.
std::string describe_inputs(const Graph& graph);

/// The graphs of a file with fixed sizes that suit the options.
Model keep_graphs_for(const LoadOptions& options, Model model);

/// The first graph that takes inputs of these shapes. An Error lists the shapes that the model takes.
Graph pick_graph(Model model, const NamedTensors& inputs);

}  // namespace fg::engine
