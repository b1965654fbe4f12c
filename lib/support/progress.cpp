#include "support/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <utility>
#include <vector>

#include "support/stopwatch.h"

namespace fg {
namespace {

constexpr size_t kBarColumns = 20;
constexpr double kMsBetweenDrawings = 50;
constexpr const char* kEraseLine = "\r\x1b[K";

struct Display {
  std::mutex mutex;
  /// The oldest first.
  std::vector<const Progress*> works;
  Stopwatch since_drawn;
  bool is_drawn = false;

  void erase() {
    if (std::exchange(is_drawn, false)) std::fputs(kEraseLine, stderr);
  }
};

/// It is null in a host program, which therefore never takes the lock, and may fork at any time.
Display* display = nullptr;

/// A line that wraps could not be erased.
size_t most_columns() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return (size.ws_col > 0 ? size.ws_col : 80) - 1;
}

}  // namespace

Progress::Progress(std::string_view activity, size_t parts)
    : activity_(activity), parts_(parts), is_shown_(display != nullptr && parts > 1) {
  if (!is_shown_) return;
  const std::scoped_lock lock(display->mutex);
  display->works.push_back(this);
  draw();
}

Progress::~Progress() {
  if (!is_shown_) return;
  const std::scoped_lock lock(display->mutex);
  std::erase(display->works, this);
  if (display->works.empty()) display->erase();
}

void Progress::advance() {
  if (!is_shown_) return;
  const std::scoped_lock lock(display->mutex);
  done_ = std::min(done_ + 1, parts_);
  draw();
}

void Progress::draw() {
  if (display->is_drawn && display->since_drawn.milliseconds() < kMsBetweenDrawings) return;
  const Progress& oldest = *display->works.front();
  const Progress& newest = *display->works.back();
  std::string line =
      fmt::format("[{:<{}}] {} {}/{}", std::string(kBarColumns * oldest.done_ / oldest.parts_, '='),
                  kBarColumns, oldest.activity_, oldest.done_, oldest.parts_);
  if (&newest != &oldest) line += fmt::format(", {} {}/{}", newest.activity_, newest.done_, newest.parts_);
  std::fputs((kEraseLine + line.substr(0, most_columns())).c_str(), stderr);
  display->is_drawn = true;
  display->since_drawn = {};
}

void show_progress() {
  static Display instance;
  display = &instance;
}

void erase_progress() {
  if (display == nullptr) return;
  const std::scoped_lock lock(display->mutex);
  display->erase();
}

}  // namespace fg
