#include "support/mapped_file.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "support/error.h"
#include "support/interrupt.h"
#include "support/quote.h"

namespace fg {
namespace {

/// Files are read in pieces of this size, so that reading from a slow disk can be interrupted.
constexpr size_t kMostBytesPerRead = size_t{32} << 20;

/// A regular file that is open for reading.
class RegularFile {
 public:
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  explicit RegularFile(const std::string& path)
      : path_(path), descriptor_{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)} {
    struct stat status{};
    if (descriptor_.number < 0 || ::fstat(descriptor_.number, &status) != 0) fail_with_errno();
    if (S_ISDIR(status.st_mode)) fail_because("it is a folder");
    if (!S_ISREG(status.st_mode)) fail_because("it is a pipe or a device; save its contents to a file");
    size_ = static_cast<size_t>(status.st_size);
  }

  SharedBytes map() const {
    if (size_ == 0) return {};
    return {map_pages(PROT_READ, MAP_PRIVATE, descriptor_.number), size_};
  }

  SharedBytes read() const {
    if (size_ == 0) return {};
    const std::shared_ptr<std::byte> data =
        map_pages(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    // With small pages, faulting them in takes longer than the copy.
    ::madvise(data.get(), size_, MADV_HUGEPAGE);
    for (size_t done = 0; done < size_;) {
      poll_interrupt();
      const size_t wanted = std::min(size_ - done, kMostBytesPerRead);
      const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_.number, data.get() + done, wanted));
      if (count < 0) fail_with_errno();
      if (count == 0) fail_because("it became shorter while it was being read");
      done += count;
    }
    return {data, size_};
  }

 private:
  struct Descriptor {
    int number;
    ~Descriptor() {
      if (number >= 0) ::close(number);
    }
  };

  std::shared_ptr<std::byte> map_pages(int protection, int flags, int descriptor) const {
    void* address = ::mmap(nullptr, size_, protection, flags, descriptor, 0);
    if (address == MAP_FAILED) fail_with_errno();
    return {static_cast<std::byte*>(address), [size = size_](std::byte* mapped) { ::munmap(mapped, size); }};
  }

  [[noreturn]] void fail_because(const std::string& cause) const {
    fail("cannot read {}: {}", quote(path_), cause);
  }
  [[noreturn]] void fail_with_errno() const { fail_because(std::generic_category().message(errno)); }

  std::string path_;
  Descriptor descriptor_;
  size_t size_ = 0;
};

}  // namespace

SharedBytes map_file(const std::string& path) { return RegularFile(path).map(); }

SharedBytes read_file(const std::string& path) { return RegularFile(path).read(); }

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() &&
         strncasecmp(&path[path.size() - extension.size()], extension.data(), extension.size()) == 0;
}

}  // namespace fg
