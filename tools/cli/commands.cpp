#include "commands.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "engine/jobs.h"
#include "engine/load/refit.h"
#include "engine/run_arguments.h"
#include "export/export.h"
#include "graph/file.h"
#include "graph/text.h"
#include "inspect/bench.h"
#include "inspect/check.h"
#include "inspect/check_file.h"
#include "inspect/dump.h"
#include "inspect/explain.h"
#include "inspect/json.h"
#include "inspect/report/report.h"
#include "inspect/result_folder.h"
#include "jit/opencl/print.h"
#include "jit/temporary_folder.h"
#include "reference/reference.h"
#include "support/quote.h"
#include "support/wording.h"
#include "terminal.h"

namespace fg::cli {
namespace {

engine::CompileOptions compile_options(const Arguments& arguments) {
  engine::CompileOptions options{.machine = jit::find_machine(arguments.cpu),
                                 .disabled_passes = arguments.disabled_passes,
                                 .threads = arguments.threads};
  options.ask_for(engine::find_precision(arguments.precision));
  options.use_device(arguments.device);
  if (arguments.print_after.empty()) return options;
  options.observer = [&](std::string_view pass, const Graph& graph) {
    if (std::ranges::count(arguments.print_after, pass) == 0) return;
    print_log(fmt::format("# after {}\n{}", pass, to_text(graph, Constants::Elided)));
  };
  return options;
}

engine::LoadOptions load_options(const Arguments& arguments) {
  engine::LoadOptions options = arguments.load;
  options.weights = engine::find_weight_format(arguments.weights, arguments.precision, arguments.path);
  options.threads = arguments.threads;
  return options;
}

/// Adds the file's name to any Error from `action`. Errors from loading already have it.
template <typename Action>
auto in_file(const Arguments& arguments, Action action) {
  return in_context(quote(arguments.path), action);
}

Graph first_graph(engine::Loaded& loaded) { return std::move(loaded.model.graphs.front()); }

engine::Executable compile(Graph graph, const engine::Loaded& loaded, const Arguments& arguments) {
  return engine::compile(arguments.path, std::move(graph), compile_options(arguments), arguments.threads,
                         loaded.model.source);
}

void save_reproducer(const inspect::Reproducer& reproducer, const Arguments& arguments) {
  const std::string folder =
      arguments.output_dir.empty() ? jit::make_temporary_folder() : arguments.output_dir;
  inspect::make_folder(folder);
  print_result(fmt::format(
      "to reproduce: fuse-graph check {} {}\n", fmt::join(inspect::write_reproducer(reproducer, folder), " "),
      arguments.device == "cpu" ? "--cpu " + arguments.cpu : "--device " + arguments.device));
}

/// Returns the list of the files that it wrote.
std::string run_once(const Arguments& arguments, const engine::LoadOptions& loading, int64_t seed) {
  engine::Loaded loaded = engine::load(arguments.path, loading);
  Graph graph = first_graph(loaded);
  const std::vector<Port> ports = graph.outputs;
  const std::vector<Tensor> inputs =
      in_file(arguments, [&] { return engine::bind_inputs(graph, loaded.inputs); });
  inspect::make_folder(arguments.output_dir);
  inspect::require_room_for_outputs(arguments.output_dir, loaded.files);

  std::vector<Tensor> outputs;
  if (arguments.reference) {
    outputs = in_file(arguments, [&] { return reference::run(graph, inputs, seed); });
  } else {
    const engine::Executable executable = compile(std::move(graph), loaded, arguments);
    outputs = in_file(arguments, [&] { return executable.run(inputs, seed); });
  }

  // Nothing is printed until every file is written, since a closed pipe ends the program.
  const std::vector<std::string> paths = inspect::write_outputs(arguments.output_dir, outputs);
  std::string listing;
  for (size_t index = 0; index < outputs.size(); ++index) {
    listing += fmt::format("{}  {} {}\n", escape(paths[index]), quote(ports[index].name),
                           to_string(outputs[index].type()));
  }
  return listing;
}

inspect::BenchJob bench_job(const Arguments& arguments) {
  return {.path = arguments.path,
          .loading = load_options(arguments),
          .compiling = compile_options(arguments),
          .timing = {.runs = arguments.runs, .profile = arguments.profile},
          .output = arguments.output};
}

}  // namespace

ExitStatus optimize_command(const Arguments& arguments) {
  std::string summary;
  for (const engine::Optimized& optimized :
       engine::optimize_file(arguments.path, load_options(arguments), compile_options(arguments),
                             arguments.output, arguments.tune)) {
    summary += to_text(optimized);
  }
  print_result(summary);
  return ExitStatus::Success;
}

ExitStatus import_command(const Arguments& arguments) {
  engine::import_file(arguments.path, load_options(arguments), arguments.output);
  return ExitStatus::Success;
}

ExitStatus dump_command(const Arguments& arguments) {
  engine::CompileOptions options = compile_options(arguments);
  if (options.device && (arguments.format == "llvm" || arguments.format == "asm"))
    fail("--format {} is the CPU's code; give --format opencl for a device's", arguments.format);
  if (!options.device && arguments.format == "opencl")
    options.target = jit::opencl::target_for(jit::opencl::kTypicalGpu);
  const Program program = engine::load_program(arguments.path, load_options(arguments), options);
  const auto render = [&](jit::Form form) {
    return jit::render(program.kernels, options.target, options.machine, form);
  };
  print_result(arguments.format == "json"     ? inspect::to_json(program)
               : arguments.format == "dot"    ? inspect::to_dot(program)
               : arguments.format == "kernel" ? inspect::kernels_to_text(program)
               : arguments.format == "opencl"
                   ? jit::opencl::print_kernels(program.kernels, options.target.groups)
               : arguments.format == "llvm" ? render(jit::Form::Llvm)
               : arguments.format == "asm"  ? render(jit::Form::Assembly)
                                            : inspect::to_text(program));
  return ExitStatus::Success;
}

ExitStatus explain_command(const Arguments& arguments) {
  const Program program =
      engine::load_program(arguments.path, load_options(arguments), compile_options(arguments));
  const auto explanation = in_file(arguments, [&] { return inspect::explain(program, arguments.nodes); });
  print_result(arguments.json ? to_json(explanation, program) : to_text(explanation, program));
  return ExitStatus::Success;
}

ExitStatus run_command(const Arguments& arguments) {
  const int64_t seed = arguments.seed.value_or(engine::fresh_seed());
  print_result(engine::refitting(load_options(arguments), [&](const engine::LoadOptions& loading) {
    return run_once(arguments, loading, seed);
  }));
  return ExitStatus::Success;
}

ExitStatus check_command(const Arguments& arguments) {
  const auto [verdict, reproducer, text] = inspect::check_file({.path = arguments.path,
                                                                .against = arguments.against,
                                                                .loading = load_options(arguments),
                                                                .compiling = compile_options(arguments),
                                                                .threads = arguments.threads,
                                                                .reproducer_folder = arguments.output_dir});
  print_result(text);
  if (reproducer) save_reproducer(*reproducer, arguments);
  switch (verdict) {
    case inspect::Verdict::Passed: return ExitStatus::Success;
    case inspect::Verdict::Inconclusive: return ExitStatus::Inconclusive;
    case inspect::Verdict::Failed: break;
  }
  return ExitStatus::Difference;
}

ExitStatus bench_command(const Arguments& arguments) {
  const auto [program, sizes, report] = inspect::bench_file(bench_job(arguments));
  print_result(arguments.json ? to_json(report, program) : to_text(report, program));
  return ExitStatus::Success;
}

ExitStatus report_command(const Arguments& arguments) {
  inspect::write_report(bench_job(arguments));
  print_result(escape(arguments.output) + "\n");
  return ExitStatus::Success;
}

ExitStatus export_command(const Arguments& arguments) {
  // A parent that ignores SIGCHLD passes that on, and the exit status of the C compiler would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  const exporter::ExportFiles files = exporter::export_file(arguments.path, load_options(arguments),
                                                            compile_options(arguments), arguments.output);
  print_result(fmt::format("{}\n{}\n", escape(files.code_path), escape(files.header_path)));
  return ExitStatus::Success;
}

}  // namespace fg::cli
