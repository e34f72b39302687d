#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <wick/apps/document/document.hpp>
#include <wick/apps/report/analysis.hpp>

// The parts of a study's report.
namespace wick::apps::report {

// summary.cpp: the answer in words.

// Such as "10 epochs of Adam at rate 0.001 on cifar10".
std::string describe_recipe(const Model& model);
// "a, b and c". The tables have the rest of a long list.
std::string list_of(std::vector<std::string> items);
// Such as "about 12 seeds".
std::string seeds_wanted(const Comparison& comparison);
std::vector<Paragraph> answers(const Analysis& analysis);
// Whatever a reader should know before trusting the answer.
std::vector<Paragraph> cautions(const Analysis& analysis);
// Each version or hardware, with how many runs used it. A resumed run can count for several.
struct Provenance {
  std::vector<std::string> versions, hardware;
};
Provenance provenance(const StudyRecord& study);

// method.cpp

void add_method(Document& document, const Analysis& analysis);

// overview.cpp: every model side by side, the trend with depth, and the verdicts at each length.

std::vector<Table> overview_tables(const Analysis& analysis);

// tables.cpp

inline constexpr const char* survivors_note = " † Only the runs that did not diverge.";
Cell name_cell(const Analysis& analysis, int activation);
// With its interval or its deviation, as the study has chosen.
Cell mean_cell(const Analysis& analysis, const Runs& runs, Measure metric, double scale,
               int decimals);
// "95% intervals" or "standard deviations"
std::string spread_name(const Analysis& analysis);
// The difference, p and the verdict.
void add_comparison_cells(std::vector<Cell>& row, const Comparison& comparison,
                          const char* better = "better", const char* worse = "worse");
// One for each baseline, best activation first.
std::vector<Table> verdict_tables(const Analysis& analysis, const Model& model);
void add_result_tables(Document& document, const Analysis& analysis);
void add_rate_tables(Document& document, const Analysis& analysis);
void add_divergence_table(Document& document, const Analysis& analysis);
void add_speed_tables(Document& document, const Analysis& analysis);
void add_formula_table(Document& document, const Analysis& analysis);

// figures.cpp

inline constexpr const char* bands_caption =
    "Means over seeds, with 95% bands where there are several. A wide band is cut at the plot’s "
    "edge.";
Point point(double x, const Estimate& y, double scale = 1);
// With the share of its runs that diverged, if any did.
std::string marked_name(const Analysis& analysis, const Entry& entry);
void add_difference_figure(Document& document, const Analysis& analysis);
void add_learning_curves(Document& document, const Analysis& analysis);
void add_time_figures(Document& document, const Analysis& analysis);
void add_beta_curves(Document& document, const Analysis& analysis);
void add_depth_figure(Document& document, const Analysis& analysis);

// inside_figures.cpp

void add_function_figures(Document& document, const Analysis& analysis);
void add_learned_function_figure(Document& document, const Analysis& analysis);
void add_diagnostic_figures(Document& document, const Analysis& analysis);
void add_parameter_figure(Document& document, const Analysis& analysis);

// report.cpp: the whole, and wording that the parts share.

Document study_report(const Analysis& analysis);

// With a true minus sign, and in powers of ten past eight digits. One that is not finite is a dash.
std::string number(double value, int decimals, bool with_plus = false);
// Such as "81.43 ± 0.52", of the estimate times `scale`.
std::string with_margin(const Estimate& value, double scale, int decimals, bool with_plus = false);
// "1 seed", "3 seeds"
std::string count_of(int64_t count, std::string_view noun);
// "2/5 diverged"
std::string diverged_share(const Runs& runs);
// "Table 1", or with several models "Table 1a", "Table 1b" and so on.
std::string label(std::string_view kind, const Analysis& analysis, const Model& model);

}  // namespace wick::apps::report
