#include "jit/link.h"

#include <fmt/format.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <cstdlib>
#include <iterator>
#include <sstream>
#include <tuple>

#include "jit/c/syntax.h"
#include "jit/temporary_folder.h"
#include "support/error.h"
#include "support/log.h"
#include "support/output_file.h"
#include "support/quote.h"
#include "support/stopwatch.h"

asm(".pushsection .rodata\n"
    "fg_runtime_object: .incbin \"" RUNTIME_OBJECT
    "\"\n"
    "fg_runtime_header: .incbin \"" RUNTIME_HEADER
    "\"\n"
    "fg_runtime_end:\n"
    ".popsection");

extern "C" [[gnu::visibility("hidden")]] const char fg_runtime_object[], fg_runtime_header[],
    fg_runtime_end[];

namespace fg::jit {
namespace {

/// The weights go in the large-data section, which the linker puts apart from the code. Otherwise, weights of
/// over 2 GiB would push other data beyond the reach of 32-bit relative addresses.
constexpr const char* kWeightsAssembly = R"(
  .section .lrodata, "a"
  .balign 4096
  .globl fg_weights
fg_weights:
  .incbin {}
  .byte 0
  .section .note.GNU-stack, "", @progbits
)";

/// A private folder that is removed, with its contents, when this object is destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::ignore = llvm::sys::fs::remove_directories(path_); }

  std::string path(std::string_view name) const { return fmt::format("{}/{}", path_, name); }
  std::string add(std::string_view name, std::string_view contents) const {
    write_file(path(name), contents);
    return path(name);
  }

 private:
  std::string path_ = make_temporary_folder();
};

/// CC may hold several words, as in "ccache gcc".
std::vector<std::string> compiler_command() {
  const char* given = std::getenv("CC");
  std::istringstream text(given != nullptr ? given : "");
  std::vector<std::string> words{std::istream_iterator<std::string>(text), {}};
  if (words.empty()) words.emplace_back("cc");
  return words;
}

void run_compiler(const std::vector<std::string>& words, const std::string& output_path) {
  const auto cannot_run = [&](const std::string& cause) {
    fail("cannot run the C compiler {}, which links the library: {}; install gcc or clang, or name one in CC",
         quote(words.front()), cause);
  };
  const llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(words.front());
  if (!program) cannot_run(program.getError().message());

  const Stopwatch stopwatch;
  std::string cause;
  bool did_not_start = false;
  // An empty path redirects standard input from /dev/null.
  const int status = llvm::sys::ExecuteAndWait(
      *program, std::vector<llvm::StringRef>(words.begin(), words.end()),
      /*Env=*/std::nullopt, {llvm::StringRef(""), llvm::StringRef(output_path), llvm::StringRef(output_path)},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &cause, &did_not_start);
  if (did_not_start) cannot_run(escape(cause));
  if (status != 0) {
    fail("the C compiler {} could not link the library ({}):\n{}", quote(words.front()),
         status > 0 ? fmt::format("status {}", status) : cause, map_file(output_path).text());
  }
  log::info("linked the library with {} in {:.1f} ms", quote(*program), stopwatch.milliseconds());
}

std::string add_weights(const TemporaryFolder& folder, const LibraryParts& parts) {
  OutputFile file(folder.path("weights"));
  for (const std::span<const std::byte> piece : parts.weights) file.write(piece);
  file.commit();
  return folder.add("weights.s", fmt::format(kWeightsAssembly, c::quoted(folder.path("weights"))));
}

}  // namespace

SharedBytes link_library(const LibraryParts& parts) {
  const TemporaryFolder folder;
  std::vector<std::string> command = compiler_command();
  const auto add = [&](std::initializer_list<std::string> words) { command.insert(command.end(), words); };

  // The source checks which instructions the CPU has, so it must itself run on any x86-64 CPU.
  add({"-shared", "-fPIC", "-O1", "-march=x86-64", "-o", folder.path("library.so")});
  folder.add("exported.h", {fg_runtime_header, fg_runtime_end});
  add({folder.add("model.c", parts.source), add_weights(folder, parts),
       folder.add("runtime.o", {fg_runtime_object, fg_runtime_header})});
  for (size_t index = 0; index < parts.objects.size(); ++index)
    add({folder.add(fmt::format("{}.o", index), parts.objects[index])});

  // All other symbols are hidden, so that two exported libraries in one process each use their own runtime.
  const std::string script = fmt::format("{{ global: {}; local: *; }};", fmt::join(parts.symbols, "; "));
  add({"-Xlinker", "--version-script=" + folder.add("symbols", script), "-Xlinker",
       "-soname=" + parts.soname});
  // The library is never unloaded, because the worker threads of a model that is still open run its code.
  add({"-Wl,-z,nodelete,-z,defs,-z,noexecstack"});
  // The runtime brings its own C++ library, of which it uses little. So the library needs only glibc.
  add({"-Wl,--gc-sections", "-static-libgcc", "-lm", "-pthread"});

  run_compiler(command, folder.path("log"));
  return map_file(folder.path("library.so"));
}

}  // namespace fg::jit
