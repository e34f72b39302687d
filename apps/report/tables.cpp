#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include <wick/apps/report/sections.hpp>

namespace wick::apps::report {
namespace {

constexpr bool numeric = true;

Cell p_cell(double p) { return {p < 0.001 ? "<0.001" : number(p, 3)}; }

using EntryColumns = std::vector<Column<const Entry*>>;

Column<const Entry*> name_column(const Analysis& analysis) {
  return {{"Activation"},
          [&](const Entry* entry) { return name_cell(analysis, entry->activation); }};
}

Column<const Entry*> mean_column(const Analysis& analysis, const std::string& title,
                                 Measure measure, const Metric& metric) {
  return {{title, numeric}, [=, &analysis](const Entry* entry) {
            return mean_cell(analysis, entry->runs(), measure, metric);
          }};
}

Cell failed_cell(const Runs& runs) {
  return {fmt::format("{}/{}", runs.failed.size(), runs.finished())};
}

// The columns that say what a row's figures rest on, up to its score. The caption gains their
// notes.
EntryColumns leading_columns(const Analysis& analysis, const Model& model, std::string& caption) {
  EntryColumns columns = {name_column(analysis)};
  const auto has_own_rate = [&](const Entry& entry) {
    return entry.trials.size() > 1 || entry.runs().lr != model.entries.front().runs().lr;
  };
  if (std::ranges::any_of(model.entries, has_own_rate)) {
    columns.push_back({{"Rate", numeric}, [](const Entry* entry) {
                         return Cell{fmt::to_string(entry->runs().lr) +
                                     (entry->rate_at_edge() ? "‡" : "")};
                       }});
  }
  columns.push_back({{"Seeds", numeric}, [](const Entry* entry) {
                       return Cell{fmt::to_string(entry->runs().finished())};
                     }});
  if (model.any_failed()) {
    columns.push_back(
        {{"Failed", numeric}, [](const Entry* entry) { return failed_cell(entry->runs()); }});
    caption += survivors_note;
  }
  if (std::ranges::any_of(model.entries, &Entry::rate_at_edge)) {
    caption += " ‡ The lowest or the highest rate tried.";
  }
  const Metric& metric = model.metric;
  columns.push_back(mean_column(analysis, score_title(metric, metric.is_loss() ? "Test " : ""),
                                model.score, metric));
  if (model.recipe->metric.has_perplexity()) {
    columns.push_back(
        {{"Perplexity", numeric}, [](const Entry* entry) {
           return Cell{number(std::exp(entry->runs().at_end(&EpochRecord::test_loss).mean), 3)};
         }});
  }
  return columns;
}

Cell verdict_cell(const Comparison& comparison, const char* better, const char* worse) {
  switch (comparison.verdict) {
    case Verdict::better:
      return {better, true};
    case Verdict::worse:
      return {worse, true};
    case Verdict::same:
      return {"same", true};
    case Verdict::inconclusive:
      return {"inconclusive"};
    case Verdict::failed:
      return {"none: " + comparison.failure};
    case Verdict::other_rates:
      return {"none: other rates"};
    case Verdict::too_few_pairs:
      break;
  }
  return {comparison.difference.count == 1 ? "none: one seed" : "none: no seed in common"};
}

Table verdict_table(const Analysis& analysis, const Model& model, int baseline) {
  Table table{
      .title = fmt::format("{}, against {}", model.title, analysis.name(baseline)),
      .caption =
          fmt::format("Test {} after {}, best first, with {}. The difference is in {}, over the "
                      "seeds that both have, with its 95% interval, and p has Holm’s correction.",
                      model.metric.name, describe_recipe(model), spread_name(analysis),
                      difference_unit(model.metric)),
      .name = fmt::format("verdicts{}-{}", baseline == 0 ? "" : fmt::to_string(baseline + 1),
                          model.file_name)};
  EntryColumns columns = leading_columns(analysis, model, table.caption);
  const auto cells = [&](const Entry* entry) -> std::vector<Cell> {
    if (const Comparison* comparison = entry->against(baseline))
      return comparison_cells(*comparison);
    return {
        {"–"}, {"–"}, {entry->activation < analysis.baselines ? "baseline" : "none: no baseline"}};
  };
  columns.push_back({{"Difference", numeric}, [&](const Entry* entry) { return cells(entry)[0]; }});
  columns.push_back({{"p", numeric}, [&](const Entry* entry) { return cells(entry)[1]; }});
  columns.push_back({{"Verdict"}, [&](const Entry* entry) { return cells(entry)[2]; }});
  return fill(table, columns, model.ranked());
}

Table result_table(const Analysis& analysis, const Model& model, const std::string& name,
                   const std::string& title, const std::vector<const Entry*>& entries) {
  const Metric& metric = model.metric;
  Table table{.title = title + model.title,
              .caption = fmt::format(
                  "{} after {}. They are means over seeds, with {} where there are several.",
                  metric.is_loss() ? "Losses" : "Test " + metric.name + " and losses",
                  describe_recipe(model), spread_name(analysis)),
              .name = name + "-" + model.file_name};
  EntryColumns columns = leading_columns(analysis, model, table.caption);
  columns.push_back(mean_column(analysis, "Train loss", &EpochRecord::train_loss, {}));
  if (!metric.is_loss())
    columns.push_back(mean_column(analysis, "Test loss", &EpochRecord::test_loss, {}));
  return fill(table, columns, entries);
}

Cell held_out_cell(const Entry& entry, double rate, const Model& model) {
  const Metric& metric = model.metric;
  const auto runs = std::ranges::find(entry.trials, rate, &Runs::lr);
  if (runs == entry.trials.end()) return {"–"};
  std::string text = number(metric.scale() * runs->at_end(model.held_out).mean, metric.decimals());
  if (!runs->failed.empty()) {
    text += fmt::format("{} ({})", runs->done.empty() ? "" : "†", failed_cell(*runs).text);
  }
  return {text, &*runs == &entry.runs() && !runs->done.empty()};
}

Cell ratio_cell(const Estimate& logarithm) {
  const auto ratio = [&](double shift) { return number(std::exp(logarithm.mean + shift), 2); };
  if (logarithm.count < 2) return {ratio(0)};
  return {fmt::format("{} ({} to {})", ratio(0), ratio(-logarithm.margin()),
                      ratio(logarithm.margin()))};
}

EntryColumns speed_columns(const char* group, Speed Entry::* pass) {
  const auto verdict = [=](const Entry* entry) {
    const Comparison& comparison = (entry->*pass).log_ratio;
    if (comparison.verdict != Verdict::too_few_pairs)
      return verdict_cell(comparison, "faster", "slower");
    return Cell{entry->activation == 0 ? "baseline" : "none"};
  };
  return {{{"Time (ms)", numeric, group},
           [=](const Entry* entry) { return Cell{with_margin((entry->*pass).seconds, 1000, 2)}; }},
          {{"Ratio", numeric, group},
           [=](const Entry* entry) { return ratio_cell((entry->*pass).log_ratio.difference); }},
          {{"p", numeric, group},
           [=](const Entry* entry) { return p_cell((entry->*pass).log_ratio.p_value); }},
          {{"Verdict", false, group}, verdict}};
}

std::vector<const Entry*> all_entries(const Model& model) {
  std::vector<const Entry*> entries;
  entries.reserve(model.entries.size());
  for (const Entry& entry : model.entries) entries.push_back(&entry);
  return entries;
}

}  // namespace

// A function without a name goes by its formula.
Cell name_cell(const Analysis& analysis, int activation) {
  const Activation& shown = analysis.activations[activation];
  const bool is_formula = shown.name == shown.formula.definition() && shown.name.size() <= 36;
  return {shown.name, false, activation, is_formula ? typeset(shown.formula) : ""};
}

// A mean over survivors never goes unmarked.
Cell mean_cell(const Analysis& analysis, const Runs& runs, Measure measure, const Metric& metric) {
  const Estimate value = runs.at_end(measure);
  const auto shown = [&](double x) { return number(x * metric.scale(), metric.decimals()); };
  const std::string text = analysis.study.shows_deviation && value.count > 1
                               ? shown(value.mean) + " ± " + shown(value.deviation)
                               : with_margin(value, metric);
  return {text + (!runs.failed.empty() && !runs.done.empty() ? "†" : "")};
}

std::string spread_name(const Analysis& analysis) {
  return analysis.study.shows_deviation ? "standard deviations" : "95% intervals";
}

std::vector<Cell> comparison_cells(const Comparison& comparison, const char* better,
                                   const char* worse) {
  const bool survivors = comparison.verdict == Verdict::failed && comparison.difference.count > 0;
  return {{with_margin(comparison.difference, *comparison.metric, true) + (survivors ? "†" : "")},
          p_cell(comparison.p_value),
          verdict_cell(comparison, better, worse)};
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
      document.add(result_table(analysis, model, "results", "Activations in ", functions));
    }
    if (const auto family = silu_family(analysis, model); !family.empty()) {
      document.add(result_table(analysis, model, "beta", "SiLU’s β in ", family));
    }
  }
}

