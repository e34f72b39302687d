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

using ActivationColumns = std::vector<Column<int>>;

Cell score_cell(const Analysis& analysis, const Model& model, int activation) {
  const Entry* entry = model.find(activation);
  if (entry == nullptr || entry->runs().finished() == 0) return {"–"};
  if (entry->runs().done.empty()) return {entry->runs().failure()};
  return mean_cell(analysis, entry->runs(), model.score, model.metric);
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

ActivationColumns overall_columns(const Analysis& analysis, int baseline) {
  std::map<int, std::vector<Cell>> cells = {{baseline, {{"–"}, {"–"}, {"baseline"}}}};
  for (const auto& [activation, comparison, models] : analysis.overall) {
    if (comparison.baseline == baseline) cells[activation] = comparison_cells(comparison);
  }
  const auto part = [&](size_t i) {
    return [cells, i](int row) { return cells.contains(row) ? cells.at(row)[i] : Cell{"–"}; };
  };
  const std::string group = "Overall, against " + analysis.name(baseline);
  return {{{"Difference", true, group}, part(0)},
          {{"p", true, group}, part(1)},
          {{"Verdict", false, group}, part(2)}};
}

std::vector<Table> overview_table(const Analysis& analysis) {
  std::vector<const Model*> models;
  std::set<int> seeds;
  for (const Model& model : analysis.models) {
    for (const Entry* entry : model.with_results()) seeds.insert(entry->runs().finished());
    if (!model.with_results().empty()) models.push_back(&model);
  }
  if (models.size() < 2) return {};

  const bool same_seeds = seeds.size() == 1;
  Table table{
      score_title(analysis.metric, "Test ") + " in every model",
      fmt::format("Means over {}{}{}. The best in each column is bold{}.",
                  same_seeds ? "" : fmt::format("{} to ", *seeds.begin()),
                  count_of(*seeds.rbegin(), "seed"),
                  *seeds.rbegin() > 1 ? ", with " + spread_name(analysis) : "",
                  same_seeds ? "" : ", judged on the seeds that it shares with the baseline"),
      {},
      {},
      "overview"};
  if (std::ranges::any_of(models, &Model::any_failed)) table.caption += survivors_note;
  std::vector<int> rows(analysis.activations.size());
  std::iota(rows.begin(), rows.end(), 0);
  ActivationColumns columns = {{{"Activation"}, [&](int i) { return name_cell(analysis, i); }}};
  const Table apart = fill(
      {.title = "Verdicts across all models", .caption = "", .name = "overall"}, columns, rows);
  for (const Model* model : models) columns.push_back(score_column(analysis, *model));

  const std::map<int, double> ranks = mean_ranks(models);
  double best_rank = HUGE_VAL;
  for (const auto& [i, rank] : ranks) best_rank = std::min(best_rank, rank);
  columns.push_back({{"Mean rank", true}, [&](int i) {
                       return ranks.contains(i)
                                  ? Cell{number(ranks.at(i), 2), ranks.at(i) == best_rank}
                                  : Cell{"–"};
                     }});
  if (ranks.size() < rows.size())
    table.caption += " Only activations that have results in every model are ranked.";
  std::vector<Table> tables = {fill(table, columns, rows)};
  if (analysis.overall.empty()) return tables;

  // Beside many models, the verdicts would make the table too wide for a page.
  if (std::ssize(models) + 3 * analysis.baselines > 7) tables.push_back(apart);
  Table& verdicts = tables.back();
  verdicts.caption += fmt::format(
      "{}The overall difference is the mean over the models that have both activations, on the "
      "seeds that all of those have. It is in {}, with its 95% interval, and p is corrected for "
      "all "
      "of the study’s comparisons.",
      tables.size() == 1 ? " " : "", difference_unit(analysis.metric));
  for (int baseline = 0; baseline < analysis.baselines; ++baseline)
    verdicts = fill(verdicts, overall_columns(analysis, baseline), rows);
  return tables;
}

Table trend_table(const Analysis& analysis, int baseline) {
  Table table{
      "Trend with depth, against " + analysis.name(baseline),
      fmt::format(
          "The slope is the change in the difference from the baseline, in {}, each time the "
          "depth doubles. It is fitted for each seed that all depths have, and shown with its 95% "
          "interval. The verdict says whether the activation’s lead rises or falls with depth.",
          difference_unit(analysis.metric)),
      {{"Activation"}, {"Models"}, {"Seeds", true}, {"Slope", true}, {"p", true}, {"Verdict"}}};
  table.name = fmt::format("trend{}", baseline == 0 ? "" : fmt::format("-{}", baseline + 1));
  for (const auto& [activation, comparison, models] : analysis.trends) {
    if (comparison.baseline != baseline || !comparison.has_results()) continue;
    std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
        name_cell(analysis, activation),
        {fmt::format("{} to {}", models.front()->shown_name, models.back()->title)},
        {std::to_string(comparison.difference.count)}});
    std::ranges::copy(comparison_cells(comparison, "rises", "falls"), std::back_inserter(row));
  }
  return table;
}

