#include <algorithm>
#include <cctype>
#include <cstdint>
#include <map>

#include <fmt/format.h>

#include <wick/apps/document/escape.hpp>

namespace wick {
namespace {

bool is_one_of(char32_t code, std::u32string_view codes) {
  return codes.find(code) != std::u32string_view::npos;
}

std::string latex_character(const Character& character) {
  // clang-format off
  static const std::map<char32_t, std::string_view> in_text{
      {'\\', "\\textbackslash{}"}, {'~', "\\textasciitilde{}"}, {'^', "\\textasciicircum{}"},
      {'<', "\\textless{}"}, {'>', "\\textgreater{}"}, {'|', "\\textbar{}"},
      {'"', "\\texttt{\\char34}"}, {'`', "\\texttt{\\char18}"},
      // After the \\ that ends a row, a bare [ or * would be read as its argument.
      {'[', "{[}"}, {']', "{]}"}, {'*', "{*}"}, {'-', "{-}"},
      {U'–', "--"}, {U'—', "---"}, {U'…', "\\dots{}"}, {U'\u00A0', "~"}, {U'‘', "`"}, {U'’', "'"},
      {U'“', "``"}, {U'”', "''"}};
  static const std::map<char32_t, std::string_view> in_math{
      {U'α', "\\alpha"}, {U'β', "\\beta"}, {U'γ', "\\gamma"}, {U'δ', "\\delta"},
      {U'ε', "\\varepsilon"}, {U'ζ', "\\zeta"}, {U'η', "\\eta"}, {U'θ', "\\theta"},
      {U'ι', "\\iota"}, {U'κ', "\\kappa"}, {U'λ', "\\lambda"}, {U'μ', "\\mu"}, {U'ν', "\\nu"},
      {U'ξ', "\\xi"}, {U'ο', "o"}, {U'π', "\\pi"}, {U'ρ', "\\rho"}, {U'σ', "\\sigma"},
      {U'τ', "\\tau"}, {U'υ', "\\upsilon"}, {U'φ', "\\varphi"}, {U'χ', "\\chi"}, {U'ψ', "\\psi"},
      {U'ω', "\\omega"}, {U'Γ', "\\Gamma"}, {U'Δ', "\\Delta"}, {U'Θ', "\\Theta"},
      {U'Λ', "\\Lambda"}, {U'Π', "\\Pi"}, {U'Σ', "\\Sigma"}, {U'Φ', "\\Phi"}, {U'Ψ', "\\Psi"},
      {U'Ω', "\\Omega"}, {U'−', "-"}, {U'·', "\\cdot"}, {U'×', "\\times"}, {U'÷', "\\div"},
      {U'±', "\\pm"}, {U'≤', "\\le"}, {U'≥', "\\ge"}, {U'√', "\\surd"}, {U'∞', "\\infty"},
      {U'²', "^2"}, {U'³', "^3"}, {U'†', "\\dagger"}, {U'‡', "\\ddagger"}};
  // clang-format on
  const char32_t code = character.code;
  if (in_text.contains(code)) return std::string(in_text.at(code));
  if (in_math.contains(code)) return fmt::format("${}$", in_math.at(code));
  if (is_one_of(code, U"#$%&_{}")) return fmt::format("\\{}", character.bytes);
  const bool accented_latin = code >= U'À' && code <= U'ÿ' && !is_one_of(code, U"ÐðÞþ");
  if (code < 0x80 || accented_latin) return std::string(character.bytes);
  return fmt::format("{{[}}U+{:04X}{{]}}", static_cast<uint32_t>(code));
}

}  // namespace

std::string escape_html(std::string_view text) {
  static const std::map<char, std::string> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
  std::string escaped;
  for (const char c : printable(text))
    escaped += entities.contains(c) ? entities.at(c) : std::string(1, c);
  return escaped;
}

std::string escape_markdown(std::string_view text) {
  const bool signed_number = text.size() > 1 && text[1] >= '0' && text[1] <= '9';
  std::string escaped;
  for (const unsigned char code : printable(text)) {
    // Some viewers ignore a backslash before a tag, but all of them know entities.
    if (code == '<') {
      escaped += "&lt;";
      continue;
    }
    const bool starts_a_block = escaped.empty() && is_one_of(code, U"+-=") && !signed_number;
    const bool makes_a_link =
        (code == ':' &&
         (escaped.ends_with("http") || escaped.ends_with("https") || escaped.ends_with("ftp"))) ||
        (code == '.' && escaped.ends_with("www"));
    if (starts_a_block || makes_a_link || is_one_of(code, U"\\`*_[]>|&#~$")) escaped += '\\';
    escaped += static_cast<char>(code);
  }
  return escaped;
}

std::string escape_latex(std::string_view text) {
  const std::string line = printable(text);
  std::string escaped;
  for (std::string_view rest = line; !rest.empty();)
    escaped += latex_character(take_character(rest));
  return escaped;
}

std::string shell_quote(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || is_one_of(c, U"-_./:+,");
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace wick
