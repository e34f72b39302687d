#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <wick/apps/experiment/inputs.hpp>
#include <wick/apps/experiment/runner.hpp>
#include <wick/apps/experiment/study_record.hpp>

// From a study's options to its runs.

namespace wick::apps {

struct StudyOptions {
  Request request = {};            // what all runs share
  std::filesystem::path out = {};  // if empty, a folder under runs/
  std::string preset = {};
  // The study trains every combination of these. What is left open is that of the study in
  // `out`, or else the default.
  std::vector<std::string> activations = {};
  std::vector<std::string> models = {};
  std::vector<double> rates = {};
  int64_t seeds = 0;  // counting up from the request's seed
  std::vector<std::string> baselines = {};

  std::optional<Place> shard = {};  // the part of the runs that this process trains
  int64_t timing_rounds = 5;
  std::string command_line = {};  // to record
};

// A study that is ready to train: whatever would stop a later run has been refused.
struct StudyPlan {
  // It loads the data, but writes nothing.
  StudyPlan(StudyOptions asked, Listener& listener);

  // The study that the folder holds, if any, with these runs and this command added. It refuses
  // what would make the comparison unfair.
  StudyRecord extended() const;

  StudyOptions options;  // with the preset and the defaults filled in
  Inputs inputs;
  std::vector<RunRecord> runs;  // seed by seed, so that a study cut short is still balanced
  std::filesystem::path folder;
};

}  // namespace wick::apps
