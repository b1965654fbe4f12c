// The jobs on files that both the command line and Python offer. Their errors name the file.
#pragma once

#include <string>
#include <vector>

#include "engine/executable.h"
#include "engine/load/load.h"

namespace fg::engine {

/// Writes the graphs of the file to `output` without optimizing them. Here and in `optimize_file`, the output
/// may replace the input if that is a command graph, but it may not replace any other file that is read.
void import_file(const std::string& path, const LoadOptions& loading, const std::string& output);

/// Optimizes each graph of the file, and writes them to `output`. The results hold no graphs.
std::vector<Optimized> optimize_file(const std::string& path, const LoadOptions& loading,
                                     const CompileOptions& compiling, const std::string& output,
                                     bool tunes = false);

/// Plans the first graph that was loaded from `path`, which it takes out.
Program prepare_first(const std::string& path, Loaded& loaded, const CompileOptions& compiling);
Program load_program(const std::string& path, const LoadOptions& loading, const CompileOptions& compiling);

/// Compiles a graph that came from `path`.
Executable compile(const std::string& path, Graph graph, const CompileOptions& compiling, int threads,
                   const std::optional<EmbeddedSource>& source = {});

}  // namespace fg::engine
