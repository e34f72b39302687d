#include <algorithm>
#include <cstdlib>
#include <limits>
#include <variant>

#include <fmt/format.h>

#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/generated_files.hpp>
#include <wick/apps/experiment/results.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {

namespace {

struct Result {
  const char* column;
  std::variant<std::string, int64_t, double> value;
};

std::vector<Result> results_of(const RunRecord& run) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const RunSettings& settings = run.settings;
  const Formula formula(settings.activation);
  EpochMetrics last{0, nan, nan, nan, nan, nan, nan, nan};
  EpochMetrics saved = last;
  if (run.status == RunStatus::done) last = run.metrics.back();
  if (run.result() != nullptr) saved = *run.result();
  const bool held_out = settings.validation > 0;
  return {{"activation", formula.name()},
          {"model", settings.model},
          {"depth", depth_of(settings.model)},
          {"data", settings.data},
          {"seed", settings.seed},
          {"lr", settings.lr},
          {"status", to_string(run.status)},
          {"test_accuracy", saved.test_accuracy},
          {"train_loss", last.train_loss},
          {"test_loss", saved.test_loss},
          {"seconds", run.train_seconds},
          {"evaluation_seconds", run.evaluation_seconds},
          {"train_accuracy", last.train_accuracy},
          {"validation_accuracy", held_out ? saved.validation_accuracy : nan},
          {"validation_loss", held_out ? saved.validation_loss : nan},
          {"epochs", int64_t{std::ssize(run.metrics)}},
          {"diverged_step", run.diverged_step},
          {"formula", formula.definition()},
          {"folder", run.folder},
          {"running_accuracy", last.test_accuracy},
          {"running_loss", last.test_loss}};
}

std::string csv_text(const std::string& text) { return escape_csv(text); }
std::string csv_text(auto number) { return fmt::format("{}", number); }

}  // namespace

int64_t depth_of(const std::string& model) {
  const size_t start = std::min(model.find_first_of("0123456789"), model.size());
  return std::strtoll(model.c_str() + start, nullptr, 10);
}

std::string results_csv(const StudyRecord& study) {
  std::string csv;
  for (const Result& result : results_of({})) csv += std::string(result.column) + ',';
  csv.back() = '\n';
  for (const RunRecord& run : study.runs) {
    if (run.status == RunStatus::unfinished) continue;
    for (const Result& result : results_of(run)) {
      csv += std::visit([](const auto& value) { return csv_text(value); }, result.value) + ',';
    }
    csv.back() = '\n';
  }
  return csv;
}

Json results_json(const StudyRecord& study) {
  Json rows = Json::array();
  for (const RunRecord& run : study.runs) {
    if (run.status == RunStatus::unfinished) continue;
    Json row;
    for (const Result& result : results_of(run)) {
      std::visit([&](const auto& value) { row[result.column] = value; }, result.value);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

void write_results(const std::filesystem::path& folder, Listener& listener) {
  const FolderLock lock(folder, listener);
  write_generated(folder, {{"results.csv", results_csv(read_study(folder))}}, listener);
}

}  // namespace wick::apps