void add_rate_tables(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    if (std::ranges::none_of(model.entries, &Entry::rate_was_tuned)) continue;
    std::set<double> rates;
    for (const Entry& entry : model.entries) {
      for (const Runs& runs : entry.trials) rates.insert(runs.lr);
    }
    EntryColumns columns = {name_column(analysis)};
    for (const double rate : rates) {
      columns.push_back({{fmt::to_string(rate), numeric}, [&, rate](const Entry* entry) {
                           return held_out_cell(*entry, rate, model);
                         }});
    }
    const std::string caption = fmt::format(
        "{} on the {} held out of training, with the chosen rate in bold. The rate that fails "
        "least often is chosen, and then the one that scores best. The test set is not used. "
        "† Only the runs that did not fail; the share that did is in brackets.",
        score_title(model.metric, "Mean "),
        count_of(model.recipe->validation, model.recipe->example));
    document.add(fill({.title = "Rates in " + model.title,
                       .caption = caption,
                       .name = "rates-" + model.file_name},
                      columns, all_entries(model)));
  }
}

void add_divergence_table(Document& document, const Analysis& analysis) {
  Table table{"Failed runs",
              "A run diverged at the step where its loss stopped being finite. One that never "
              "learned ended near chance, or with a loss far above its first.",
              {{"Activation"}, {"Model"}, {"Rate", numeric}, {"Failed", numeric}, {"How"}},
              {},
              "diverged"};
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      for (const Runs& runs : entry.trials) {
        if (runs.failed.empty()) continue;
        std::string steps;
        for (const RunRecord* run : runs.failed) {
          const std::string how =
              run->status == RunStatus::diverged
                  ? fmt::format("diverged at step {}", run->diverged_step)
                  : fmt::format("never learned, ending at {}",
                                score_text(model.metric, run->result()->*model.score));
          steps +=
              fmt::format("{}{} (seed {})", steps.empty() ? "" : "; ", how, run->settings.seed);
        }
        table.rows.push_back({name_cell(analysis, entry.activation),
                              {model.title},
                              {fmt::to_string(runs.lr)},
                              failed_cell(runs),
                              {steps}});
      }
    }
  }
  if (!table.rows.empty()) document.add(table);
}

