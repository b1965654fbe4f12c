#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fg::text {

/// `true`, `false`, `nan` and `inf` are numbers. Words with a fixed meaning, and dtypes, are keywords.
enum class Token : uint8_t { Name, Keyword, Number, String, Symbol, End };

/// Whether a value of this name can be written under it, with no quotes.
bool is_plain_name(std::string_view name);

std::string_view without_byte_order_mark(std::string_view text);

/// Splits text into tokens, on demand. Spaces, line ends, semicolons and comments only separate them.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  bool at(Token kind) const { return kind_ == kind; }
  bool at(std::string_view spelling) const { return next_ == spelling; }
  std::string_view peek() const { return next_; }

  /// Takes the next token if it is spelled so.
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  /// `what` describes the token for the message, should it be missing.
  std::string_view take(Token kind, std::string_view what);
  /// Without its quotes and escapes.
  std::string take_string();
  [[noreturn]] void fail_expecting(std::string_view what);

  /// The line that an Error is about: by default, that of the token taken last.
  int64_t line() const { return blamed_line_; }
  void blame(int64_t line) { blamed_line_ = line; }

 private:
  void advance();
  void skip_space();

  std::string_view rest_;
  std::string_view next_;
  Token kind_ = Token::End;
  int64_t next_line_ = 1;
  int64_t blamed_line_ = 1;
};

}  // namespace fg::text
