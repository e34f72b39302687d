#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include <wick/apps/report/names.hpp>
#include <wick/apps/report/sections.hpp>

namespace wick::apps::report {
namespace {

constexpr bool numeric = true;

Cell p_cell(double p) { return {p < 0.001 ? "<0.001" : number(p, 3)}; }

// Whether anything in the model was trained at another rate than the rest.
bool rates_differ(const Model& model) {
  return std::ranges::any_of(model.entries, [&](const Entry& entry) {
    return entry.rates.size() > 1 || entry.runs().lr != model.entries.front().runs().lr;
  });
}

// The columns that say what a row's figures rest on, up to its accuracy.
Table start_table(const Model& model, const std::string& name, const std::string& title,
                  const std::string& caption) {
  Table table{title, caption, {{"Activation"}}, {}, name + "-" + model.file_name};
  if (rates_differ(model)) table.columns.push_back({"Rate", numeric});
  table.columns.push_back({"Seeds", numeric});
  if (model.any_diverged()) {
    table.columns.push_back({"Diverged", numeric});
    table.caption += survivors_note;
  }
  if (std::ranges::any_of(model.entries, &Entry::rate_at_edge)) {
    table.caption += " ‡ The lowest or the highest rate tried.";
  }
  table.columns.push_back({"Accuracy (%)", numeric});
  return table;
}

std::vector<Cell> start_row(const Analysis& analysis, const Table& table, const Entry& entry) {
  const auto has = [&](const char* title) {
    return std::ranges::count(table.columns, title, &Table::Column::title) > 0;
  };
  const Runs& runs = entry.runs();
  std::vector<Cell> row{name_cell(analysis, entry.activation)};
  if (has("Rate")) row.push_back({fmt::format("{}{}", runs.lr, entry.rate_at_edge() ? "‡" : "")});
  row.push_back({fmt::to_string(runs.finished())});
  if (has("Diverged")) row.push_back({fmt::format("{}/{}", runs.diverged.size(), runs.finished())});
  row.push_back(mean_cell(analysis, runs, &EpochRecord::test_score, 100, 2));
  return row;
}

Cell verdict_cell(const Comparison& comparison, const char* better, const char* worse) {
  switch (comparison.verdict) {
    case Verdict::better:
      return {better, true};
    case Verdict::worse:
      return {worse, true};
    case Verdict::cannot_tell:
      return {"can't tell: " + seeds_wanted(comparison)};
    case Verdict::diverged:
      return {comparison.own_diverged ? "none: diverged" : "none: baseline diverged"};
    case Verdict::other_rates:
      return {"none: other rates"};
    case Verdict::too_few_pairs:
      break;
  }
  return {comparison.difference.count == 1 ? "none: one seed" : "none: no seed in common"};
}

Table verdict_table(const Analysis& analysis, const Model& model, int baseline) {
  Table table = start_table(
      model, baseline == 0 ? "verdicts" : fmt::format("verdicts{}", baseline + 1),
      fmt::format("{}, against {}", model.title, analysis.name(baseline)),
      fmt::format(
          "Test accuracy after {}, highest first, with {}. The difference is in percentage points, "
          "over the seeds that both have, with its 95% interval, and p has Holm’s correction.",
          describe_recipe(model), spread_name(analysis)));
  table.columns.insert(table.columns.end(), {{"Difference", numeric}, {"p", numeric}, {"Verdict"}});
  bool undecided = false;
  for (const Entry* entry : model.ranked()) {
    std::vector<Cell>& row = table.rows.emplace_back(start_row(analysis, table, *entry));
    const Comparison* comparison = entry->against(baseline);
    undecided = undecided || (comparison != nullptr && comparison->verdict == Verdict::cannot_tell);
    if (comparison == nullptr) {
      row.insert(
          row.end(),
          {{"–"}, {"–"}, {entry->activation == baseline ? "baseline" : "none: no baseline"}});
    } else {
      add_comparison_cells(row, *comparison);
    }
  }
  if (undecided)
    table.caption +=
        " Where the result is inconclusive, the table estimates how many seeds would settle it.";
  return table;
}

Table result_table(const Analysis& analysis, const Model& model, const std::string& name,
                   const std::string& title, const std::vector<const Entry*>& entries) {
  Table table = start_table(
      model, name, title,
      fmt::format("Test accuracy and losses after {}. They are means over seeds, with {} where "
                  "there are several.",
                  describe_recipe(model), spread_name(analysis)));
  table.columns.insert(table.columns.end(), {{"Train loss", numeric}, {"Test loss", numeric}});
  for (const Entry* entry : entries) {
    std::vector<Cell>& row = table.rows.emplace_back(start_row(analysis, table, *entry));
    row.push_back(mean_cell(analysis, entry->runs(), &EpochRecord::train_loss, 1, 4));
    row.push_back(mean_cell(analysis, entry->runs(), &EpochRecord::test_loss, 1, 4));
  }
  return table;
}

void add_speed_cells(std::vector<Cell>& row, const Speed& speed, bool is_baseline) {
  const Comparison& comparison = speed.log_ratio;
  const Estimate& log_ratio = comparison.difference;
  std::string ratio = number(std::exp(log_ratio.mean), 2);
  if (log_ratio.count > 1) {
    ratio += fmt::format(" ({} to {})", number(std::exp(log_ratio.mean - log_ratio.margin()), 2),
                         number(std::exp(log_ratio.mean + log_ratio.margin()), 2));
  }
  Cell verdict{is_baseline ? "baseline" : "none"};
  if (comparison.verdict == Verdict::better) verdict = {"faster", true};
  if (comparison.verdict == Verdict::worse) verdict = {"slower", true};
  if (comparison.verdict == Verdict::cannot_tell) verdict = {"can't tell"};
  row.insert(row.end(),
             {{with_margin(speed.seconds, 1000, 2)}, {ratio}, p_cell(comparison.p_value), verdict});
}

}  // namespace

// A function without a name goes by its formula.
Cell name_cell(const Analysis& analysis, int activation) {
  const Activation& shown = analysis.activations[activation];
  const bool is_formula = shown.name == shown.formula.definition() && shown.name.size() <= 36;
  return {shown.name, false, activation, is_formula ? typeset(shown.formula) : ""};
}

// A mean over survivors never goes unmarked.
Cell mean_cell(const Analysis& analysis, const Runs& runs, Measure metric, double scale,
               int decimals) {
  const Estimate value = runs.at_end(metric);
  std::string text = with_margin(value, scale, decimals);
  if (analysis.study.shows_deviation && value.count > 1) {
    text = number(value.mean * scale, decimals) + " ± " + number(value.deviation * scale, decimals);
  }
  return {text + (!runs.diverged.empty() && !runs.done.empty() ? "†" : "")};
}

std::string spread_name(const Analysis& analysis) {
  return analysis.study.shows_deviation ? "standard deviations" : "95% intervals";
}

void add_comparison_cells(std::vector<Cell>& row, const Comparison& comparison, const char* better,
                          const char* worse) {
  const bool survivors = comparison.verdict == Verdict::diverged && comparison.difference.count > 0;
  row.push_back({with_margin(comparison.difference, 100, 2, true) + (survivors ? "†" : "")});
  row.push_back(p_cell(comparison.p_value));
  row.push_back(verdict_cell(comparison, better, worse));
}

std::vector<Table> verdict_tables(const Analysis& analysis, const Model& model) {
  std::vector<Table> tables;
  if (model.with_results().empty()) return tables;
  for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
    if (model.find(baseline) != nullptr) tables.push_back(verdict_table(analysis, model, baseline));
  }
  // A model without any baseline is still ranked.
  if (tables.empty()) tables.push_back(verdict_table(analysis, model, 0));
  return tables;
}

