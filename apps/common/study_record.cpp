#include <algorithm>

#include <wick/apps/common/study_record.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr int study_format_version = 1;

Json timing_to_json(const ModelTiming& timing) {
  std::vector<Json> activations;
  activations.reserve(timing.activations.size());
  for (const auto& [activation, seconds] : timing.activations) {
    activations.push_back(
        Json::object({{"activation", activation}, {"seconds_per_step", seconds}}));
  }
  return Json::object({{"model", timing.model},
                       {"version", timing.version},
                       {"hardware", timing.hardware},
                       {"steps_per_round", timing.steps_per_round},
                       {"activations", activations}});
}

ModelTiming timing_from_json(const Json& json) {
  ModelTiming timing;
  timing.model = json.at("model").string();
  timing.version = json.at("version").string();
  timing.hardware = json.at("hardware").string();
  timing.steps_per_round = json.at("steps_per_round").integer();
  for (const Json& entry : json.at("activations").elements()) {
    timing.activations.push_back({entry.at("activation").string(), {}});
    for (const Json& seconds : entry.at("seconds_per_step").elements()) {
      timing.activations.back().seconds_per_step.push_back(seconds.number());
    }
  }
  return timing;
}

RunRecord planned_run(const Json& json, const RunSettings& recipe) {
  RunRecord run;
  run.folder = json.at("folder").string();
  require(!run.folder.empty() && run.folder[0] != '.' && run.folder.find('/') == std::string::npos,
          "\"{}\" is no folder inside the study", run.folder);
  run.settings = recipe;
  run.settings.model = json.at("model").string();
  run.settings.activation = json.at("activation").string();
  run.settings.lr = json.at("lr").number();
  run.settings.seed = json.at("seed").integer();
  return run;
}

std::vector<std::string> strings(const Json& json) {
  std::vector<std::string> values;
  for (const Json& element : json.elements()) values.push_back(element.string());
  return values;
}

}  // namespace

void read_progress(const fs::path& folder, RunRecord& planned) {
  std::optional<RunRecord> run = read_run(folder);
  if (!run) return;
  // A run that was extended by itself counts as far as the study goes.
  const int64_t epochs = planned.settings.epochs;
  if (std::ssize(run->metrics) > epochs) {
    run->metrics.resize(epochs);
    run->status = RunStatus::done;
    run->learned.clear();
    run->train_seconds = 0;
    for (const EpochMetrics& row : run->metrics) run->train_seconds += row.seconds;
  }
  require_same_settings(run->settings, planned.settings, 0, folder.string());
  if (run->status == RunStatus::done && std::ssize(run->metrics) < epochs) {
    run->status = RunStatus::unfinished;
  }
  run->settings = planned.settings;
  planned = std::move(*run);
}

void StudyRecord::add_command(const std::string& line) {
  if (std::ranges::count(commands, line) == 0) commands.push_back(line);
}

bool holds_study(const fs::path& folder) { return fs::exists(folder / "study.json"); }

void require_study(const fs::path& folder) {
  require(holds_study(folder), "{} holds no study: it has no study.json", folder.string());
}

StudyRecord read_study(const fs::path& folder) {
  require_study(folder);
  StudyRecord study;
  read_json_file(folder / "study.json", study_format_version, [&](const Json& json) {
    study.preset = json.at("preset").string();
    study.commands = strings(json.at("commands"));
    study.baselines = strings(json.at("baselines"));
    study.recipe = settings_from_json(json.at("recipe"));
    for (const Json& run : json.at("runs").elements()) {
      study.runs.push_back(planned_run(run, study.recipe));
    }
    require(!study.runs.empty(), "it lists no runs");
    for (const Json& timing : json.at("timings").elements()) {
      study.timings.push_back(timing_from_json(timing));
    }
  });
  for (RunRecord& run : study.runs) read_progress(folder / run.folder, run);

  study.default_baseline = study.baselines.empty();
  if (study.default_baseline) {
    const bool has_relu = std::ranges::any_of(
        study.runs, [](const RunRecord& run) { return run.settings.activation == "relu"; });
    study.baselines = {has_relu ? "relu" : study.runs.front().settings.activation};
  }
  return study;
}

void write_study(const fs::path& folder, const StudyRecord& study) {
  std::vector<Json> runs;
  runs.reserve(study.runs.size());
  for (const RunRecord& run : study.runs) {
    runs.push_back(Json::object({{"folder", run.folder},
                                 {"model", run.settings.model},
                                 {"activation", run.settings.activation},
                                 {"lr", run.settings.lr},
                                 {"seed", run.settings.seed}}));
  }
  std::vector<Json> timings;
  timings.reserve(study.timings.size());
  for (const ModelTiming& timing : study.timings) timings.push_back(timing_to_json(timing));

  write_json_file(folder / "study.json", study_format_version,
                  {{"preset", study.preset},
                   {"commands", study.commands},
                   {"baselines", study.default_baseline ? Json::array({}) : Json(study.baselines)},
                   {"recipe", to_json(study.recipe)},
                   {"runs", runs},
                   {"timings", timings}});
}

}  // namespace wick::apps
