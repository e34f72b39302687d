#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <vector>

#include <fmt/format.h>

#include <wick/apps/experiment/json.hpp>
#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr JsonFormat generated_format{.version = 1};

// A checkout on Windows adds carriage returns, which is no edit.
std::string text_checksum(std::string text) {
  std::erase(text, '\r');
  return Checksum().add(text).hex();
}

std::string file_checksum(const fs::path& file) {
  return fs::exists(file) ? text_checksum(read_file(file, int64_t{1} << 32)) : "";
}

void keep_edited(const fs::path& folder, const fs::path& name, Listener& listener) {
  fs::path kept = folder / "kept" / name.filename();
  for (int copy = 2; fs::exists(kept); ++copy) {
    kept.replace_filename(
        fmt::format("{}-{}{}", name.stem().string(), copy, name.extension().string()));
  }
  fs::create_directories(kept.parent_path());
  fs::copy_file(folder / name, kept);
  listener.note(
      fmt::format("{} may hold your edits, so it was kept as {}.", name.string(), kept.string()));
}

}  // namespace

void write_generated(const fs::path& folder, const std::map<std::string, std::string>& contents,
                     Listener& listener, bool is_all) {
  // Each file has the checksums from before and after its last writing, since a kill may come
  // between this list and the file.
  const fs::path list = folder / ".generated.json";
  std::map<std::string, std::vector<std::string>> known;
  try {
    generated_format.read(list, [&](const Json& json) { read_field(json, "files", known); });
  } catch (const Error&) {
    known.clear();  // without the list, every file that differs is kept
  }

  std::erase_if(known, [&](const auto& entry) {
    const auto& [name, checksums] = entry;
    const bool is_stale = is_all && !contents.contains(name);
    if (is_stale && name.find("..") == std::string::npos &&
        std::ranges::count(checksums, file_checksum(folder / name)) > 0) {
      fs::remove(folder / name);
    }
    return is_stale;
  });
  for (const auto& [name, text] : contents) {
    const std::string before = file_checksum(folder / name);
    const std::string after = text_checksum(text);
    const bool is_ours =
        before.empty() || before == after || std::ranges::count(known[name], before) > 0;
    if (!is_ours) keep_edited(folder, name, listener);
    known[name] = {is_ours ? before : "", after};
  }
  generated_format.write(list, {{"files", known}});
  for (const auto& [name, text] : contents) {
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, text);
  }
}

namespace {

void add_variant(Json& row, const RunSettings& settings) {
  for (const auto& [key, value] : settings.variant)
    row[key] = parse_double(value) ? parse_json(value) : Json(value);
}

// Where the metric is the loss, two entries name one column.
Json results_of(const RunRecord& run, const StudyRecord& study, bool is_chosen = false,
                bool has_learned = false) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const RunSettings& settings = run.settings;
  const std::string& metric = settings.metric.name;
  EpochRecord last{0, nan, nan, nan, nan, nan, nan, nan};
  EpochRecord saved = last;
  if (run.status == RunStatus::done) last = run.metrics.back();
  if (run.result() != nullptr) saved = *run.result();
  const bool held_out = settings.validation > 0;
  Json row = Json::object({{"activation", study.name_of(settings.function())},
                           {"model", settings.model},
                           {"depth", study.table.empty() ? model_title(settings.model).depth : 0},
                           {"data", settings.data},
                           {"seed", settings.seed},
                           {"lr", settings.lr},
                           {"status", to_string(run.status)},
                           {"test_" + metric, saved.test_score},
                           {"train_loss", last.train_loss},
                           {"test_loss", saved.test_loss},
                           {"seconds", run.train_seconds},
                           {"evaluation_seconds", run.evaluation_seconds},
                           {"train_" + metric, last.train_score},
                           {"validation_" + metric, held_out ? saved.validation_score : nan},
                           {"validation_loss", held_out ? saved.validation_loss : nan},
                           {"epochs", std::ssize(run.metrics)},
                           {"diverged_step", run.diverged_step},
                           {"formula", Formula::stored(settings.activation).definition()},
                           {"folder", run.folder},
                           {"running_" + metric, last.test_score},
                           {"running_loss", last.test_loss},
                           {"scale", rounded(settings.scale)},
                           {"learned", has_learned ? 1 : 0},
                           {"chosen", is_chosen ? 1 : 0}});
  if (settings.steps > 0) row["steps"] = settings.time_after(std::ssize(run.metrics));
  if (settings.metric.has_perplexity()) row["perplexity"] = std::exp(saved.test_loss);
  for (const auto& [name, value] : constants_of(settings.activation)) row["fixed_" + name] = value;
  add_variant(row, settings);
  if (study.table.empty()) return row;
  Json known;  // a table of runs says no more than this
  for (const std::string& key :
       std::vector<std::string>{"activation", "model", "data", "seed", "lr", "status",
                                "test_" + metric, "validation_" + metric, "learned", "chosen"})
    known[key] = row[key];
  return known;
}

