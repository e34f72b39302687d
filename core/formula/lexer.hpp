#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wick::formula {

constexpr size_t max_length = 2000;  // characters

struct Token {
  // Any text gives tokens, since a name may be any text. What no formula holds is `foreign`.
  enum class Kind { number, name, sign, quoted, foreign, end };

  Kind kind = Kind::end;
  std::string text;  // in one spelling: "·" and "\cdot" arrive as "*", and "σ" as "sigmoid"
  size_t begin = 0;  // counted in characters, not bytes
  size_t end = 0;

  // `words` has a space between each two.
  bool is_among(std::string_view words) const;
  bool opens() const { return is_among("( [ { ⁽ \\begin"); }
  bool closes() const { return is_among(") ] } \\end"); }
};

// What the user typed, split into characters so that an error can point at one.
class Source {
 public:
  explicit Source(std::string_view text);

  // Without comments and LaTeX's decoration. A line break is a token only where it ends a
  // statement. The last token is of Kind::end.
  std::vector<Token> tokens() const;

  std::string slice(size_t begin, size_t end = max_length) const;

  // The text with the characters from `begin` up to `end` replaced: how an error shows its cure.
  std::string with(size_t begin, size_t end, std::string_view replacement) const;

  // Throws an Error that shows a line of the text with a mark under one character.
  [[noreturn]] void fail_at(size_t position, std::string_view cause, std::string_view cure) const;

 private:
  bool is_one_of(size_t position, std::string_view characters) const;
  size_t skip(size_t position, std::string_view characters) const;
  size_t find(size_t position, std::string_view characters) const;
  bool starts_comment(size_t position, const std::vector<Token>& before) const;
  Token token_at(size_t begin) const;
  Token number_at(size_t begin) const;
  Token name_from(Token stem, bool is_latin) const;
  size_t name_end(size_t position) const;
  Token command_at(size_t begin) const;
  size_t add_superscript(size_t begin, std::vector<Token>& tokens) const;

  std::vector<std::string> characters_;
  size_t backslashes_;  // before a LaTeX command: two, if it comes from a Python string
};

}  // namespace wick::formula
