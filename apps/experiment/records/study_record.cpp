#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <wick/apps/experiment/records/migrations.hpp>
#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/core/require.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

// A run that was trained further counts as far as `epochs`, whatever became of it later.
void cut_to(RunRecord& run, int64_t epochs) {
  if (std::ssize(run.metrics) >= epochs && run.settings.epochs > epochs) {
    run.metrics.resize(epochs);
    run.status = RunStatus::done;
    run.diverged_step = 0;
    run.learned.clear();
    run.evaluation_seconds = NAN;  // only its total is recorded
    run.train_seconds = 0;
    for (const EpochRecord& row : run.metrics) run.train_seconds += row.seconds;
  }
}

}  // namespace

ModelKey model_key(const RunSettings& settings) {
  return {settings.data, settings.model, settings.variant};
}

RunKey key_of(const RunSettings& settings) {
  return {model_key(settings), settings.activation, settings.typed, settings.lr, settings.seed};
}

std::string family_key(const std::string& model) {
  try {
    return fmt::format("{} at {}", family_of(model).names, default_image_size(model));
  } catch (const Error&) {
    return model;  // of a family that another program added, whose report this one can still write
  }
}

void read_progress(const fs::path& folder, RunRecord& planned) {
  std::optional<RunRecord> run = read_run(folder);
  if (!run) return;
  cut_to(*run, planned.settings.epochs);
  require_same_settings(run->settings, planned.settings, 0, folder.string());
  if (run->status == RunStatus::done && std::ssize(run->metrics) < planned.settings.epochs) {
    run->status = RunStatus::unfinished;
  }
  run->settings = planned.settings;
  planned = std::move(*run);
}

std::vector<RunSettings> StudyRecord::recipes() const {
  std::vector<RunSettings> found;
  std::set<ModelKey> seen;
  for (const RunRecord& run : runs) {
    if (seen.insert(model_key(run.settings)).second) found.push_back(run.settings);
  }
  return found;
}

std::string StudyRecord::name_of(const std::string& function) const {
  return table.empty() ? Formula::stored(function).name() : function;
}

InterimAnalysis StudyRecord::look() const {
  InterimAnalysis now{std::ssize(runs), {}};
  for (const RunSettings& recipe : recipes()) now.epochs.push_back(recipe.epochs);
  return now;
}

StudyRecord StudyRecord::at_look(size_t index) const {
  StudyRecord then = *this;
  then.runs.resize(looks[index].runs);
  then.looks.resize(index);
  std::map<ModelKey, size_t> places;
  for (RunRecord& run : then.runs) {
    const size_t place = places.try_emplace(model_key(run.settings), places.size()).first->second;
    const int64_t epochs = looks[index].epochs.at(place);
    cut_to(run, epochs);
    run.settings.epochs = epochs;
  }
  return then;
}

void StudyRecord::add_command(const std::string& line) {
  if (std::ranges::count(commands, line) == 0) commands.push_back(line);
}

void require_plain_prefix(const std::string& prefix) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  };
  require(prefix.size() <= 64 && std::ranges::all_of(prefix, is_plain),
          "a prefix has up to 64 letters, digits, hyphens and underscores, and \"{}\" does not",
          prefix);
}

bool holds_study(const fs::path& folder) { return fs::exists(folder / "study.json"); }

void require_study(const fs::path& folder) {
  require(holds_study(folder), "{} holds no study: it has no study.json", folder.string());
}

StudyRecord read_study(const fs::path& folder) {
  StudyRecord study = read_study_file(folder);
  for (RunRecord& run : study.runs) read_progress(folder / run.folder, run);
  return study;
}

StudyRecord read_study_to_judge(const fs::path& folder) {
  StudyRecord study = read_study(folder);
  for (RunRecord& run : study.runs) run.outcomes = read_outcomes(folder / run.folder);
  return study;
}

// Reading and writing study.json.

WICK_JSON_MEMBERS(ModelTiming::Activation, activation, seconds_per_step, seconds_per_inference)
WICK_JSON_MEMBERS(ModelTiming, data, model, version, hardware, steps_per_round, activations)
WICK_JSON_MEMBERS(InterimAnalysis, runs, epochs)

