#include <cctype>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/generated_files.hpp>
#include <wick/apps/experiment/results.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/apps/report/sections.hpp>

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

StudyRecord write_results_and_report(const std::filesystem::path& folder, Listener& listener) {
  require_study(folder);  // before the lock would make the folder
  const FolderLock lock(folder, listener);
  StudyRecord study = read_study(folder);
  const Document document = report::study_report(report::analyse(study));

  std::map<std::string, std::string> files = {{"results.csv", results_csv(study)},
                                              {"tables.tex", to_latex(document)},
                                              {"report.md", to_markdown(document)},
                                              {"report.html", to_html(document)}};
  for (const Block& block : document.blocks) {
    if (const auto* figure = std::get_if<Figure>(&block)) {
      files["figures/" + figure->name + ".svg"] = svg(figure->picture);
    }
  }
  remove_partial_files(folder / "figures");
  // Figures come and go as a study grows or is timed again.
  write_generated(folder, files, listener, "figures/");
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
