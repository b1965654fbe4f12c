#include "support/mistaken_file.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace fg {
namespace {

struct Signature {
  std::string_view prefix;
  std::string_view explanation;
};

constexpr std::string_view kPickle =
    "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX";
constexpr std::string_view kWebPage = "a web page; download the model's raw file";
constexpr std::string_view kUtf16 = "UTF-16 text; save it as UTF-8";

constexpr auto kSignatures = std::to_array<Signature>({
    {"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint; unpack it, or export the model to ONNX"},
    {"\x80\x02", kPickle},
    {"\x80\x03", kPickle},
    {"\x80\x04", kPickle},
    {"\x80\x05", kPickle},
    {"\x1f\x8b", "compressed with gzip; unpack it"},
    {"\x89HDF", "an HDF5 file, such as a Keras model; export the model to ONNX"},
    {"GGUF", "a GGUF file, which holds weights but no graph; export the model to ONNX"},
    {"\x93NUMPY", "a NumPy array, which belongs after --input"},
    {"<!DOCTYPE", kWebPage},
    {"<!doctype", kWebPage},
    {"<html", kWebPage},
    {"\xff\xfe", kUtf16},
    {"\xfe\xff", kUtf16},
});

/// A safetensors file starts with the 64-bit length of a JSON header, followed by that header.
bool is_safetensors(std::string_view content) {
  return content.size() > 10 && content.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6);
}

}  // namespace

void refuse_lfs_pointer(std::string_view content) {
  if (content.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer; run `git lfs pull` to get the file itself");
  }
}

void refuse_mistaken_file(std::string_view content) {
  refuse_lfs_pointer(content);
  if (content.empty()) fail("the file is empty");
  if (is_safetensors(content)) {
    fail("this is a safetensors file, which holds weights but no graph; export the model to ONNX");
  }
  // This is the identifier of a FlatBuffer.
  if (content.size() >= 8 && content.substr(4, 4) == "ORTM")
    fail(
        "this is an .ort file, which only ONNX Runtime reads; give the .onnx model that it was converted "
        "from");
  const auto* found = std::ranges::find_if(
      kSignatures, [&](const Signature& signature) { return content.starts_with(signature.prefix); });
  if (found != kSignatures.end()) fail("this is {}", found->explanation);
}

}  // namespace fg
