#include "engine/load/model_file.h"

#include "engine/load/inputs.h"
#include "support/error.h"

namespace fg::engine {
namespace {

/// An MNN model is a FlatBuffer with no identifier, which starts with the small offset of its root. An ONNX
/// model starts with its version, which is a control character. The readers explain whatever else the bytes
/// are.
std::string_view extension_of(std::string_view bytes) {
  if (bytes.size() < 8) return ".onnx";
  const std::string_view identifier = bytes.substr(4, 4);
  if (identifier == "FGCG" || identifier == "ORTM") return ".fb";
  if (bytes[2] == 0 && bytes[3] == 0) return ".mnn";
  return static_cast<unsigned char>(bytes.front()) < '\t' ? ".onnx" : ".fb";
}

}  // namespace

ModelFile ModelFile::in_memory(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return {fmt::format("{}{}", kInMemory, extension_of(text)), bytes};
}

SharedBytes ModelFile::open(const std::string& file, bool maps) const {
  if (!contents) return maps ? map_file(file) : read_file(file);
  if (file != path) fail("its weights are in a separate file, so load the model by its path");
  // Parsing an ONNX model copies it. The other formats are used in place, and must be aligned.
  if (has_extension(path, ".onnx")) return {{std::shared_ptr<void>(), contents->data()}, contents->size()};
  const auto copy = std::make_shared<Tensor>(
      deep_copy(borrow_tensor({DType::U8, {std::ssize(*contents)}}, contents->data())));
  return {{copy, copy->bytes().data()}, contents->size()};
}

}  // namespace fg::engine
