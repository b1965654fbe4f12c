#include "engine/session.h"

#include <malloc.h>

#include <algorithm>
#include <bit>

#include "engine/host/fork_guard.h"
#include "engine/host/hosted_work.h"
#include "engine/run_arguments.h"
#include "graph/open_sizes.h"
#include "graph/subgraphs.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

std::string names_of(std::span<const Description> ports) {
  std::vector<std::string> names;
  for (const Description& port : ports) names.push_back(port.name);
  return quoted_list(names);
}

/// Copies out the constants that point into the contents of a file, since any one of them keeps the whole
/// file in memory. Optimizing replaces most weights with packed copies, so a single bias that still pointed
/// into the file would double the model's memory.
Graph copy_constants_out_of(std::span<const SharedBytes> contents, Graph graph) {
  for (Value& value : graph.values) {
    if (!value.constant) continue;
    const std::byte* start = value.constant->bytes().data();
    const auto holds_it = [&](const SharedBytes& file) {
      return std::less_equal()(file.data.get(), start) && std::less()(start, file.data.get() + file.size);
    };
    if (std::ranges::any_of(contents, holds_it)) value.constant = deep_copy(*value.constant);
  }
  return graph;
}

/// Sizes that are found share a graph if they round up to the same power of two.
std::optional<DataSizes> rungs_of(std::optional<DataSizes> sizes) {
  if (!sizes) return sizes;
  for (auto& [name, size] : *sizes) size = size < 2 ? size : 1 + std::bit_width<uint64_t>(size - 1);
  return sizes;
}

}  // namespace

Session::Session(std::string name, const SessionOptions& options)
    : path_(std::move(name)), max_shapes_(options.max_shapes), workspaces_(options.workspaces) {
  const int threads = thread_count(options.threads);
  if (options.max_shapes < 1) fail("max_shapes is {}; give 1 or more", options.max_shapes);
  compiling_options_.ask_for(options.precision);
  compiling_options_.threads = threads;
  compiling_options_.disabled_passes = options.disabled_passes;
  compiling_options_.use_device(options.device);
  pool_ = std::make_shared<runtime::ThreadPool>(threads, options.workers);
}

Session::Session(const ModelFile& file, const SessionOptions& options) : Session(file.path, options) {
  do_hosted_work([&] {
    std::vector<SharedBytes> contents;
    LoadOptions loading = load_options(options);
    loading.open_file = [&](const std::string& path) {
      return options.maps_files ? file.open(path, true) : contents.emplace_back(file.open(path, false));
    };
    source_.emplace(path_, loading);
    start(options.is_lazy, std::move(contents));
  });
}

Session::Session(std::string name, Model model, const SessionOptions& options)
    : Session(std::move(name), options) {
  do_hosted_work([&] {
    source_.emplace(path_, std::move(model), load_options(options));
    start(options.is_lazy, {});
  });
}

LoadOptions Session::load_options(const SessionOptions& options) const {
  LoadOptions loading{.frozen = deep_copy(options.constants),
                      .shapes = options.shapes,
                      .outputs = options.outputs,
                      .weights = options.weights,
                      .threads = compiling_options_.threads};
  for (const auto& [name, size] : options.dims) loading.dims[name] = {size};
  return loading;
}

void Session::start(bool is_lazy, std::vector<SharedBytes> contents) {
  signature_ = source_->signature();
  metadata_ = source_->metadata();
  if (!source_->is_fixed() || is_lazy) return;

  Graph graph = source_->fixed_graph();
  if (source_->can_import() && may_stop(graph)) {
    fixed_ = compile(std::move(graph));
    return;
  }
  compiling_options_ =
      in_context(quote(path_), [&] { return as_recorded(compiling_options_, source_->embedded(), graph); });
  // No other graph will be needed. Releasing the source frees the original weights once they have been
  // packed.
  source_.reset();
  signature_ = signature_of(graph);
  if (needs_passes(graph, compiling_options_))
    graph = transform_graphs(std::move(graph),
                             [&](Graph part) { return copy_constants_out_of(contents, std::move(part)); });
  contents.clear();
  fixed_ = compile(std::move(graph));
}

Model Session::snapshot() const {
  return source_ ? source_->snapshot() : Model{.graphs = {fixed_->program().graph}, .metadata = metadata_};
}

std::vector<Tensor> Session::run(NamedTensors inputs, std::optional<int64_t> seed, const Host& host) {
  inputs = converted(std::move(inputs));
  return run_with(inputs, seed, [&](const auto& executable, int64_t chosen_seed) {
    return executable->run_for(host, bind_inputs(executable->program().graph, inputs), chosen_seed);
  });
}

std::vector<Tensor> Session::run_with(const NamedTensors& inputs, std::optional<int64_t> seed,
                                      const Attempt& attempt) {
  if (!seed) seed = fresh_seed(runs_++);
  for (Search search{inputs, Refit()};;) {
    const std::shared_ptr<const Executable> executable = find_or_compile(search);
    try {
      return attempt(executable, *seed);
    } catch (const UnmetSizes& unmet) {
      if (!source_ || !source_->can_import()) throw;
      search.refit.learn(unmet);
      search.stopped.push_back(executable);
    }
  }
}

std::shared_ptr<const Executable> Session::executable_for(NamedTensors inputs) {
  inputs = converted(std::move(inputs));
  Search search{inputs, Refit()};
  return find_or_compile(search);
}

