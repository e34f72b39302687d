#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/report/sections.hpp>

// The tables that span a study: all its models, their depths, and its lengths.

namespace wick::apps::report {
namespace {

// 1 is best, and a tie shares its places.
std::map<int, double> ranks_in(const Model& model, const std::set<int>& activations) {
  std::map<Model::Standing, std::vector<int>> ties;
  for (const int i : activations) ties[model.standing(*model.find(i))].push_back(i);
  std::map<int, double> ranks;
  for (const auto& [standing, tied] : ties) {
    const double rank = static_cast<double>(2 * ranks.size() + tied.size() + 1) / 2;
    for (const int i : tied) ranks[i] = rank;
  }
  return ranks;
}

// Ranks among different rivals cannot be averaged, so only activations that are everywhere count.
std::map<int, double> mean_ranks(const std::vector<const Model*>& models) {
  std::map<int, size_t> counts;
  for (const Model* model : models) {
    for (const Entry* entry : model->with_results()) ++counts[entry->activation];
  }
  std::set<int> everywhere;
  for (const auto& [i, count] : counts) {
    if (count == models.size()) everywhere.insert(i);
  }
  std::map<int, double> means;
  if (everywhere.size() < 2) return means;
  for (const Model* model : models) {
    for (const auto& [i, rank] : ranks_in(*model, everywhere)) means[i] += rank;
  }
  for (auto& [i, sum] : means) sum /= static_cast<double>(models.size());
  return means;
}

// The best is bold.
Column<int> score_column(const Analysis& analysis, const Model& model) {
  const Model::Standing best = model.standing(*model.ranked().front());
  return {{model.shown_name, true, model.shown_data}, [&, best](int activation) {
            const Entry* entry = model.find(activation);
            Cell cell = score_cell(analysis, model, activation);
            cell.strong =
                entry != nullptr && !entry->runs().done.empty() && model.standing(*entry) == best;
            return cell;
          }};
}

Table overview_table(const Analysis& analysis) {
  std::vector<const Model*> models;
  for (const Model& model : analysis.models) {
    if (!model.with_results().empty()) models.push_back(&model);
  }
  if (models.size() < 2) return {};
  Table table{.title = score_title(analysis.metric, "Test ") + " in every model",
              .caption = "Means over seeds, with " + spread_name(analysis) +
                         " where there are several. The best in each column is bold, "
                         "judged on the seeds that it shares with the baseline.",
              .name = "overview"};
  std::vector<int> rows(analysis.activations.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<Column<int>> columns = {
      {{"Activation"}, [&](int i) { return name_cell(analysis, i); }}};
  for (const Model* model : models) columns.push_back(score_column(analysis, *model));
  const std::map<int, double> ranks = mean_ranks(models);
  columns.push_back({{"Mean rank", true}, [&](int i) {
                       return Cell{ranks.contains(i) ? number(ranks.at(i), 2) : "–"};
                     }});
  if (ranks.size() < rows.size())
    table.caption += " Only activations that have results in every model are ranked.";
  return fill(table, columns, rows);
}

// A row for each comparison that has results. `scope` says where it was made.
template <class Scope>
void add_rows(Table& table, const Analysis& analysis, const std::vector<Combined>& comparisons,
              Scope scope, const char* better = "better", const char* worse = "worse") {
  table.columns = {{"Activation"},       {"Baseline"}, {"Model"},  {"Seeds", true},
                   {"Difference", true}, {"p", true},  {"Verdict"}};
  for (const Combined& one : comparisons) {
    if (!one.comparison.has_results()) continue;
    table.rows.push_back({name_cell(analysis, one.activation),
                          name_cell(analysis, one.comparison.baseline),
                          {scope(one)},
                          {fmt::to_string(one.comparison.difference.count)}});
    std::ranges::copy(comparison_cells(one.comparison, better, worse),
                      std::back_inserter(table.rows.back()));
  }
}

// The last look at each length that is shorter than today's.
std::vector<size_t> shorter_looks(const StudyRecord& study) {
  std::vector<size_t> found;
  const InterimAnalysis now = study.look();
  for (size_t i = 0; i < study.looks.size(); ++i) {
    const std::vector<int64_t>& epochs = study.looks[i].epochs;
    const auto starts = [&](const InterimAnalysis& look) {
      return std::equal(epochs.begin(), epochs.end(), look.epochs.begin());
    };
    const bool is_last = i + 1 == study.looks.size() || !starts(study.looks[i + 1]);
    const bool is_no_longer =
        std::equal(epochs.begin(), epochs.end(), now.epochs.begin(), std::less_equal());
    if (is_last && is_no_longer && !starts(now)) found.push_back(i);
  }
  return found;
}

std::string with_length(const Combined& one) {
  std::set<int64_t> lengths;
  for (const Model* model : one.models) lengths.insert(model->recipe->epochs);
  return fmt::format("{}, epoch {}", scope_name(one), fmt::join(lengths, " or "));
}

}  // namespace

void add_overview_tables(Document& document, const Analysis& analysis) {
  std::set<std::string> units;
  for (const Model& model : analysis.models) units.insert(difference_unit(model.metric));
  const std::string how = fmt::format(
      "Differences are in {}, with 95% intervals, and p is corrected for all of the study’s "
      "comparisons.",
      fmt::join(units, " or "));

  Table verdicts{.title = "Every comparison", .caption = how, .name = "verdicts"};
  add_rows(verdicts, analysis, analysis.comparisons(), scope_name);

  Table trends{.title = "Trend with depth",
               .caption =
                   "The change in the difference from the baseline each time the depth doubles, "
                   "fitted for each seed. " +
                   how,
               .name = "trend"};
  const auto depths = [](const Combined& one) {
    return one.models.front()->shown_name + " to " + one.models.back()->title;
  };
  add_rows(trends, analysis, analysis.trends, depths, "rises", "falls");

  Table lengths{.title = "Verdicts by length of training",
                .caption = "What the study had when it was shorter. " + how,
                .name = "lengths"};
  for (const size_t look : shorter_looks(analysis.study)) {
    const StudyRecord record = analysis.study.at_look(look);
    const Analysis then = analyse(record, analysis.names);
    add_rows(lengths, then, then.comparisons(), with_length);
  }
  for (const Table& table : {overview_table(analysis), verdicts, trends, lengths}) {
    if (!table.rows.empty()) document.add(table);
  }
}

}  // namespace wick::apps::report
