#include "arguments.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <set>

#include "commands.h"
#include "engine/optimize.h"
#include "runtime/cpu_count.h"
#include "support/quote.h"
#include "terminal.h"

namespace fg::cli {
namespace {

constexpr int kMostRuns = 10'000'000;

std::optional<int64_t> parse_size(std::string_view text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0) return std::nullopt;
  return size;
}

std::optional<Shape> parse_sizes(std::string_view text, char separator) {
  Shape shape;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    const std::optional<int64_t> size = parse_size(text.substr(start, end - start));
    if (!size) return std::nullopt;
    shape.push_back(*size);
    start = end + 1;
  }
  return shape;
}

/// "1x3x224x224", or nothing for rank 0.
std::optional<Shape> parse_shape(std::string_view text) { return parse_sizes(text, 'x'); }

/// "32,128,512"
std::optional<Shape> parse_size_list(std::string_view text) {
  return text.empty() ? std::nullopt : parse_sizes(text, ',');
}

/// An option that may be repeated, with one value each time.
template <typename Take>
CLI::Option* add_repeated(CLI::App& command, const std::string& flag, const std::string& form,
                          const std::string& help, const Take& take) {
  const auto take_all = [take](const std::vector<std::string>& values) {
    std::ranges::for_each(values, take);
  };
  return command.add_option_function<std::vector<std::string>>(flag, take_all, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

/// "1..512"
std::optional<Interval> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional<int64_t> low = parse_size(text.substr(0, dots));
  const std::optional<int64_t> high =
      dots == std::string_view::npos ? std::nullopt : parse_size(text.substr(dots + 2));
  return low && high ? std::optional(Interval{*low, *high}) : std::nullopt;
}

/// Stores a value if it was parsed, and returns whether it was.
template <typename Value>
bool store(std::map<std::string, Value>& values, const std::string& name, const std::optional<Value>& value) {
  return value && values.emplace(name, *value).second;
}

/// An option of the form NAME=VALUE. `take(name, value)` returns false if the value is malformed.
void add_assignments(CLI::App& command, const std::string& flag, const std::string& form,
                     const std::string& help,
                     const std::function<bool(const std::string&, std::string_view)>& take) {
  const auto names = std::make_shared<std::set<std::string>>();
  add_repeated(command, flag, form, help, [=](const std::string& text) {
    const size_t equals = text.rfind('=');
    const std::string name = text.substr(0, equals);
    if (!names->insert(name).second) throw CLI::ValidationError(flag, quote(name) + " is given twice");
    if (equals == std::string::npos || !take(name, text.substr(equals + 1)))
      throw CLI::ValidationError(flag, quote(text) + " is not of the form " + form);
  });
}

void add_load_options(CLI::App& command, engine::LoadOptions& load) {
  command.add_option("--input", load.inputs, "A .npy, .npz or ONNX .pb file; unnamed tensors bind in order")
      ->type_name("[NAME=]FILE");
  add_assignments(command, "--shape", "NAME=1x3x224x224", "The shape of an input",
                  [&](const std::string& name, std::string_view text) {
                    return store(load.shapes, name, parse_shape(text));
                  });
  add_assignments(command, "--dim", "NAME=N[,N...] or NAME=LO..HI",
                  "The size of an open dimension, a list that makes a graph for each, or the range to expect",
                  [&](const std::string& name, std::string_view text) {
                    return store(load.ranges, name, parse_range(text)) ||
                           store(load.dims, name, parse_size_list(text));
                  });
  add_assignments(command, "--data-size", "NAME=N",
                  "A size from the data that the graphs should take without compiling again",
                  [&](const std::string& name, std::string_view text) {
                    return store(load.data_sizes ? *load.data_sizes : load.data_sizes.emplace(), name,
                                 parse_size(text));
                  });
  add_repeated(command, "--const", "NAME=FILE", "Freeze an input", [&](const std::string& text) {
    if (text.find('=') == std::string::npos) {
      throw CLI::ValidationError("--const", quote(text) + " is not of the form NAME=FILE");
    }
    load.constants.push_back(text);
  });
  command.add_option("--outputs", load.outputs, "Cut the model at these values")->type_name("NAME");
  command.add_flag("--random-weights", load.random_weights, "Fill a stripped MNN model with seeded weights");
}

void add_pass_list(CLI::App& command, const std::string& flag, const std::string& help,
                   std::vector<std::string>& list) {
  std::vector<std::string> names;
  for (const std::string_view name : passes::pass_names()) names.emplace_back(name);
  add_repeated(command, flag, "NAME", help, [&](const std::string& name) {
    list.push_back(name);
  })->check(CLI::IsMember(names));
}

void add_compile_options(CLI::App& command, Arguments& arguments) {
  command.add_option("--cpu", arguments.cpu, "native (the default), avx2, avx512, or LLVM's name for a CPU")
      ->type_name("NAME");
  command
      .add_option("--precision", arguments.precision,
                  "Of the operands of matmuls and convolutions; by default, f32 or a fused file's own")
      ->check(CLI::IsMember({"f32", "bf16", "int8"}));
  command.add_flag_callback(
      "--no-fuse", [&] { arguments.disabled_passes.emplace_back("fuse"); },
      "Make each command a kernel of its own");
  add_pass_list(command, "--disable-pass", "Skip a pass", arguments.disabled_passes);
  add_pass_list(command, "--print-after", "Print the graph to standard error after a pass",
                arguments.print_after);
  command
      .add_option("--threads", arguments.threads,
                  "Threads to compile and run on; by default, the CPUs available")
      ->type_name("N")
      ->check(CLI::Range(1, engine::kMostThreads).description(""));
}

void add_log_options(CLI::App& command, log::Level& level) {
  CLI::Option* verbose = command.add_flag_function(
      "-v,--verbose", [&level](int64_t count) { level = count > 1 ? log::Level::Debug : log::Level::Info; },
      "Log passes, compilations, cache hits and fallbacks; -vv also logs each kernel");
  command
      .add_flag_callback(
          "-q,--quiet", [&level] { level = log::Level::Quiet; }, "Show no warnings or progress")
      ->excludes(verbose);
}

void add_commands(CLI::App& app, Arguments& arguments) {
  const auto add = [&](const std::string& name, ExitStatus (*function)(const Arguments&),
                       const std::string& help) {
    CLI::App* command = app.add_subcommand(name, help);
    command->callback([&arguments, function] { arguments.command = function; });
    command
        ->add_option("IN", arguments.path, "An .onnx or .mnn model, or a command graph as .fb, JSON or text")
        ->type_name("")
        ->required();
    add_load_options(*command, arguments.load);
    command->add_option("--weights", arguments.weights, "Store an ONNX model's large weights in this form")
        ->check(CLI::IsMember({"f16", "int8", "int4"}));
    if (function != import_command) add_compile_options(*command, arguments);
    add_log_options(*command, arguments.log_level);
    return command;
  };
  CLI::App* optimize =
      add("optimize", optimize_command, "Fuse and compile a graph, and write it (the default)");
  optimize->add_flag("--tune", arguments.tune, "Choose schedules by timing them on this machine");
  for (CLI::App* writer :
       {optimize, add("import", import_command, "Write the command graph without optimizing it")}) {
    writer->add_option("-o,--output", arguments.output, "The file to write")->type_name("OUT.fb")->required();
  }

  CLI::App* dump = add("dump", dump_command, "Print the fusion sets, or their code");
  dump->add_option("--format", arguments.format, "By default, text")
      ->check(CLI::IsMember({"text", "json", "dot", "kernel", "llvm", "asm", "opencl"}));

  CLI::App* explain = add("explain", explain_command, "Say why values still go through memory");
  explain->add_option("NODE", arguments.nodes, "One source node to keep to, or two to ask why they are apart")
      ->type_name("")
      ->expected(0, 2);
  explain->add_flag("--json", arguments.json, "Print JSON");

  CLI::App* run = add("run", run_command, "Run a graph, and write its outputs as .npy files");
  run->add_option("--output-dir", arguments.output_dir, "Where output_0.npy, output_1.npy... go")
      ->type_name("DIR")
      ->required();
  run->add_option("--seed", arguments.seed, "For random operators; by default, another in each run")
      ->type_name("N");
  run->add_flag("--reference", arguments.reference, "Use the reference interpreter")
      ->excludes("--cpu", "--precision", "--no-fuse", "--disable-pass", "--print-after");

  CLI::App* check = add("check", check_command, "Compare the compiled kernels with the reference");
  check->add_option("--against", arguments.against, "Also compare with this model")->type_name("ORIGINAL");
  check
      ->add_option("--output-dir", arguments.output_dir,
                   "Where a kernel that differs goes; by default, a new folder")
      ->type_name("DIR");

  CLI::App* bench = add("bench", bench_command, "Time inference");
  CLI::App* report = add("report", report_command, "Write a web page of where the time goes, and why");
  report->add_option("-o,--output", arguments.output, "The file to write")
      ->type_name("REPORT.html")
      ->required();
  for (CLI::App* timer : {bench, report}) {
    timer->add_option("--runs", arguments.runs, "By default, about a second's worth")
        ->type_name("N")
        ->check(CLI::Range(1, kMostRuns).description(""));
  }
  bench->add_flag("--profile", arguments.profile, "Also time each kernel");
  bench->add_flag("--json", arguments.json, "Print JSON");

  for (CLI::App* runner : {run, check, bench, report, dump, explain}) {
    runner->add_option("--device", arguments.device, "Where the kernels run; by default, the CPU")
        ->type_name("cpu|opencl[:N]")
        ->excludes("--cpu");
  }
  run->get_option("--reference")->excludes("--device");

  add("export", export_command, "Write a shared library or C source to deploy, with NAME.h beside it")
      ->add_option("-o,--output", arguments.output, "The file to write")
      ->type_name("libNAME.so|NAME.c")
      ->required();
}

bool starts_with_command(const CLI::App& app, const std::vector<std::string>& words) {
  const auto is_first = [&](const auto* part) { return part->check_name(words.front()); };
  return !app.get_subcommands(is_first).empty() || !app.get_options(is_first).empty();
}

}  // namespace

std::variant<Arguments, ExitStatus> parse_arguments(std::vector<std::string> words) {
  Arguments arguments{.threads = runtime::available_cpus()};
  CLI::App app("Fuses a neural network into few, fast CPU kernels, and runs them.", "fuse-graph");
  app.set_version_flag("--version", "fuse-graph " FUSE_GRAPH_VERSION);
  app.require_subcommand(1);
  add_commands(app, arguments);
  app.footer(
      "`fuse-graph IN -o OUT.fb` optimizes. `fuse-graph SUBCOMMAND --help` lists a command's options.");
  if (words.empty()) {
    std::cerr << app.help();
    return ExitStatus::WrongUsage;
  }

  if (!starts_with_command(app, words)) words.insert(words.begin(), "optimize");
  std::ranges::reverse(words);  // CLI11 takes them from the back.
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::Success;
  } catch (const CLI::ParseError& error) {
    print_error(std::string(error.what()) + "\nSee `fuse-graph --help` for the commands and their options.");
    return ExitStatus::WrongUsage;
  }
  return arguments;
}

}  // namespace fg::cli