void add_speed_tables(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    if (model.timing == nullptr) continue;
    EntryColumns columns = {name_column(analysis)};
    int rounds = 0;
    for (const auto& [group, pass] : {std::pair("Training step", &Entry::training),
                                      std::pair("Inference", &Entry::inference)}) {
      int its_rounds = 0;
      for (const Entry& entry : model.entries)
        its_rounds = std::max(its_rounds, (entry.*pass).seconds.count);
      if (its_rounds == 0) continue;
      rounds = its_rounds;
      std::ranges::copy(speed_columns(group, pass), std::back_inserter(columns));
    }
    const std::string caption = fmt::format(
        "The time for a batch of {}, from {} of {} each, with wick {} on {}. The ratio is to the "
        "time of {} in the same round. Both have 95% intervals, and p has Holm’s correction.",
        count_of(model.recipe->examples_per_step(), model.recipe->example),
        count_of(rounds, "interleaved round"), count_of(model.timing->steps_per_round, "step"),
        model.timing->version, model.timing->hardware, analysis.name(0));
    document.add(fill({.title = "Speed in " + model.title,
                       .caption = caption,
                       .name = "speed-" + model.file_name},
                      columns, all_entries(model)));
  }
}

void add_formula_table(Document& document, const Analysis& analysis) {
  Table table{"Definitions",
              "Parameters after “where” are learned from the values given, unless they are fixed.",
              {{"Activation"}, {"Formula"}},
              {},
              "definitions"};
  std::map<int, std::set<double>> scales;
  std::vector<std::string> matched;
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      const double scale = entry.runs().listed.empty() ? 1 : entry.runs().listed[0]->settings.scale;
      if (scale != 1) scales[entry.activation].insert(scale);
      if (scale != 1) matched.push_back(model.shown_name);
    }
  }
  remove_repeats(matched);
  if (!matched.empty()) {
    table.columns.push_back({"Scale", numeric});
    table.caption += fmt::format(
        " In {}, each function was multiplied by its scale, which gives it ReLU’s second moment on "
        "normal inputs.",
        list_of(matched));
  }
  for (int i = 0; i < std::ssize(analysis.activations); ++i) {
    const Formula& formula = analysis.activations[i].formula;
    table.rows.push_back(
        {name_cell(analysis, i), {.text = formula.definition(), .latex = typeset(formula)}});
    if (!matched.empty())
      table.rows.back().push_back(
          {scales.contains(i) ? fmt::to_string(fmt::join(scales[i], " or ")) : "1"});
  }
  document.add(table);
}

}  // namespace wick::apps::report
