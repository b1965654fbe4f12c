#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace fg {

/// Read-only bytes that live as long as any pointer into them.
struct SharedBytes {
  std::shared_ptr<const std::byte> data;
  size_t size = 0;

  std::span<const std::byte> bytes() const { return {data.get(), size}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }
  /// A pointer to one place that keeps the whole alive, as a Tensor wants it.
  std::shared_ptr<const std::byte> at(size_t offset) const { return {data, data.get() + offset}; }
};

/// Maps a regular file, which may be empty, at a page boundary. An Error names the path and the cause.
SharedBytes map_file(const std::string& path);

}  // namespace fg
