#pragma once

#include <string>
#include <string_view>

#include <wick/core/support/text.hpp>

// Names and formulas are the user's, and stay plain text in every file that wick writes. Each of
// these gives one line of valid UTF-8: a control character becomes a space, and a byte that is no
// part of a character becomes U+FFFD.
namespace wick {

// For HTML and SVG, between tags or inside a quoted attribute.
std::string escape_html(std::string_view text);

// For GitHub's Markdown, in a paragraph, a heading or a table's cell.
std::string escape_markdown(std::string_view text);

// For pdfLaTeX with no packages. A character that its fonts lack is spelled like [U+4E2D].
std::string escape_latex(std::string_view text);

// As one word of a POSIX shell's command. Unlike the others, this keeps every byte.
std::string shell_quote(const std::string& word);

}  // namespace wick
