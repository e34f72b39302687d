#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include <fmt/format.h>

#include <wick/apps/common/text.hpp>

namespace wick {
namespace {

struct Character {
  char32_t code;
  std::string_view bytes;
};

constexpr Character replacement{0xFFFD, "\uFFFD"};

// The character that `text` starts with. Its bytes are empty if that is not valid UTF-8.
Character decode(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, text.substr(0, 1)};
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return {};
  char32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0U) != 0x80) return {};
    code = (code << 6U) | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> smallest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool outside_xml = code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  if (code < smallest[length] || surrogate || outside_xml) return {};
  return {code, text.substr(0, length)};
}

std::vector<Character> characters_of(std::string_view text) {
  std::vector<Character> characters;
  while (!text.empty()) {
    const Character next = decode(text);
    text.remove_prefix(std::max<size_t>(next.bytes.size(), 1));
    if (next.bytes.empty()) {
      characters.push_back(replacement);
    } else if (next.code < 0x20 || (next.code >= 0x7F && next.code < 0xA0)) {
      characters.push_back({' ', " "});
    } else {
      characters.push_back(next);
    }
  }
  return characters;
}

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
  std::string escaped;
  for (const auto& [code, bytes] : characters_of(text)) {
    static const std::map<char32_t, std::string_view> entities{
        {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
    escaped += entities.contains(code) ? entities.at(code) : bytes;
  }
  return escaped;
}

std::string escape_markdown(std::string_view text) {
  const bool signed_number = text.size() > 1 && text[1] >= '0' && text[1] <= '9';
  std::string escaped;
  for (const auto& [code, bytes] : characters_of(text)) {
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
    escaped += bytes;
  }
  return escaped;
}

std::string escape_latex(std::string_view text) {
  std::string escaped;
  for (const Character& character : characters_of(text)) escaped += latex_character(character);
  return escaped;
}

std::string escape_csv(std::string_view text) {
  std::string cell = printable(text);
  const size_t first = cell.find_first_not_of(' ');
  if (first != std::string::npos && is_one_of(static_cast<unsigned char>(cell[first]), U"=+-@")) {
    cell.insert(0, "'");
  }
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string printable(std::string_view text) {
  std::string result;
  for (const Character& character : characters_of(text)) result += character.bytes;
  return result;
}

int count_characters(std::string_view text) { return static_cast<int>(characters_of(text).size()); }

std::string shorten(std::string_view text, int characters) {
  const std::vector<Character> all = characters_of(text);
  if (std::ssize(all) <= characters) return printable(text);
  std::string result;
  for (int i = 0; i + 1 < characters; ++i) result += all[i].bytes;
  return result + "…";
}

}  // namespace wick