std::string csv_text(const Json& value) {
  if (value.is_string()) return escape_csv(value.get<std::string>());
  if (!value.is_number_float()) return value.dump();
  return std::isnan(value.get<double>()) ? "nan" : fmt::to_string(value.get<double>());
}

// The keys of `columns` come first. A row that lacks a key has "nan" there.
std::string csv_of(Json columns, const Json& rows) {
  for (const Json& row : rows) columns.update(row);
  std::string csv;
  for (const auto& column : columns.items()) csv += escape_csv(column.key()) + ',';
  csv.back() = '\n';
  for (const Json& row : rows) {
    for (const auto& column : columns.items())
      csv += csv_text(row.value(column.key(), Json(NAN))) + ',';
    csv.back() = '\n';
  }
  return csv;
}

// Each finished run, with its row of results.csv.
std::vector<std::pair<const RunRecord*, Json>> results_by_run(const StudyRecord& study) {
  std::set<const RunRecord*> chosen;
  std::set<const RunRecord*> failed;
  const verdict::Analysis analysis = verdict::analyse(study);
  for (const verdict::Model& model : analysis.models) {
    for (const verdict::Entry& entry : model.entries) {
      chosen.insert(entry.runs().listed.begin(), entry.runs().listed.end());
      for (const verdict::Runs& runs : entry.trials)
        failed.insert(runs.failed.begin(), runs.failed.end());
    }
  }
  std::vector<std::pair<const RunRecord*, Json>> rows;
  for (const RunRecord& run : study.runs) {
    if (run.status != RunStatus::unfinished)
      rows.emplace_back(&run,
                        results_of(run, study, chosen.contains(&run), !failed.contains(&run)));
  }
  return rows;
}

Json object_of(const std::vector<const char*>& keys, const Json& values = Json::object()) {
  Json object;
  for (const char* key : keys) object[key] = values.value(key, Json());
  return object;
}

}  // namespace

Json results_json(const StudyRecord& study) {
  Json rows = Json::array();
  for (const auto& [run, row] : results_by_run(study)) rows.push_back(row);
  return rows;
}

std::string results_csv(const StudyRecord& study) {
  RunRecord unstarted;
  unstarted.settings = study.runs[0].settings;
  return csv_of(results_of(unstarted, study), results_json(study));
}

std::string curves_csv(const StudyRecord& study) {
  const std::vector keys = {"activation", "model",  "data",   "seed", "lr",
                            "learned",    "chosen", "folder", "epoch"};
  Json rows = Json::array();
  for (const auto& [run, result] : results_by_run(study)) {
    for (const EpochRecord& epoch : run->metrics) {
      Json& row = rows.emplace_back(object_of(keys, result));
      row["epoch"] = epoch.epoch;
      if (run->settings.steps > 0) row["step"] = run->settings.time_after(epoch.epoch);
      for (const EpochColumn& column : epoch_columns(run->settings))
        row[column.name()] = epoch.*column.value;
      add_variant(row, run->settings);
    }
  }
  return csv_of(object_of(keys), rows);
}

std::string comparisons_csv(const verdict::Analysis& analysis) {
  const std::vector keys = {"activation",  "baseline",   "model",     "data", "metric",
                            "seeds",       "difference", "low",       "high", "p",
                            "corrected_p", "verdict",    "time_ratio"};
  Json rows = Json::array();
  for (const auto& [activation, comparison, models] : analysis.comparisons()) {
    const verdict::Model& first = *models[0];
    const bool is_overall = models.size() > 1;
    const Estimate& difference = comparison.difference;
    const auto name = [&](int i) { return analysis.study.name_of(analysis.activations[i].text); };
    const auto time = [&](int i) { return is_overall ? unknown : first.find(i)->training.ratio(); };
    const Json values = {
        name(activation),
        name(comparison.baseline),
        is_overall ? "overall" : first.recipe->model,
        models.back()->recipe->data != first.recipe->data ? "overall" : first.recipe->data,
        comparison.metric->name,
        difference.count,
        difference.mean,
        difference.mean - difference.margin(),
        difference.mean + difference.margin(),
        difference.p_value(),
        comparison.p_value,
        comparison.word(),
        time(activation) / time(comparison.baseline)};
    Json& row = rows.emplace_back();
    for (size_t i = 0; i < keys.size(); ++i) row[keys[i]] = values[i];
    if (!is_overall) add_variant(row, *first.recipe);
  }
  return csv_of(object_of(keys), rows);
}

void write_results(const std::filesystem::path& folder, Listener& listener) {
  const FolderLock lock(folder, listener);
  write_generated(folder, {{"results.csv", results_csv(read_study(folder))}}, listener);
}

}  // namespace wick::apps
