#include <algorithm>
#include <cmath>

#include <wick/apps/experiment/checkpoint.hpp>
#include <wick/apps/experiment/folder.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/run.hpp>
#include <wick/apps/experiment/study_record.hpp>
#include <wick/core/require.hpp>
#include <wick/models/training/support.hpp>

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
constexpr const char* model_file_name = "model.safetensors";

// Adds to a list such as "0.1.0 + 0.2.0", unless the item is there.
void mention(std::string& list, const std::string& item) {
  if ((" + " + list + " + ").find(" + " + item + " + ") != std::string::npos) return;
  list += (list.empty() ? "" : " + ") + item;
}

std::vector<LearnedParameter> learned_parameters(Module& network) {
  std::vector<LearnedParameter> learned;
  for (const NamedTensor& named : named_activation_parameters(network)) {
    const size_t dot = named.name.rfind('.');
    learned.push_back(
        {named.name.substr(0, dot), named.name.substr(dot + 1), named.tensor.to_vector<double>()});
  }
  return learned;
}

// A run in progress, in a folder that this process has locked.
class Run {
 public:
  Run(fs::path folder, RunRecord record, const Inputs& inputs, Listener& listener,
      const RunOptions& options)
      : folder_(std::move(folder)),
        record_(std::move(record)),
        settings_(record_.settings),
        inputs_(inputs),
        listener_(listener),
        options_(options),
        network_(make_network(settings_, inputs.device)),
        trainer_(*network_, inputs.data.train, inputs.normalization, settings_, inputs.replay) {
    fs::exists(folder_ / checkpoint_name) ? resume() : start();
    record_.status = RunStatus::unfinished;
    record_.learned.clear();
    mention(record_.version, version());
    mention(record_.hardware, describe_hardware(inputs.device));
    if (!options.host.empty()) mention(record_.host, options.host);
    save_record();
  }

  RunRecord finish() {
    Progress progress(listener_, "",
                      options_.on_epoch ? 0 : settings_.epochs * settings_.train_images, "images",
                      epochs_done() * settings_.train_images);
    progress.work_after = options_.images_after;
    while (epochs_done() < settings_.epochs) {
      if (!run_epoch(progress)) {
        record_.status = RunStatus::diverged;
        save_record();
        return record_;
      }
      save_record();
      save_checkpoint(folder_ / checkpoint_name, trainer_, settings_);
      if (epochs_done() < settings_.epochs) save_network();
      options_.on_epoch ? options_.on_epoch(record_.metrics.back()) : note_epoch(progress);
    }
    save_network();
    record_.learned = learned_parameters(*network_);
    record_.status = RunStatus::done;
    save_record();
    return record_;
  }

 private:
  int64_t epochs_done() const { return std::ssize(record_.metrics); }

  void start() {
    if (epochs_done() > 0) {
      listener_.note(fmt::format("There is no {}, so this starts anew.", checkpoint_name));
    }
    record_.metrics.clear();
    record_.evaluation_seconds = 0;
    record_.version.clear();
    record_.hardware.clear();
    record_.host.clear();
    if (!inputs_.init) return;
    if (const auto change = inputs_.init->initialize(*network_, inputs_.data.classes)) {
      listener_.note(*change);
    }
  }

  void resume() {
    try {
      const int64_t epoch = load_checkpoint(folder_ / checkpoint_name, trainer_, settings_);
      require(epoch <= epochs_done(), "it is at epoch {}, and metrics.csv at epoch {}", epoch,
              epochs_done());
      record_.metrics.resize(epoch);
    } catch (const Error& error) {
      fail("cannot resume from {}: {}\nDelete it to train this run from the start.",
           (folder_ / checkpoint_name).string(), error.what());
    }
    listener_.note(fmt::format("Resuming after epoch {}.", epochs_done()));
  }

  // Adds a row of metrics, or returns false if a loss was not finite.
  bool run_epoch(Progress& progress) {
    const int64_t epoch = epochs_done() + 1;
    const int64_t first_step = trainer_.step();
    const int64_t images_before = epochs_done() * settings_.train_images;
    progress.label = fmt::format("epoch {}/{}", epoch, settings_.epochs);
    const Training training = trainer_.train(trainer_.steps_per_epoch(), [&] {
      listener_.stop_if_asked();
      if (options_.on_step) options_.on_step();
      progress.update(images_before + (trainer_.step() - first_step) * settings_.batch_size);
    });
    record_.diverged_step = training.diverged_step;
    if (training.diverged_step > 0) return false;
    progress.update(images_before + settings_.train_images);

    const Stopwatch stopwatch;
    const Evaluation test = trainer_.evaluate(inputs_.data.test);
    const Evaluation held_out =
        settings_.validation > 0 ? trainer_.evaluate(inputs_.validation) : Evaluation();
    record_.evaluation_seconds += stopwatch.seconds();
    if (!std::isfinite(test.loss + held_out.loss)) {
      record_.diverged_step = trainer_.step();
      return false;
    }
    record_.metrics.push_back({epoch, training.loss, training.accuracy, test.loss, test.accuracy,
                               std::round(training.seconds * 1e6) / 1e6, held_out.loss,
                               held_out.accuracy});
    return true;
  }

  void save_record() {
    record_.train_seconds = 0;
    for (const EpochMetrics& row : record_.metrics) record_.train_seconds += row.seconds;
    write_run(folder_, record_);
  }

  void save_network() {
    save_model(folder_ / model_file_name, *network_, settings_.model_options(), inputs_.data,
               inputs_.normalization);
  }

  void note_epoch(const Progress& progress) const {
    const EpochMetrics& row = record_.metrics.back();
    const std::string held_out =
        settings_.validation > 0 ? fmt::format("  held out {:.2f}%", 100 * row.validation_accuracy)
                                 : "";
    listener_.note(fmt::format(
        "epoch {}/{}  train loss {:.4f}  test loss {:.4f}  accuracy {:.2f}%{}  "
        "{:.0f} images/s  {}",
        row.epoch, settings_.epochs, row.train_loss, row.test_loss, 100 * row.test_accuracy,
        held_out, static_cast<double>(settings_.train_images) / row.seconds, progress.time_left()));
  }

  fs::path folder_;
  RunRecord record_;
  const RunSettings& settings_;
  const Inputs& inputs_;
  Listener& listener_;
  const RunOptions& options_;
  std::unique_ptr<Module> network_;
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
    require_not_theirs(folder, "run.json", {model_file_name, checkpoint_name, "metrics.csv"});
  }
  record.folder = folder.filename().string();
  record.settings = settings;
  return record;
}

}  // namespace

RunRecord train_run(const fs::path& folder, const RunSettings& settings, const Inputs& inputs,
                    Listener& listener, const RunOptions& options) {
  const FolderLock lock(folder, listener, [&] {
    const std::string busy = folder.string() + " is busy: another process is training this run.";
    require(options.wait, "{}\nLet it finish, or stop it and run this command again.", busy);
    listener.note(busy + " Waiting for it.");
  });
  RunRecord record = open_record(folder, settings);
  if (record.status != RunStatus::unfinished) {
    listener.note("This run is finished already.");
    return record;
  }
  return Run(folder, std::move(record), inputs, listener, options).finish();
}

}  // namespace wick::apps
