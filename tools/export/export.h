// Writes a program as a shared library or as C source, either of which runs without fuse-graph.
#pragma once

#include <string>

#include "engine/load/load.h"
#include "engine/optimize.h"

namespace fg::exporter {

/// What a path of the form "libNAME.so" or "NAME.c" asks for.
struct ExportFiles {
  bool is_library = false;
  std::string code_path;
  /// NAME.h, beside the code.
  std::string header_path;
  /// NAME as an identifier, which starts every name in the header.
  std::string prefix;
};

/// Throws an Error for a path of any other form, or if the export would overwrite a NAME.h or NAME.c that an
/// earlier export did not write.
ExportFiles export_files(const std::string& path);

/// `program` was planned for the target of `options`. Neither file is replaced until both are written.
void export_program(const Program& program, const engine::CompileOptions& options, const ExportFiles& files);

/// Exports the model at `path` to `output`, and returns the files that it wrote. Errors name the file.
ExportFiles export_file(const std::string& path, engine::LoadOptions loading,
                        engine::CompileOptions compiling, const std::string& output);

}  // namespace fg::exporter