NamedTensors Session::converted(NamedTensors inputs) const {
  const std::vector<Description>& ports = signature().inputs;
  size_t given = 0;
  const Description* missing = nullptr;
  for (const Description& port : ports) {
    const auto input = inputs.find(port.name);
    if (input == inputs.end()) {
      missing = missing != nullptr ? missing : &port;
      continue;
    }
    ++given;
    if (input->second.type().dtype == port.dtype) continue;
    input->second = in_context("the tensor for input " + quote(port.name),
                               [&] { return convert_input(input->second, port.dtype.value()); });
  }
  for (auto input = inputs.begin(); given < inputs.size() && input != inputs.end(); ++input) {
    if (std::ranges::count(ports, input->first, &Description::name) == 0)
      fail("no input is named {}; the inputs are {}", quote(input->first), names_of(ports));
  }
  if (missing != nullptr) fail("no value is given for input {}", quote(missing->name));
  return inputs;
}

std::shared_ptr<const Executable> Session::find_or_compile(Search& search) {
  const std::optional<DataSizes>& data_sizes = search.refit.sizes();
  if (fixed_ && !data_sizes) return fixed_;
  const Rung rung{source_->rung_for(search.inputs), rungs_of(data_sizes)};
  {
    const auto guard = hold_off_fork();
    const std::scoped_lock searching(searching_);
    if (auto known = find(rung, search)) return known;
  }
  std::shared_ptr<const Executable> executable;
  do_hosted_work([&] {
    std::unique_lock searching(searching_);
    while (!(executable = find(rung, search)) && !being_compiled_.insert(rung).second) {
      has_compiled_.wait_for(searching, std::chrono::milliseconds(10));
      searching.unlock();
      poll_interrupt();
      searching.lock();
    }
    searching.unlock();
    if (executable) return;
    const auto finish = [&](const Rung* finished) {
      const std::scoped_lock again(searching_);
      being_compiled_.erase(*finished);
      has_compiled_.notify_all();
    };
    const std::unique_ptr<const Rung, decltype(finish)> compiling(&rung, finish);
    // An input that becomes a constant of the graph must outlive the caller's memory, so the inputs are
    // copied.
    const bool is_imported = data_sizes || !std::holds_alternative<size_t>(rung.first);
    NamedTensors copies = is_imported ? deep_copy(search.inputs) : search.inputs;
    search.refit.count_import();
    auto [graph, specialization] = source_->graph_for(copies, data_sizes);
    if (!specialization.empty() && !has_warned_.test_and_set())
      log::warn("{}: {}", quote(path_), describe_specialization(specialization));
    const bool is_special = data_sizes || !specialization.empty() || !is_open(graph);
    executable = add_variant(std::move(graph), {rung, std::move(copies), is_special});
  });
  return executable;
}

std::shared_ptr<const Executable> Session::find(const Rung& rung, const Search& search) {
  const auto found = std::ranges::find_if(
      variants_, [&](const Variant& one) { return one.rung == rung && one.suits(search); });
  if (found == variants_.end()) return nullptr;
  variants_.splice(variants_.begin(), variants_, found);
  return found->executable;
}

/// `variant.frozen` starts as all the inputs.
std::shared_ptr<const Executable> Session::add_variant(Graph graph, Variant variant) {
  for (const Port& input : graph.inputs) variant.frozen.erase(input.name);
  variant.is_special |= !variant.frozen.empty();
  variant.executable = compile(std::move(graph));
  const std::scoped_lock searching(searching_);
  if (variant.is_special &&
      std::cmp_equal(std::ranges::count_if(variants_, &Variant::is_special), max_shapes_)) {
    log::info("{} has reached max_shapes, so its least recently used input shapes are dropped", quote(path_));
    variants_.erase(
        std::prev(std::ranges::find_if(variants_.rbegin(), variants_.rend(), &Variant::is_special).base()));
  }
  return variants_.emplace_front(std::move(variant)).executable;
}

std::shared_ptr<const Executable> Session::compile(Graph graph) {
  // The graphs of one file share their weights already.
  const bool makes_weights = source_ && needs_passes(graph, compiling_options_);
  auto executable = in_context(quote(path_), [&] {
    const CompileOptions options =
        source_ ? as_recorded(compiling_options_, source_->embedded(), graph) : compiling_options_;
    if (makes_weights)
      std::call_once(knows_weights_, [&] { file_weights_ = source_->share_weights(weights_); });
    Program program = prepare(std::move(graph), options, makes_weights ? &weights_ : nullptr);
    return std::make_shared<const Executable>(std::move(program), options, pool_, workspaces_, spares_);
  });
  // Compiling frees much memory, which the allocator would keep.
  malloc_trim(0);
  return executable;
}

bool Session::Variant::suits(const Search& search) const {
  const auto& [inputs, refit, stopped] = search;
  const Graph& graph = executable->program().graph;
  // A file's graph is a rung only for the inputs that it takes.
  if (!refit.sizes() && std::holds_alternative<size_t>(rung.first)) return true;
  if (refit.sizes() && (std::ranges::count(stopped, executable) > 0 || !admits(graph, *refit.sizes())))
    return false;
  std::vector<Shape> shapes;
  for (const Port& port : graph.inputs) shapes.push_back(inputs.at(port.name).type().shape);
  const auto is_unchanged = [&](const auto& entry) {
    const Tensor& given = inputs.at(entry.first);
    return given.type() == entry.second.type() && std::ranges::equal(given.bytes(), entry.second.bytes());
  };
  return match_shapes(graph, shapes) && std::ranges::all_of(frozen, is_unchanged);
}

}  // namespace fg::engine
