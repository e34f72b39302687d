#include <algorithm>
#include <set>

#include <wick/apps/experiment/records/migrations.hpp>
#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/core/require.hpp>

// Reading and writing study.json.

namespace wick::apps {

namespace fs = std::filesystem;

void to_json(Json& json, const ModelTiming::Activation& timed) {
  json = {{"activation", timed.activation},
          {"seconds_per_step", timed.seconds_per_step},
          {"seconds_per_inference", timed.seconds_per_inference}};
}

void from_json(const Json& json, ModelTiming::Activation& timed) {
  read_field(json, "activation", timed.activation);
  read_field(json, "seconds_per_step", timed.seconds_per_step);
  read_field(json, "seconds_per_inference", timed.seconds_per_inference);
}

void to_json(Json& json, const ModelTiming& timing) {
  json = {{"data", timing.data},
          {"model", timing.model},
          {"version", timing.version},
          {"hardware", timing.hardware},
          {"steps_per_round", timing.steps_per_round},
          {"activations", timing.activations}};
}

void from_json(const Json& json, ModelTiming& timing) {
  read_field(json, "data", timing.data);
  read_field(json, "model", timing.model);
  read_field(json, "version", timing.version);
  read_field(json, "hardware", timing.hardware);
  read_field(json, "steps_per_round", timing.steps_per_round);
  read_field(json, "activations", timing.activations);
}

void to_json(Json& json, const InterimAnalysis& look) {
  json = {{"runs", look.runs}, {"epochs", look.epochs}};
}

void from_json(const Json& json, InterimAnalysis& look) {
  read_field(json, "runs", look.runs);
  read_field(json, "epochs", look.epochs);
}

namespace {

RunRecord planned_run(const Json& json, const std::vector<RunSettings>& recipes) {
  RunRecord run;
  read_field(json, "folder", run.folder);
  require(!run.folder.empty() && run.folder[0] != '.' && run.folder.find('/') == std::string::npos,
          "\"{}\" is no folder inside the study", run.folder);
  read_field(json, "data", run.settings.data);
  read_field(json, "model", run.settings.model);
  const auto recipe = std::ranges::find_if(recipes, [&](const RunSettings& one) {
    return one.data == run.settings.data && one.model == run.settings.model;
  });
  require(recipe != recipes.end(), "it has no recipe for the run {}", run.folder);
  run.settings = *recipe;
  read_field(json, "activation", run.settings.activation);
  read_field(json, "lr", run.settings.lr);
  read_field(json, "seed", run.settings.seed);
  return run;
}

void check_lists(const StudyRecord& study) {
  std::set<RunKey> listed;
  std::set<std::pair<std::string, std::string>> recipes;
  std::vector<size_t> recipes_of_first = {0};  // by the number of runs
  for (const RunRecord& run : study.runs) {
    require(listed.insert(key_of(run.settings)).second, "it lists the run {} twice", run.folder);
    recipes.emplace(run.settings.data, run.settings.model);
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
        study.runs, [](const RunRecord& run) { return run.settings.activation == "relu"; });
    study.baselines = {has_relu ? "relu" : study.runs.front().settings.activation};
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
  }
  study_format.write(folder / "study.json",
                     {{"preset", study.preset},
                      {"commands", study.commands},
                      {"baselines", study.default_baseline ? Json::array() : Json(study.baselines)},
                      {"shows_deviation", study.shows_deviation},
                      {"chosen", study.chosen},
                      {"recipes", study.recipes()},
                      {"runs", runs},
                      {"looks", study.looks},
                      {"timings", study.timings}});
}

}  // namespace wick::apps
