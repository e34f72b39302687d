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

using EntryColumn = Column<const Entry*>;

Cell failed_cell(const Runs& runs) {
  return {fmt::format("{}/{}", runs.failed.size(), runs.finished())};
}

Table result_table(const Analysis& analysis, const Model& model) {
  std::vector<EntryColumn> columns = {
      {{"Activation"}, [&](const Entry* entry) { return name_cell(analysis, entry->activation); }}};
  const auto add = [&](const std::string& title, std::function<std::string(const Entry&)> text) {
    columns.push_back({{title, numeric}, [text = std::move(text)](const Entry* entry) {
                         return Cell{text(*entry)};
                       }});
  };
  const auto add_mean = [&](const std::string& title, Measure measure, const Metric& metric) {
    add(title, [=, &analysis](const Entry& entry) {
      return mean_cell(analysis, entry.runs(), measure, metric).text;
    });
  };
  if (std::ranges::any_of(model.entries, [&](const Entry& entry) {
        return entry.rates().size() > 1 || entry.runs().lr != model.entries[0].runs().lr;
      }))
    add("Rate", [](const Entry& entry) {
      return fmt::to_string(entry.runs().lr) + (entry.rate_at_edge() ? "‡" : "");
    });
  if (std::ranges::any_of(model.entries,
                          [](const Entry& entry) { return !entry.runs().constants.empty(); })) {
    add("Constants", [](const Entry& entry) {
      std::vector<std::string> values;
      for (const auto& [name, value] : entry.runs().constants)
        values.push_back(fmt::format("{} = {}", name, value));
      return values.empty() ? "–" : list_of(values);
    });
  }
  add("Seeds", [](const Entry& entry) { return fmt::to_string(entry.runs().finished()); });
  if (model.any_failed())
    add("Failed", [](const Entry& entry) { return failed_cell(entry.runs()).text; });
  const Metric& metric = model.recipe->metric;
  add_mean(score_title(metric, "Test "), &EpochRecord::test_score, metric);
  if (analysis.study.table.empty()) {
    if (metric.has_perplexity())
      add("Perplexity", [](const Entry& entry) {
        return number(std::exp(entry.runs().at_end(&EpochRecord::test_loss).mean), 3);
      });
    add_mean("Train loss", &EpochRecord::train_loss, {});
    if (!metric.is_loss()) add_mean("Test loss", &EpochRecord::test_loss, {});
  }
  return fill({.title = "Activations in " + model.title,
               .caption = "Means over seeds, best first, with " + spread_name(analysis) +
                          " where there are several.",
               .name = "results-" + model.file_name},
              columns, model.ranked());
}

}  // namespace

// A function without a name goes by its formula.
Cell name_cell(const Analysis& analysis, int activation) {
  const Activation& shown = analysis.activations[activation];
  const bool is_formula =
      shown.formula && shown.name == shown.formula->definition() && shown.name.size() <= 36;
  return {shown.name, false, activation, is_formula ? typeset(*shown.formula) : ""};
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

Cell score_cell(const Analysis& analysis, const Model& model, int activation) {
  const Entry* entry = model.find(activation);
  if (entry == nullptr || entry->runs().finished() == 0) return {"–"};
  if (entry->runs().done.empty()) return {entry->runs().failure()};
  return mean_cell(analysis, entry->runs(), model.score, model.metric);
}

std::string why_none(const Comparison& comparison) {
  if (comparison.verdict == Verdict::other_rates) return "other rates";
  if (comparison.verdict != Verdict::too_few_pairs) return comparison.failure;
  return comparison.difference.count == 1 ? "one seed" : "no seed in common";
}

Cell verdict_cell(const Comparison& comparison, const char* better, const char* worse) {
  if (comparison.verdict > Verdict::inconclusive) return {"none: " + why_none(comparison)};
  if (comparison.verdict >= Verdict::same)
    return {comparison.word(), comparison.verdict == Verdict::same};
  return {comparison.verdict == Verdict::better ? better : worse, true};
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

void add_result_tables(Document& document, const Analysis& analysis) {
  for (const Model& model : analysis.models) {
    if (!model.with_results().empty()) document.add(result_table(analysis, model));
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
                  ? fmt::format("diverged{}", run->diverged_step > 0
                                                  ? fmt::format(" at step {}", run->diverged_step)
                                                  : "")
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
      for (const RunRecord* run : entry.runs().listed) {
        if (run->settings.scale == 1) continue;
        scales[entry.activation].insert(run->settings.scale);
        matched.push_back(model.shown_name);
      }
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
    const Formula& formula = *analysis.activations[i].formula;
    table.rows.push_back(
        {name_cell(analysis, i), {.text = formula.definition(), .latex = typeset(formula)}});
    if (!matched.empty())
      table.rows.back().push_back(
          {scales.contains(i) ? fmt::to_string(fmt::join(scales[i], " or ")) : "1"});
  }
  document.add(table);
}

}  // namespace wick::apps::report
