#include <string_view>

#include <fmt/format.h>

#include <wick/apps/document/document.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

// ---- HTML

constexpr std::string_view style_sheet = R"(
body { max-width: 960px; margin: 0 auto; padding: 24px 16px 64px; color: #222; background: #fff;
       font: 16px/1.5 system-ui, Helvetica, Arial, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.7em; line-height: 1.2; }
h2 { font-size: 1.25em; margin-top: 2.2em; padding-bottom: .2em; border-bottom: 1px solid #ddd; }
p, figcaption { max-width: 46rem; }
.answer, .caution { margin: .5em 0; padding: .6em .9em; border-left: 4px solid; }
.answer { border-color: #0072B2; background: #f0f6fb; font-size: 1.06em; }
.caution { border-color: #E69F00; background: #fdf7ea; font-size: .94em; }
figure { margin: 1.8em 0; }
figcaption { margin: .5em 0; font-size: .9em; color: #555; }
figcaption b { color: #222; }
.tiles { display: flex; flex-wrap: wrap; align-items: flex-start; }
.tiles > svg { max-width: 100%; height: auto; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; border-block: 2px solid #222; font-size: .92em;
        font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th { border-bottom: 1px solid #222; vertical-align: bottom; }
th, td { padding: .28em .7em; text-align: left; white-space: nowrap; }
td { vertical-align: top; }
td:last-child:not(.number) { white-space: normal; }
td > svg { width: .9em; height: .9em; margin-right: .35em; vertical-align: -.1em; }
.margin { color: #555; white-space: nowrap; }
tbody tr:nth-child(even) { background: #f6f6f6; }
th.group { text-align: center; border-inline: .6em solid #fff; }
th.group:empty { border: none; }
.number { text-align: right; }
.long { min-width: 13em; white-space: normal; overflow-wrap: anywhere; }
pre { padding: .7em .9em; background: #f6f6f6; font-size: .85em; white-space: pre-wrap; }
@media (max-width: 600px) {
  h1 { font-size: 1.35em; }
  .answer { font-size: 1em; }
  table { font-size: .72em; }
  th { font-weight: normal; }
  th, td { padding: .3em .25em; }
  th, td + td { white-space: normal; }
  .long { min-width: 9em; }
}
@media print { figure { break-inside: avoid; } table { font-size: .75em; } }
)";

std::string html_caption(std::string_view title, std::string_view caption) {
  return fmt::format("<figcaption><b>{}.</b> {}</figcaption>\n", escape_html(title),
                     escape_html(caption));
}

std::string html(const Heading& heading) {
  return fmt::format("<h2>{}</h2>\n", escape_html(heading.text));
}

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
  if (cell.strong) content = "<b>" + content + "</b>";
  if (cell.style) content.insert(0, svg(swatch(*cell.style)));
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, content);
}

std::string html(const Table& table) {
  std::string page = "<figure>\n" + html_caption(table.title, table.caption);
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
      page += fmt::format("| {0}{1}{0} ", cell.strong ? "**" : "", escape_markdown(cell.text));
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
  for (const Block& block : document.blocks) {
    page += std::visit([](const auto& content) { return html(content); }, block);
  }
  return page + "</body>\n</html>\n";
}

std::string to_markdown(const Document& document) {
  std::string page = "# " + escape_markdown(document.title) + '\n';
  for (const Block& block : document.blocks) {
    page += '\n' + std::visit([](const auto& content) { return markdown(content); }, block);
  }
  return page;
}

std::string to_text(const Table& table) {
  std::string alignment = "l";  // an empty first column indents the rest
  std::vector<TableRow> rows(1 + table.rows.size(), TableRow(1));
  for (size_t i = 0; i < table.columns.size(); ++i) {
    alignment += table.columns[i].numeric ? 'r' : 'l';
    rows[0].push_back(table.columns[i].title);
    for (size_t row = 0; row < table.rows.size(); ++row)
      rows[row + 1].push_back(table.rows[row][i].text);
  }
  // A group's title stands above its first column.
  TableRow groups(1);
  for (const auto& [group, span] : table.groups()) {
    groups.push_back(group);
    groups.resize(groups.size() + span - 1);
  }
  if (groups.size() > 1) rows.insert(rows.begin(), groups);
  return printable(table.title) + '\n' + format_table(rows, alignment);
}

}  // namespace wick::apps
