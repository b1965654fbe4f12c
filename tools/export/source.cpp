#include <fmt/format.h>

#include <cstring>

#include "engine/program_table.h"
#include "export/parts.h"
#include "jit/c/print.h"
#include "jit/c/syntax.h"
#include "program_table_text.h"

namespace fg::exporter {
namespace {

namespace c = jit::c;

constexpr int64_t kElementsPerLine = 8;

constexpr std::string_view kExecutor = R"(
#include <fenv.h>
#include <stdlib.h>

#if SIZE_MAX < $workspace
#error "This model needs more memory than this machine can address."
#endif
$table
typedef int (*fg_kernel_function)(unsigned char* const* buffers, unsigned char* scratch);

static const char* call_kernel(const struct fg_runner* runner, const struct fg_step* step, void* const* addresses) {
  unsigned char* buffers[$most_buffers];
  for (size_t buffer = 0; buffer < step->buffer_count; ++buffer) buffers[buffer] = addresses[buffer];
  const int fault = ((fg_kernel_function)program.kernels[step->kernel].function)(buffers, runner->context);
  return fault == 0 ? NULL : step->faults[fault - 1];
}

// Each run has a workspace of its own, so a model holds nothing.
struct $name_model {
  char unused;
};

static const char* start(int threads, $name_model** model) {
  static $name_model only;
  (void)threads;
  *model = &only;
  return NULL;
}

static const char* execute(const $name_model* model, const void* const* inputs, void* const* outputs,
                           const struct fg_sizes* sizes) {
  (void)model;
  unsigned char* workspace = calloc($workspace, 1);
  if (workspace == NULL) return "not enough memory";
  // The caller may flush denormals or round another way.
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  const struct fg_runner runner = {&program, sizes, call_kernel, workspace + program.arena_bytes, fg_copy_port, NULL};
  const struct fg_frame frame = {inputs, outputs, workspace};
  void* buffers[$most_buffers];
  const char* error = fg_run_program(&runner, &frame, buffers);
  fesetenv(&callers);
  free(workspace);
  return error;
}

static void finish($name_model* model) { (void)model; }
)";

/// Writes the elements as unsigned integers of the same size, which keeps every bit on a machine of either
/// byte order.
void write_constant(OutputFile& file, const std::string& name, const Tensor& constant) {
  const int64_t size = size_of(constant.type().dtype);
  const int64_t count = constant.type().elements();
  file.write(fmt::format("\nstatic const uint{}_t {}[] = {{{}", 8 * size, name, count == 0 ? "0" : ""));
  std::string text;
  for (int64_t first = 0; first < count; first += kElementsPerLine) {
    text = "\n";
    for (int64_t index = first; index < std::min(first + kElementsPerLine, count); ++index) {
      uint64_t bits = 0;
      std::memcpy(&bits, constant.bytes().data() + index * size, size);
      fmt::format_to(std::back_inserter(text), "{:#x},", bits);
    }
    file.write(text);
  }
  file.write("};\n");
}

}  // namespace

void write_source(OutputFile& file, const Program& program, const ExportFiles& files) {
  // C source computes its GEMMs in plain loops, so it ignores the level.
  const engine::ProgramTable table(program, runtime::GemmLevel::Avx2);
  file.write(fmt::format("{}#include \"{}\"\n", kExportMark, file_name(files.header_path)));
  file.write(c::print_kernels(program.kernels));

  std::vector<std::string> constants;
  for (const Tensor& constant : table.constants())
    write_constant(file, constants.emplace_back(fmt::format("constant_{}", constants.size())), constant);
  // The workspace has one spare byte, because calloc may return null for a size of zero.
  file.write(c::filled(
      kExecutor,
      {{"$name", files.prefix},
       {"$table", table_definition(table.get(), program.kernels, constants) + std::string(kRunProgramText)},
       {"$most_buffers", std::to_string(table.get().most_buffers)},
       {"$workspace", std::to_string(program.arena_bytes + table.get().scratch_bytes + 1)}}));
  file.write(public_functions(program, files.prefix));
}

}  // namespace fg::exporter
