#include <fmt/core.h>

#include "arguments.h"
#include "engine/host/failure.h"
#include "terminal.h"

namespace fg::cli {
namespace {

ExitStatus run(std::vector<std::string> words) {
  try {
    const auto parsed = parse_arguments(std::move(words));
    const auto* arguments = std::get_if<Arguments>(&parsed);
    if (arguments == nullptr) return std::get<ExitStatus>(parsed);
    start_logging(arguments->log_level);
    return arguments->command(*arguments);
  } catch (const std::exception& error) {
    const auto [message, is_internal] = engine::describe_failure(engine::Interface::CommandLine, error);
    print_error(
        is_internal
            ? fmt::format("internal error: {}\nThis is a fault in fuse-graph. Please report it.", message)
            : message);
    return is_internal ? ExitStatus::InternalFault : ExitStatus::BadInput;
  }
}

}  // namespace
}  // namespace fg::cli

int main(int count, char** words) { return static_cast<int>(fg::cli::run({words + 1, words + count})); }
