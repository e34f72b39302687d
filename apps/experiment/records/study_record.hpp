#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include <wick/apps/experiment/records/run_record.hpp>

// What a study keeps in its folder: study.json, and a folder for each run.

namespace wick::apps {

// Steps of every activation in one model, timed in interleaved rounds, so that a machine whose
// speed drifts treats them all alike.
struct ModelTiming {
  // Both lists have the time of one batch in each round. The second may be empty.
  struct Activation {
    std::string activation;  // as in RunSettings
    std::vector<double> seconds_per_step;
    std::vector<double> seconds_per_inference = {};
  };

  std::string data;
  std::string model;
  std::string version;
  std::string hardware;
  int64_t steps_per_round = 0;
  std::vector<Activation> activations;
};

// What a study planned to train. Runs are only ever added at the end of the list, so a count says
// which it had.
struct InterimAnalysis {
  int64_t runs = 0;
  std::vector<int64_t> epochs;  // of each recipe that it had

  bool operator==(const InterimAnalysis&) const = default;
};

struct StudyRecord {
  // Every run that any command asked for, in the order first asked. Those not started yet, cut
  // short, or behind a recipe whose epochs have since been raised are `unfinished`.
  std::vector<RunRecord> runs;
  // The settings that the user chose, by key, for a family or data set that is added later. "lr"
  // and "lr_times" are lists.
  Json chosen = Json::object();
  // As in RunSettings::function, and each among the runs: those that --baseline last named, or
  // else ReLU, or else the first activation.
  std::vector<std::string> baselines;
  bool default_baseline = false;       // --baseline has named none
  std::vector<std::string> commands;   // as typed, oldest first, each once
  std::string preset;                  // the first that was given, or empty
  std::vector<ModelTiming> timings;    // at most one for each model on each data set
  std::vector<InterimAnalysis> looks;  // its plans before it grew, oldest first
  bool shows_deviation = false;        // its tables do, in place of intervals
  bool match_scale = false;
  bool until_settled = false;
  std::string metric;             // that --metric last named, or empty
  Json margins = Json::object();  // by metric, in the unit that tables show
  Metadata renames;    // the names that reports show, by those of activations, models and data sets
  std::string prefix;  // of LaTeX's files and labels
  // The file's name, if the runs came from a table. Their activations are then names, not formulas.
  std::string table;

  // The settings of each variant of each model on each data set, in the order of their first runs.
  // The other runs differ from these in activation, lr and seed alone.
  std::vector<RunSettings> recipes() const;
  // What commands and CSV files call the activation that has this text.
  std::string name_of(const std::string& function) const;
  InterimAnalysis look() const;
  // The study as it was at looks[index], as far as it has not been taken back to fewer epochs.
  StudyRecord at_look(size_t index) const;
  void add_command(const std::string& line);
};

// What tells a study's recipes apart: data, model and variant.
using ModelKey = std::tuple<std::string, std::string, Metadata>;
ModelKey model_key(const RunSettings& settings);
// What tells its runs apart: that, the activation as trained and as typed, lr and seed.
using RunKey = std::tuple<ModelKey, std::string, std::string, double, int64_t>;
RunKey key_of(const RunSettings& settings);

// It goes into the names of files, and into LaTeX as it is.
void require_plain_prefix(const std::string& prefix);

// The same for all models that train alike: a family's, on images of one size.
std::string family_key(const std::string& model);

// Replaces the plan with what the run's own folder says, if it holds a run. One with other settings
// is an Error.
void read_progress(const std::filesystem::path& folder, RunRecord& planned);

// A folder without a study, a damaged file and one from a later wick are each an Error.
StudyRecord read_study(const std::filesystem::path& folder);
// The same with the runs' outcomes, which verdicts need.
StudyRecord read_study_to_judge(const std::filesystem::path& folder);
// The same from study.json alone, so that every run is `unfinished`.
StudyRecord read_study_file(const std::filesystem::path& folder);
bool holds_study(const std::filesystem::path& folder);
void require_study(const std::filesystem::path& folder);
// Writes study.json alone: each run writes its own folder.
void write_study(const std::filesystem::path& folder, const StudyRecord& study);

}  // namespace wick::apps
