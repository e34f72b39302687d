#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <wick/apps/document/plot.hpp>

// A report is written once, as a Document, and then rendered in each format. Every string in it is
// plain text, which the renderers escape.
namespace wick::apps {

struct Heading {
  std::string text;
};

// A list of the headings that follow.
struct Contents {};

struct Paragraph {
  enum class Kind { plain, answer, caution };

  std::string text;
  Kind kind = Kind::plain;
  std::string lead = {};  // in bold, before the text
};

// Lines to type into a shell.
struct Commands {
  std::vector<std::string> lines;
};

struct Cell {
  std::string text;
  bool strong = false;
  std::optional<int> style = {};  // of the plots, whose marker goes before the text
  std::string latex = {};         // if the text is mathematics, LaTeX for it, which is not escaped
  std::string note = {};          // a word after the text, or below it where room is short

  std::string whole() const { return note.empty() ? text : text + " " + note; }
};

struct Table {
  struct Column {
    std::string title;
    bool numeric = false;
    std::string group = {};  // a title above it, which neighbours can share
  };

  std::string title;
  std::string caption;
  std::vector<Column> columns = {};
  std::vector<std::vector<Cell>> rows = {};
  std::string name = {};  // of its file and its label: only letters, digits and hyphens

  // Each group's title and number of columns, from the left. Empty if no column is in a group.
  std::vector<std::pair<std::string, size_t>> groups() const;
};

struct Figure {
  std::string name;  // of its file, figures/<name>.svg: only letters, digits and hyphens
  std::string title;
  std::string caption;
  Picture picture = {};
};

using Block = std::variant<Heading, Contents, Paragraph, Commands, Table, Figure>;

struct Document {
  std::string title;
  std::vector<Block> blocks = {};

  void add(Block block) { blocks.push_back(std::move(block)); }
};

// Tables and figures are numbered in their order. This is one page that needs no other file.
std::string to_html(const Document& document);
// It links to the figures' files.
std::string to_markdown(const Document& document);
// Each of these four is a file that compiles by itself and can also be \input into a paper: one
// table or figure, all tables, and all figures, whose PDF files it includes. The labels are
// tab:<name> and fig:<name>.
std::string to_latex(const Table& table);
std::string to_latex(const Figure& figure);
std::string to_latex(const Document& document);
std::string figures_to_latex(const Document& document);
// A table's title and aligned columns, for a terminal. To fit the width, notes go on lines of their
// own, and then the longest names are cut.
std::string to_text(const Table& table, int width = 1000);
// In lines of at most that width.
std::string to_text(const Paragraph& paragraph, int width);

}  // namespace wick::apps
