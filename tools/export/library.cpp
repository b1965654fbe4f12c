#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/gemms.h"
#include "engine/program_table.h"
#include "export/parts.h"
#include "jit/c/syntax.h"
#include "jit/compile.h"
#include "jit/link.h"

namespace fg::exporter {
namespace {

namespace c = jit::c;

constexpr std::string_view kBinding = R"(
#include <sys/platform/x86.h>

#include "exported.h"

extern const char fg_weights[];
$declarations$table
static const char* start(int threads, $name_model** model) {$checks
  struct fg_instance* instance = NULL;
  const char* error = fg_instance_create(&program, threads, &instance);
  *model = ($name_model*)instance;
  return error;
}

static const char* execute(const $name_model* model, const void* const* inputs, void* const* outputs,
                           const struct fg_sizes* sizes) {
  return fg_instance_execute((const struct fg_instance*)model, inputs, outputs, sizes);
}

static void finish($name_model* model) { fg_instance_destroy((struct fg_instance*)model); }
)";

/// Returns C statements that refuse a CPU which lacks a feature that the kernels need. They ask glibc, which
/// also knows whether the operating system has enabled the feature.
std::string cpu_checks(const jit::Machine& machine) {
  std::string text;
  for (const std::string& feature : jit::required_features(machine)) {
    std::string macro = feature == "bmi" ? "BMI1" : c::upper_case(feature);
    std::ranges::replace(macro, '.', '_');
    const char* cure = feature.starts_with("avx512") ? "with --cpu avx2" : "as C source";
    text += fmt::format(
        "\n  if (!CPU_FEATURE_ACTIVE({})) return \"this CPU lacks {}, which the model needs; export it {}\";",
        macro, feature, cure);
  }
  return text;
}

/// Appends the constants to the weights, each aligned to a cache line, and returns a C expression for the
/// address of each.
std::vector<std::string> add_weights(jit::LibraryParts& parts, std::span<const Tensor> constants) {
  static constexpr std::array<std::byte, kernel::kCacheLine> kPadding{};
  std::vector<std::string> addresses;
  int64_t offset = 0;
  for (const Tensor& constant : constants) {
    const int64_t bytes = round_up(constant.type().bytes(), kernel::kCacheLine);
    addresses.push_back(fmt::format("fg_weights + {}", offset));
    parts.weights.push_back(constant.bytes());
    parts.weights.emplace_back(kPadding.data(), bytes - constant.type().bytes());
    offset += bytes;
  }
  return addresses;
}

}  // namespace

void write_library(OutputFile& file, const Program& program, const engine::CompileOptions& options,
                   const ExportFiles& files) {
  const jit::Machine machine = jit::at_standard_level(options.machine);
  jit::LibraryParts parts{
      .soname = file_name(files.code_path),
      .symbols = public_names(program.graph, files.prefix),
      .objects = jit::compile_objects(program.kernels, options.target, machine, options.threads)};
  std::string declarations;
  for (size_t index = 0; index < program.kernels.size(); ++index)
    declarations += fmt::format("void {}(void);\n", jit::kernel_name(program.kernels, index));
  // GEMMs are generated on the machine where the library runs, so a library may use any extension of its
  // vectors that it finds there.
  const runtime::GemmLevel level = engine::gemm_level(options) < runtime::GemmLevel::Avx512
                                       ? runtime::GemmLevel::AvxVnni
                                       : runtime::GemmLevel::Avx512Bf16;
  const engine::ProgramTable table(program, level);
  const std::vector<std::string> weights = add_weights(parts, table.constants());
  const std::string binding =
      c::filled(kBinding, {{"$name", files.prefix},
                           {"$declarations", declarations},
                           {"$table", table_definition(table.get(), program.kernels, weights)},
                           {"$checks", cpu_checks(machine)}});
  parts.source = header_text(program.graph, files.prefix) + binding + public_functions(program, files.prefix);
  file.write(jit::link_library(parts).bytes());
}

}  // namespace fg::exporter
