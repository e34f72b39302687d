#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include <wick/apps/experiment/run_record.hpp>

// What a study keeps in its folder: study.json, and a folder for each run.

namespace wick::apps {

// Training steps of every activation in one model, timed in interleaved rounds, so that a machine
// whose speed drifts treats them all alike.
struct ModelTiming {
  struct Activation {
    std::string activation;                // as in RunSettings
    std::vector<double> seconds_per_step;  // one for each round, of recipe.images_per_step()
  };

  std::string model;
  std::string version;
  std::string hardware;
  int64_t steps_per_round = 0;
  std::vector<Activation> activations;
};

struct StudyRecord {
  // What all runs share. Its model, activation, lr and seed mean nothing.
  RunSettings recipe;
  // Every run that any command asked for, in the order first asked. Those not started yet, cut
  // short, or behind a recipe whose epochs have since been raised are `unfinished`.
  std::vector<RunRecord> runs;
  // As in RunSettings::activation, and each among the runs: those that --baseline last named, or
  // else ReLU, or else the first activation.
  std::vector<std::string> baselines;
  bool default_baseline = false;      // --baseline has named none
  std::vector<std::string> commands;  // as typed, oldest first, each once
  std::string preset;                 // "quick", "paper", "converged" or empty
  std::vector<ModelTiming> timings;   // at most one for each model
  // The numbers of seeds at which the study was complete, and so gave verdicts, before it grew.
  std::set<int64_t> looks;
  bool predates_precise_norm = false;  // so its recipe has not chosen either way

  void add_command(const std::string& line);
};

// Replaces the plan with what the run's own folder says, if it holds a run. One with other settings
// is an Error.
void read_progress(const std::filesystem::path& folder, RunRecord& planned);

// A folder without a study, a damaged file and one from a later wick are each an Error.
StudyRecord read_study(const std::filesystem::path& folder);
bool holds_study(const std::filesystem::path& folder);
void require_study(const std::filesystem::path& folder);
// Writes study.json alone: each run writes its own folder.
void write_study(const std::filesystem::path& folder, const StudyRecord& study);

}  // namespace wick::apps
