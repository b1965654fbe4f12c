#include <new>

#include "arguments.h"
#include "graph/error.h"
#include "terminal.h"

namespace fg::cli {
namespace {

ExitStatus run(std::vector<std::string> words) {
  try {
    const auto parsed = parse_arguments(std::move(words));
    const auto* arguments = std::get_if<Arguments>(&parsed);
    return arguments != nullptr ? arguments->command(*arguments) : std::get<ExitStatus>(parsed);
  } catch (const Error& error) {
    print_error(error.what());
    return ExitStatus::BadInput;
  } catch (const std::bad_alloc&) {
    print_error("not enough memory for this graph; try smaller shapes");
    return ExitStatus::BadInput;
  } catch (const std::exception& error) {
    print_error(
        fmt::format("internal error: {}\nThis is a fault in fuse-graph. Please report it.", error.what()));
    return ExitStatus::InternalFault;
  }
}

}  // namespace
}  // namespace fg::cli

int main(int count, char** words) { return static_cast<int>(fg::cli::run({words + 1, words + count})); }
