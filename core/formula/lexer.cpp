#include <algorithm>
#include <limits>
#include <utility>

#include <wick/core/formula/lexer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/numbers.hpp>
#include <wick/core/support/text.hpp>

namespace wick::formula {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";

// What text pasted from a paper or a web page has in place of a space: the no-break, typographic
// and zero-width spaces, the invisible marks of direction, and the byte-order mark.
constexpr std::string_view spaces =
    " \t\n\v\f\r\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u200b"
    "\u200c\u200d\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u2061\u3000\ufeff";

// Each way to type a sign or a Greek letter, and what it means. Longer ones come first.
constexpr std::pair<std::string_view, std::string_view> spellings[] = {
    {"**", "^"},    {"<=", "<="},  {">=", ">="},   {"+", "+"},  {"-", "-"},       {"*", "*"},
    {"/", "/"},     {"^", "^"},    {"(", "("},     {")", ")"},  {",", ","},       {"<", "<"},
    {">", ">"},     {"=", "="},    {"−", "-"},     {"–", "-"},  {"·", "*"},       {"⋅", "*"},
    {"×", "*"},     {"∗", "*"},    {"≤", "<="},    {"≥", ">="}, {"σ", "sigmoid"}, {"π", "pi"},
    {"α", "alpha"}, {"β", "beta"}, {"γ", "gamma"},
};

}  // namespace

Source::Source(std::string_view text) {
  while (!text.empty()) {
    require(characters_.size() < max_length, "a formula may have at most {} characters",
            max_length);
    std::string_view character = take_character(text).bytes;
    if (spaces.find(character) != std::string_view::npos) {
      character = " ";
    } else if (printable(character) != character) {
      character = replacement_character.bytes;  // a control character is not fit for a terminal
    }
    characters_.emplace_back(character);
  }
}

std::vector<Token> Source::tokens(size_t begin) const {
  std::vector<Token> tokens;
  for (size_t at = skip(begin, " "); at < characters_.size(); at = skip(tokens.back().end, " ")) {
    if (is_one_of(at, digits) || (is_one_of(at, ".") && is_one_of(at + 1, digits))) {
      tokens.push_back(number_at(at));
    } else {
      tokens.push_back(is_one_of(at, letters) ? name_at(at) : sign_at(at));
    }
  }
  const size_t end = tokens.empty() ? 0 : tokens.back().end;
  tokens.push_back({Token::Kind::end, "", 0, end, end});
  return tokens;
}

std::pair<std::string, size_t> Source::label() const {
  size_t sign = 0;
  int open = 0;
  for (size_t at = 0; at < characters_.size(); ++at) {
    if (!is_one_of(at - 1, letters) && name_at(at).text == "where") break;
    if (is_one_of(at, "(")) ++open;
    if (is_one_of(at, ")")) --open;
    const bool compares = is_one_of(at - 1, "<>!=") || is_one_of(at + 1, "=");
    if (is_one_of(at, "=") && open == 0 && !compares) sign = at;
  }
  size_t end = sign;
  while (is_one_of(end - 1, " ")) --end;
  return {slice(skip(0, " "), end), sign + 1};
}

std::string Source::with(size_t begin, size_t end, std::string_view replacement) const {
  return fmt::format("{}{}{}", slice(0, begin), replacement, slice(end, characters_.size()));
}

void Source::fail_at(size_t position, std::string_view cause, std::string_view cure) const {
  fail("{} at column {}. {}\n  {}\n  {}^", cause, position + 1, cure, slice(0, characters_.size()),
       std::string(position, ' '));
}

std::string Source::slice(size_t begin, size_t end) const {
  std::string text;
  for (size_t i = begin; i < std::min(end, characters_.size()); ++i) text += characters_[i];
  return text;
}

bool Source::is_one_of(size_t position, std::string_view characters) const {
  return position < characters_.size() &&
         characters.find(characters_[position]) != std::string_view::npos;
}

size_t Source::skip(size_t position, std::string_view characters) const {
  while (is_one_of(position, characters)) ++position;
  return position;
}

Token Source::number_at(size_t begin) const {
  size_t end = skip(begin, digits);
  if (is_one_of(end, ".")) end = skip(end + 1, digits);
  std::string text = slice(begin, end);
  if (is_one_of(end, "eE")) {
    const bool negative = is_one_of(end + 1, "-−–");
    const size_t exponent = end + (negative || is_one_of(end + 1, "+") ? 2 : 1);
    if (is_one_of(exponent, digits)) {
      end = skip(exponent, digits);
      text += (negative ? "e-" : "e") + slice(exponent, end);
    }
  }
  if (is_one_of(end, ".")) fail_at(end, "a stray '.'", "A number is written like 2, 0.5 or 1e-3.");

  const double number = parse_double(text).value_or(0);
  const bool vanishes = number == 0 && text.find_first_of("123456789") < text.find('e');
  if (vanishes || number > std::numeric_limits<float>::max()) {
    fail_at(begin, fmt::format("the number {} is out of range", text),
            "Formulas run in float32, which ends at 3.4e38.");
  }
  return {Token::Kind::number, text, number, begin, end};
}

// A name may hold a decimal point, as silu1.5 does.
Token Source::name_at(size_t begin) const {
  size_t end = begin;
  while (is_one_of(end, letters) || is_one_of(end, digits) ||
         (is_one_of(end, ".") && is_one_of(end - 1, digits) && is_one_of(end + 1, digits))) {
    ++end;
  }
  return {Token::Kind::name, slice(begin, end), 0, begin, end};
}

Token Source::sign_at(size_t begin) const {
  for (const auto& [typed, meaning] : spellings) {
    for (const size_t end : {begin + 1, begin + 2}) {
      if (slice(begin, end) != typed) continue;
      const bool is_name = letters.find(meaning[0]) != std::string_view::npos;
      return {is_name ? Token::Kind::name : Token::Kind::sign, std::string(meaning), 0, begin, end};
    }
  }
  fail_at(begin, fmt::format("unexpected '{}'", characters_[begin]),
          "A formula has x, numbers, + - * / ^, parentheses, and calls such as abs(x).");
}

}  // namespace wick::formula