// By model, activation and length. The verdicts across all models come last.
using RowsByLength = std::map<std::tuple<size_t, int, int64_t>, std::vector<Cell>>;

void add_length_rows(RowsByLength& rows, const Analysis& analysis, int baseline) {
  const auto add = [&](const std::vector<const Model*>& models, int activation,
                       const Comparison& comparison) {
    if (comparison.baseline != baseline || !comparison.has_results()) return;
    std::set<int64_t> lengths;
    int64_t total = 0;
    for (const Model* model : models) {
      lengths.insert(model->recipe->epochs);
      total += model->recipe->epochs;
    }
    const bool is_overall = models.size() > 1;
    std::vector<Cell>& row = rows[{is_overall ? SIZE_MAX : models[0]->place, activation, total}];
    row = {{is_overall ? count_of(std::ssize(models), "model") : models[0]->title},
           name_cell(analysis, activation),
           {fmt::format("{}", fmt::join(lengths, ", "))},
           {std::to_string(comparison.difference.count)}};
    std::ranges::copy(comparison_cells(comparison), std::back_inserter(row));
  };
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      for (const Comparison& comparison : entry.comparisons)
        add({&model}, entry.activation, comparison);
    }
  }
  for (const Combined& overall : analysis.overall)
    add(overall.models, overall.activation, overall.comparison);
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

Table length_table(const Analysis& analysis, int baseline) {
  Table table{"Verdicts by length of training, against " + analysis.name(baseline),
              "Each earlier number of epochs shows the results that the study had then. "
              "The difference is in " +
                  difference_unit(analysis.metric) + ", with its 95% interval.",
              {{"Model"},
               {"Activation"},
               {"Epochs", true},
               {"Seeds", true},
               {"Difference", true},
               {"p", true},
               {"Verdict"}}};
  table.name = fmt::format("lengths{}", baseline == 0 ? "" : fmt::format("-{}", baseline + 1));
  RowsByLength rows;
  for (const size_t look : shorter_looks(analysis.study)) {
    const StudyRecord then = analysis.study.at_look(look);
    add_length_rows(rows, analyse(then, analysis.names), baseline);
  }
  if (!rows.empty()) add_length_rows(rows, analysis, baseline);
  for (const auto& [key, row] : rows) table.rows.push_back(row);
  return table;
}

}  // namespace

std::vector<Table> overview_tables(const Analysis& analysis) {
  std::vector<Table> tables = overview_table(analysis);
  for (const auto make : {trend_table, length_table}) {
    for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
      if (Table table = make(analysis, baseline); !table.rows.empty())
        tables.push_back(std::move(table));
    }
  }
  return tables;
}

}  // namespace wick::apps::report
