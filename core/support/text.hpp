#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Users' text: names, formulas and paths. It is meant to be UTF-8, but may hold any bytes.

namespace wick {

struct Character {
  char32_t code;
  std::string_view bytes;
};

constexpr Character replacement_character{0xFFFD, "\uFFFD"};

// Removes the first character from `text`, which must not be empty. A byte that is no part of a
// character gives the replacement character.
Character take_character(std::string_view& text);

bool is_utf8(std::string_view text);

// Whatever the locale. Bytes that are not UTF-8 stay as they are.
std::string lower_case(std::string_view text);

// One line of valid UTF-8, which is safe to show on a terminal: control characters become spaces.
std::string printable(std::string_view text);
// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

// The columns that printable(text) takes on a terminal. A Chinese character takes two.
int display_width(std::string_view text);

// printable(text), cut to at most `width` columns. If anything was cut, it ends with "…".
std::string shorten(std::string_view text, int width);

// One CSV cell of text, in quotes if it needs them. Spreadsheets run a cell that starts with =, +,
// - or @, so such a cell gets an apostrophe in front. Numbers must not go through this.
std::string escape_csv(std::string_view text);

// Numbers from text, whatever the locale. The result is empty unless the whole text is one number.
// An integer must fit in 64 bits.
std::optional<int64_t> parse_integer(std::string_view text);

// Reads "inf" and "nan" too. A number that is too large for a double gives infinity.
std::optional<double> parse_double(std::string_view text);

// How deeply JSON text is nested. Check this before parsing: copying a value recurses, and text of
// nothing but brackets would take a hundred times its size in memory. The parser's own callback
// could count too, but it makes a list of n objects take n² steps.
int json_depth(std::string_view text);

using TableRow = std::vector<std::string>;

// Lines up cells for a terminal. `alignment` has a letter for each column: 'l' for left, as suits
// text, and 'r' for right, as suits numbers. Its last letter also serves any further columns.
std::string format_table(const std::vector<TableRow>& rows, std::string_view alignment);

}  // namespace wick
