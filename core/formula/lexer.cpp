#include <algorithm>
#include <span>
#include <utility>

#include <wick/core/formula/lexer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

namespace wick::formula {
namespace {

using TokenKind = Token::Kind;

constexpr std::string_view digits = "0123456789";
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
constexpr std::string_view latin_letters = letters.substr(0, letters.size() - 1);

// What text pasted from a paper or a web page has in place of a space: the no-break, typographic
// and zero-width spaces, the invisible marks of direction, and the byte-order mark.
constexpr std::string_view spaces =
    " \t\v\f\r\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u200b"
    "\u200c\u200d\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u2061\u3000\ufeff";

using Spelling = std::pair<std::string_view, std::string_view>;  // as typed, and what it means

constexpr std::string_view plain_signs = "+-*/^()[]{}|&,.:;<>=\n";

// clang-format off
constexpr Spelling signs[] = {
    {"**", "^"}, {"<=", "<="}, {">=", ">="}, {"==", "=="}, {"!=", "!="}, {"≤", "<="}, {"≥", ">="},
    {"⩽", "<="}, {"⩾", ">="}, {"−", "-"}, {"–", "-"}, {"·", "*"}, {"⋅", "*"}, {"×", "*"},
    {"∗", "*"}, {"∣", "|"}, {"√", "√"}, {"+=", "+="}, {"-=", "-="}, {"*=", "*="}, {"/=", "/="},
    {"^=", "^="}, {"**=", "^="}, {":=", "="}, {"≔", "="}};

// Any other command of LaTeX, such as \tanh or \alpha, is a name. A space only decorates, and so
// does \text with its braces.
constexpr Spelling commands[] = {
    {"cdot", "*"}, {"times", "*"}, {"ast", "*"}, {"div", "/"}, {"le", "<="}, {"leq", "<="},
    {"ge", ">="}, {"geq", ">="}, {"lt", "<"}, {"gt", ">"}, {"lvert", "|"}, {"rvert", "|"},
    {"{", "("}, {"}", ")"}, {"sqrt", "√"}, {"frac", "\\frac"}, {"dfrac", "\\frac"},
    {"tfrac", "\\frac"}, {"begin", "\\begin"}, {"end", "\\end"}, {"\\", "\\\\"}, {"text", "\\text"},
    {"mathrm", "\\text"}, {"operatorname", "\\text"}, {"left", " "}, {"right", " "}, {"big", " "},
    {"Big", " "}, {"bigl", " "}, {"bigr", " "}, {"displaystyle", " "}, {"quad", " "}, {",", " "},
    {";", " "}, {"!", " "}, {" ", " "}, {"\n", " "}, {"(", " "}, {")", " "}, {"[", " "}, {"]", " "}};

// Letters that have a meaning of their own. Two are a paper's italics, and the last are LaTeX's.
constexpr Spelling symbols[] = {
    {"σ", "sigmoid"}, {"Φ", "normal_cdf"}, {"π", "pi"}, {"𝑥", "x"}, {"𝑒", "e"},
    {"sigma", "sigmoid"}, {"Phi", "normal_cdf"}, {"varepsilon", "epsilon"}};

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
  const auto row = std::ranges::find(table, typed, &Spelling::first);
  return row == table.end() ? "" : std::string(row->second);
}

// A line goes on where it ends with an operator, or the next one starts with one.
void append(std::vector<Token>& tokens, Token token) {
  const bool ends_body = token.kind == TokenKind::end || token.text == "where";
  const bool continues = ends_body || token.is_among("+ - * / ^ . = if else");
  if (continues && !tokens.empty() && tokens.back().is_among(ends_body ? "\n ;" : "\n"))
    tokens.pop_back();
  const bool is_unfinished = tokens.empty() || tokens.back().is_among("+ - * / ^ , = : where \n ;");
  if (token.text != "\n" || !is_unfinished) tokens.push_back(std::move(token));
}

}  // namespace

bool Token::is_among(std::string_view words) const {
  for (size_t at = words.find(text); at < words.size(); at = words.find(text, at + 1)) {
    const size_t after = at + text.size();
    if ((at == 0 || words[at - 1] == ' ') && (after == words.size() || words[after] == ' '))
      return true;
  }
  return false;
}

Source::Source(std::string_view text)
    : backslashes_(text.find(R"(\\)") == text.find('\\') ? 2 : 1) {
  while (!text.empty()) {
    require(characters_.size() < max_length, "a formula may have at most {} characters",
            max_length);
    std::string_view character = take_character(text).bytes;
    if (spaces.find(character) != std::string_view::npos) {
      character = " ";
    } else if (character != "\n" && printable(character) != character) {
      character = replacement_character.bytes;  // a control character is not fit for a terminal
    }
    characters_.emplace_back(character);
  }
}

std::vector<Token> Source::tokens() const {
  std::vector<Token> tokens;
  std::vector<bool> brackets;  // for each one that is open, whether it only decorates
  bool is_latex = false;       // where ~ is a space, and not Python's "not"
  for (size_t at = skip(0, " "); at < characters_.size(); at = skip(at, is_latex ? " ~" : " ")) {
    if (starts_comment(at, tokens)) {
      at = find(at, "\n");
      continue;
    }
    if (!meaning_of(characters_[at], superscripts).empty()) {
      at = add_superscript(at, tokens);
      continue;
    }
    Token token = token_at(at);
    is_latex |= is_one_of(at, "$") || (is_one_of(at, "\\") && is_one_of(at + 1, letters));
    at = token.end;
    bool decorates = token.text == " " || (token.text == "\n" && !brackets.empty());
    if (token.text == "\\text" && is_one_of(at, "{")) {
      decorates = true;
      ++at;
    }
    if (token.opens() || (decorates && token.text == "\\text")) brackets.push_back(decorates);
    if (token.closes() && !brackets.empty()) {
      decorates = brackets.back() && token.text == "}";
      brackets.pop_back();
    }
    if (!decorates) append(tokens, std::move(token));
  }
  const size_t end = tokens.empty() ? 0 : tokens.back().end;
  append(tokens, {TokenKind::end, "", end, end});
  return tokens;
}

