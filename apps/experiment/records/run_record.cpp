#include <algorithm>
#include <cmath>
#include <map>

#include <wick/apps/experiment/records/migrations.hpp>
#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>
#include <wick/layers/weights.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

WICK_JSON_MEMBERS(LearnedParameter, site, name, values)

namespace {

// After the epoch's number.
std::vector<std::pair<std::string, double EpochRecord::*>> metrics_columns(const RunSettings& run) {
  std::vector<std::pair<std::string, double EpochRecord::*>> columns;
  for (const EpochColumn& column : epoch_columns(run))
    columns.emplace_back(column.name(), column.value);
  columns.emplace(columns.begin() + (run.metric.is_loss() ? 2 : 4), "seconds",
                  &EpochRecord::seconds);
  return columns;
}

std::string metrics_header(const RunSettings& run) {
  std::string csv = "epoch";
  for (const auto& [name, value] : metrics_columns(run)) csv += "," + name;
  return csv + (run.steps > 0 ? ",step" : "");
}

// Each number has the fewest digits that read back as the same double.
std::string metrics_row(const EpochRecord& row, const RunSettings& run) {
  std::string csv = std::to_string(row.epoch);
  for (const auto& [name, value] : metrics_columns(run)) csv += fmt::format(",{}", row.*value);
  return csv + (run.steps > 0 ? fmt::format(",{}\n", run.time_after(row.epoch)) : "\n");
}

// Gives a row that was read its scores, if they are the losses, and says whether it is possible.
// One odd example can make a test loss infinite or NaN, and that says nothing about the training.
bool complete(EpochRecord& row, const Metric& metric) {
  bool is_possible = std::isfinite(row.train_loss + row.seconds) && row.seconds >= 0;
  for (const auto& [loss, score] :
       {std::pair(&row.train_loss, &row.train_score), std::pair(&row.test_loss, &row.test_score),
        std::pair(&row.validation_loss, &row.validation_score)}) {
    if (metric.is_loss()) *score = *loss;
    if (metric.is_share()) is_possible &= *score >= 0 && *score <= 1 && !(*loss < 0);
  }
  return is_possible;
}

std::vector<EpochRecord> read_metrics(const fs::path& path, const RunSettings& run) {
  const std::vector<data::CsvRow> rows = read_growing_csv(path);
  require(!rows.empty() && fmt::to_string(fmt::join(rows[0], ",")) == metrics_header(run),
          "cannot use {}: its first line should be {}", path.string(), metrics_header(run));
  const auto columns = metrics_columns(run);
  std::vector<EpochRecord> metrics;
  for (int64_t epoch = 1; epoch < std::ssize(rows); ++epoch) {
    const data::CsvRow& cells = rows[epoch];
    require(
        cells.size() == rows[0].size() && parse_double(cells[0]) == static_cast<double>(epoch) &&
            std::ranges::all_of(cells, [](const auto& c) { return parse_double(c).has_value(); }),
        "cannot use {}: the row for epoch {} is damaged", path.string(), epoch);
    EpochRecord& row = metrics.emplace_back(EpochRecord{epoch});
    for (size_t i = 0; i < columns.size(); ++i)
      row.*columns[i].second = *parse_double(cells[i + 1]);
    require(complete(row, run.metric),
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

void write_run_json(const fs::path& folder, const RunRecord& run) {
  const bool diverged = run.status == RunStatus::diverged;
  Json json = {{"version", run.versions},
               {"hardware", run.hardware},
               {"host", run.hosts},
               {"status", to_string(run.status)},
               {"diverged_step", diverged ? Json(run.diverged_step) : Json()},
               {"train_seconds", run.train_seconds},
               {"evaluation_seconds", run.evaluation_seconds},
               {"settings", run.settings},
               {"learned", run.learned}};
  if (run.hosts.empty()) json.erase("host");
  for (const EpochRecord& row : run.precise) {
    Json& scores = json["precise"].emplace_back(Json{{"epoch", row.epoch}});
    for (const EpochColumn& column : epoch_columns(run.settings))
      scores[column.name()] = row.*column.value;
  }
  run_format.write(folder / "run.json", json);
}

}  // namespace

std::vector<EpochColumn> epoch_columns(const Metric& metric,
                                       const std::vector<std::string>& splits) {
  using R = EpochRecord;
  static const std::map<std::string, std::pair<double R::*, double R::*>> values = {
      {"train", {&R::train_loss, &R::train_score}},
      {"test", {&R::test_loss, &R::test_score}},
      {"validation", {&R::validation_loss, &R::validation_score}}};
  std::vector<EpochColumn> columns;
  for (const std::string& split : splits) {
    columns.push_back({split, "loss", values.at(split).first});
    if (!metric.is_loss()) columns.push_back({split, metric.name, values.at(split).second});
  }
  return columns;
}

std::vector<EpochColumn> epoch_columns(const RunSettings& settings) {
  std::vector<std::string> splits = {"train", "test"};
  if (settings.validation > 0) splits.emplace_back("validation");
  return epoch_columns(settings.metric, splits);
}

std::string score_text(const Metric& metric, double score) {
  return fmt::format("{:.{}f}{}", score * metric.scale(), metric.decimals(),
                     metric.is_share() ? "%" : "");
}

// An editor may have dropped the last line's end, so that line counts if it has all its cells.
std::vector<data::CsvRow> read_growing_csv(const fs::path& path) {
  const std::string text = read_file(path, 1 << 30);
  std::vector<data::CsvRow> rows = data::parse_csv(text, ',', false, path.string());
  if (rows.size() > 1 && !text.ends_with('\n') &&
      (rows.back().size() < rows[0].size() || !parse_double(rows.back().back()))) {
    rows.pop_back();
  }
  return rows;
}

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
    read_field(json, "version", run.versions);
    read_field(json, "hardware", run.hardware);
    if (json.contains("host")) read_field(json, "host", run.hosts);
    if (run.status == RunStatus::diverged) read_field(json, "diverged_step", run.diverged_step);
    read_field(json, "train_seconds", run.train_seconds);
    read_field(json, "evaluation_seconds", run.evaluation_seconds);
    read_field(json, "settings", run.settings);
    read_field(json, "learned", run.learned);
    for (const Json& scores : json.value("precise", Json::array())) {
      EpochRecord& row = run.precise.emplace_back();
      read_field(scores, "epoch", row.epoch);
      for (const EpochColumn& column : epoch_columns(run.settings)) {
        read_field(scores, column.name(), row.*column.value);
      }
      require(complete(row, run.settings.metric), "a precise score is impossible");
    }
  });
  if (fs::exists(folder / "metrics.csv")) {
    run.metrics = read_metrics(folder / "metrics.csv", run.settings);
  }
  if (run.status == RunStatus::done && std::ssize(run.metrics) != run.settings.epochs) {
    run.status = RunStatus::unfinished;
  }
  return run;
}

