#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <wick/apps/document/document.hpp>
#include <wick/apps/experiment/verdict/analysis.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/models/cost.hpp>

// The parts of a study's report.
namespace wick::apps::report {

using namespace verdict;

// answer.cpp

std::vector<Paragraph> answers(const Analysis& analysis);
void add_difference_figure(Document& document, const Analysis& analysis);
Table answer_table(const Analysis& analysis);  // without rows if there is nothing to show

// advice.cpp

// What would settle or confirm the verdicts, each with its command.
std::vector<std::pair<std::string, std::string>> next_steps(const Analysis& analysis,
                                                            const StudyPaths& paths = {});
// Whatever a reader should know before trusting the answer.
std::vector<Paragraph> cautions(const Analysis& analysis);
// Each version or hardware, with how many runs used it. A resumed run can count for several.
struct Provenance {
  std::vector<std::string> versions, hardware;
};
Provenance provenance(const StudyRecord& study);

// method.cpp

void add_method(Document& document, const Analysis& analysis);

// overview.cpp: every model side by side, every comparison, the trend with depth, and the verdicts
// at each length.

void add_overview_tables(Document& document, const Analysis& analysis);

// cost.cpp

// What a dry run tells of the network. Nothing for a family that another program added.
struct NetworkCost {
  int64_t parameters = 0;
  bool has_batch_norm = false;
  ModelCost training = {};
};
std::optional<NetworkCost> network_cost(const RunSettings& settings);
void add_cost_tables(Document& document, const Analysis& analysis);
void add_time_figure(Document& document, const Analysis& analysis);

// tables.cpp

// A column of a table whose rows are `Row`s.
template <class Row>
struct Column {
  Table::Column heading;
  std::function<Cell(const Row&)> cell;
};
template <class Row>
Table fill(Table table, const std::vector<Column<Row>>& columns, const std::vector<Row>& rows) {
  table.rows.resize(rows.size());
  for (const Column<Row>& column : columns) {
    table.columns.push_back(column.heading);
    for (size_t i = 0; i < rows.size(); ++i) table.rows[i].push_back(column.cell(rows[i]));
  }
  return table;
}

Cell name_cell(const Analysis& analysis, int activation);
// With its interval or its deviation, as the study has chosen.
Cell mean_cell(const Analysis& analysis, const Runs& runs, Measure measure, const Metric& metric);
Cell score_cell(const Analysis& analysis, const Model& model, int activation);
// "95% intervals" or "standard deviations"
std::string spread_name(const Analysis& analysis);
// Such as "one seed", or nothing if it has a verdict.
std::string why_none(const Comparison& comparison);
Cell verdict_cell(const Comparison& comparison, const char* better, const char* worse);
// The difference, p and the verdict.
std::vector<Cell> comparison_cells(const Comparison& comparison, const char* better = "better",
                                   const char* worse = "worse");
void add_result_tables(Document& document, const Analysis& analysis);
void add_divergence_table(Document& document, const Analysis& analysis);
void add_formula_table(Document& document, const Analysis& analysis);

// figures.cpp

inline constexpr const char* bands_caption =
    "Means over seeds, with 95% bands where there are several. A wide band is cut at the plot’s "
    "edge.";
Point point(double x, const Estimate& y, double scale = 1);
// With the share of its runs that failed, if any did.
std::string marked_name(const Analysis& analysis, const Entry& entry);
void add_learning_curves(Document& document, const Analysis& analysis);
void add_beta_curves(Document& document, const Analysis& analysis);
// The score against the learning rate and against each constant, of which one value is chosen.
void add_tuning_figures(Document& document, const Analysis& analysis);
// The score and the lead against depth and against each option, of which all values are reported.
void add_ablation_figures(Document& document, const Analysis& analysis);

// inside_figures.cpp

void add_function_figures(Document& document, const Analysis& analysis);
void add_learned_function_figure(Document& document, const Analysis& analysis);
void add_diagnostic_figures(Document& document, const Analysis& analysis);
void add_parameter_figure(Document& document, const Analysis& analysis);

// typeset.cpp: LaTeX that needs no package, or nothing if that is too long for a table.

std::string typeset(const Formula& formula);

// report.cpp: the whole, and wording that the parts share.

Document study_report(const Analysis& analysis);

// With a true minus sign, and in powers of ten past eight digits. One that is not finite is a dash.
std::string number(double value, int decimals, bool with_plus = false);
// Such as "81.43 ± 0.52", of the estimate times `scale`.
std::string with_margin(const Estimate& value, double scale, int decimals, bool with_plus = false);
std::string with_margin(const Estimate& value, const Metric& metric, bool with_plus = false);
// "Test accuracy (%)" for the prefix "Test ", and "Accuracy (%)" for none.
std::string score_title(const Metric& metric, const std::string& prefix = "");
// What a difference is in: "percentage points", or if `is_short`, "points".
std::string difference_unit(const Metric& metric, bool is_short = false);
// "a, b and c". The tables have the rest of a long list.
std::string list_of(std::vector<std::string> items);
std::string short_name(const Analysis& analysis, int activation);
// A model's title, or such as "Mean of 3".
std::string scope_name(const Combined& combined);
// "1 seed", "3 seeds"
std::string count_of(int64_t count, std::string_view noun);
// "2/5 diverged"
std::string failed_share(const Runs& runs);

}  // namespace wick::apps::report