void add_result_tables(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    std::vector<const Entry*> functions;
    for (const Entry* entry : model.with_results()) {
      if (!analysis.activations[entry->activation].is_silu_variant()) functions.push_back(entry);
    }
    if (!functions.empty()) {
      const std::string title =
          fmt::format("{}. Activations in {}", label("Table 1", analysis, model), model.title);
      document.add(result_table(analysis, model, "results", title, functions));
    }
    if (const auto family = silu_family(analysis, model); !family.empty()) {
      const std::string title =
          fmt::format("{}. SiLU’s β in {}", label("Table 2", analysis, model), model.title);
      document.add(result_table(analysis, model, "beta", title, family));
    }
  }
}

void add_rate_tables(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    if (std::ranges::none_of(model.entries, &Entry::rate_was_tuned)) continue;
    std::set<double> rates;
    for (const Entry& entry : model.entries) {
      for (const Runs& runs : entry.rates) rates.insert(runs.lr);
    }

    Table table{
        "Rates in " + model.title,
        fmt::format("Mean accuracy (%) on the {} held out of training, with the chosen rate in "
                    "bold. The rate that diverges least often is chosen, and then the most "
                    "accurate. The test set is not used. "
                    "† Only the runs that did not diverge; the share that did is in brackets.",
                    count_of(model.recipe->validation, "image")),
        {{"Activation"}},
        {},
        "rates-" + model.file_name};
    for (const double rate : rates) table.columns.push_back({fmt::to_string(rate), numeric});
    for (const Entry& entry : model.entries) {
      std::vector<Cell>& row = table.rows.emplace_back(rates.size() + 1, Cell{"–"});
      row[0] = name_cell(analysis, entry.activation);
      for (const Runs& runs : entry.rates) {
        std::string text = number(100 * runs.at_end(&EpochRecord::validation_score).mean, 2);
        if (!runs.diverged.empty()) {
          text += fmt::format("{} ({}/{})", runs.done.empty() ? "" : "†", runs.diverged.size(),
                              runs.finished());
        }
        row[1 + std::distance(rates.begin(), rates.find(runs.lr))] = {
            text, &runs == &entry.runs() && !runs.done.empty()};
      }
    }
    document.add(table);
  }
}

