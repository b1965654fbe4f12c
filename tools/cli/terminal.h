#pragma once

#include <string_view>

namespace fg::cli {

/// To standard output. A failed write is an Error.
void print_result(std::string_view text);

/// To standard error, as are the rest.
void print_log(std::string_view text);
void print_error(std::string_view message);

/// A line that later output replaces. It shows only on a terminal.
void show_progress(std::string_view activity);

}  // namespace fg::cli
