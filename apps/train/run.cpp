#include <algorithm>
#include <cmath>

#include <wick/apps/common/evaluate.hpp>
#include <wick/apps/common/machine.hpp>
#include <wick/apps/common/model_file.hpp>
#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/stop.hpp>
#include <wick/apps/common/study_record.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/apps/train/run.hpp>
#include <wick/apps/train/trainer.hpp>
#include <wick/core/require.hpp>
#include <wick/layers/weights.hpp>

// Each file is replaced whole, and after an epoch they are written in this order:
//
//   run.json and metrics.csv        the checkpoint        the model
//
// The checkpoint says where the run is, and resuming drops any row beyond it. The status becomes
// "done" last of all, so a kill at any moment costs the current epoch and no more.

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr const char* checkpoint_name = "checkpoint.safetensors";
constexpr const char* model_name = "model.safetensors";
constexpr const char* checkpoint_version = "1";

// Adds to a list such as "0.1.0 + 0.2.0", unless the item is there.
void mention(std::string& list, const std::string& item) {
  if ((" + " + list + " + ").find(" + " + item + " + ") != std::string::npos) return;
  list += (list.empty() ? "" : " + ") + item;
}

std::vector<LearnedParameter> learned_parameters(const ResNet& network) {
  const std::vector<Tensor> of_activations = network.activation_parameters();
  std::vector<LearnedParameter> learned;
  for (const NamedTensor& named : network.named_parameters()) {
    const auto is_this = [&](const Tensor& other) {
      return &other.state() == &named.tensor.state();
    };
    if (std::ranges::none_of(of_activations, is_this)) continue;
    const size_t dot = named.name.rfind('.');
    learned.push_back(
        {named.name.substr(0, dot), named.name.substr(dot + 1), named.tensor.to_vector<double>()});
  }
  return learned;
}

// A run in progress, in a folder that this process has locked.
class Run {
 public:
  Run(fs::path folder, RunRecord record, const Inputs& inputs, const RunOptions& options)
      : folder_(std::move(folder)),
        record_(std::move(record)),
        settings_(record_.settings),
        inputs_(inputs),
        options_(options),
        trainer_(settings_, inputs.data.train, inputs.normalization, inputs.device, inputs.replay) {
    fs::exists(folder_ / checkpoint_name) ? resume() : start();
    record_.status = RunStatus::unfinished;
    record_.learned.clear();
    mention(record_.version, version());
    mention(record_.hardware, describe_hardware(inputs.device));
    if (!options.host.empty()) mention(record_.host, options.host);
    save_record();
  }

  RunRecord finish() {
    Progress progress("", options_.on_epoch ? 0 : settings_.epochs * settings_.train_images,
                      "images", epochs_done() * settings_.train_images);
    progress.set_work_after(options_.images_after);
    while (epochs_done() < settings_.epochs) {
      if (!run_epoch(progress)) {
        record_.status = RunStatus::diverged;
        save_record();
        return record_;
      }
      save_record();
      save_checkpoint();
      if (epochs_done() < settings_.epochs) save_network();
      options_.on_epoch ? options_.on_epoch(record_.metrics.back()) : note_epoch(progress);
    }
    save_network();
    record_.learned = learned_parameters(trainer_.network());
    record_.status = RunStatus::done;
    save_record();
    return record_;
  }

 private:
  int64_t epochs_done() const { return std::ssize(record_.metrics); }

  void start() {
    if (epochs_done() > 0) {
      note(fmt::format("There is no {}, so this starts anew.", checkpoint_name));
    }
    record_.metrics.clear();
    record_.evaluation_seconds = 0;
    record_.version.clear();
    record_.hardware.clear();
    record_.host.clear();
    if (inputs_.init.empty()) return;
    const ModelFile file(inputs_.init, settings_.model, settings_.activation);
    if (const auto change = file.initialize(trainer_.network(), inputs_.data.classes)) {
      note(*change);
    }
  }

  void resume() {
    try {
      WeightFile file = load_safetensors(folder_ / checkpoint_name);
      require(file.metadata["checkpoint_version"] == checkpoint_version,
              "it is no checkpoint that this version of wick reads");
      const int64_t epoch = Json::parse(file.metadata["epoch"]).integer();
      require(epoch >= 0 && epoch <= epochs_done(),
              "it is at epoch {}, and metrics.csv at epoch {}", epoch, epochs_done());
      trainer_.restore(file.tensors, epoch * trainer_.steps_per_epoch());
      record_.metrics.resize(epoch);
    } catch (const Error& error) {
      fail("cannot resume from {}: {}\nDelete it to train this run from the start.",
           (folder_ / checkpoint_name).string(), error.what());
    }
    note(fmt::format("Resuming after epoch {}.", epochs_done()));
  }

  // Adds a row of metrics, or returns false if a loss was not finite.
  bool run_epoch(Progress& progress) {
    EpochMetrics row{.epoch = epochs_done() + 1};
    progress.set_label(fmt::format("epoch {}/{}", row.epoch, settings_.epochs));
    if (!train_epoch(row, progress) || !score(row)) return false;
    record_.metrics.push_back(row);
    return true;
  }

