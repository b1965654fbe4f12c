#include "export/export.h"

#include <unistd.h>

#include <algorithm>

#include "engine/jobs.h"
#include "export/parts.h"
#include "support/error.h"
#include "support/mapped_file.h"
#include "support/quote.h"

namespace fg::exporter {
namespace {

bool is_letter(char byte) { return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z'); }
bool is_punctuation(char byte) { return byte == '_' || byte == '-' || byte == '.'; }
bool suits_name(char byte) { return is_letter(byte) || is_punctuation(byte) || (byte >= '0' && byte <= '9'); }

void require_replaceable(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return;
  const SharedBytes earlier = map_file(path);
  // The mark is compared without its newline, because version control may have changed the line endings.
  if (earlier.size == 0 || earlier.text().starts_with(kExportMark.substr(0, kExportMark.size() - 1))) return;
  fail("{} is in the way, and an export did not write it; move it, or choose another name", quote(path));
}

}  // namespace

ExportFiles export_files(const std::string& path) {
  std::string name = file_name(path);
  const std::string folder = path.substr(0, path.size() - name.size());
  const bool is_library = has_extension(name, ".so");
  if (!is_library && !has_extension(name, ".c")) {
    fail("cannot export to {}: give libNAME.so for a shared library, or NAME.c for C source", quote(path));
  }
  name.resize(name.rfind('.'));
  if (is_library && name.starts_with("lib")) name.erase(0, 3);
  if (name.empty() || !is_letter(name.front()) || !std::ranges::all_of(name, suits_name)) {
    fail(
        "cannot export to {}: its functions are named after {}, which must start with a letter, and hold "
        "only "
        "letters, digits, '_', '-' and '.'",
        quote(path), quote(name));
  }
  ExportFiles files{
      .is_library = is_library, .code_path = path, .header_path = folder + name + ".h", .prefix = name};
  std::ranges::replace_if(files.prefix, is_punctuation, '_');
  if (!is_library) require_replaceable(files.code_path);
  require_replaceable(files.header_path);
  return files;
}

void export_program(const Program& program, const engine::CompileOptions& options, const ExportFiles& files) {
  OutputFile code(files.code_path);
  OutputFile header(files.header_path);
  header.write(header_text(program.graph, files.prefix));
  if (files.is_library) {
    write_library(code, program, options, files);
  } else {
    write_source(code, program, files);
  }
  code.commit();
  header.commit();
}

ExportFiles export_file(const std::string& path, engine::LoadOptions loading,
                        engine::CompileOptions compiling, const std::string& output) {
  const ExportFiles files = export_files(output);
  // C source runs on any CPU, so it is planned for the default target and does not depend on this machine.
  if (!files.is_library) compiling.target = {};
  // A library's own loops have no dot-product instructions. Its GEMMs find those where they run.
  compiling.target.has_int8_dot = compiling.target.has_bf16_dot = false;
  loading.purpose = engine::Purpose::Export;
  engine::Loaded loaded = engine::load(path, loading);
  loaded.files.require_distinct(files.code_path);
  loaded.files.require_distinct(files.header_path);
  if (loaded.model.graphs.size() > 1)
    fail("{}: it has graphs for {} shapes, and an export holds one; choose it with --shape", quote(path),
         loaded.model.graphs.size());
  export_program(engine::prepare_first(path, loaded, compiling), compiling, files);
  return files;
}

}  // namespace fg::exporter
