#include "graph/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "graph/error.h"
#include "graph/quote.h"

namespace fg {
namespace {

[[noreturn]] void fail_to_read(const std::string& path, const std::string& cause) {
  fail("cannot read {}: {}", quote(path), cause);
}

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

SharedBytes map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_to_read(path, last_error());
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor,
                                                                [](const int* open) { ::close(*open); });
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail_to_read(path, last_error());
  if (S_ISDIR(status.st_mode)) fail_to_read(path, "it is a folder");
  if (!S_ISREG(status.st_mode)) fail_to_read(path, "it is a pipe or a device; save its contents to a file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail_to_read(path, last_error());
  return {{static_cast<std::byte*>(address), [size](std::byte* mapped) { ::munmap(mapped, size); }}, size};
}

}  // namespace fg
