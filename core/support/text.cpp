#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>

#include <fast_float/fast_float.h>
#include <utf8proc.h>

#include <wick/core/support/text.hpp>

namespace wick {
namespace {

// The number of bytes in the first character, or a negative number if it is malformed.
ptrdiff_t decode_first(std::string_view text, utf8proc_int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &code);
}

Character take_printable(std::string_view& text) {
  const Character next = take_character(text);
  const auto code = static_cast<utf8proc_int32_t>(next.code);
  if (utf8proc_category(code) == UTF8PROC_CATEGORY_CC) return {' ', " "};
  // XML has no way to write these two.
  return code == 0xFFFE || code == 0xFFFF ? replacement_character : next;
}

int width_of(const Character& character) {
  return utf8proc_charwidth(static_cast<utf8proc_int32_t>(character.code));
}

}  // namespace

Character take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const ptrdiff_t size = decode_first(text, code);
  const std::string_view bytes = text.substr(0, size > 0 ? size : 1);
  text.remove_prefix(bytes.size());
  return size > 0 ? Character{static_cast<char32_t>(code), bytes} : replacement_character;
}

bool is_utf8(std::string_view text) {
  for (utf8proc_int32_t code = 0; !text.empty();) {
    const ptrdiff_t size = decode_first(text, code);
    if (size <= 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string lower_case(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    const std::string_view before = text;
    const auto code = static_cast<utf8proc_int32_t>(take_character(text).code);
    if (utf8proc_tolower(code) == code) {
      lower += before.substr(0, before.size() - text.size());
    } else {
      std::array<utf8proc_uint8_t, 4> bytes{};
      const ptrdiff_t size = utf8proc_encode_char(utf8proc_tolower(code), bytes.data());
      for (ptrdiff_t i = 0; i < size; ++i) lower += static_cast<char>(bytes[i]);
    }
  }
  return lower;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) result += take_printable(text).bytes;
  return result;
}

std::string printable_lines(std::string_view text) {
  std::string result;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    result += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

int display_width(std::string_view text) {
  int width = 0;
  while (!text.empty()) width += width_of(take_printable(text));
  return width;
}

std::string shorten(std::string_view text, int width) {
  if (display_width(text) <= width) return printable(text);
  std::string result;
  for (int room = width - 1; !text.empty();) {
    const Character next = take_printable(text);
    room -= width_of(next);
    if (room < 0) break;
    result += next.bytes;
  }
  return result + "…";
}

std::string escape_csv(std::string_view text) {
  std::string cell = printable(text);
  const size_t first = cell.find_first_not_of(' ');
  if (first != std::string::npos && cell.find_first_of("=+-@") == first) {
    cell.insert(0, "'");
  }
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t number = 0;
  const char* start = text.data();
  const char* end = start + text.size();
  const auto [stop, error] = std::from_chars(start, end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

std::optional<double> parse_double(std::string_view text) {
  double number = 0;
  const char* start = text.data();
  const char* end = start + text.size();
  const auto [stop, error] = fast_float::from_chars(start, end, number);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  return number;
}

int json_depth(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && (text[i] == '[' || text[i] == '{')) {
      deepest = std::max(deepest, ++depth);
    } else if (!quoted && (text[i] == ']' || text[i] == '}')) {
      --depth;
    }
  }
  return deepest;
}

std::string format_table(const std::vector<TableRow>& rows, std::string_view alignment) {
  std::vector<int> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i]));
  }

  std::string table;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - display_width(row[i]), ' ');
      const bool left = alignment[std::min(i, alignment.size() - 1)] == 'l';
      line += printable(left ? row[i] + padding : padding + row[i]) + "  ";
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace wick
