#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace fg {

/// Whether `action` throws an Error whose message holds `cause`.
testing::AssertionResult fails_with(std::string_view cause, const std::function<void()>& action);

/// Compares every field, and constants by their bytes. Only the numbering of values may differ.
testing::AssertionResult same_graph(const Graph& a, const Graph& b);

/// Has every op, attribute and dtype, names that need escapes, and floats that are easily damaged.
Graph graph_with_everything();

/// A new folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  int64_t file_count() const;

 private:
  std::string path_;
};

std::string contents_of(const std::string& path);

}  // namespace fg
