// A progress bar for long work, on standard error. Nothing is drawn until a front end calls `show_progress`.
#pragma once

#include <cstddef>
#include <string_view>

namespace fg {

/// Work of a known number of equal parts, for as long as the object lives. The bar is that of the oldest such
/// work, and the newest is named beside it. Any thread may advance it.
class Progress {
 public:
  /// `activity` is a literal, such as "compiling kernels". Work of a single part is not shown.
  Progress(std::string_view activity, size_t parts);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Counts one more part as done.
  void advance();

 private:
  static void draw();

  std::string_view activity_;
  size_t parts_;
  size_t done_ = 0;
  bool is_shown_;
};

/// Turns the bar on for the whole process, whose standard error is a terminal.
void show_progress();
/// Clears the line for other output. The bar comes back when it next moves.
void erase_progress();

}  // namespace fg
