#include <algorithm>
#include <tuple>

#include <wick/apps/experiment/study_record.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr JsonFormat study_format{record_version};

RunRecord planned_run(const Json& json, const RunSettings& recipe) {
  RunRecord run;
  read_field(json, "folder", run.folder);
  require(!run.folder.empty() && run.folder[0] != '.' && run.folder.find('/') == std::string::npos,
          "\"{}\" is no folder inside the study", run.folder);
  run.settings = recipe;
  read_field(json, "model", run.settings.model);
  read_field(json, "activation", run.settings.activation);
  read_field(json, "lr", run.settings.lr);
  read_field(json, "seed", run.settings.seed);
  return run;
}

}  // namespace

void to_json(Json& json, const ModelTiming::Activation& timed) {
  json = {{"activation", timed.activation}, {"seconds_per_step", timed.seconds_per_step}};
}

void from_json(const Json& json, ModelTiming::Activation& timed) {
  read_field(json, "activation", timed.activation);
  read_field(json, "seconds_per_step", timed.seconds_per_step);
}

void to_json(Json& json, const ModelTiming& timing) {
  json = {{"model", timing.model},
          {"version", timing.version},
          {"hardware", timing.hardware},
          {"steps_per_round", timing.steps_per_round},
          {"activations", timing.activations}};
}

void from_json(const Json& json, ModelTiming& timing) {
  read_field(json, "model", timing.model);
  read_field(json, "version", timing.version);
  read_field(json, "hardware", timing.hardware);
  read_field(json, "steps_per_round", timing.steps_per_round);
  read_field(json, "activations", timing.activations);
}

void read_progress(const fs::path& folder, RunRecord& planned) {
  std::optional<RunRecord> run = read_run(folder);
  if (!run) return;
  // A run that was extended counts as far as the study goes, whatever became of it later.
  const int64_t epochs = planned.settings.epochs;
  if (std::ssize(run->metrics) >= epochs && run->settings.epochs > epochs) {
    run->metrics.resize(epochs);
    run->status = RunStatus::done;
    run->diverged_step = 0;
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
  study_format.read(folder / "study.json", [&](const Json& json) {
    read_field(json, "preset", study.preset);
    read_field(json, "commands", study.commands);
    read_field(json, "baselines", study.baselines);
    read_field(json, "recipe", study.recipe);
    read_field(json, "timings", study.timings);
    for (const Json& run : json.at("runs")) study.runs.push_back(planned_run(run, study.recipe));
    require(!study.runs.empty(), "it lists no runs");
    study.predates_precise_norm = !json.at("recipe").contains("precise_norm");
    if (json.contains("looks")) read_field(json, "looks", study.looks);
    std::set<std::tuple<std::string, std::string, double, int64_t>> listed;
    for (const RunRecord& run : study.runs) {
      const RunSettings& s = run.settings;
      require(listed.emplace(s.model, s.activation, s.lr, s.seed).second,
              "it lists the run {} twice", run.folder);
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
  Json runs = Json::array();
  for (const RunRecord& run : study.runs) {
    runs.push_back(Json::object({{"folder", run.folder},
                                 {"model", run.settings.model},
                                 {"activation", run.settings.activation},
                                 {"lr", run.settings.lr},
                                 {"seed", run.settings.seed}}));
  }
  Json recipe = study.recipe;
  if (study.predates_precise_norm) recipe.erase("precise_norm");
  study_format.write(folder / "study.json",
                     {{"preset", study.preset},
                      {"commands", study.commands},
                      {"baselines", study.default_baseline ? Json::array() : Json(study.baselines)},
                      {"recipe", recipe},
                      {"runs", runs},
                      {"looks", study.looks},
                      {"timings", study.timings}});
}

}  // namespace wick::apps
