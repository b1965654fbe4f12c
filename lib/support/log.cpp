#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>

#include "support/progress.h"

namespace fg::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array kLevels = {spdlog::level::off, spdlog::level::warn, spdlog::level::info,
                                  spdlog::level::debug};
  return kLevels.at(static_cast<size_t>(level));
}

/// The logger is not in spdlog's registry, so a host program that uses spdlog neither sees nor changes it. It
/// is never destroyed, because other threads may still be working while the process exits.
spdlog::logger& logger() {
  static spdlog::logger* const instance = [] {
    auto* created = new spdlog::logger("fuse-graph", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    created->set_pattern("%n: %l: %v");
    created->set_level(spdlog::level::off);
    return created;
  }();
  return *instance;
}

}  // namespace

void set_level(Level level) { logger().set_level(to_spdlog(level)); }

bool is_enabled(Level level) { return logger().should_log(to_spdlog(level)); }

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  if (!is_enabled(level)) return;
  erase_progress();
  logger().log(to_spdlog(level), fmt::vformat(format, arguments));
}

}  // namespace fg::log
