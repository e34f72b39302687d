#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <wick/apps/common/study_record.hpp>
#include <wick/apps/train/inputs.hpp>

// From a study's flags to its runs.

namespace wick::apps {

struct StudyFlags {
  TrainingFlags training;
  std::string preset;
  std::vector<std::string> activations;
  std::vector<std::string> models;
  std::vector<int64_t> depths;
  std::vector<double> rates;
  int64_t seeds = 1;
  std::vector<std::string> baselines;
  std::string shard;
  int64_t timing_rounds = 5;
  bool retime = false;
  bool dry_run = false;

  bool epochs_given = false;
  // Further activations for ResNet-20 alone, as the published study has.
  std::vector<std::string> resnet20_activations;
};

// Fills in what the preset says for each flag that was not given, and gives models, activations and
// rates one spelling each. Models and activations stay empty if nothing names any.
void resolve(const Command& command, StudyFlags& flags);

// Seed by seed, so that a study cut short is still balanced.
std::vector<RunRecord> plan_runs(const StudyFlags& flags, const RunSettings& recipe);

// The study that `folder` holds, if any, with these runs and this command added. It writes nothing,
// and refuses what would make the comparison unfair.
StudyRecord extend_study(const std::filesystem::path& folder, const StudyFlags& flags,
                         const std::vector<RunRecord>& runs, const std::string& command_line);

}  // namespace wick::apps
