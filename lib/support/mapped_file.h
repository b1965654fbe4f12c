#pragma once

#include <cstddef>
#include <functional>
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
  /// A pointer to the byte at `offset` that shares ownership of all the bytes, as a Tensor requires.
  std::shared_ptr<const std::byte> at(size_t offset) const { return {data, data.get() + offset}; }
};

/// Maps a regular file, which may be empty, at a page boundary. An Error names the path and the cause.
/// Writing into the file afterwards changes the bytes, and shortening it makes their next use a SIGBUS.
SharedBytes map_file(const std::string& path);

/// Like `map_file`, but copies the file into the process's own memory, which no later write reaches.
SharedBytes read_file(const std::string& path);

/// How the reader of a model gets each file that it needs, such as `map_file` or `read_file`.
using OpenFile = std::function<SharedBytes(const std::string& path)>;

/// Whether the path ends in `extension`, in any letter case.
bool has_extension(std::string_view path, std::string_view extension);

/// In place of a path, the name of a model that was given in memory starts with this.
constexpr std::string_view kInMemory = "<bytes>";

}  // namespace fg
