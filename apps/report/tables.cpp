#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <wick/apps/report/sections.hpp>

namespace wick::apps::report {
namespace {

constexpr bool numeric = true;

Cell name_cell(const Analysis& analysis, int activation) {
  return {analysis.name(activation), false, activation};
}

// A mean over survivors never goes unmarked.
Cell mean_cell(const Runs& runs, Metric metric, double scale, int decimals) {
  const bool survivors = !runs.diverged.empty() && !runs.done.empty();
  return {with_margin(runs.at_end(metric), scale, decimals) + (survivors ? "†" : "")};
}

Cell p_cell(double p) { return {p < 0.001 ? "<0.001" : number(p, 3)}; }

// Whether anything in the model was trained at another rate than the rest.
bool rates_differ(const Model& model) {
  return std::ranges::any_of(model.entries, [&](const Entry& entry) {
    return entry.rates.size() > 1 || entry.runs().lr != model.entries.front().runs().lr;
  });
}

// The columns that say what a row's figures rest on, up to its accuracy.
Table start_table(const Model& model, const std::string& title, const std::string& caption) {
  Table table{title, caption, {{"Activation"}}};
  if (rates_differ(model)) table.columns.push_back({"Rate", numeric});
  table.columns.push_back({"Seeds", numeric});
  if (model.any_diverged()) {
    table.columns.push_back({"Diverged", numeric});
    table.caption += " † Only the runs that did not diverge.";
  }
  if (std::ranges::any_of(model.entries, &Entry::rate_at_edge)) {
    table.caption += " ‡ At the edge of the rates tried.";
  }
  table.columns.push_back({"Accuracy (%)", numeric});
  return table;
}

std::vector<Cell> start_row(const Analysis& analysis, const Model& model, const Entry& entry) {
  const Runs& runs = entry.runs();
  std::vector<Cell> row{name_cell(analysis, entry.activation)};
  if (rates_differ(model)) {
    row.push_back({fmt::format("{}{}", runs.lr, entry.rate_at_edge() ? "‡" : "")});
  }
  row.push_back({fmt::to_string(runs.finished())});
  if (model.any_diverged())
    row.push_back({fmt::format("{}/{}", runs.diverged.size(), runs.finished())});
  row.push_back(mean_cell(runs, &EpochMetrics::test_accuracy, 100, 2));
  return row;
}

Cell verdict_cell(const Entry& entry, const Comparison& comparison) {
  switch (comparison.verdict) {
    case Verdict::better:
      return {"better", true};
    case Verdict::worse:
      return {"worse", true};
    case Verdict::cannot_tell:
      return {"can't tell: " + seeds_wanted(comparison)};
    case Verdict::diverged:
      return {entry.runs().diverged.empty() ? "none: baseline diverged" : "none: diverged"};
    case Verdict::other_rates:
      return {"none: other rates"};
    case Verdict::too_few_pairs:
      break;
  }
  return {comparison.difference.count == 1 ? "none: one seed" : "none: no seed in common"};
}

Table verdict_table(const Analysis& analysis, const Model& model, int baseline) {
  Table table =
      start_table(model, fmt::format("{}, against {}", model.name, analysis.name(baseline)),
                  fmt::format("Test accuracy after {}, highest first. The difference is in points, "
                              "over the seeds that both have, and p has Holm’s correction.",
                              describe_recipe(analysis)));
  table.columns.insert(table.columns.end(), {{"Difference", numeric}, {"p", numeric}, {"Verdict"}});
  bool undecided = false;
  for (const Entry* entry : model.ranked()) {
    std::vector<Cell>& row = table.rows.emplace_back(start_row(analysis, model, *entry));
    const Comparison* comparison = entry->against(baseline);
    undecided = undecided || (comparison != nullptr && comparison->verdict == Verdict::cannot_tell);
    if (comparison == nullptr) {
      row.insert(
          row.end(),
          {{"–"}, {"–"}, {entry->activation == baseline ? "baseline" : "none: no baseline"}});
    } else {
      const Estimate& difference = comparison->difference;
      const bool survivors = comparison->verdict == Verdict::diverged && difference.count > 0;
      row.push_back({with_margin(difference, 100, 2, true) + (survivors ? "†" : "")});
      row.push_back(p_cell(comparison->p_value));
      row.push_back(verdict_cell(*entry, *comparison));
    }
  }
  if (undecided)
    table.caption +=
        " Where the result is inconclusive, the table estimates how many seeds would settle it.";
  return table;
}

Table result_table(const Analysis& analysis, const Model& model, const std::string& title,
                   const std::vector<const Entry*>& entries) {
  Table table = start_table(
      model, title,
      fmt::format("Test accuracy and losses after {}: means over seeds, with 95% intervals where "
                  "there are several.",
                  describe_recipe(analysis)));
  table.columns.insert(table.columns.end(), {{"Train loss", numeric}, {"Test loss", numeric}});
  for (const Entry* entry : entries) {
    std::vector<Cell>& row = table.rows.emplace_back(start_row(analysis, model, *entry));
    row.push_back(mean_cell(entry->runs(), &EpochMetrics::train_loss, 1, 4));
    row.push_back(mean_cell(entry->runs(), &EpochMetrics::test_loss, 1, 4));
  }
  return table;
}

std::vector<Cell> speed_row(const Analysis& analysis, const Entry& entry) {
  std::vector<Cell> row{name_cell(analysis, entry.activation),
                        {with_margin(entry.seconds_per_step, 1000, 2)}};
  const Comparison& comparison = entry.log_step_time;
  const Estimate& log_ratio = comparison.difference;
  row.push_back({number(std::exp(log_ratio.mean), 3)});
  row.push_back(
      {log_ratio.count < 2
           ? "–"
           : fmt::format("{} to {}", number(std::exp(log_ratio.mean - log_ratio.margin()), 3),
                         number(std::exp(log_ratio.mean + log_ratio.margin()), 3))});
  row.push_back(p_cell(comparison.p_value));
  Cell verdict{entry.activation == 0 ? "baseline" : "none"};
  if (comparison.verdict == Verdict::better) verdict = {"faster", true};
  if (comparison.verdict == Verdict::worse) verdict = {"slower", true};
  if (comparison.verdict == Verdict::cannot_tell) verdict = {"can't tell"};
  row.push_back(verdict);
  return row;
}

}  // namespace

std::vector<Table> verdict_tables(const Analysis& analysis) {
  std::vector<Table> tables;
  for (const Model& model : analysis.models) {
    if (model.with_results().empty()) continue;
    const size_t before = tables.size();
    for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
      if (model.find(baseline) != nullptr)
        tables.push_back(verdict_table(analysis, model, baseline));
    }
    // A model without any baseline is still ranked.
    if (tables.size() == before) tables.push_back(verdict_table(analysis, model, 0));
  }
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
          fmt::format("{}. Activations in {}", label("Table 1", analysis, model), model.name);
      document.add(result_table(analysis, model, title, functions));
    }
    if (const auto family = silu_family(analysis, model); !family.empty()) {
      const std::string title =
          fmt::format("{}. SiLU’s β in {}", label("Table 2", analysis, model), model.name);
      document.add(result_table(analysis, model, title, family));
    }
  }
}