void add_divergence_table(Document& document, const Analysis& analysis) {
  Table table{"Diverged runs",
              "The step at which each run’s loss stopped being finite.",
              {{"Activation"}, {"Model"}, {"Rate", numeric}, {"Diverged", numeric}, {"Steps"}},
              {},
              "diverged"};
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      for (const Runs& runs : entry.rates) {
        if (runs.diverged.empty()) continue;
        std::string steps;
        for (const RunRecord* run : runs.diverged) {
          steps += fmt::format("{}{} (seed {})", steps.empty() ? "" : ", ", run->diverged_step,
                               run->settings.seed);
        }
        table.rows.push_back({name_cell(analysis, entry.activation),
                              {model.title},
                              {fmt::to_string(runs.lr)},
                              {fmt::format("{}/{}", runs.diverged.size(), runs.finished())},
                              {steps}});
      }
    }
  }
  if (!table.rows.empty()) document.add(table);
}

void add_speed_tables(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    if (model.timing == nullptr) continue;
    Table table{"Speed in " + model.title, "", {{"Activation"}}, {}, "speed-" + model.file_name};
    for (const Entry& entry : model.entries)
      table.rows.push_back({name_cell(analysis, entry.activation)});
    int rounds = 0;
    for (const auto& [group, pass] : {std::pair("Training step", &Entry::training),
                                      std::pair("Inference", &Entry::inference)}) {
      int its_rounds = 0;
      for (const Entry& entry : model.entries)
        its_rounds = std::max(its_rounds, (entry.*pass).seconds.count);
      if (its_rounds == 0) continue;
      rounds = its_rounds;
      table.columns.insert(table.columns.end(), {{"Time (ms)", numeric, group},
                                                 {"Ratio", numeric, group},
                                                 {"p", numeric, group},
                                                 {"Verdict", false, group}});
      for (size_t i = 0; i < table.rows.size(); ++i) {
        add_speed_cells(table.rows[i], model.entries[i].*pass, model.entries[i].activation == 0);
      }
    }
    table.caption = fmt::format(
        "The time for a batch of {}, from {} of {} each, with wick {} on {}. The ratio is to the "
        "time "
        "of {} in the same round. Both have 95% intervals, and p has Holm’s correction.",
        count_of(model.recipe->examples_per_step(), "image"), count_of(rounds, "interleaved round"),
        count_of(model.timing->steps_per_round, "step"), model.timing->version,
        model.timing->hardware, analysis.name(0));
    document.add(table);
  }
}

void add_formula_table(Document& document, const Analysis& analysis) {
  Table table{"Definitions",
              "Parameters after “where” are learned from the values given, unless they are fixed.",
              {{"Activation"}, {"Formula"}},
              {},
              "definitions"};
  for (int i = 0; i < std::ssize(analysis.activations); ++i) {
    const Formula& formula = analysis.activations[i].formula;
    table.rows.push_back(
        {name_cell(analysis, i), {.text = formula.definition(), .latex = typeset(formula)}});
  }
  document.add(table);
}

}  // namespace wick::apps::report
