#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <wick/apps/cli/confusion.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

constexpr int64_t most_classes_in_text = 20;
constexpr int64_t most_classes_in_json = 1000;
constexpr int longest_name = 32;

int name_width(const std::vector<std::string>& names) {
  int width = 0;
  for (const std::string& name : names) width = std::max(width, display_width(name));
  return std::min(width, longest_name);
}

}  // namespace

Confusion::Confusion(std::vector<std::string> classes, std::span<const int64_t> labels,
                     std::span<const int64_t> predictions)
    : classes_(std::move(classes)), images_(classes_.size()), rows_(classes_.size()) {
  for (size_t i = 0; i < labels.size(); ++i) {
    ++images_[labels[i]];
    ++rows_[labels[i]][predictions[i]];
  }
}

int64_t Confusion::count(int64_t label, int64_t predicted) const {
  const auto found = rows_[label].find(predicted);
  return found == rows_[label].end() ? 0 : found->second;
}

double Confusion::share(int64_t label, int64_t predicted) const {
  return static_cast<double>(count(label, predicted)) / static_cast<double>(images_[label]);
}

Json Confusion::json() const {
  std::vector<Json> classes;
  std::vector<Json> matrix;
  for (int64_t label = 0; label < size(); ++label) {
    classes.push_back(Json::object({{"class", classes_[label]},
                                    {"images", images_[label]},
                                    {"accuracy", share(label, label)}}));
    if (size() > most_classes_in_json) continue;
    std::vector<int64_t> row(size());
    for (const auto& [predicted, images] : rows_[label]) row[predicted] = images;
    matrix.emplace_back(row);
  }
  return {{"classes", classes}, {"confusion", matrix.empty() ? Json() : Json(matrix)}};
}

std::string Confusion::text() const {
  const bool with_matrix = size() <= most_classes_in_text;
  const auto name = [&](int64_t label) { return shorten(classes_[label], longest_name); };
  std::vector<TableRow> table = {
      {"", "class", "images", "accuracy", with_matrix ? "taken for" : "most often mistaken for"}};
  for (int64_t column = 0; with_matrix && column < size(); ++column)
    table[0].push_back(std::to_string(column));

  for (int64_t label = 0; label < size(); ++label) {
    if (images_[label] == 0) continue;
    TableRow& row = table.emplace_back(TableRow{std::to_string(label), name(label),
                                                std::to_string(images_[label]),
                                                fmt::format("{:.4f}", share(label, label)), ""});
    for (int64_t column = 0; with_matrix && column < size(); ++column)
      row.push_back(std::to_string(count(label, column)));
    std::map<int64_t, int64_t> mistakes = rows_[label];
    mistakes.erase(label);
    const auto worst =
        std::ranges::max_element(mistakes, {}, [](const auto& m) { return m.second; });
    if (!with_matrix && worst != mistakes.end())
      row.back() = fmt::format("{} ({})", name(worst->first), worst->second);
  }
  return format_table(table, "rlrrlr");
}

// A cell's shade is its share of the row, so that large classes do not drown small ones.
std::string Confusion::svg() const {
  const bool with_counts = size() <= most_classes_in_text;
  const int64_t cell = with_counts ? 40 : 14;
  const int64_t margin = 40 + 8 * int64_t{name_width(classes_)};
  const int64_t grid = cell * size();

  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{0}" viewBox="0 0 {0} {0}" )"
      R"(font-family="sans-serif" font-size="12" text-anchor="middle" role="img">
<title>Confusion matrix</title>
<rect width="100%" height="100%" fill="white"/>
<text x="{1}" y="20" font-weight="bold">Predicted class</text>
<text transform="translate(20 {1}) rotate(-90) " font-weight="bold">True class</text>
<rect x="{2}" y="{2}" width="{3}" height="{3}" fill="none" stroke="#999"/>
)",
      margin + grid + 30, margin + grid / 2, margin, grid);
  for (int64_t label = 0; label < size(); ++label) {
    const std::string name = escape_html(shorten(classes_[label], longest_name));
    const int64_t y = margin + label * cell;
    const int64_t baseline = y + cell / 2 + 4;
    svg += fmt::format(R"(<text x="{0}" y="{1}" text-anchor="end">{2}</text>
<text transform="translate({1} {0}) rotate(-90) " text-anchor="start">{2}</text>
)",
                       margin - 6, baseline, name);
    for (const auto& [predicted, images] : rows_[label]) {
      const int64_t x = margin + predicted * cell;
      const double shade = 0.05 + 0.95 * share(label, predicted);
      svg += fmt::format(
          R"(<rect x="{0}" y="{1}" width="{2}" height="{2}" fill="#08519c" fill-opacity="{3:.3f}">)"
          "<title>{4} taken for {5}: {6}</title></rect>\n",
          x, y, cell, shade, name, escape_html(shorten(classes_[predicted], longest_name)), images);
      if (!with_counts) continue;
      svg += fmt::format("<text x=\"{}\" y=\"{}\" fill=\"{}\">{}</text>\n", x + cell / 2, baseline,
                         shade > 0.65 ? "white" : "black", images);
    }
  }
  return svg + "</svg>\n";
}

}  // namespace wick::apps
