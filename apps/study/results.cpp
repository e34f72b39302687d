#include <limits>
#include <variant>

#include <fmt/format.h>

#include <wick/apps/common/text.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/apps/study/results.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/support/files.hpp>
#include <wick/models/resnet.hpp>

namespace wick::apps {

namespace {

struct Cell {
  const char* column;
  std::variant<std::string, int64_t, double> value;
};

std::vector<Cell> cells(const RunRecord& run) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const RunSettings& settings = run.settings;
  const Formula formula(settings.activation);
  EpochMetrics last{0, nan, nan, nan, nan, nan, nan, nan};
  if (run.status == RunStatus::done) last = run.metrics.back();
  const bool held_out = settings.validation > 0;
  return {{"activation", formula.name()},
          {"model", settings.model},
          {"depth", ResNetOptions::parse(settings.model).depth},
          {"data", settings.data},
          {"seed", settings.seed},
          {"lr", settings.lr},
          {"status", to_string(run.status)},
          {"test_accuracy", last.test_accuracy},
          {"train_loss", last.train_loss},
          {"test_loss", last.test_loss},
          {"seconds", run.train_seconds},
          {"evaluation_seconds", run.evaluation_seconds},
          {"train_accuracy", last.train_accuracy},
          {"validation_accuracy", held_out ? last.validation_accuracy : nan},
          {"validation_loss", held_out ? last.validation_loss : nan},
          {"epochs", int64_t{std::ssize(run.metrics)}},
          {"diverged_step", run.diverged_step},
          {"formula", formula.definition()},
          {"folder", run.folder}};
}

std::string csv_text(const std::string& text) { return escape_csv(text); }
std::string csv_text(auto number) { return fmt::format("{}", number); }

}  // namespace

std::string results_csv(const StudyRecord& study) {
  std::string csv;
  for (const Cell& cell : cells({})) csv += std::string(cell.column) + ',';
  csv.back() = '\n';
  for (const RunRecord& run : study.runs) {
    if (run.status == RunStatus::unfinished) continue;
    for (const Cell& cell : cells(run)) {
      csv += std::visit([](const auto& value) { return csv_text(value); }, cell.value) + ',';
    }
    csv.back() = '\n';
  }
  return csv;
}

Json results_json(const StudyRecord& study) {
  std::vector<Json> rows;
  for (const RunRecord& run : study.runs) {
    if (run.status == RunStatus::unfinished) continue;
    Json::Members row;
    for (const Cell& cell : cells(run)) {
      std::visit([&](const auto& value) { row.emplace_back(cell.column, value); }, cell.value);
    }
    rows.push_back(Json::object(row));
  }
  return rows;
}

void write_results(const std::filesystem::path& folder) {
  const FolderLock lock(folder);
  write_file(folder / "results.csv", results_csv(read_study(folder)));
}

StudyRecord write_results_and_report(const std::filesystem::path& folder) {
  require_study(folder);  // before the lock would make the folder
  const FolderLock lock(folder);
  StudyRecord study = read_study(folder);
  write_file(folder / "results.csv", results_csv(study));
  remove_partial_files(folder / "figures");
  write_report(folder, study);
  return study;
}

}  // namespace wick::apps
