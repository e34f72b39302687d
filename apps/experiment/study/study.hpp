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
#include <wick/apps/experiment/settings/presets.hpp>
#include <wick/apps/experiment/study/vary.hpp>

// From a study's options to its runs.

namespace wick::apps {

// How a study is judged and shown, which can change without training. The study remembers what is
// given.
struct VerdictOptions {
  std::vector<std::string> baselines = {};
  std::string metric = {};
  std::optional<double> margin = {};
  std::optional<bool> shows_deviation = {};
  std::vector<std::string> renames = {};  // OLD=NEW
  std::optional<std::string> prefix = {};

  bool operator==(const VerdictOptions&) const = default;
  bool is_empty() const { return *this == VerdictOptions(); }
  void apply_to(StudyRecord& study) const;
};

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
  int64_t seeds = 0;                        // counting up from the request's seed
  std::vector<double> rate_multiples = {};  // of each family's own, in place of `rates`
  ValueLists vary = {};                     // by the name of a constant or an option
  VerdictOptions verdicts = {};
  bool keep_weights = true;
  bool match_scale = true;  // a stored study keeps what it began with
  std::optional<bool> until_settled = {};

  std::optional<Place> shard = {};  // the part of the runs that this process trains
  int64_t timing_rounds = 5;
  std::string command_line = {};  // to record
};

// One variant of one family of models on one data set, which train under one recipe.
struct StudyPart {
  Inputs inputs;
  std::vector<std::string> models;
  std::vector<double> rates;
  std::string stored_data = {};  // what the study has called the data set, if it has it already

  bool holds(const RunSettings& run) const {
    return run.data == inputs.recipe.data && family_key(run.model) == family_key(models[0]) &&
           run.variant == inputs.recipe.variant;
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
  Variations variations;
  std::vector<StudyPart> parts;
  // Seed by seed, so that a study cut short is still balanced. extended() gives them folders.
  std::vector<RunRecord> runs;
  std::filesystem::path folder;

 private:
  void load_parts(const StudyRecord& stored, const Preset& preset, Listener& listener);
};

// Each activation's text, by its name. Two of one name are an Error.
std::map<std::string, std::string> activations_by_name(const StudyRecord& study);

// Keeps the first of each.
template <class T>
void remove_repeats(std::vector<T>& values) {
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
}

// Trains what is new in the plan and then times the activations, unless other shards are still at
// work. It returns how many of the plan's runs those have left.
size_t run_study(const StudyPlan& plan, Runner& runner, Listener& listener);

// The plan's runs that are this process's to train, as far on as `study` has them.
std::vector<RunRecord> own_runs(const StudyPlan& plan, const StudyRecord& study);

// Times each model whose activations have not all been timed together, or `again` every one.
void time_study(const std::filesystem::path& folder, const StudyOptions& options, bool again,
                Listener& listener);

// Trains those that are unfinished: in their order on one worker, and longest first on several.
void train_runs(const StudyPlan& plan, std::vector<RunRecord> runs, Runner& runner,
                Listener& listener);
// A worker's part in that.
void train_job(const Json& job, const StudyPlan& plan, Runner& runner, Listener& listener);

// Each run, longest first, goes to the shard that has the least work so far. Progress does not
// count, so shards agree whenever they start.
std::vector<RunRecord> runs_of_shard(const std::vector<RunRecord>& runs, Place shard);

int64_t epochs_left(const RunRecord& run);
// In one example's forward pass, which is how the time of models compares.
double multiply_adds(const RunSettings& settings);

// Such as "resnet20 with silu on cifar10, rate 0.001, seed 0" and "3 runs".
std::string describe(const RunSettings& settings);
std::string count_runs(size_t count);

}  // namespace wick::apps
