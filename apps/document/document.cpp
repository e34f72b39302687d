#include <algorithm>
#include <sstream>
#include <string_view>

#include <fmt/format.h>

#include <wick/apps/document/document.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

// The blocks, with numbers in the titles of tables and figures.
std::vector<Block> numbered(std::vector<Block> blocks) {
  int tables = 0;
  int figures = 0;
  for (Block& block : blocks) {
    if (auto* table = std::get_if<Table>(&block))
      table->title = fmt::format("Table {}. {}", ++tables, table->title);
    if (auto* figure = std::get_if<Figure>(&block))
      figure->title = fmt::format("Figure {}. {}", ++figures, figure->title);
  }
  return blocks;
}

// As GitHub makes it of a heading.
std::string anchor(const Heading& heading) {
  std::string name = lower_case(heading.text);
  std::ranges::replace(name, ' ', '-');
  std::erase_if(name, [](char c) { return c != '-' && (c < 'a' || c > 'z'); });
  return name;
}

// A line for each heading, from a pattern that takes its text and its anchor.
std::string contents(const Document& document, std::string_view pattern,
                     std::string (*escape)(std::string_view)) {
  std::string lines;
  for (const Block& block : document.blocks) {
    if (const auto* heading = std::get_if<Heading>(&block))
      lines += fmt::format(fmt::runtime(pattern), escape(heading->text), anchor(*heading));
  }
  return lines;
}

// ---- HTML

constexpr std::string_view style_sheet = R"(
body { max-width: 960px; margin: 0 auto; padding: 0 16px 64px; color: #222; background: #fff;
       font: 16px/1.45 system-ui, Helvetica, Arial, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.4em; line-height: 1.2; }
