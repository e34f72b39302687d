#include <algorithm>
#include <limits>
#include <span>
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

using Spelling = std::pair<std::string_view, std::string_view>;  // as typed, and what it means

constexpr std::string_view plain_signs = "+-*/^()[]{}|&,.:<>=";

// clang-format off
constexpr Spelling signs[] = {
    {"**", "^"}, {"<=", "<="}, {">=", ">="}, {"==", "=="}, {"!=", "!="}, {"≤", "<="}, {"≥", ">="},
    {"⩽", "<="}, {"⩾", ">="}, {"−", "-"}, {"–", "-"}, {"·", "*"}, {"⋅", "*"}, {"×", "*"},
    {"∗", "*"}, {"∣", "|"}, {"√", "√"}};

// Letters that have a meaning of their own. The last two are a paper's italics.
constexpr Spelling symbols[] = {
    {"σ", "sigmoid"}, {"Φ", "normal_cdf"}, {"π", "pi"}, {"𝑥", "x"}, {"𝑒", "e"}};

// Letters that a formula may declare.
constexpr Spelling greek[] = {
    {"α", "alpha"}, {"β", "beta"}, {"γ", "gamma"}, {"δ", "delta"}, {"ε", "epsilon"},
    {"ϵ", "epsilon"}, {"ζ", "zeta"}, {"η", "eta"}, {"θ", "theta"}, {"κ", "kappa"}, {"λ", "lambda"},
    {"μ", "mu"}, {"µ", "mu"}, {"ν", "nu"}, {"ξ", "xi"}, {"ρ", "rho"}, {"τ", "tau"}, {"φ", "phi"},
    {"ϕ", "phi"}, {"ψ", "psi"}, {"ω", "omega"}};

constexpr Spelling superscripts[] = {
    {"⁰", "0"}, {"¹", "1"}, {"²", "2"}, {"³", "3"}, {"⁴", "4"}, {"⁵", "5"}, {"⁶", "6"}, {"⁷", "7"},
    {"⁸", "8"}, {"⁹", "9"}, {"⁺", "+"}, {"⁻", "-"}, {"ˣ", "x"}};

constexpr Spelling subscripts[] = {
    {"₀", "0"}, {"₁", "1"}, {"₂", "2"}, {"₃", "3"}, {"₄", "4"}, {"₅", "5"}, {"₆", "6"}, {"₇", "7"},
    {"₈", "8"}, {"₉", "9"}};
// clang-format on

// Empty if the table has no such row.
std::string meaning_of(std::string_view typed, std::span<const Spelling> table) {
  if (typed.size() < 2) return "";  // no row is for one byte, and most characters are
  const auto row = std::ranges::find(table, typed, &Spelling::first);
  return row == table.end() ? "" : std::string(row->second);
}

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
    } else if (!meaning_of(characters_[at], superscripts).empty()) {
      add_superscript(at, tokens);
    } else if (is_one_of(at, letters) || !meaning_of(characters_[at], greek).empty()) {
      tokens.push_back(name_at(at));
    } else {
      tokens.push_back(sign_at(at));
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
    if (!is_one_of(at - 1, letters) && slice(at, name_end(at)) == "where") break;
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
size_t Source::name_end(size_t position) const {
  while (is_one_of(position, letters) || is_one_of(position, digits) ||
         (is_one_of(position, ".") && is_one_of(position - 1, digits) &&
          is_one_of(position + 1, digits))) {
    ++position;
  }
  return position;
}

// β₁ is beta1 and α_p is alpha_p, but βx is two names.
Token Source::name_at(size_t begin) const {
  std::string text = meaning_of(characters_[begin], greek);
  const size_t rest = text.empty() ? begin : begin + 1;
  size_t end = text.empty() || is_one_of(rest, "_0123456789") ? name_end(rest) : rest;
  text += slice(rest, end);
  while (!meaning_of(slice(end, end + 1), subscripts).empty()) {
    text += meaning_of(characters_[end++], subscripts);
  }
  return {Token::Kind::name, text, 0, begin, end};
}

// x⁻¹ becomes the tokens x ⁽ - 1 ), where ⁽ is a sign that only this function makes.
void Source::add_superscript(size_t begin, std::vector<Token>& tokens) const {
  std::string text;
  size_t end = begin;
  while (!meaning_of(slice(end, end + 1), superscripts).empty()) {
    text += meaning_of(characters_[end++], superscripts);
  }
  tokens.push_back({Token::Kind::sign, "⁽", 0, begin, begin});
  std::vector<Token> inner = Source(text).tokens();
  inner.back() = {Token::Kind::sign, ")", 0, text.size(), text.size()};
  for (Token& token : inner) {
    token.begin += begin;
    token.end += begin;
    tokens.push_back(token);
  }
}

Token Source::sign_at(size_t begin) const {
  for (const size_t end : {std::min(begin + 2, characters_.size()), begin + 1}) {
    const std::string sign = meaning_of(slice(begin, end), signs);
    if (!sign.empty()) return {Token::Kind::sign, sign, 0, begin, end};
  }
  const std::string& typed = characters_[begin];
  if (is_one_of(begin, plain_signs)) return {Token::Kind::sign, typed, 0, begin, begin + 1};
  if (typed == "½") return {Token::Kind::number, "0.5", 0.5, begin, begin + 1};
  if (const std::string name = meaning_of(typed, symbols); !name.empty()) {
    return {Token::Kind::name, name, 0, begin, begin + 1};
  }
  if (const size_t end = name_end(begin + 1); is_one_of(begin, "'\"") && is_one_of(end, typed)) {
    return {Token::Kind::quoted, "'" + slice(begin + 1, end) + "'", 0, begin, end + 1};
  }
  fail_at(begin, fmt::format("unexpected '{}'", typed),
          "A formula has x, numbers, + - * / ^, parentheses, and calls such as abs(x).");
}

}  // namespace wick::formula