// In "ReLU #2 = …" and "C# = …" the sign is part of a name.
bool Source::starts_comment(size_t position, const std::vector<Token>& before) const {
  if (!is_one_of(position, "#")) return false;
  const bool clings =
      is_one_of(position + 1, digits) || (position > 0 && !is_one_of(position - 1, " "));
  const auto is_code = [](const Token& token) { return token.is_among("x input \n"); };
  return !clings || find(position, "=") >= find(position, "\n") ||
         std::ranges::any_of(before, is_code);
}

std::string Source::with(size_t begin, size_t end, std::string_view replacement) const {
  return fmt::format("{}{}{}", slice(0, begin), replacement, slice(end));
}

void Source::fail_at(size_t position, std::string_view cause, std::string_view cure) const {
  size_t line = position;
  while (line > 0 && !is_one_of(line - 1, "\n")) --line;
  fail("{} at column {}. {}\n  {}\n  {}^", cause, position - line + 1, cure,
       slice(line, find(position, "\n")), std::string(position - line, ' '));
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

size_t Source::find(size_t position, std::string_view characters) const {
  while (position < characters_.size() && !is_one_of(position, characters)) ++position;
  return position;
}

Token Source::token_at(size_t begin) const {
  const std::string& typed = characters_[begin];
  const auto alone = [&](TokenKind kind, const std::string& text) {
    return Token{kind, text, begin, begin + 1};
  };
  if (is_one_of(typed == "." ? begin + 1 : begin, digits)) return number_at(begin);
  if (typed == "½") return alone(TokenKind::number, "0.5");
  if (typed == "\\") return command_at(begin);
  if (typed == "$") return alone(TokenKind::sign, " ");
  if (is_one_of(begin, letters)) return name_from(alone(TokenKind::name, typed), true);
  if (const std::string name = meaning_of(typed, greek); !name.empty()) {
    return name_from(alone(TokenKind::name, name), false);
  }
  if (const std::string name = meaning_of(typed, symbols); !name.empty()) {
    return alone(TokenKind::name, name);
  }
  for (size_t end = std::min(begin + 3, characters_.size()); end > begin; --end) {
    const std::string sign = meaning_of(slice(begin, end), signs);
    if (!sign.empty()) return {TokenKind::sign, sign, begin, end};
  }
  if (const size_t end = name_end(begin + 1); is_one_of(begin, "'\"") && is_one_of(end, typed)) {
    return {TokenKind::quoted, "'" + slice(begin + 1, end) + "'", begin, end + 1};
  }
  return alone(is_one_of(begin, plain_signs) ? TokenKind::sign : TokenKind::foreign, typed);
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
  return {TokenKind::number, text, begin, end};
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

// β₁ is beta1, and α_p and \alpha_{p} are alpha_p, but βx is two names.
Token Source::name_from(Token stem, bool is_latin) const {
  size_t end = is_latin || is_one_of(stem.end, "_0123456789") ? name_end(stem.end) : stem.end;
  stem.text += slice(stem.end, end);
  if (stem.text.ends_with('_') && is_one_of(end, "{") && is_one_of(name_end(end + 1), "}")) {
    stem.text += slice(end + 1, name_end(end + 1));
    end = name_end(end + 1) + 1;
  }
  while (!meaning_of(slice(end, end + 1), subscripts).empty()) {
    stem.text += meaning_of(characters_[end++], subscripts);
  }
  stem.end = end;
  return slice(end, end + 2) == "\\_" ? name_from({stem.kind, stem.text, stem.begin, end + 1}, true)
                                      : stem;
}

Token Source::command_at(size_t begin) const {
  const size_t first = std::min(skip(begin, "\\"), begin + backslashes_);
  const size_t end = std::max(skip(first, latin_letters), first + 1);
  const std::string name = slice(first, end);
  if (const std::string sign = meaning_of(name, commands); !sign.empty()) {
    return {TokenKind::sign, sign, begin, name == "\\" ? first + backslashes_ : end};
  }
  if (!is_one_of(first, latin_letters)) return {TokenKind::foreign, "\\", begin, first};
  const std::string symbol = meaning_of(name, symbols);
  return name_from({TokenKind::name, symbol.empty() ? name : symbol, begin, end}, false);
}

// x⁻¹ becomes the tokens x ⁽ - 1 ), where ⁽ is a sign that only this function makes.
size_t Source::add_superscript(size_t begin, std::vector<Token>& tokens) const {
  std::string text;
  size_t end = begin;
  while (!meaning_of(slice(end, end + 1), superscripts).empty()) {
    text += meaning_of(characters_[end++], superscripts);
  }
  tokens.push_back({TokenKind::sign, "⁽", begin, begin});
  std::vector<Token> inner = Source(text).tokens();
  inner.back() = {TokenKind::sign, ")", text.size(), text.size()};
  for (Token& token : inner) {
    token.begin += begin;
    token.end += begin;
    tokens.push_back(token);
  }
  return end;
}

}  // namespace wick::formula
