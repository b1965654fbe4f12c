#include "engine/optimize.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "engine/steps.h"
#include "engine/tune.h"
#include "graph/subgraphs.h"
#include "jit/cache/cache.h"
#include "jit/cache/fingerprint.h"
#include "jit/compile.h"
#include "passes/fusion/search_memo.h"
#include "passes/precision/use_bf16.h"
#include "program/work.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/stopwatch.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

constexpr auto kPrecisionNames = std::to_array<std::string_view>({"f32", "bf16", "int8"});

bool is_bf16_product(const Graph& graph, const Command& command) {
  return command.widens() && graph.type(command.inputs.front()).dtype == DType::BF16;
}

bool any_plugin(const Graph& graph, const std::function<bool(const Graph& body)>& holds) {
  bool is_found = false;
  visit_graphs(graph, [&](const Graph& part) {
    is_found = is_found || std::ranges::any_of(part.commands, [&](const Command& command) {
                 return command.as<Plugin>() != nullptr && holds(*command.as<Plugin>()->body);
               });
  });
  return is_found;
}

bool any_fused_command(const Graph& graph, bool (*holds)(const Graph& body, const Command& command)) {
  return any_plugin(graph, [&](const Graph& body) {
    return std::ranges::any_of(body.commands, [&](const Command& command) { return holds(body, command); });
  });
}

/// Refuses options that come too late for a graph that is already fused, because most passes cannot be
/// undone. Weights that were rounded to bf16 have lost their digits. Weights that went through Winograd's
/// transform would lose far more accuracy in bf16 than the original weights would.
void require_options_in_reach(const Graph& graph, const CompileOptions& options) {
  if (!is_fused(graph)) return;
  if (options.precision == passes::Precision::Bf16) {
    if (any_fused_command(graph, passes::suits_bf16))
      fail("it is fused already, in float32; give --precision bf16 with the model that it was made from");
  } else if (options.precision == passes::Precision::Int8) {
    if (!any_fused_command(graph, multiplies_words))
      fail(
          "it is fused already, with no 8-bit rows; give --precision int8 with the model that it was made "
          "from");
  } else if (options.is_precision_asked_for && any_fused_command(graph, is_bf16_product)) {
    fail("it is fused already, in bf16; leave out --precision f32, or use the model that it was made from");
  }
  for (const std::string& pass : options.disabled_passes) {
    if (pass == "fuse" || pass == "copy-cheap-producers" || pass == "pack-weights") continue;
    fail(
        "it is fused already, so it is too late to skip {0}; give --disable-pass {0} with the model that it "
        "was made from",
        pass);
  }
}

/// Graphs with the same types and sizes probably ask the planner the same questions. The key need be no more
/// exact than that, since a memo gives an answer only for the very question.
std::string memo_key(const Graph& graph, const kernel::Target& target) {
  std::string outline;
  for (const Value& value : graph.values) outline += to_string(value.type);
  for (const Symbol& symbol : graph.symbols) outline += fmt::format(" {}..{}", symbol.least, symbol.capacity);
  return "searches_" + jit::fingerprint(outline, target);
}

Graph run_passes(Graph graph, const CompileOptions& options) {
  const auto after_each = [&](std::string_view pass, const Graph& result) {
    poll_interrupt();
    if (options.observer) options.observer(pass, result);
  };
  const jit::ObjectCache cache(jit::user_cache_folder());
  const std::string key = memo_key(graph, options.target);
  passes::SearchMemo memo(cache.find(key).value_or(""));
  const size_t known = memo.size();
  graph = passes::optimize(std::move(graph), {.target = options.target,
                                              .precision = options.precision,
                                              .disabled = options.disabled_passes,
                                              .threads = options.threads,
                                              .observer = after_each,
                                              .memo = &memo});
  log::info("found {} of {} in the cache", known, counted(memo.size(), "schedule"));
  if (memo.size() > known) {
    cache.store(key, memo.to_text());
    cache.trim();
  }
  if (options.precision == passes::Precision::Int8 && !any_fused_command(graph, multiplies_words))
    log::warn("a precision of int8 changes nothing, since no matmul has large weights of 8 or 4 bits");
  return graph;
}

Program plan_and_log(Graph graph, const CompileOptions& options) {
  const Stopwatch stopwatch;
  Program program = plan_program(std::move(graph), options.target, options.threads);
  log::info("planned {} with {} in {:.1f} ms", counted(program.steps.size(), "step"),
            counted(program.kernels.size(), "distinct kernel"), stopwatch.milliseconds());
  if (!log::is_enabled(log::Level::Debug)) return program;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    const std::vector<std::string> nodes = nodes_of(program, step);
    log::debug("{} computes {}", step_label(program, step),
               nodes.empty() ? "no named node" : quoted_list(nodes));
  }
  return program;
}

void add_command(Work& work, const Graph& graph, const Command& command) {
  std::set<ValueId> values(command.inputs.begin(), command.inputs.end());
  values.insert(command.outputs.begin(), command.outputs.end());
  ++work.commands;
  for (const ValueId value : values) work.traffic_bytes += graph.type(value).bytes();
}

