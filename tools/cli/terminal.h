#pragma once

#include <string_view>

#include "support/log.h"

namespace fg::cli {

/// Writes to standard output. A failed write is an Error.
void print_result(std::string_view text);

/// This function and the ones below write to standard error.
void print_log(std::string_view text);
void print_error(std::string_view message);

/// Progress is shown too, but only on a terminal, and neither with `-q` nor with `-v`.
void start_logging(log::Level level);

}  // namespace fg::cli
