#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/data/csv.hpp>

// What a run leaves in its folder, apart from weights: run.json, metrics.csv and outcomes.bin.

namespace wick::apps {

// Means over examples. The score is the task's metric, which may be the loss again.
struct EpochRecord {
  int64_t epoch = 0;  // from 1
  double train_loss = 0;
  double train_score = 0;
  double test_loss = 0;
  double test_score = 0;
  double seconds = 0;          // of this epoch's training, without its evaluation
  double validation_loss = 0;  // these two only if examples are held out
  double validation_score = 0;
};

// A figure of an epoch, under its name in files, such as "test_accuracy".
struct EpochColumn {
  std::string split, measure;
  double EpochRecord::* value;

  std::string name() const { return split + "_" + measure; }
};
// The loss, and then any other score, of each of these splits: "train", "test" or "validation".
std::vector<EpochColumn> epoch_columns(const Metric& metric,
                                       const std::vector<std::string>& splits);
// The same for the splits that a run has.
std::vector<EpochColumn> epoch_columns(const RunSettings& settings);

// Such as "81.43%" or "1.9062".
std::string score_text(const Metric& metric, double score);

// A parameter of the activation at one site, as training left it.
struct LearnedParameter {
  std::string site;            // such as "layer1.0.act1"
  std::string name;            // such as "beta"
  std::vector<double> values;  // one, or one for each channel
};

// One activation layer after one epoch, over a batch of training examples. Epoch 0 is the start.
struct LayerDiagnostics {
  int64_t epoch = 0;
  std::string layer;
  double mean = 0;  // these two are of its outputs
  double deviation = 0;
  double saturated = 0;      // the share of its values at which the function is flat
  double dead = 0;           // the share of its channels in which every value is
  double gradient_norm = 0;  // of the loss with respect to its input
  double zero = NAN;  // the share of its outputs within a hundredth of their root mean square of 0
  std::vector<double> parameters;  // the formula's, each as its mean over the channels
};

// Each test example's loss and score. Either is empty where the task has none for one example.
struct TestOutcomes {
  std::vector<float> losses, scores;
};

enum class RunStatus { unfinished, done, diverged };
std::string to_string(RunStatus status);

struct RunRecord {
  std::string folder;  // its name, without the path
  RunSettings settings;
  RunStatus status = RunStatus::unfinished;
  int64_t diverged_step = 0;  // from 1: the first whose loss was not finite

  // The completed epochs, scored with the norms' running statistics. A run that is done has
  // settings.epochs of them.
  std::vector<EpochRecord> metrics;
  // The last epoch scored again with recomputed statistics, for each length at which it finished.
  std::vector<EpochRecord> precise;
  double train_seconds = 0;
  double evaluation_seconds = 0;
  std::vector<LearnedParameter> learned;      // in the network's order, once the run is done
  std::vector<LayerDiagnostics> diagnostics;  // empty unless read_diagnostics is asked for them
  std::map<int64_t, TestOutcomes> outcomes;   // likewise, from read_outcomes

  // All that have trained it, the latest last. They are empty before a run starts.
  std::vector<std::string> versions;
  std::vector<Hardware> hardware;
  std::vector<std::string> hosts;  // only of ranks and shards

  // The scores of the model that the settings ask for. Null unless the run is done, and also for a
  // stored run that lacks precise scores.
  const EpochRecord* result() const;
};

// Nothing if no run has started there. A damaged file, or one from a later wick, is an Error.
std::optional<RunRecord> read_run(const std::filesystem::path& folder);
void write_run(const std::filesystem::path& folder, const RunRecord& run);
// The same for a record that has gained one epoch since, in a time that does not grow with them.
void write_last_epoch(const std::filesystem::path& folder, const RunRecord& run);

// By epoch, for each length at which the run finished. There are none if it has no such file.
std::map<int64_t, TestOutcomes> read_outcomes(const std::filesystem::path& folder);
void add_outcomes(const std::filesystem::path& folder, int64_t epoch, const TestOutcomes& outcomes);

// The whole rows of a CSV file that grows row by row, its header first. A row that a kill or a full
// disk cut short is left out.
std::vector<data::CsvRow> read_growing_csv(const std::filesystem::path& path);

}  // namespace wick::apps
