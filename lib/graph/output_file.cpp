#include "graph/output_file.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <random>
#include <system_error>
#include <utility>

#include "graph/error.h"
#include "graph/quote.h"

namespace fg {
namespace {

std::string follow_links(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return ::realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

std::string temporary_beside(const std::string& path) {
  std::random_device random;
  return fmt::format("{}.fuse-graph-{:08x}{:08x}.tmp", path.substr(0, path.rfind('/') + 1), random(),
                     random());
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(follow_links(path_)) {
  struct stat earlier{};
  const bool exists = ::stat(path_.c_str(), &earlier) == 0;
  if (exists && !S_ISREG(earlier.st_mode)) {
    stream_ = std::fopen(path_.c_str(), "we");
  } else {
    temporary_ = temporary_beside(target_);
    stream_ = std::fopen(temporary_.c_str(), "wxe");
  }
  if (stream_ == nullptr) fail_to_write();
  // A private file stays private. This fails only on a file system that has no permissions to keep.
  if (exists && !temporary_.empty()) ::fchmod(::fileno(stream_), earlier.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (stream_ != nullptr) std::fclose(stream_);
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  ensure(stream_ != nullptr, "a committed file takes no more bytes");
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail_to_write();
}

void OutputFile::commit() {
  ensure(stream_ != nullptr, "a file is committed once");
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_to_write();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write();
  temporary_.clear();
}

void OutputFile::fail_to_write() const {
  const std::string cause = std::generic_category().message(errno);
  fail("cannot write {}: {}", quote(path_), cause);
}

void write_file(const std::string& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace fg
