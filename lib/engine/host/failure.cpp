#include "engine/host/failure.h"

#include <algorithm>
#include <array>
#include <new>
#include <optional>

#include "runtime/thread_pool.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace fg::engine {
namespace {

/// A phrase in each interface's terms. '@' stands for a name in quotes.
struct Phrase {
  std::string_view command_line;
  std::string_view python;
  std::string_view c;
};

/// The first phrase that matches is used. If an interface lacks an option, its phrase refers the user to the
/// command line.
constexpr auto kPhrases = std::to_array<Phrase>({
    {"if that never changes, freeze it with --const NAME=FILE",
     "give lazy=True to load, or the input's value to check", "set lazy in fg_options"},
    {"give --random-weights", "use the fuse-graph command with --random-weights",
     "use the fuse-graph command with --random-weights"},
    {"belongs after --input", "belongs among the inputs", "belongs among the inputs"},
    {", or the inputs themselves with --input", "", ""},
    {"add --input NAME=FILE", "add it to the inputs", "add it to the inputs"},
    {"--input", "inputs=", "the inputs"},
    {"--dim NAME=LO..HI", "ranges=", "fuse-graph --dim NAME=LO..HI"},
    {"--data-size", "data_sizes=", "fuse-graph --data-size"},
    {"--dim @=N", "dims={@: N}", "fuse-graph --dim @=N"},
    {"--dim", "dims=", "fuse-graph --dim"},
    {"--shape @=AxBx...", "shapes={@: (A, B, ...)}", "fuse-graph --shape @=AxBx..."},
    {"--shape", "shapes=", "fuse-graph --shape"},
    {"--outputs", "outputs=", "fuse-graph --outputs"},
    {"--const", "const=", "fuse-graph --const"},
    {"--disable-pass", "disable_passes=", "fuse-graph --disable-pass"},
    {"--precision f32", R"(precision="f32")", "FG_PRECISION_F32"},
    {"--precision bf16", R"(precision="bf16")", "FG_PRECISION_BF16"},
    {"--precision int8", R"(precision="int8")", "FG_PRECISION_INT8"},
    {"--weights", "weights=", "fuse-graph --weights"},
    {"--threads", "threads=", "the threads of fg_options"},
});

/// The length of the name in quotes that starts the text, or 0.
size_t quoted_length(std::string_view text) {
  if (!text.starts_with('"')) return 0;
  for (size_t end = 1; end < text.size(); end += text[end] == '\\' ? 2 : 1) {
    if (text[end] == '"') return end + 1;
  }
  return 0;
}

struct Match {
  size_t length = 0;
  std::string_view name;
};

std::optional<Match> match_start(std::string_view text, std::string_view pattern) {
  Match match;
  for (const char wanted : pattern) {
    const std::string_view rest = text.substr(match.length);
    if (wanted == '@') match.name = rest.substr(0, quoted_length(rest));
    if (wanted == '@' ? match.name.empty() : !rest.starts_with(wanted)) return std::nullopt;
    match.length += wanted == '@' ? match.name.size() : 1;
  }
  // A path such as "models--dima/model.onnx" names no option.
  const bool ends_word = match.length == text.size() ||
                         std::string_view(" ,;\n").find(text[match.length]) != std::string_view::npos;
  return ends_word ? std::optional(match) : std::nullopt;
}

/// Appends the translation of the start of `text`, and returns how much of the text that covers.
size_t translate_start(Interface interface, std::string_view text, std::string& translation) {
  for (const Phrase& phrase : kPhrases) {
    const std::optional<Match> match = match_start(text, phrase.command_line);
    if (!match) continue;
    for (const char& letter : interface == Interface::Python ? phrase.python : phrase.c)
      translation += letter == '@' ? match->name : std::string_view(&letter, 1);
    return match->length;
  }
  const size_t length = std::max<size_t>(quoted_length(text), 1);
  translation += text.substr(0, length);
  return length;
}

}  // namespace

std::string in_terms_of(Interface interface, std::string_view message) {
  if (interface == Interface::CommandLine) return std::string(message);
  std::string translation;
  while (!message.empty()) message.remove_prefix(translate_start(interface, message, translation));
  return translation;
}

Failure describe_failure(Interface interface, const std::exception& error) {
  if (dynamic_cast<const Error*>(&error) != nullptr) return {in_terms_of(interface, error.what())};
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {"not enough memory for this graph; try smaller shapes"};
  // A host that interrupts a call itself reports that in its own way.
  if (dynamic_cast<const Interrupted*>(&error) != nullptr) return {"the process is exiting"};
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  if (refusal == nullptr) return {.message = error.what(), .is_internal = true};
  if (!runtime::is_lack_of_threads(*refusal)) return {error.what()};
  return {in_terms_of(
      interface,
      "cannot start more threads; ask for fewer with --threads, or raise the limit on processes or memory")};
}

}  // namespace fg::engine
