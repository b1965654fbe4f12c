#pragma once

#include "arguments.h"

namespace fg::cli {

ExitStatus optimize_command(const Arguments& arguments);
ExitStatus import_command(const Arguments& arguments);
ExitStatus dump_command(const Arguments& arguments);
ExitStatus explain_command(const Arguments& arguments);
ExitStatus run_command(const Arguments& arguments);
ExitStatus check_command(const Arguments& arguments);
ExitStatus bench_command(const Arguments& arguments);
ExitStatus report_command(const Arguments& arguments);
ExitStatus export_command(const Arguments& arguments);

}  // namespace fg::cli
