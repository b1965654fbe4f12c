#include "terminal.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "support/error.h"
#include "support/progress.h"

namespace fg::cli {

void print_result(std::string_view text) {
  erase_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void print_log(std::string_view text) {
  erase_progress();
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_error(std::string_view message) { print_log(fmt::format("fuse-graph: {}\n", message)); }

void start_logging(log::Level level) {
  log::set_level(level);
  if (level == log::Level::Warning && isatty(STDERR_FILENO) != 0) show_progress();
}

}  // namespace fg::cli
