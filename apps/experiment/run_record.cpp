#include <algorithm>
#include <cmath>
#include <sstream>

#include <wick/apps/experiment/run_record.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/numbers.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr JsonFormat run_format{record_version};
constexpr int64_t max_metrics_bytes = 256 << 20;

constexpr std::pair<const char*, double EpochMetrics::*> precise_scores[] = {
    {"train_loss", &EpochMetrics::train_loss},
    {"train_accuracy", &EpochMetrics::train_accuracy},
    {"test_loss", &EpochMetrics::test_loss},
    {"test_accuracy", &EpochMetrics::test_accuracy},
    {"validation_loss", &EpochMetrics::validation_loss},
    {"validation_accuracy", &EpochMetrics::validation_accuracy}};

std::string metrics_header(bool with_validation) {
  return std::string("epoch,train_loss,train_accuracy,test_loss,test_accuracy,seconds") +
         (with_validation ? ",validation_loss,validation_accuracy" : "");
}

// Each number has the fewest digits that read back as the same double.
std::string metrics_row(const EpochMetrics& row, bool with_validation) {
  std::string csv = fmt::format("{},{},{},{},{},{}", row.epoch, row.train_loss, row.train_accuracy,
                                row.test_loss, row.test_accuracy, row.seconds);
  if (with_validation) csv += fmt::format(",{},{}", row.validation_loss, row.validation_accuracy);
  return csv + "\n";
}

// Nothing unless every cell is a number.
std::vector<double> parse_numbers(const std::string& line) {
  std::vector<double> numbers;
  std::istringstream cells(line);
  for (std::string cell; std::getline(cells, cell, ',');) {
    const std::optional<double> number = parse_double(cell);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

// One odd image can make a test loss infinite or NaN, and that says nothing about the training.
bool is_possible(const EpochMetrics& row) {
  const auto is_fraction = [](double x) { return x >= 0 && x <= 1; };
  return is_fraction(row.train_accuracy) && is_fraction(row.test_accuracy) &&
         is_fraction(row.validation_accuracy) && std::isfinite(row.train_loss + row.seconds) &&
         row.train_loss >= 0 && row.seconds >= 0 && !(row.test_loss < 0) &&
         !(row.validation_loss < 0);
}

// A checkout on Windows or a spreadsheet may have added carriage returns and a byte-order mark.
std::vector<EpochMetrics> read_metrics(const fs::path& path, bool with_validation) {
  std::string text = read_file(path, max_metrics_bytes);
  std::erase(text, '\r');
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);

  std::istringstream lines(text);
  std::string line;
  std::getline(lines, line);
  require(line == metrics_header(with_validation), "cannot use {}: its first line should be {}",
          path.string(), metrics_header(with_validation));

  std::vector<EpochMetrics> metrics;
  while (std::getline(lines, line)) {
    if (line.empty()) continue;
    const int64_t epoch = std::ssize(metrics) + 1;
    std::vector<double> n = parse_numbers(line);
    const bool is_whole =
        n.size() == (with_validation ? 8 : 6) && n[0] == static_cast<double>(epoch);
    if (!is_whole && lines.eof()) break;  // a row that a full disk cut short
    require(is_whole, "cannot use {}: the row for epoch {} is damaged", path.string(), epoch);
    n.resize(8);
    metrics.push_back({epoch, n[1], n[2], n[3], n[4], n[5], n[6], n[7]});
    require(is_possible(metrics.back()),
            "cannot use {}: the row for epoch {} has an impossible value", path.string(), epoch);
  }
  return metrics;
}

RunStatus parse_status(const std::string& text) {
  for (const RunStatus status : {RunStatus::unfinished, RunStatus::done, RunStatus::diverged}) {
    if (text == to_string(status)) return status;
  }
  fail("\"{}\" is no status of a run", text);
}

}  // namespace

void to_json(Json& json, const LearnedParameter& learned) {
  json = {{"site", learned.site}, {"name", learned.name}, {"values", learned.values}};
}

void from_json(const Json& json, LearnedParameter& learned) {
  read_field(json, "site", learned.site);
  read_field(json, "name", learned.name);
  read_field(json, "values", learned.values);
}

namespace {

void write_run_json(const fs::path& folder, const RunRecord& run) {
  const bool diverged = run.status == RunStatus::diverged;
  Json json = {{"version", run.version},
               {"hardware", run.hardware},
               {"host", run.host},
               {"status", to_string(run.status)},
               {"diverged_step", diverged ? Json(run.diverged_step) : Json()},
               {"train_seconds", run.train_seconds},
               {"evaluation_seconds", run.evaluation_seconds},
               {"settings", run.settings},
               {"learned", run.learned}};
  if (run.host.empty()) json.erase("host");
  for (const EpochMetrics& row : run.precise) {
    Json& scores = json["precise"].emplace_back(Json{{"epoch", row.epoch}});
    for (const auto& [key, score] : precise_scores) scores[key] = row.*score;
  }
  run_format.write(folder / "run.json", json);
}

}  // namespace

std::string to_string(RunStatus status) {
  if (status == RunStatus::unfinished) return "unfinished";
  return status == RunStatus::done ? "done" : "diverged";
}

std::optional<RunRecord> read_run(const fs::path& folder) {
  if (!fs::exists(folder / "run.json")) return std::nullopt;
  RunRecord run;
  run.folder = folder.filename().string();
  run_format.read(folder / "run.json", [&](const Json& json) {
    std::string status;
    read_field(json, "status", status);
    run.status = parse_status(status);
    read_field(json, "version", run.version);
    read_field(json, "hardware", run.hardware);
    if (json.contains("host")) read_field(json, "host", run.host);
    if (run.status == RunStatus::diverged) read_field(json, "diverged_step", run.diverged_step);
    read_field(json, "train_seconds", run.train_seconds);
    read_field(json, "evaluation_seconds", run.evaluation_seconds);
    read_field(json, "settings", run.settings);
    read_field(json, "learned", run.learned);
    for (const Json& scores : json.value("precise", Json::array())) {
      EpochMetrics& row = run.precise.emplace_back();
      read_field(scores, "epoch", row.epoch);
      for (const auto& [key, score] : precise_scores) read_field(scores, key, row.*score);
      require(is_possible(row), "a precise score is impossible");
    }
  });
  if (fs::exists(folder / "metrics.csv")) {
    run.metrics = read_metrics(folder / "metrics.csv", run.settings.validation > 0);
  }
  if (run.status == RunStatus::done && std::ssize(run.metrics) != run.settings.epochs) {
    run.status = RunStatus::unfinished;
  }
  return run;
}

// A run is done only when both files say so, which makes a kill between the two harmless.
void write_run(const fs::path& folder, const RunRecord& run) {
  write_run_json(folder, run);
  std::string csv = metrics_header(run.settings.validation > 0) + "\n";
  for (const EpochMetrics& row : run.metrics) csv += metrics_row(row, run.settings.validation > 0);
  write_file(folder / "metrics.csv", csv);
}

void write_last_epoch(const fs::path& folder, const RunRecord& run) {
  write_run_json(folder, run);
  append_to_file(folder / "metrics.csv",
                 metrics_row(run.metrics.back(), run.settings.validation > 0));
}

const EpochMetrics* RunRecord::result() const {
  if (status != RunStatus::done || metrics.empty()) return nullptr;
  if (!settings.precise_norm) return &metrics.back();
  const auto found = std::ranges::find(precise, settings.epochs, &EpochMetrics::epoch);
  return found == precise.end() ? nullptr : &*found;
}

}  // namespace wick::apps
