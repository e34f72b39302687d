#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include <wick/apps/report/sections.hpp>

// What a report opens with: a sentence for each function, one figure and one table.

namespace wick::apps::report {
namespace {

// "in both models", "in ResNet-20 and on average", or nothing if there is only one.
std::string where(const std::vector<const Combined*>& found, size_t models) {
  std::vector<std::string> titles;
  for (const Combined* one : found) {
    if (one->models.size() == 1) titles.push_back(one->models[0]->title);
  }
  if (titles.empty()) return " on average";
  if (titles.size() < models)
    return " in " + list_of(titles) + (titles.size() < found.size() ? " (and on average)" : "");
  if (models == 1) return "";
  return models == 2 ? " in both models" : fmt::format(" in all {} models", models);
}

std::string sentence(const Analysis& analysis, const std::vector<Combined>& comparisons) {
  using enum Verdict;
  std::map<std::pair<Verdict, std::string>, std::map<int, std::vector<const Combined*>>> groups;
  for (const Combined& one : comparisons) {
    const Comparison& comparison = one.comparison;
    if (one.models.size() == 1 || comparison.verdict < inconclusive)
      groups[{comparison.verdict, why_none(comparison)}][comparison.baseline].push_back(&one);
  }
  std::vector<std::string> clauses;
  for (const auto& [kind, by_baseline] : groups) {
    const auto& [verdict, why] = kind;
    if (verdict == inconclusive && groups.size() > 1) continue;
    // Baselines that fare alike are named together.
    std::map<std::string, std::vector<std::string>> by_place;
    for (const auto& [baseline, found] : by_baseline)
      by_place[where(found, analysis.models.size())].push_back(short_name(analysis, baseline));
    constexpr const char* verbs[] = {"is better than", "is worse than", "is the same as",
                                     "is inconclusive against", "has no verdict against"};
    for (const auto& [place, baselines] : by_place) {
      clauses.push_back(
          fmt::format("{} {}{}{}", verbs[static_cast<int>(std::min(verdict, too_few_pairs))],
                      list_of(baselines), place, why.empty() ? "" : " (" + why + ")"));
    }
  }
  if (groups.size() > 1 && groups.contains({inconclusive, ""}))
    clauses.emplace_back("the rest is inconclusive");
  std::string text = fmt::to_string(fmt::join(clauses, "; "));
  if (const Comparison& only = comparisons[0].comparison;
      comparisons.size() == 1 && only.verdict <= inconclusive)
    text += fmt::format(", with a difference of {} {}",
                        with_margin(only.difference, *only.metric, true),
                        difference_unit(*only.metric, true));
  return text + ".";
}

// By activation, from the best in the first model.
std::vector<std::vector<Combined>> by_function(const Analysis& analysis) {
  std::map<int, std::vector<Combined>> found;
  for (const Combined& one : analysis.comparisons()) found[one.activation].push_back(one);
  std::vector<std::vector<Combined>> ordered;
  for (const Entry* entry : analysis.models[0].ranked()) {
    if (auto node = found.extract(entry->activation)) ordered.push_back(std::move(node.mapped()));
  }
  for (auto& [activation, comparisons] : found) ordered.push_back(std::move(comparisons));
  return ordered;
}

}  // namespace

std::vector<Paragraph> answers(const Analysis& analysis) {
  if (std::ranges::none_of(analysis.models,
                           [](const Model& m) { return m.any_done() || m.any_failed(); }))
    return {{"No run has finished yet.", Paragraph::Kind::answer}};
  std::vector<Paragraph> paragraphs;
  for (const std::vector<Combined>& comparisons : by_function(analysis))
    paragraphs.push_back({sentence(analysis, comparisons), Paragraph::Kind::answer,
                          short_name(analysis, comparisons[0].activation)});
  return paragraphs;
}

// One function has a plot for each metric, with a row for each model. Several have a plot for each
// model, with a row each.
void add_difference_figure(Document& document, const Analysis& analysis) {
  const std::vector<std::vector<Combined>> functions = by_function(analysis);
  const bool is_alone = functions.size() == 1;
  std::map<std::string, std::vector<BarPlot>> by_metric;
  for (const std::vector<Combined>& comparisons : functions) {
    for (const Combined& one : comparisons) {
      const Comparison& comparison = one.comparison;
      if (comparison.difference.count == 0 || comparison.verdict == Verdict::failed) continue;
      const Metric& metric = *comparison.metric;
      const std::string model = scope_name(one);
      const std::string& name = analysis.name(one.activation);
      std::vector<BarPlot>& plots = by_metric[metric.name + metric.unit];
      auto plot = std::ranges::find(plots, is_alone ? "" : model, &BarPlot::title);
      if (plot == plots.end()) {
        const std::string label =
            fmt::format("{} of {}; {} is better", difference_unit(metric, true), metric.name,
                        metric.higher_is_better ? "right" : "left");
        plot = plots.insert(plot, {is_alone ? "" : model, label, {}, false});
      }
      const Point at = point(0, comparison.difference, metric.scale());
      plot->bars.push_back({is_alone ? model : name, comparison.baseline, at.y, at.margin});
    }
  }
  if (by_metric.empty()) return;
  std::vector<Series> baselines(analysis.baselines);
  for (int i = 0; i < analysis.baselines; ++i)
    baselines[i] = {(i == 0 ? "Against " : "") + analysis.name(i), i};
  Picture picture = {legend(baselines), {}};
  for (const auto& [metric, plots] : by_metric)
    std::ranges::copy(draw(plots), std::back_inserter(picture[1]));
  document.add(
      Figure{"differences",
             (is_alone ? short_name(analysis, functions[0][0].activation) : "Each function") +
                 " minus " + (analysis.baselines > 1 ? "each" : "the") + " baseline",
             "With uncorrected 95% intervals.", picture});
}

Table answer_table(const Analysis& analysis) {
  // A function in one model, or over several. With one model there is room for the baselines.
  struct Row {
    Combined of;
    std::map<int, Comparison> against = {};
  };
  std::vector<Row> rows;
  const std::vector<std::vector<Combined>> functions = by_function(analysis);
  for (const std::vector<Combined>& comparisons : functions) {
    const auto first = std::ssize(rows);
    for (const Combined& one : comparisons) {
      auto row = std::find_if(rows.begin() + first, rows.end(),
                              [&](const Row& r) { return r.of.models == one.models; });
      if (row == rows.end()) row = rows.insert(row, {one});
      row->against[one.comparison.baseline] = one.comparison;
    }
  }
  const bool shows_baselines = analysis.models.size() == 1 || functions.empty();
  for (const Model& model : analysis.models) {
    for (const Entry* entry : model.ranked()) {
      if (entry->comparisons.empty() &&
          (shows_baselines || entry->activation >= analysis.baselines))
        rows.push_back({{entry->activation, {}, {&model}}});
    }
  }

  std::vector<Column<Row>> columns;
  const bool is_alone =
      std::ranges::all_of(
          rows, [&](const Row& row) { return row.of.activation == rows[0].of.activation; }) &&
      !shows_baselines && !rows.empty();
  if (!is_alone)
    columns.push_back(
        {{"Activation"}, [&](const Row& row) { return name_cell(analysis, row.of.activation); }});
  if (analysis.models.size() > 1)
    columns.push_back({{"Model"}, [](const Row& row) { return Cell{scope_name(row.of)}; }});
  columns.push_back({{score_title(analysis.metric), true}, [&](const Row& row) {
                       if (row.of.models.size() > 1) return Cell{"–"};
                       Cell cell = score_cell(analysis, *row.of.models[0], row.of.activation);
                       if (analysis.metric != row.of.models[0]->metric)
                         cell.note = row.of.models[0]->metric.unit;
                       return cell;
                     }});
  for (int baseline = 0; baseline < analysis.baselines && !functions.empty(); ++baseline) {
    columns.push_back(
        {{"Against " + short_name(analysis, baseline), true}, [baseline](const Row& row) {
           if (!row.against.contains(baseline))
             return Cell{row.of.activation == baseline ? "baseline" : "–"};
           const std::vector<Cell> cells = comparison_cells(row.against.at(baseline));
           return Cell{.text = cells[0].text,
                       .strong = cells[2].strong,
                       .note = row.against.at(baseline).word()};
         }});
  }
  std::set<int> seeds;
  for (const Row& row : rows) {
    if (row.of.models.size() == 1)
      seeds.insert(row.of.models[0]->find(row.of.activation)->runs().finished());
  }
  if (seeds.empty()) return {};
  Table table{
      .title = (is_alone ? short_name(analysis, rows[0].of.activation) + " on " : "Verdicts on ") +
               (seeds.size() > 1 ? fmt::format("{} to ", *seeds.begin()) : "") +
               count_of(*seeds.rbegin(), "seed"),
      .caption = analysis.study.shows_deviation
                     ? "Test scores with standard deviations, and differences with 95% intervals."
                     : "Test scores and differences, with 95% intervals.",
      .name = "answer"};
  if (!analysis.study.timings.empty()) {
    table.caption +=
        fmt::format(" Time is a training step’s against {}’s, if steady.", short_name(analysis, 0));
    columns.push_back(
        {{"Time", true}, [](const Row& row) {
           const double ratio = row.of.models[0]->find(row.of.activation)->training.ratio();
           return Cell{row.of.models.size() > 1 || std::isnan(ratio) ? "–"
                                                                     : number(ratio, 2) + "×"};
         }});
  }
  return fill(table, columns, rows);
}

}  // namespace wick::apps::report