void add_rate_tables(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    if (std::ranges::none_of(model.entries, &Entry::rate_was_tuned)) continue;
    std::vector<double> rates;
    for (const Entry& entry : model.entries) {
      for (const Runs& runs : entry.rates) rates.push_back(runs.lr);
    }
    std::ranges::sort(rates);
    rates.erase(std::ranges::unique(rates).begin(), rates.end());

    Table table{
        "Rates in " + model.name,
        fmt::format("Mean accuracy (%) on the {} held out of training, with the chosen rate in "
                    "bold. A rate that diverges less often wins, and the test set has no say. "
                    "† Only the runs that did not diverge; the share that did is in brackets.",
                    count_of(analysis.study.recipe.validation, "image")),
        {{"Activation"}}};
    for (const double rate : rates) table.columns.push_back({fmt::to_string(rate), numeric});
    for (const Entry& entry : model.entries) {
      std::vector<Cell>& row = table.rows.emplace_back(rates.size() + 1, Cell{"–"});
      row[0] = name_cell(analysis, entry.activation);
      for (const Runs& runs : entry.rates) {
        std::string text = number(100 * runs.at_end(&EpochMetrics::validation_accuracy).mean, 2);
        if (!runs.diverged.empty()) {
          text += fmt::format("{} ({}/{})", runs.done.empty() ? "" : "†", runs.diverged.size(),
                              runs.finished());
        }
        row[1 + std::ranges::find(rates, runs.lr) - rates.begin()] = {
            text, &runs == &entry.runs() && !runs.done.empty()};
      }
    }
    document.add(table);
  }
}

void add_divergence_table(Document& document, const Analysis& analysis) {
  Table table{"Diverged runs",
              "The step at which each run’s loss stopped being finite.",
              {{"Activation"}, {"Model"}, {"Rate", numeric}, {"Diverged", numeric}, {"Steps"}}};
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
                              {model.name},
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
    Table table{"Speed in " + model.name,
                "",
                {{"Activation"},
                 {"Step (ms)", numeric},
                 {"Ratio", numeric},
                 {"95% interval", numeric},
                 {"p", numeric},
                 {"Verdict"}}};
    int rounds = 0;
    for (const Entry& entry : model.entries) {
      table.rows.push_back(speed_row(analysis, entry));
      rounds = std::max(rounds, entry.seconds_per_step.count);
    }
    table.caption = fmt::format(
        "A training step on {}, from {} of {} each, with wick {} on {}. The ratio is to the time "
        "of {} in the same round, and p has Holm’s correction.",
        count_of(analysis.study.recipe.images_per_step(), "image"),
        count_of(rounds, "interleaved round"), count_of(model.timing->steps_per_round, "step"),
        model.timing->version, model.timing->hardware, analysis.name(0));
    document.add(table);
  }
}

void add_formula_table(Document& document, const Analysis& analysis) {
  Table table{"Definitions",
              "Parameters after “where” are learned, from the values given.",
              {{"Activation"}, {"Formula"}}};
  for (int i = 0; i < std::ssize(analysis.activations); ++i) {
    table.rows.push_back({name_cell(analysis, i), {analysis.activations[i].formula.definition()}});
  }
  document.add(table);
}

}  // namespace wick::apps::report
