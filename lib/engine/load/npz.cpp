#include "engine/load/npz.h"

#include <minizip/unzip.h>

#include <array>
#include <memory>

#include "engine/load/npy.h"
#include "support/error.h"
#include "support/mapped_file.h"
#include "support/quote.h"

namespace fg::engine {
namespace {

void expect_intact(bool is_intact) {
  if (!is_intact) fail("the archive is damaged, encrypted or cut short");
}

std::string name_of_member(unzFile archive) {
  unz_file_info64 info{};
  expect_intact(unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
  std::string name(info.size_filename, ' ');
  unzGetCurrentFileInfo64(archive, nullptr, name.data(), name.size(), nullptr, 0, nullptr, 0);
  return name;
}

/// Memory grows with the bytes that are really there, whatever size the archive states.
std::string contents_of_member(unzFile archive) {
  expect_intact(unzOpenCurrentFile(archive) == UNZ_OK);
  std::string contents;
  std::array<char, 1 << 16> piece{};
  while (const int count = unzReadCurrentFile(archive, piece.data(), piece.size())) {
    expect_intact(count > 0);
    contents.append(piece.data(), count);
  }
  // This compares the checksum.
  expect_intact(unzCloseCurrentFile(archive) == UNZ_OK);
  return contents;
}

}  // namespace

std::map<std::string, Tensor> read_npz(const std::string& path) {
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive)
    fail("it is not an .npz archive, or it is empty or cut short; save the arrays with numpy.savez");
  std::map<std::string, Tensor> arrays;
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    expect_intact(status == UNZ_OK);
    std::string name = name_of_member(archive.get());
    const Tensor array =
        in_context(quote(name), [&] { return parse_npy(contents_of_member(archive.get())); });
    if (has_extension(name, ".npy")) name.resize(name.rfind('.'));
    if (!arrays.emplace(name, array).second) fail("it holds two arrays named {}", quote(name));
  }
  return arrays;
}

}  // namespace fg::engine