// A run is done only when both files say so, which makes a kill between the two harmless.
void write_run(const fs::path& folder, const RunRecord& run) {
  write_run_json(folder, run);
  std::string csv = metrics_header(run.settings) + "\n";
  for (const EpochRecord& row : run.metrics) csv += metrics_row(row, run.settings);
  write_file(folder / "metrics.csv", csv);
}

void write_last_epoch(const fs::path& folder, const RunRecord& run) {
  write_run_json(folder, run);
  append_to_file(folder / "metrics.csv", metrics_row(run.metrics.back(), run.settings));
}

// The tensors are named like "10.loss". The file is no .safetensors, since users may delete those.
std::map<int64_t, TestOutcomes> read_outcomes(const fs::path& folder) {
  std::map<int64_t, TestOutcomes> found;
  if (!fs::exists(folder / "outcomes.bin")) return found;
  for (const auto& [name, tensor] : load_safetensors(folder / "outcomes.bin").tensors) {
    TestOutcomes& outcomes = found[parse_integer(name.substr(0, name.find('.'))).value_or(0)];
    (name.ends_with(".loss") ? outcomes.losses : outcomes.scores) = tensor.to_vector<float>();
  }
  return found;
}

void add_outcomes(const fs::path& folder, int64_t epoch, const TestOutcomes& outcomes) {
  std::map<int64_t, TestOutcomes> all = read_outcomes(folder);
  all[epoch] = outcomes;
  NamedTensors tensors;
  const auto add = [&](const std::string& name, const std::vector<float>& values) {
    const bool is_right_or_wrong =
        std::ranges::all_of(values, [](float v) { return v == 0 || v == 1; });
    if (!values.empty())
      tensors.push_back(
          {name, Tensor::from(values).to(is_right_or_wrong ? DType::uint8 : DType::float32)});
  };
  for (const auto& [length, each] : all) {
    add(fmt::format("{}.loss", length), each.losses);
    add(fmt::format("{}.score", length), each.scores);
  }
  save_safetensors(folder / "outcomes.bin", tensors);
}

const EpochRecord* RunRecord::result() const {
  if (status != RunStatus::done || metrics.empty()) return nullptr;
  if (!settings.precise_norm) return &metrics.back();
  const auto found = std::ranges::find(precise, settings.epochs, &EpochRecord::epoch);
  return found == precise.end() ? nullptr : &*found;
}

}  // namespace wick::apps