/// Counts the work of an unfused graph. It leaves out reshapes and commands whose operands are all constant,
/// since any runtime avoids those.
void add_graph(Work& work, const Graph& graph) {
  std::vector<bool> is_folded(graph.values.size());
  const auto is_constant = [&](ValueId value) { return graph[value].constant || is_folded[index_of(value)]; };
  for (const Command& command : graph.commands) {
    const auto* raster = command.as<Raster>();
    if (std::ranges::all_of(command.inputs, is_constant)) {
      for (const ValueId output : command.outputs) is_folded[index_of(output)] = true;
    } else if (raster == nullptr || !is_contiguous(*raster)) {
      add_command(work, graph, command);
    }
  }
}

Work work_of(const Graph& graph) {
  Work work;
  visit_graphs(graph, [&](const Graph& part) { add_graph(work, part); });
  return work;
}

Work work_of(const Program& program) {
  Work work;
  for (size_t step = 0; step < program.steps.size(); ++step)
    add_command(work, graph_of(program, step), command_of(program, step));
  return work;
}

}  // namespace

void CompileOptions::use_device(const std::string& name) {
  if (name == "cpu") return;
  constexpr std::string_view kPrefix = "opencl:";
  const std::string full = name == "opencl" ? "opencl:0" : name;
  const char* end = full.data() + full.size();
  int number = 0;
  const auto parsed = std::from_chars(full.data() + std::min(kPrefix.size(), full.size()), end, number);
  if (!full.starts_with(kPrefix) || parsed.ec != std::errc() || parsed.ptr != end)
    fail("unknown device {}: give cpu, opencl or opencl:N", quote(name));
  device = jit::opencl::Device::open(number);
  target = jit::opencl::target_for(device->limits());
}

int thread_count(std::optional<int> given) {
  if (!given) return std::min(runtime::available_cpus(), kMostThreads);
  if (*given < 1 || *given > kMostThreads) fail("threads is {}; give 1 to {}", *given, kMostThreads);
  return *given;
}

std::optional<passes::Precision> find_precision(const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  const auto* found = std::ranges::find(kPrecisionNames, *name);
  if (found == kPrecisionNames.end()) fail("unknown precision {}: give f32, bf16 or int8", quote(*name));
  return static_cast<passes::Precision>(found - kPrecisionNames.begin());
}

bool is_fused(const Graph& graph) {
  return any_plugin(graph, [](const Graph&) { return true; });
}

bool needs_passes(const Graph& graph, const CompileOptions& options) {
  return !is_fused(graph) || !options.disabled_passes.empty() || options.observer ||
         options.target.is_device();
}

void record(const CompileOptions& options, EmbeddedSource& source) {
  if (!source.precision.empty()) return;
  source.precision = kPrecisionNames.at(static_cast<size_t>(options.precision));
  source.disabled_passes = options.disabled_passes;
}

CompileOptions as_recorded(CompileOptions options, const std::optional<EmbeddedSource>& source,
                           const Graph& graph) {
  if (!source || source->precision.empty() || is_fused(graph)) return options;
  const passes::Precision precision = find_precision(source->precision).value();
  if (options.is_precision_asked_for && options.precision != precision)
    fail("it is fused already, in {}; give --precision with the model that it was made from",
         source->precision);
  options.precision = precision;
  options.disabled_passes.insert(options.disabled_passes.end(), source->disabled_passes.begin(),
                                 source->disabled_passes.end());
  return options;
}

Optimized optimize(Graph graph, const CompileOptions& options, bool tunes) {
  require_options_in_reach(graph, options);
  Optimized optimized{.before = work_of(graph)};
  optimized.graph = run_passes(std::move(graph), options);
  if (tunes) optimized.graph = tune(std::move(optimized.graph), options);
  const Program program = plan_and_log(optimized.graph, options);
  jit::precompile(program.kernels, options.target, options.machine, options.threads);
  optimized.after = work_of(program);
  optimized.distinct_kernels = program.kernels.size();
  optimized.arena_bytes = program.arena_bytes;
  return optimized;
}

Program prepare(Graph graph, const CompileOptions& options, WeightPool* weights) {
  require_options_in_reach(graph, options);
  if (needs_passes(graph, options)) graph = run_passes(std::move(graph), options);
  if (weights != nullptr) weights->share(graph);
  return plan_and_log(std::move(graph), options);
}

std::string to_text(const Optimized& optimized) {
  return fmt::format(
      "{}commands        {} -> {} ({})\n"
      "memory traffic  {} -> {}\n"
      "arena           {}\n",
      optimized.inputs.empty() ? "" : "for " + optimized.inputs + "\n", optimized.before.commands,
      optimized.after.commands, counted(optimized.distinct_kernels, "distinct kernel"),
      format_bytes(optimized.before.traffic_bytes), format_bytes(optimized.after.traffic_bytes),
      format_bytes(optimized.arena_bytes));
}

}  // namespace fg::engine
