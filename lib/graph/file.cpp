#include "graph/file.h"

#include <algorithm>

#include "graph/file/binary.h"
#include "graph/file/json.h"
#include "graph/text.h"
#include "graph/text/lexer.h"
#include "graph/verify.h"
#include "support/error.h"
#include "support/mistaken_file.h"
#include "support/output_file.h"
#include "support/quote.h"

namespace fg {
namespace {

bool looks_like_text(std::string_view content) {
  const auto is_control = [](unsigned char c) { return c < '\t'; };
  return std::ranges::none_of(content.substr(0, 256), is_control);
}

/// FlatBuffers JSON may open with a comment. The text form starts with neither character.
bool looks_like_json(std::string_view content) {
  const size_t start = content.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && (content[start] == '{' || content[start] == '/');
}

Model verified(Model model) {
  verify(model);
  return model;
}

}  // namespace

Model parse_model(const SharedBytes& content) {
  if (file::has_identifier(content)) return verified(file::read_binary(content));
  refuse_mistaken_file(content.text());
  const std::string_view characters = text::without_byte_order_mark(content.text());
  if (!looks_like_text(characters))
    fail(
        "this is not a command graph: it is not text, and lacks the identifier of a .fb file. The name of an "
        "ONNX or MNN model must end in .onnx or .mnn");
  return looks_like_json(characters) ? verified(file::parse_json(characters)) : parse_model_text(characters);
}

Model read_model(const std::string& path, const OpenFile& open_file) {
  const SharedBytes content = open_file(path);
  return in_context([&] { return quote(path); }, [&] { return parse_model(content); });
}

void write_model(const Model& model, const std::string& path) {
  verify(model);
  OutputFile output(path);
  if (has_extension(path, ".json")) {
    output.write(file::to_json(model));
  } else if (has_extension(path, ".txt")) {
    if (model.source)
      fail("{}: the text form cannot hold a model whose sizes are open; write a .fb file, or give --dim",
           quote(path));
    output.write(to_text(model));
  } else {
    file::write_binary(model, [&](std::span<const std::byte> piece) { output.write(piece); });
  }
  output.commit();
}

}  // namespace fg
