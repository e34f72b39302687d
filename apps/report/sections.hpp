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
std::string describe_recipe(const Analysis& analysis);
// Such as "about 12 seeds".
std::string seeds_wanted(const Comparison& comparison);
std::vector<Paragraph> answers(const Analysis& analysis);
// Whatever a reader should know before trusting the answer.
std::vector<Paragraph> cautions(const Analysis& analysis);
void add_method(Document& document, const Analysis& analysis);

// tables.cpp

// One for each model and baseline, best activation first.
std::vector<Table> verdict_tables(const Analysis& analysis);
void add_result_tables(Document& document, const Analysis& analysis);
void add_rate_tables(Document& document, const Analysis& analysis);
void add_divergence_table(Document& document, const Analysis& analysis);
void add_speed_tables(Document& document, const Analysis& analysis);
void add_formula_table(Document& document, const Analysis& analysis);

// figures.cpp

void add_difference_figure(Document& document, const Analysis& analysis);
void add_learning_curves(Document& document, const Analysis& analysis);
void add_time_figures(Document& document, const Analysis& analysis);
void add_beta_curves(Document& document, const Analysis& analysis);
void add_depth_figure(Document& document, const Analysis& analysis);
void add_function_figure(Document& document, const Analysis& analysis);
void add_parameter_figure(Document& document, const Analysis& analysis);

// report.cpp: the whole, and wording that the parts share.

Document study_report(const Analysis& analysis);

// With a true minus sign, and in powers of ten if it is huge. One that is not finite is a dash.
std::string number(double value, int decimals, bool with_plus = false);
// Such as "81.43 ± 0.52", of the estimate times `scale`.
std::string with_margin(const Estimate& value, double scale, int decimals, bool with_plus = false);
// "1 seed", "3 seeds"
std::string count_of(int64_t count, std::string_view noun);
// "2/5 diverged"
std::string diverged_share(const Runs& runs);
// "Table 1", or with several models "Table 1a", "Table 1b" and so on.
std::string label(std::string_view kind, const Analysis& analysis, const Model& model);
// "figure1-resnet20"
std::string file_name(std::string_view figure, const Model& model);

}  // namespace wick::apps::report
