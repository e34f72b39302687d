#pragma once

#include <string>
#include <string_view>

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

}  // namespace wick
