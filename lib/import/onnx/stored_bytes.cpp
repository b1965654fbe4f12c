#include "import/onnx/stored_bytes.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>

#include "support/error.h"
#include "support/quote.h"

namespace fg::importer::onnx {
namespace {

namespace fs = std::filesystem;

/// Copies only bytes that are misaligned, or booleans that are neither 0 nor 1.
Tensor shared_tensor(const TensorType& type, const SharedBytes& stored) {
  if (stored.size != static_cast<size_t>(type.bytes())) {
    fail("{} needs {} bytes, but it has {}", to_string(type), type.bytes(), stored.size);
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(stored.data.get()) % size_of(type.dtype) == 0;
  const bool is_loose = type.dtype == DType::Bool &&
                        std::ranges::any_of(stored.bytes(), [](std::byte b) { return b > std::byte{1}; });
  if (is_aligned && !is_loose && stored.size > 0) return {type, stored.data};
  Tensor copy(type);
  std::ranges::transform(stored.bytes(), copy.writable().begin(),
                         [&](std::byte b) { return is_loose ? std::min(b, std::byte{1}) : b; });
  return copy;
}

std::optional<size_t> read_count(const std::map<std::string, std::string>& entries, const std::string& key) {
  if (!entries.contains(key)) return std::nullopt;
  const std::string& text = entries.at(key);
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the {} of its external data, {}, is not a count of bytes", key, quote(text));
  }
  return count;
}

fs::path resolve(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::canonical(path, error);
  if (error) fail("cannot read its external data, {}: {}", quote(path.string()), error.message());
  return resolved;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

Tensor tensor_over(const TensorType& type, const std::shared_ptr<const std::string>& bytes) {
  return shared_tensor(type, {{bytes, reinterpret_cast<const std::byte*>(bytes->data())}, bytes->size()});
}

ExternalData::ExternalData(std::span<const SharedBytes> tensors) {
  for (const SharedBytes& tensor : tensors) files_.emplace(std::to_string(files_.size()), tensor);
}

Tensor ExternalData::read(const TensorType& type, const std::map<std::string, std::string>& entries) {
  if (!entries.contains("location")) fail("its external data has no location");
  const SharedBytes& file = open(entries.at("location"));
  const size_t offset = read_count(entries, "offset").value_or(0);
  // ONNX Runtime takes a length of 0, like none, for as many bytes as the type needs.
  const size_t stated = read_count(entries, "length").value_or(0);
  const size_t length = stated != 0 ? stated : type.bytes();
  if (offset > file.size || length > file.size - offset) {
    fail("it needs {} bytes from offset {} of {}, which has only {}", length, offset,
         quote(entries.at("location")), file.size);
  }
  return shared_tensor(type, {file.at(offset), length});
}

const SharedBytes& ExternalData::open(const std::string& location) {
  if (files_.contains(location)) return files_.at(location);
  const auto refuse = [&] {
    fail("its external data, {}, lies outside the model's folder", quote(location));
  };
  if (!open_file_) refuse();
  if (model_path_.starts_with(kInMemory))
    fail("its data is in the separate file {}, so load the model by its path", quote(location));
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || (!relative.empty() && *relative.begin() == "..")) refuse();

  // A download cache links both a model and its data into one other folder, which is then the model's too.
  const fs::path folder = resolve(fs::absolute(model_path_).parent_path());
  const fs::path file = resolve(folder / relative);
  if (!is_inside(file, folder) && !is_inside(file, resolve(model_path_).parent_path())) refuse();
  return files_[location] = open_file_(file.string());
}

}  // namespace fg::importer::onnx