  bool train_epoch(EpochMetrics& row, Progress& progress) {
    // Reading the tally makes a GPU drain its queue, so there it is read seldom.
    const int64_t steps_between_reads = inputs_.device.is_cpu() ? 1 : 64;
    const int64_t first_step = trainer_.step();
    const int64_t images = settings_.train_images;
    const Stopwatch stopwatch;
    trainer_.tally().reset();
    Tally::Totals totals;
    for (int64_t done = 0; done < trainer_.steps_per_epoch();) {
      stop_if_asked();
      if (options_.on_step) options_.on_step();
      trainer_.advance(std::min(steps_between_reads, trainer_.steps_per_epoch() - done));
      done = trainer_.step() - first_step;
      totals = trainer_.tally().read();
      if (totals.finite_steps < done) {
        record_.diverged_step = first_step + totals.finite_steps + 1;
        return false;
      }
      progress.update(epochs_done() * images + std::min(images, done * settings_.batch_size));
    }
    row.seconds = std::round(stopwatch.seconds() * 1e6) / 1e6;
    row.train_loss = totals.loss / static_cast<double>(images);
    row.train_accuracy = totals.correct / static_cast<double>(images);
    return true;
  }

  bool score(EpochMetrics& row) {
    const Stopwatch stopwatch;
    // No larger a batch than training was found to have the memory for.
    const int64_t batch_size = std::min<int64_t>(settings_.batch_size, 128);
    const auto score_on = [&](const Dataset& images, double& loss, double& accuracy) {
      const Evaluation result = evaluate(trainer_.network(), images, inputs_.normalization,
                                         inputs_.device, nullptr, batch_size);
      loss = result.loss;
      accuracy = result.accuracy;
    };
    score_on(inputs_.data.test, row.test_loss, row.test_accuracy);
    if (settings_.validation > 0) {
      score_on(inputs_.validation, row.validation_loss, row.validation_accuracy);
    }
    record_.evaluation_seconds += stopwatch.seconds();
    if (std::isfinite(row.test_loss + row.validation_loss)) return true;
    record_.diverged_step = trainer_.step();
    return false;
  }

  void save_record() {
    record_.train_seconds = 0;
    for (const EpochMetrics& row : record_.metrics) record_.train_seconds += row.seconds;
    write_run(folder_, record_);
  }

  void save_checkpoint() const {
    save_safetensors(
        folder_ / checkpoint_name, trainer_.state_dict(),
        {{"checkpoint_version", checkpoint_version}, {"epoch", std::to_string(epochs_done())}});
  }

  void save_network() {
    save_model(folder_ / model_name, trainer_.network(), Formula(settings_.activation),
               inputs_.data, inputs_.normalization);
  }

  void note_epoch(const Progress& progress) const {
    const EpochMetrics& row = record_.metrics.back();
    const std::string held_out =
        settings_.validation > 0 ? fmt::format("  held out {:.2f}%", 100 * row.validation_accuracy)
                                 : "";
    note(fmt::format(
        "epoch {}/{}  train loss {:.4f}  test loss {:.4f}  accuracy {:.2f}%{}  "
        "{:.0f} images/s  {}",
        row.epoch, settings_.epochs, row.train_loss, row.test_loss, 100 * row.test_accuracy,
        held_out, static_cast<double>(settings_.train_images) / row.seconds, progress.time_left()));
  }

  fs::path folder_;
  RunRecord record_;
  const RunSettings& settings_;
  const Inputs& inputs_;
  const RunOptions& options_;
  Trainer trainer_;
};

// The record that the folder holds, or a new one, under the settings that are wanted now.
RunRecord open_record(const fs::path& folder, const RunSettings& settings) {
  require(!holds_study(folder), "{} holds a study. Choose another --out.", folder.string());
  RunRecord record;
  if (std::optional<RunRecord> stored = read_run(folder)) {
    record = std::move(*stored);
    require_same_settings(record.settings, settings, std::ssize(record.metrics), folder.string());
    if (record.status == RunStatus::done && record.settings.epochs != settings.epochs) {
      record.status = RunStatus::unfinished;
    }
  } else {
    require_not_theirs(folder, "run.json", {model_name, checkpoint_name, "metrics.csv"});
  }
  record.folder = folder.filename().string();
  record.settings = settings;
  return record;
}

}  // namespace

RunRecord train_run(const fs::path& folder, const RunSettings& settings, const Inputs& inputs,
                    const RunOptions& options) {
  const FolderLock lock(folder, [&] {
    const std::string busy = folder.string() + " is busy: another process is training this run.";
    require(options.wait, "{}\nLet it finish, or stop it and run this command again.", busy);
    note(busy + " Waiting for it.");
  });
  RunRecord record = open_record(folder, settings);
  if (record.status != RunStatus::unfinished) {
    note("This run is finished already.");
    return record;
  }
  return Run(folder, std::move(record), inputs, options).finish();
}

}  // namespace wick::apps
