#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wick::formula {

constexpr size_t max_length = 2000;  // characters

struct Token {
  enum class Kind { number, name, sign, quoted, end };

  Kind kind = Kind::end;
  std::string text;  // in one spelling: "·" arrives as "*", and "σ" as "sigmoid"
  double number = 0;
  size_t begin = 0;  // counted in characters, not bytes
  size_t end = 0;
};

// What the user typed, split into characters so that an error can point at one.
class Source {
 public:
  explicit Source(std::string_view text);

  // From the character at `begin` on. The last one is of Kind::end.
  std::vector<Token> tokens(size_t begin = 0) const;

  // What stands before the last "=" outside parentheses and ahead of "where", and the place after
  // that sign. The text is empty if there is none.
  std::pair<std::string, size_t> label() const;

  std::string slice(size_t begin, size_t end) const;

  // The text with the characters from `begin` up to `end` replaced: how an error shows its cure.
  std::string with(size_t begin, size_t end, std::string_view replacement) const;

  // Throws an Error that shows the text with a mark under one character.
  [[noreturn]] void fail_at(size_t position, std::string_view cause, std::string_view cure) const;

 private:
  bool is_one_of(size_t position, std::string_view characters) const;
  size_t skip(size_t position, std::string_view characters) const;
  Token number_at(size_t begin) const;
  size_t name_end(size_t position) const;
  Token name_at(size_t begin) const;
  void add_superscript(size_t begin, std::vector<Token>& tokens) const;
  Token sign_at(size_t begin) const;

  std::vector<std::string> characters_;
};

}  // namespace wick::formula