h2 { font-size: 1.25em; margin-top: 2.2em; padding-bottom: .2em; border-bottom: 1px solid #ddd; }
.answer, .caution { margin: .4em 0; padding: .45em .8em; border-left: 4px solid; }
.answer { border-color: #0072B2; background: #f0f6fb; }
.caution { border-color: #E69F00; background: #fdf7ea; font-size: .94em; }
figure { margin: 1em 0; }
h2 ~ figure { margin: 1.8em 0; }
figcaption { margin: .4em 0; font-size: .9em; color: #555; }
figcaption b { color: #222; }
ul { columns: 11em; padding-left: 1.2em; }
.tiles { display: flex; flex-wrap: wrap; align-items: flex-start; }
.tiles > svg { max-width: 100%; height: auto; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; border-block: 2px solid #222; font-size: .92em;
        font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th { border-bottom: 1px solid #222; vertical-align: bottom; }
th, td { padding: .25em .6em; text-align: left; }
td { vertical-align: top; }
td > svg { width: .9em; height: .9em; margin-right: .35em; vertical-align: -.1em; }
.margin { color: #555; white-space: nowrap; }
.note { display: inline-block; min-width: 6.4em; text-align: left; }
tbody tr:nth-child(even) { background: #f6f6f6; }
th.group { text-align: center; }
th.group:empty { border: none; }
.number { text-align: right; }
.long { min-width: 9em; overflow-wrap: anywhere; }
pre { padding: .7em .9em; background: #f6f6f6; font-size: .85em; white-space: pre-wrap; }
@media (max-width: 600px) {
  body { padding-inline: 8px; font-size: 14px; line-height: 1.3; }
  h1 { font-size: 1.1em; margin: .5em 0; }
  figure { margin: .5em 0; }
  figcaption { font-size: .82em; }
  table { font-size: 10.5px; line-height: 1.15; }
  th, td { padding: .2em; }
  th { font-weight: normal; }
  .note { display: block; min-width: 0; text-align: right; }
}
@media print { figure { break-inside: avoid; } table { font-size: .75em; } }
)";

std::string html_caption(std::string_view title, std::string_view caption) {
  return fmt::format("<figcaption><b>{}.</b> {}</figcaption>\n", escape_html(title),
                     escape_html(caption));
}

std::string html(const Heading& heading) {
  return fmt::format("<h2 id=\"{}\">{}</h2>\n", anchor(heading), escape_html(heading.text));
}

std::string html(const Contents& /*contents*/) { return "<p><b>Contents</b></p>\n"; }

std::string html(const Paragraph& paragraph) {
  const char* attribute = "";
  if (paragraph.kind == Paragraph::Kind::answer) attribute = R"( class="answer")";
  if (paragraph.kind == Paragraph::Kind::caution) attribute = R"( class="caution")";
  const std::string lead =
      paragraph.lead.empty() ? "" : "<b>" + escape_html(paragraph.lead) + "</b> ";
  return fmt::format("<p{}>{}{}</p>\n", attribute, lead, escape_html(paragraph.text));
}

std::string html(const Commands& commands) {
  std::string page;
  for (const std::string& line : commands.lines) page += "<pre>" + escape_html(line) + "</pre>\n";
  return page;
}

std::string html_cell(std::string_view tag, const Cell& cell, bool numeric) {
  const char* attribute = display_width(cell.text) > 28 ? R"( class="long")" : "";
  if (numeric) attribute = R"( class="number")";
  std::string content = escape_html(cell.text);
  // A narrow window breaks the line before the margin, and not within it.
  if (const size_t at = content.find("± "); numeric && at != std::string::npos) {
    content.insert(at, R"(<span class="margin">)").append("</span>");
  }
  if (!cell.note.empty()) content += R"( <span class="note">)" + escape_html(cell.note) + "</span>";
  if (cell.strong) content = "<b>" + content + "</b>";
  if (cell.style) content.insert(0, svg(swatch(*cell.style)));
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, content);
}

std::string html(const Table& table) {
  std::string page =
      "<figure id=\"tab-" + table.name + "\">\n" + html_caption(table.title, table.caption);
  page += "<div class=\"scroll\"><table>\n<thead><tr>";
  for (const auto& [group, span] : table.groups()) {
    page += fmt::format(R"(<th class="group" colspan="{}">{}</th>)", span, escape_html(group));
  }
  if (!table.groups().empty()) page += "</tr><tr>";
  for (const Table::Column& column : table.columns)
    page += html_cell("th", {column.title}, column.numeric);
  page += "</tr></thead>\n<tbody>\n";
  for (const std::vector<Cell>& row : table.rows) {
    page += "<tr>";
    for (size_t i = 0; i < row.size(); ++i)
      page += html_cell("td", row[i], table.columns[i].numeric);
    page += "</tr>\n";
  }
  return page + "</tbody></table></div>\n</figure>\n";
}

std::string html(const Figure& figure) {
  std::string page = fmt::format("<figure id=\"{}\">\n", figure.name);
  for (const std::vector<Tile>& row : figure.picture) {
    page += "<div class=\"tiles\">\n";
    for (const Tile& tile : row) page += svg(tile) + '\n';
    page += "</div>\n";
  }
  return page + html_caption(figure.title, figure.caption) + "</figure>\n";
}

// ---- Markdown

std::string markdown_caption(std::string_view title, std::string_view caption) {
  return fmt::format("**{}.** {}\n", escape_markdown(title), escape_markdown(caption));
}

std::string markdown(const Heading& heading) {
  return "## " + escape_markdown(heading.text) + '\n';
}

std::string markdown(const Contents& /*contents*/) { return "**Contents**\n\n"; }

std::string markdown(const Paragraph& paragraph) {
  const bool caution = paragraph.kind == Paragraph::Kind::caution;
  const std::string lead =
      paragraph.lead.empty() ? "" : "**" + escape_markdown(paragraph.lead) + "** ";
  return (caution ? "> " : "") + lead + escape_markdown(paragraph.text) + '\n';
}

// Indented, since a command could hold a fence.
std::string markdown(const Commands& commands) {
  std::string page;
  for (const std::string& line : commands.lines) page += "    " + printable(line) + '\n';
  return page;
}

std::string markdown(const Table& table) {
  std::string titles = "|";
  std::string rule = "|";
  for (const auto& [title, numeric, group] : table.columns) {
    titles += fmt::format(" {} |", escape_markdown(group.empty() ? title : group + ": " + title));
    rule += numeric ? "--:|" : "---|";
  }
  std::string page =
      fmt::format("{}\n{}\n{}\n", markdown_caption(table.title, table.caption), titles, rule);
  for (const std::vector<Cell>& row : table.rows) {
    for (const Cell& cell : row) {
      page += fmt::format("| {0}{1}{0} ", cell.strong ? "**" : "", escape_markdown(cell.whole()));
    }
    page += "|\n";
  }
  return page;
}

std::string markdown(const Figure& figure) {
  return fmt::format("![{}](figures/{}.svg)\n\n{}", escape_markdown(figure.title), figure.name,
                     markdown_caption(figure.title, figure.caption));
}

}  // namespace

std::vector<std::pair<std::string, size_t>> Table::groups() const {
  std::vector<std::pair<std::string, size_t>> found;
  for (const Column& column : columns) {
    if (found.empty() || found.back().first != column.group) found.emplace_back(column.group, 0);
    ++found.back().second;
  }
  if (found.size() == 1 && found[0].first.empty()) found.clear();
  return found;
}

std::string to_html(const Document& document) {
  std::string page = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}</title>\n<style>{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n",
      escape_html(document.title), style_sheet);
  const std::string list =
      "<ul>\n" + contents(document, "<li><a href=\"#{1}\">{0}</a></li>\n", escape_html) + "</ul>\n";
  for (const Block& block : numbered(document.blocks)) {
    page += std::visit([](const auto& content) { return html(content); }, block);
    if (std::holds_alternative<Contents>(block)) page += list;
  }
  return page + "</body>\n</html>\n";
}

std::string to_markdown(const Document& document) {
  std::string page = "# " + escape_markdown(document.title) + '\n';
  for (const Block& block : numbered(document.blocks)) {
    page += '\n' + std::visit([](const auto& content) { return markdown(content); }, block);
    if (std::holds_alternative<Contents>(block))
      page += contents(document, "- [{}](#{})\n", escape_markdown);
  }
  return page;
}

std::string to_text(const Table& table, int width) {
  std::string alignment;
  for (const Table::Column& column : table.columns) alignment += column.numeric ? 'r' : 'l';
  std::string text;
  for (int longest = width + 1; longest >= 6; --longest) {
    const bool stacks = longest <= width;
    std::vector<TableRow> rows(1);
    for (const Table::Column& column : table.columns)
      rows[0].push_back(shorten(column.title, std::max(longest, 16)));
    for (const std::vector<Cell>& cells : table.rows) {
      TableRow notes;
      rows.emplace_back();
      for (const Cell& cell : cells) {
        const int room = alignment[notes.size()] == 'l' ? longest : width;
        rows.back().push_back(shorten(stacks ? cell.text : cell.whole(), room));
        notes.push_back(stacks ? cell.note : "");
      }
      if (notes != TableRow(notes.size())) rows.push_back(notes);
    }
    text = format_table(rows, alignment);
    std::istringstream lines(text);
    bool fits = true;
    for (std::string line; std::getline(lines, line);) fits = fits && display_width(line) <= width;
    if (fits) break;
  }
  return printable(table.title) + '\n' + text;
}

std::string to_text(const Paragraph& paragraph, int width) {
  std::istringstream words(printable(paragraph.lead + " " + paragraph.text));
  std::string text;
  int column = 0;
  for (std::string word; words >> word; column += display_width(word) + 1) {
    if (column > 0 && column + display_width(word) > width) column = 0;
    if (!text.empty()) text += column == 0 ? '\n' : ' ';
    text += word;
  }
  return text + '\n';
}

}  // namespace wick::apps
