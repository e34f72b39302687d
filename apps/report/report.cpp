#include <cctype>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/results.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/apps/report/sections.hpp>
#include <wick/core/support/files.hpp>

namespace wick::apps::report {

std::string number(double value, int decimals, bool with_plus) {
  if (!std::isfinite(value)) return "–";
  const double size = std::abs(value);
  std::string digits =
      size < 1e6 ? fmt::format("{:.{}f}", size, decimals) : fmt::format("{:.2e}", size);
  if (digits.find_first_not_of("0.") == std::string::npos) return digits;
  if (value < 0) return "−" + digits;
  return (with_plus ? "+" : "") + digits;
}

std::string with_margin(const Estimate& value, double scale, int decimals, bool with_plus) {
  const std::string mean = number(value.mean * scale, decimals, with_plus);
  return value.count < 2 ? mean : mean + " ± " + number(value.margin() * scale, decimals);
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string diverged_share(const Runs& runs) {
  return fmt::format("{}/{} diverged", runs.diverged.size(), runs.finished());
}

std::string label(std::string_view kind, const Analysis& analysis, const Model& model) {
  const auto place = &model - analysis.models.data();
  if (analysis.models.size() == 1) return std::string(kind);
  if (analysis.models.size() > 26) return fmt::format("{}-{}", kind, place + 1);
  return fmt::format("{}{}", kind, static_cast<char>('a' + place));
}

std::string file_name(std::string_view figure, const Model& model) {
  std::string name = model.name;
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0; });
  return fmt::format("{}-{}", figure, name);
}

Document study_report(const Analysis& analysis) {
  Document document{fmt::format("{} compared on {}",
                                count_of(std::ssize(analysis.activations), "activation function"),
                                analysis.study.recipe.data)};
  // A section with nothing to show gets no heading.
  const auto section = [&](const std::string& heading, auto... parts) {
    document.add(Heading{heading});
    const size_t before = document.blocks.size();
    (parts(document, analysis), ...);
    if (document.blocks.size() == before) document.blocks.pop_back();
  };

  for (const Paragraph& paragraph : answers(analysis)) document.add(paragraph);
  for (const Paragraph& paragraph : cautions(analysis)) document.add(paragraph);
  for (const Table& table : verdict_tables(analysis)) document.add(table);
  add_difference_figure(document, analysis);
  section("Results", add_result_tables, add_divergence_table);
  section("Learning rates", add_rate_tables);
  section("Learning curves", add_learning_curves);
  section("Speed", add_time_figures, add_speed_tables);
  section("SiLU’s β", add_beta_curves);
  section("Depth", add_depth_figure);
  section("The functions", add_formula_table, add_function_figure, add_parameter_figure);
  section("Method", add_method);
  return document;
}

}  // namespace wick::apps::report

namespace wick::apps {
namespace {

// Figures come and go as a study grows or is timed again. Only names that wick gives are touched.
void remove_stale_figures(const std::filesystem::path& folder, const std::set<std::string>& current,
                          const report::Analysis& analysis) {
  std::vector<std::string> names{"differences", "depth", "parameters", "figure2"};
  for (const report::Model& model : analysis.models) {
    for (const char* figure : {"figure1", "figure3"}) names.push_back(file_name(figure, model));
  }
  for (int part = 2; std::filesystem::exists(folder / fmt::format("figure2-{}.svg", part));
       ++part) {
    names.push_back(fmt::format("figure2-{}", part));
  }
  for (const std::string& name : names) {
    if (!current.contains(name)) std::filesystem::remove(folder / (name + ".svg"));
  }
}

void write_report(const std::filesystem::path& study_folder, const StudyRecord& study) {
  using namespace report;
  const Analysis analysis = analyse(study);
  const Document document = study_report(analysis);

  std::filesystem::create_directories(study_folder / "figures");
  std::set<std::string> figures;
  for (const Block& block : document.blocks) {
    if (const auto* figure = std::get_if<Figure>(&block)) {
      write_file(study_folder / "figures" / (figure->name + ".svg"), svg(figure->picture));
      figures.insert(figure->name);
    }
  }
  write_file(study_folder / "tables.tex", to_latex(document));
  write_file(study_folder / "report.md", to_markdown(document));
  write_file(study_folder / "report.html", to_html(document));
  remove_stale_figures(study_folder / "figures", figures, analysis);
}

}  // namespace

StudyRecord write_results_and_report(const std::filesystem::path& folder, Listener& listener) {
  require_study(folder);  // before the lock would make the folder
  const FolderLock lock(folder, listener);
  StudyRecord study = read_study(folder);
  write_file(folder / "results.csv", results_csv(study));
  remove_partial_files(folder / "figures");
  write_report(folder, study);
  return study;
}

std::string ranking_text(const StudyRecord& study) {
  using namespace report;
  const Analysis analysis = analyse(study);

  std::string text = printable("After " + describe_recipe(analysis)) + ":\n";
  for (const Table& table : verdict_tables(analysis)) text += '\n' + to_text(table);
  const std::vector<Paragraph> notes = cautions(analysis);
  if (!notes.empty()) text += '\n';
  for (const Paragraph& note : notes) text += printable(note.text) + '\n';
  return text;
}

}  // namespace wick::apps
