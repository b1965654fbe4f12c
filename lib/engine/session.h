// A loaded model, as the C and Python libraries offer it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <set>

#include "engine/executable.h"
#include "engine/load/model_file.h"
#include "engine/load/refit.h"
#include "engine/load/source.h"
#include "engine/weight_pool.h"

namespace fg::engine {

struct SessionOptions {
  std::map<std::string, Shape> shapes;
  std::map<std::string, int64_t> dims;
  /// The threads for compiling and for one run. The default is the CPUs available.
  std::optional<int> threads;
  /// How many graphs that take only one set of shapes stay compiled. Beyond that, the least recently used is
  /// dropped.
  int max_shapes = 8;
  /// Whether to compile at the first run even if all input shapes are fixed. A model needs this if the values
  /// of an input must be known at compile time, as axes must.
  bool is_lazy = false;
  /// By default, float32 or whatever a fused file was made with.
  std::optional<passes::Precision> precision;
  /// Whether weights stay in the mapped file, which must then not be written to, instead of being read.
  bool maps_files = false;
  /// Narrows the large weights of an ONNX model.
  std::optional<WeightFormat> weights;
  /// The values at which to cut an ONNX or MNN model.
  std::vector<std::string> outputs;
  /// Inputs to freeze. They are copied.
  NamedTensors constants;
  std::vector<std::string> disabled_passes;
  std::string device = "cpu";
  runtime::Workers workers = runtime::Workers::Spinning;
  /// Sessions that take turns need only one working memory.
  std::shared_ptr<runtime::Workspaces> workspaces = std::make_shared<runtime::Workspaces>();
};

/// Compiles each rung of sizes on first use. All rungs share one copy of the weights, one pool of threads and
/// their working memory. Any number of threads may use a session at once, and so may the child of a fork.
class Session {
 public:
  Session(const ModelFile& file, const SessionOptions& options);
  /// For the contents of a graph file. The name stands for it in errors.
  Session(std::string name, Model model, const SessionOptions& options);

  const Signature& signature() const { return signature_; }
  const Metadata& metadata() const { return metadata_; }
  /// Whether the model is one graph, which has been optimized, and will never need another.
  bool is_final() const { return !source_; }
  /// The contents of a graph file for this model, without reading any file again. Unless it is final, the
  /// precision and the disabled passes are left for whoever opens it to give.
  Model snapshot() const;
  /// The size that an axis of an input has in all the graphs of the file, if they agree on one.
  std::optional<int64_t> prepared_size(const std::string& input, size_t axis) const {
    return source_ ? source_->prepared_size(input, axis) : std::nullopt;
  }

  /// Converts the inputs as `convert_input` describes, and keeps no reference to them after it returns.
  /// Without a seed, random operators give other numbers in each run.
  std::vector<Tensor> run(NamedTensors inputs, std::optional<int64_t> seed = {}, const Host& host = {});

  /// Runs the code that it is given on inputs of the model's types.
  using Attempt =
      std::function<std::vector<Tensor>(const std::shared_ptr<const Executable>& executable, int64_t seed)>;
  /// As `run`, for inputs that are `converted`. It makes further attempts, with other code, as long as they
  /// throw UnmetSizes.
  std::vector<Tensor> run_with(const NamedTensors& inputs, std::optional<int64_t> seed,
                               const Attempt& attempt);
  /// An Error names any input that is unknown, missing or of the wrong kind of type.
  NamedTensors converted(NamedTensors inputs) const;

  /// The code that `run` would start with.
  std::shared_ptr<const Executable> executable_for(NamedTensors inputs);

 private:
  /// The rung of the inputs and, for a graph that follows a stop, the rung of each size that was found.
  using Rung = std::pair<Source::Rung, std::optional<DataSizes>>;

  /// What one run is looking for.
  struct Search {
    const NamedTensors& inputs;
    Refit refit;
    /// The code that has stopped on these inputs.
    std::vector<std::shared_ptr<const Executable>> stopped;
  };

  struct Variant {
    Rung rung;
    /// The inputs whose values had to be known at compile time.
    NamedTensors frozen;
    /// Whether a rung may need any number of variants like it, so that it counts against `max_shapes`.
    bool is_special = false;
    std::shared_ptr<const Executable> executable;

    bool suits(const Search& search) const;
  };

  Session(std::string name, const SessionOptions& options);
  LoadOptions load_options(const SessionOptions& options) const;
  /// `contents` are those of the files that were read.
  void start(bool is_lazy, std::vector<SharedBytes> contents);
  std::shared_ptr<const Executable> find_or_compile(Search& search);
  /// `searching_` must be held.
  std::shared_ptr<const Executable> find(const Rung& rung, const Search& search);
  std::shared_ptr<const Executable> add_variant(Graph graph, Variant variant);
  std::shared_ptr<const Executable> compile(Graph graph);

  std::string path_;
  size_t max_shapes_;
  CompileOptions compiling_options_;
  std::shared_ptr<runtime::ThreadPool> pool_;
  std::shared_ptr<runtime::Workspaces> workspaces_;
  std::shared_ptr<SpareOutputs> spares_ = std::make_shared<SpareOutputs>();
  Signature signature_;
  Metadata metadata_;
  /// A model that needs only one graph has no source, and no variants.
  std::optional<Source> source_;
  /// Every run of a model with fixed shapes starts with this code.
  std::shared_ptr<const Executable> fixed_;
  std::atomic<uint32_t> runs_ = 0;

  WeightPool weights_;
  /// These keep the weights of the file's own graphs in the pool, from the first time that another graph is
  /// made.
  std::once_flag knows_weights_;
  std::vector<Graph> file_weights_;
  std::atomic_flag has_warned_;
  /// Guards the two lists. It is not held while compiling, so that no other rung has to wait.
  std::mutex searching_;
  /// The most recently used first.
  std::list<Variant> variants_;
  /// A rung is compiled once even if several threads meet it.
  std::set<Rung> being_compiled_;
  std::condition_variable has_compiled_;
};

}  // namespace fg::engine
