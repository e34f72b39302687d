#include <algorithm>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/document/document.hpp>
#include <wick/apps/document/escape.hpp>

// Floats for a paper of one column or two. What is too wide for a column spans both, and what is
// still too wide is scaled down.

namespace wick::apps {
namespace {

// After \begin{document}, LaTeX gives \documentclass and \usepackage one and the same meaning.
constexpr std::string_view latex_preamble =
    R"(% Compile this with pdflatex, or \input it into a paper. It uses booktabs and graphicx if they are loaded; figures need graphicx.
\ifx\documentclass\usepackage
  \def\wickfinish{}
\else
  \documentclass{article}
  \usepackage[a4paper, margin=15mm]{geometry}
  \usepackage{graphicx}
  \IfFileExists{booktabs.sty}{\usepackage{booktabs}}{}
  \def\wickfinish{\end{document}}
  \begin{document}
\fi
)";

constexpr std::string_view latex_rules = R"(\providecommand{\toprule}{\hline}
\providecommand{\midrule}{\hline}
\providecommand{\bottomrule}{\hline}
)";

constexpr int longest_unwrapped = 44;     // characters
constexpr int characters_in_column = 66;  // of a two-column page, at the tables' size

std::string latex_caption(const std::string& title, const std::string& caption) {
  return fmt::format("\\caption{{{}. {}}}", escape_latex(title),
                     escape_latex(shorten(caption, 2000)));
}

// The longest text in each column.
std::vector<int> column_widths(const Table& table) {
  std::vector<int> widths;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    int width = display_width(table.columns[i].title);
    for (const auto& row : table.rows) width = std::max(width, display_width(row[i].whole()));
    widths.push_back(width);
  }
  return widths;
}

std::string latex_header(const Table& table) {
  std::vector<std::string> groups;
  std::string lines;
  size_t first = 1;
  for (const auto& [group, span] : table.groups()) {
    groups.push_back(
        fmt::format("\\multicolumn{{{}}}{{c}}{{{}}}", span, escape_latex(shorten(group, 60))));
    if (!group.empty()) {
      // booktabs keeps its rules level only if it sees the next one under its own name.
      lines += fmt::format("\\cmidrule(lr){{{}-{}}}", first, first + span - 1);
    }
    first += span;
  }
  std::vector<std::string> titles;
  titles.reserve(table.columns.size());
  for (const Table::Column& column : table.columns) titles.push_back(escape_latex(column.title));
  return (groups.empty() ? "" : fmt::format("{} \\\\\n{}\n", fmt::join(groups, " & "), lines)) +
         fmt::format("{} \\\\\n", fmt::join(titles, " & "));
}

// A float cannot break across pages, so a long table becomes several.
std::vector<std::string> latex_floats(const Table& table) {
  constexpr size_t rows_per_float = 30;
  const std::vector<int> widths = column_widths(table);
  const auto wraps = [&](size_t i) {
    return widths[i] > longest_unwrapped && !table.columns[i].numeric;
  };
  std::string layout;
  int width = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    const char* one_line = table.columns[i].numeric ? "r" : "l";
    layout += wraps(i)
                  ? fmt::format("p{{{:.2f}\\linewidth}}", 1.3 / static_cast<double>(widths.size()))
                  : one_line;
    width += 2 + widths[i];
  }

  std::vector<std::string> floats;
  for (size_t first = 0; first < table.rows.size(); first += rows_per_float) {
    std::string body;
    for (size_t row = first; row < std::min(first + rows_per_float, table.rows.size()); ++row) {
      std::vector<std::string> cells;
      for (const Cell& cell : table.rows[row]) {
        const std::string text =
            cell.latex.empty() ? escape_latex(shorten(cell.whole(), 300)) : "{" + cell.latex + "}";
        const char* ragged = wraps(cells.size()) ? "\\raggedright " : "";
        cells.push_back(ragged + (cell.strong ? "{\\bfseries\\boldmath " + text + "}" : text));
      }
      // \raggedright takes over the usual \\ in its cell.
      body += fmt::format("{} \\tabularnewline\n", fmt::join(cells, " & "));
    }
    floats.push_back(fmt::format(
        R"(\begin{{table{0}}}[htbp]
\centering
{1}
\smallskip\footnotesize\setlength{{\tabcolsep}}{{4pt}}\renewcommand{{\arraystretch}}{{1.15}}
\ifdefined\cmidrule\else\def\cmidrule(lr){{\cline}}\fi
\sbox0{{\begin{{tabular}}{{{2}}}
\toprule
{3}\midrule
{4}\bottomrule
\end{{tabular}}}}
\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{{\resizebox{{\linewidth}}{{!}}{{\usebox0}}}}\fi\fi
\makebox[\linewidth]{{\usebox0}}
\end{{table{0}}}
)",
        width > characters_in_column ? "*" : "",
        first == 0 ? latex_caption(table.title, table.caption) + "\\label{tab:" + table.name + "}"
                   : latex_caption(table.title, "Continued."),
        layout, latex_header(table), body));
  }
  return floats;
}

// No wider than the line, and with its text no larger than a caption's.
std::string latex_float(const Figure& figure) {
  const double points = 0.7 * for_print(figure.picture).width;
  return fmt::format(
      R"(\begin{{figure{0}}}[htbp]
\centering
\includegraphics[width=\ifdim{1:.0f}pt<\linewidth{1:.0f}pt\else\linewidth\fi,height=0.8\textheight,keepaspectratio]{{figures/{2}.pdf}}
{3}\label{{fig:{2}}}
\end{{figure{0}}}
)",
      points > 300 ? "*" : "", points, figure.name, latex_caption(figure.title, figure.caption));
}

std::string latex_file(std::string_view definitions, const std::vector<std::string>& floats) {
  constexpr size_t floats_latex_can_hold = 16;
  std::string page = fmt::format("{}{}", latex_preamble, definitions);
  for (size_t i = 0; i < floats.size(); ++i) {
    page += (i > 0 && i % floats_latex_can_hold == 0 ? "\\clearpage\n\n" : "\n") + floats[i];
  }
  if (floats.empty()) page += "\nThere are no results yet.\n";
  return page + "\n\\wickfinish\n";
}

}  // namespace

std::string to_latex(const Table& table) { return latex_file(latex_rules, latex_floats(table)); }

std::string to_latex(const Figure& figure) { return latex_file("", {latex_float(figure)}); }

std::string to_latex(const Document& document) {
  std::vector<std::string> floats;
  for (const Block& block : document.blocks) {
    if (const auto* table = std::get_if<Table>(&block)) {
      std::ranges::move(latex_floats(*table), std::back_inserter(floats));
    }
  }
  return latex_file(latex_rules, floats);
}

std::string figures_to_latex(const Document& document) {
  std::vector<std::string> floats;
  for (const Block& block : document.blocks) {
    if (const auto* figure = std::get_if<Figure>(&block)) floats.push_back(latex_float(*figure));
  }
  return latex_file("", floats);
}

}  // namespace wick::apps
