#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/runner.hpp>

// From a study's options to its runs.

namespace wick::apps {

struct StudyOptions {
  Request request = {};  // what all runs share; the lists below replace its model, rate and so on
  std::filesystem::path out = {};  // if empty, a folder under runs/
  std::string preset = {};
  // The study trains every combination of these. What is left open is that of the study in
  // `out`, or else the default.
  std::vector<std::string> data = {};
  std::vector<std::string> activations = {};
  std::vector<std::string> models = {};
  std::vector<double> rates = {};
  int64_t seeds = 0;  // counting up from the request's seed
  std::vector<std::string> baselines = {};

  std::optional<Place> shard = {};  // the part of the runs that this process trains
  int64_t timing_rounds = 5;
  std::string command_line = {};  // to record
};

// One family of models on one data set, which train under one recipe.
struct StudyPart {
  Inputs inputs;
  std::vector<std::string> models;
  std::vector<double> rates;
  std::string stored_data = {};  // what the study has called the data set, if it has it already

  bool holds(const RunSettings& run) const {
    return run.data == inputs.recipe.data && family_key(run.model) == family_key(models[0]);
  }
};

// A study that is ready to train: whatever would stop a later run has been refused.
struct StudyPlan {
  // It loads the data, but writes nothing.
  StudyPlan(StudyOptions asked, Listener& listener);

  // The study that the folder holds, if any, with these runs and this command added. It refuses
  // what would make the comparison unfair.
  StudyRecord extended() const;
  // Null for a run of the stored study whose data set or family this command leaves alone.
  const Inputs* inputs_of(const RunSettings& run) const;

  StudyOptions options;  // with the preset and the defaults filled in
  std::vector<StudyPart> parts;
  // Seed by seed, so that a study cut short is still balanced. extended() gives them folders.
  std::vector<RunRecord> runs;
  std::filesystem::path folder;

 private:
  void load_parts(const StudyRecord& stored, Listener& listener);
};

// Keeps the first of each.
template <class T>
void remove_repeats(std::vector<T>& values) {
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
}

}  // namespace wick::apps
