#include <cctype>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/document/plot.hpp>
#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/run/diagnostics.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/apps/report/sections.hpp>

namespace wick::apps::report {

std::string number(double value, int decimals, bool with_plus) {
  if (!std::isfinite(value)) return "–";
  const double size = std::abs(value);
  const bool fits_eight_digits = size * std::pow(10.0, decimals) < 1e8;
  std::string digits =
      fits_eight_digits ? fmt::format("{:.{}f}", size, decimals) : fmt::format("{:.2e}", size);
  if (digits.find_first_not_of("0.") == std::string::npos) return digits;
  if (value < 0) return "−" + digits;
  return (with_plus ? "+" : "") + digits;
}

std::string with_margin(const Estimate& value, double scale, int decimals, bool with_plus) {
  const std::string mean = number(value.mean * scale, decimals, with_plus);
  return value.count < 2 ? mean : mean + " ± " + number(value.margin() * scale, decimals);
}

std::string with_margin(const Estimate& value, const Metric& metric, bool with_plus) {
  return with_margin(value, metric.scale(), metric.decimals(), with_plus);
}

std::string score_title(const Metric& metric, const std::string& prefix) {
  std::string title = prefix + metric.name + (metric.unit.empty() ? "" : " (" + metric.unit + ")");
  title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(title[0])));
  return title;
}

std::string difference_unit(const Metric& metric, bool is_short) {
  if (metric.is_share()) return is_short ? "points" : "percentage points";
  return metric.unit.empty() ? "units of " + metric.name : metric.unit;
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string failed_share(const Runs& runs) {
  return fmt::format("{}/{} {}", runs.failed.size(), runs.finished(), runs.failure());
}

Document study_report(const Analysis& analysis) {
  std::vector<std::string> data;
  for (const Model& model : analysis.models) {
    if (data.empty() || data.back() != model.shown_data) data.push_back(model.shown_data);
  }
  Document document{fmt::format("{} compared on {}",
                                count_of(std::ssize(analysis.activations), "activation function"),
                                list_of(data))};
  // A section with nothing to show gets no heading.
  const auto section = [&](const std::string& heading, auto... parts) {
    document.add(Heading{heading});
    const size_t before = document.blocks.size();
    (parts(document, analysis), ...);
    if (document.blocks.size() == before) document.blocks.pop_back();
  };

  for (const Paragraph& paragraph : answers(analysis)) document.add(paragraph);
  for (const Paragraph& paragraph : cautions(analysis)) document.add(paragraph);
  for (const Table& table : overview_tables(analysis)) document.add(table);
  for (const Model& model : analysis.models) {
    for (const Table& table : verdict_tables(analysis, model)) document.add(table);
  }
  for (const auto& [reason, command] : next_steps(analysis)) {
    document.add(Paragraph{reason});
    if (!command.empty()) document.add(Commands{{command}});
  }
  add_difference_figure(document, analysis);
  section("Results", add_result_tables, add_divergence_table);
  section("Learning rates", add_rate_tables);
  section("Learning curves", add_learning_curves);
  section("Speed", add_time_figures, add_speed_tables);
  section("SiLU’s β", add_beta_curves);
  section("Depth", add_depth_figure);
  section("The functions", add_formula_table, add_function_figures);
  section("Inside the networks", add_learned_function_figure, add_parameter_figure,
          add_diagnostic_figures);
  section("Method", add_method);
  return document;
}

}  // namespace wick::apps::report

namespace wick::apps {

namespace {

using Files = std::map<std::string, std::string>;

Files figure_files(const Document& document, Listener& listener) {
  Files files;
  bool has_every_pdf = true;
  for (const Block& block : document.blocks) {
    const auto* figure = std::get_if<Figure>(&block);
    if (figure == nullptr) continue;
    const std::string name = "figures/" + figure->name;
    const std::optional<std::string> pdf = svg_to_pdf(files[name + ".svg"] = svg(figure->picture));
    if (pdf) files[name + ".pdf"] = *pdf;
    has_every_pdf = has_every_pdf && pdf;
  }
  if (has_every_pdf) {
    files["figures.tex"] = figures_to_latex(document);
  } else {
    listener.note(
        "Figures could not be written as PDF. That needs librsvg, both where wick is built and "
        "where it runs.");
  }
  return files;
}

}  // namespace

StudyRecord write_results_and_report(const std::filesystem::path& folder, Listener& listener,
                                     const VerdictOptions& options) {
  require_study(folder);  // before the lock would make the folder
  const FolderLock lock(folder, listener);
  StudyRecord study = read_study_to_judge(folder);
  if (!options.is_empty()) {
    options.apply_to(study);
    write_study(folder, study);
  }
  for (RunRecord& run : study.runs) {
    if (run.status == RunStatus::done)
      run.diagnostics = read_diagnostics(folder / run.folder, run.settings.epochs);
  }
  const report::Analysis analysis = report::analyse(study, report::Names::proper);
  const Document document = report::study_report(analysis);

  Files files = {{"results.csv", results_csv(study)},
                 {"comparisons.csv", comparisons_csv(analysis)},
                 {"tables.tex", to_latex(document)},
                 {"report.md", to_markdown(document)},
                 {"report.html", to_html(document)}};
  for (const Block& block : document.blocks) {
    if (const auto* table = std::get_if<Table>(&block))
      files["tables/" + table->name + ".tex"] = to_latex(*table);
  }
  // Tables and figures come and go as a study grows or is timed again.
  for (const char* part : {"tables", "figures"}) remove_partial_files(folder / part);
  write_generated(folder, files, listener, "tables/");
  write_generated(folder, figure_files(document, listener), listener, "figures");
  return study;
}

std::string ranking_text(const StudyRecord& study, const StudyPaths& paths) {
  using namespace report;
  const Analysis analysis = analyse(study);

  std::string text;
  std::string recipe;
  for (const Model& model : analysis.models) {
    if (describe_recipe(model) != recipe) {
      recipe = describe_recipe(model);
      text += (text.empty() ? "After " : "\nAfter ") + printable(recipe) + ":\n";
    }
    for (const Table& table : verdict_tables(analysis, model)) text += '\n' + to_text(table);
  }
  for (const Table& table : overview_tables(analysis)) text += '\n' + to_text(table);
  for (const Paragraph& note : cautions(analysis)) text += '\n' + printable(note.text) + '\n';
  text +=
      "\nThe report is " + (std::filesystem::path(paths.folder) / "report.html").string() + '\n';
  for (const auto& [reason, command] : next_steps(analysis, paths))
    text += '\n' + printable(reason) + (command.empty() ? "" : "\n  " + printable(command)) + '\n';
  return text;
}

}  // namespace wick::apps
