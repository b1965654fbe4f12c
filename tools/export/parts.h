// The parts of an export. A shared library and a C source file have the same header, public functions and
// program table. Each adds its own `start`, `execute` and `finish`, which the public functions call after
// checking their arguments.
#pragma once

#include <string>
#include <vector>

#include "export/export.h"
#include "support/output_file.h"

namespace fg::exporter {

/// The first line of every header and source.
inline constexpr std::string_view kExportMark =
    "// Written by `fuse-graph export`, which will replace any edits.\n";

std::string header_text(const Graph& graph, const std::string& prefix);
std::vector<std::string> public_names(const Graph& graph, const std::string& prefix);
/// The C definitions of the functions that `public_names` lists.
std::string public_functions(const Program& program, const std::string& prefix);

/// For a graph with open sizes: the declarations that its header adds, and their definitions.
std::string sized_declarations(const Graph& graph, const std::string& prefix);
std::string sized_functions(const Program& program, const std::string& prefix);

/// C source that declares the table's types and defines the table as the variable `program`. The kernels'
/// functions must be declared before it. `constant_addresses` has a C expression for each constant.
std::string table_definition(const fg_program& table, std::span<const kernel::Kernel> planned_kernels,
                             std::span<const std::string> constant_addresses);

void write_library(OutputFile& file, const Program& program, const engine::CompileOptions& options,
                   const ExportFiles& files);
void write_source(OutputFile& file, const Program& program, const ExportFiles& files);

inline std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace fg::exporter