namespace {

RunRecord planned_run(const Json& json, const std::vector<RunSettings>& recipes) {
  RunRecord run;
  read_field(json, "folder", run.folder);
  require(!run.folder.empty() && run.folder[0] != '.' && run.folder.find('/') == std::string::npos,
          "\"{}\" is no folder inside the study", run.folder);
  read_field(json, "data", run.settings.data);
  read_field(json, "model", run.settings.model);
  run.settings.variant = json.value("variant", Metadata());
  const auto recipe = std::ranges::find(recipes, model_key(run.settings), model_key);
  require(recipe != recipes.end(), "it has no recipe for the run {}", run.folder);
  run.settings = *recipe;
  read_field(json, "activation", run.settings.activation);
  run.settings.typed = json.value("typed", "");
  run.settings.scale = json.value("scale", 1.0);
  read_field(json, "lr", run.settings.lr);
  read_field(json, "seed", run.settings.seed);
  return run;
}

void check_lists(const StudyRecord& study) {
  std::set<RunKey> listed;
  std::set<ModelKey> recipes;
  std::vector<size_t> recipes_of_first = {0};  // by the number of runs
  for (const RunRecord& run : study.runs) {
    require(listed.insert(key_of(run.settings)).second, "it lists the run {} twice", run.folder);
    recipes.insert(model_key(run.settings));
    recipes_of_first.push_back(recipes.size());
  }
  for (const InterimAnalysis& look : study.looks) {
    require(look.runs > 0 && look.runs <= std::ssize(study.runs) &&
                look.epochs.size() == recipes_of_first[look.runs] &&
                std::ranges::min(look.epochs) > 0,
            "one of its \"looks\" does not fit its runs");
  }
}

}  // namespace

StudyRecord read_study_file(const fs::path& folder) {
  require_study(folder);
  StudyRecord study;
  study_format.read(folder / "study.json", [&](const Json& json) {
    read_field(json, "preset", study.preset);
    read_field(json, "commands", study.commands);
    read_field(json, "baselines", study.baselines);
    read_field(json, "shows_deviation", study.shows_deviation);
    read_field(json, "looks", study.looks);
    read_field(json, "timings", study.timings);
    study.match_scale = json.value("match_scale", false);
    study.until_settled = json.value("until_settled", false);
    study.metric = json.value("metric", "");
    study.margins = json.value("margins", std::map<std::string, double>());
    study.renames = json.value("renames", Metadata());
    study.prefix = json.value("prefix", "");
    require_plain_prefix(study.prefix);
    study.chosen.update(json.at("chosen"));
    std::vector<RunSettings> recipes;
    read_field(json, "recipes", recipes);
    for (const Json& run : json.at("runs")) study.runs.push_back(planned_run(run, recipes));
    require(!study.runs.empty(), "it lists no runs");
    check_lists(study);
  });

  study.default_baseline = study.baselines.empty();
  if (study.default_baseline) {
    const bool has_relu = std::ranges::any_of(
        study.runs, [](const RunRecord& run) { return run.settings.function() == "relu"; });
    study.baselines = {has_relu ? "relu" : study.runs.front().settings.function()};
  }
  return study;
}

void write_study(const fs::path& folder, const StudyRecord& study) {
  Json runs = Json::array();
  for (const RunRecord& run : study.runs) {
    runs.push_back(Json::object({{"folder", run.folder},
                                 {"data", run.settings.data},
                                 {"model", run.settings.model},
                                 {"activation", run.settings.activation},
                                 {"lr", run.settings.lr},
                                 {"seed", run.settings.seed}}));
    if (!run.settings.variant.empty()) runs.back()["variant"] = run.settings.variant;
    if (!run.settings.typed.empty())
      runs.back().update({{"typed", run.settings.typed}, {"scale", run.settings.scale}});
  }
  study_format.write(folder / "study.json",
                     {{"preset", study.preset},
                      {"commands", study.commands},
                      {"baselines", study.default_baseline ? Json::array() : Json(study.baselines)},
                      {"shows_deviation", study.shows_deviation},
                      {"match_scale", study.match_scale},
                      {"until_settled", study.until_settled},
                      {"metric", study.metric},
                      {"margins", study.margins},
                      {"renames", study.renames},
                      {"prefix", study.prefix},
                      {"chosen", study.chosen},
                      {"recipes", study.recipes()},
                      {"runs", runs},
                      {"looks", study.looks},
                      {"timings", study.timings}});
}

}  // namespace wick::apps
