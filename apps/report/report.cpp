#include <algorithm>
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
namespace {

// A caption explains the marks that its table has, and no others.
void explain_marks(Table& table) {
  for (const auto& [mark, note] :
       {std::pair("†", "Only the runs that neither diverged nor failed to learn."),
        std::pair("‡", "The lowest or the highest rate tried.")}) {
    const auto has_it = [&, mark = mark](const std::vector<Cell>& row) {
      return std::ranges::any_of(row, [&](const Cell& cell) { return cell.text.ends_with(mark); });
    };
    if (std::ranges::any_of(table.rows, has_it)) table.caption += fmt::format(" {} {}", mark, note);
  }
}

}  // namespace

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

std::string list_of(std::vector<std::string> items) {
  constexpr size_t most = 12;
  if (items.size() > most) {
    const std::string rest = fmt::format("{} more", items.size() - most + 1);
    items.resize(most);
    items.back() = rest;
  }
  if (items.size() < 2) return fmt::to_string(fmt::join(items, ""));
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string short_name(const Analysis& analysis, int activation) {
  return shorten(analysis.name(activation), 60);
}

std::string scope_name(const Combined& combined) {
  return combined.models.size() == 1 ? combined.models[0]->title
                                     : fmt::format("Mean of {}", combined.models.size());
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
  add_difference_figure(document, analysis);
  if (const Table table = answer_table(analysis); !table.rows.empty()) document.add(table);
  for (const Paragraph& paragraph : cautions(analysis)) document.add(paragraph);
  for (const auto& [reason, command] : next_steps(analysis)) {
    document.add(Paragraph{reason});
    if (!command.empty()) document.add(Commands{{command}});
  }
  document.add(Contents());
  section("Results", add_overview_tables, add_result_tables, add_divergence_table);
  section("Learning rates and constants", add_tuning_figures);
  section("Ablations", add_ablation_figures);
  if (analysis.study.table.empty()) {
    section("Cost", add_cost_tables, add_time_figure);
    section("Learning curves", add_learning_curves, add_beta_curves);
    section("The functions", add_formula_table, add_function_figures);
    section("Inside the networks", add_learned_function_figure, add_parameter_figure,
            add_diagnostic_figures);
  }
  section("Method", add_method);

  for (Block& block : document.blocks) {
    if (auto* figure = std::get_if<Figure>(&block)) figure->name.insert(0, analysis.study.prefix);
    if (auto* table = std::get_if<Table>(&block)) {
      table->name.insert(0, analysis.study.prefix);
      explain_marks(*table);
    }
  }
  return document;
}

}  // namespace wick::apps::report

namespace wick::apps {

namespace {

// The caller has locked the folder.
void write_report(const std::filesystem::path& folder, const StudyRecord& study,
                  Listener& listener) {
  const report::Analysis analysis = report::analyse(study, report::Names::proper);
  const Document document = report::study_report(analysis);
  std::map<std::string, std::string> files = {{"results.csv", results_csv(study)},
                                              {"comparisons.csv", comparisons_csv(analysis)},
                                              {study.prefix + "tables.tex", to_latex(document)},
                                              {"report.md", to_markdown(document)},
                                              {"report.html", to_html(document)}};
  if (study.table.empty()) files["curves.csv"] = curves_csv(study);
  bool has_every_pdf = true;
  for (const Block& block : document.blocks) {
    if (const auto* table = std::get_if<Table>(&block))
      files["tables/" + table->name + ".tex"] = to_latex(*table);
    const auto* figure = std::get_if<Figure>(&block);
    if (figure == nullptr) continue;
    const std::string name = "figures/" + figure->name;
    files[name + ".svg"] = svg(as_one(figure->picture)) + '\n';
    const std::optional<std::string> pdf = svg_to_pdf(svg(for_print(figure->picture)));
    if (pdf) files.insert({{name + ".pdf", *pdf}, {name + ".tex", to_latex(*figure)}});
    has_every_pdf = has_every_pdf && pdf;
  }
  if (has_every_pdf) {
    files[study.prefix + "figures.tex"] = figures_to_latex(document);
  } else {
    listener.note(
        "Figures could not be written as PDF. That needs librsvg, both where wick is built and "
        "where it runs.");
  }
  // Tables and figures come and go as a study grows or is timed again.
  for (const char* part : {"tables", "figures"}) remove_partial_files(folder / part);
  write_generated(folder, files, listener, true);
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
  write_report(folder, study, listener);
  return study;
}

void write_report_on_table(const std::filesystem::path& folder, const StudyRecord& study,
                           Listener& listener) {
  require(!stored_recipe(folder), "{} holds runs of wick's own. Choose another --out.",
          folder.string());
  require_wick_folder(folder, ".generated.json", report_files);
  const FolderLock lock(folder, listener);
  write_report(folder, study, listener);
}

std::string ranking_text(const StudyRecord& study, const StudyPaths& paths) {
  using namespace report;
  constexpr int width = 100;
  const Analysis analysis = analyse(study);
  std::string text;
  for (const Paragraph& answer : answers(analysis)) text += to_text(answer, width);
  if (Table table = answer_table(analysis); !table.rows.empty()) {
    explain_marks(table);
    text += '\n' + to_text(table, width) + to_text(Paragraph{table.caption}, width);
  }
  for (const Paragraph& caution : cautions(analysis)) text += '\n' + to_text(caution, width);
  text +=
      "\nThe report is " + (std::filesystem::path(paths.folder) / "report.html").string() + '\n';
  for (const auto& [reason, command] : next_steps(analysis, paths))
    text += '\n' + to_text(Paragraph{reason}, width) +
            (command.empty() ? "" : "  " + printable(command) + '\n');
  return text;
}

}  // namespace wick::apps
