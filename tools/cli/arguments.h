#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/load/load.h"
#include "support/log.h"

namespace fg::cli {

enum class ExitStatus : uint8_t {
  Success = 0,
  BadInput = 1,
  WrongUsage = 2,
  Difference = 3,
  Inconclusive = 4,
  InternalFault = 70
};

struct Arguments {
  ExitStatus (*command)(const Arguments&) = nullptr;
  std::string path;
  /// The command is short-lived, so it maps its files, which is faster than reading them.
  engine::LoadOptions load{.open_file = map_file};

  std::string cpu = "native";
  std::string device = "cpu";
  std::optional<std::string> precision;
  std::optional<std::string> weights;
  std::vector<std::string> disabled_passes;
  std::vector<std::string> print_after;
  int threads = 1;
  log::Level log_level = log::Level::Warning;

  std::string output;
  std::string output_dir;
  std::string format = "text";
  std::string against;
  std::vector<std::string> nodes;
  std::optional<int> runs;
  std::optional<int64_t> seed;
  bool tune = false;
  bool reference = false;
  bool profile = false;
  bool json = false;
};

/// Parses the command line. For --help, --version or wrong usage, it prints the response and returns the exit
/// status instead.
std::variant<Arguments, ExitStatus> parse_arguments(std::vector<std::string> words);

}  // namespace fg::cli
