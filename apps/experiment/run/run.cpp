#include <cmath>

#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/records/checkpoint.hpp>
#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/study_record.hpp>
#include <wick/apps/experiment/records/tensorboard.hpp>
#include <wick/apps/experiment/run/diagnostics.hpp>
#include <wick/apps/experiment/run/run.hpp>
#include <wick/core/formula/hazards.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/models/training/passes.hpp>
#include <wick/models/training/support.hpp>
#include <wick/models/training/trainer.hpp>

// After an epoch, the files are written in this order:
//
//   outcomes.bin     diagnostics.csv     run.json and metrics.csv     the checkpoint     the model
//
// The checkpoint says where the run is, and resuming drops any row beyond it. It keeps the norms'
// running statistics, so a run can be extended after its model has been given precise ones. The
// status becomes "done" last of all, so a kill at any moment costs the current epoch and no more.

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

constexpr const char* checkpoint_name = "checkpoint.safetensors";
constexpr const char* model_file_name = "model.safetensors";
constexpr const char* running_model_name = "model-running.safetensors";

// Makes the item the list's last.
template <class T>
void mention(std::vector<T>& list, const T& item) {
  std::erase(list, item);
  list.push_back(item);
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
        diagnostics_(folder_, settings_, inputs),
        events_(folder_, inputs.execution.tensorboard, inputs.steps_per_epoch()),
        network_(make_network(settings_, inputs.execution.device)),
        trainer_(*network_, inputs.data.train, settings_.task().objective, settings_,
                 inputs.execution.replay) {
    if (fs::exists(folder_ / checkpoint_name)) {
      resume();
    } else if (record_.status == RunStatus::done) {
      load_weights(folder_ / model_file_name, *network_);
    } else {
      start();
    }
    record_.train_seconds = 0;
    for (const EpochRecord& row : record_.metrics) record_.train_seconds += row.seconds;
    if (record_.status == RunStatus::done && record_.precise.empty()) keep_running_model();
    if (epochs_done() == settings_.epochs) return;  // only the scoring is left

    record_.status = RunStatus::unfinished;
    record_.learned.clear();
    mention(record_.versions, version());
    mention(record_.hardware, Hardware::of(inputs.execution.device));
    if (!options.host.empty()) mention(record_.hosts, options.host);
    write_run(folder_, record_);
    keep_manifest(folder_, settings_, inputs.data.manifest);
    diagnostics_.begin(epochs_done(), *network_);
    if (settings_.freeze) freeze_features();
  }

  RunRecord finish() {
    Progress progress(listener_, "",
                      options_.on_epoch ? 0 : settings_.epochs * settings_.examples_per_epoch(),
                      settings_.example + "s", epochs_done() * settings_.examples_per_epoch());
    progress.work_after = options_.examples_after;
    events_.write(record_);
    while (epochs_done() < settings_.epochs) {
      if (!run_epoch(progress)) {
        record_.status = RunStatus::diverged;
        write_run(folder_, record_);
        return record_;
      }
      try {
        diagnostics_.record(epochs_done(), *network_);
      } catch (const GpuOutOfMemory&) {
        listener_.note("warning: the GPU is out of memory, so the diagnostics end here.");
        diagnostics_.stop();
      }
      write_last_epoch(folder_, record_);
      save_checkpoint(folder_ / checkpoint_name, trainer_, epochs_done(), settings_);
      events_.write_last_epoch(record_);
      if (epochs_done() < settings_.epochs) save_network();
      options_.on_epoch ? options_.on_epoch(record_.metrics.back()) : note_epoch(progress);
    }
    if (settings_.precise_norm) score_precisely();
    save_network();
    record_.learned = learned_parameters(*network_);
    events_.write(record_);
    record_.status = RunStatus::done;
    write_run(folder_, record_);
    return record_;
  }

 private:
  int64_t epochs_done() const { return std::ssize(record_.metrics); }

  void freeze_features() {
    const Stopwatch stopwatch;
    std::optional<Progress> progress;
    const auto on_progress = [&](int64_t done) {
      between_steps();
      if (!progress)
        progress.emplace(listener_, "features", settings_.train_examples, settings_.example + "s");
      progress->update(done);
    };
    for (const auto& [name, module] : network_->named_modules()) {
      if (name == family_of(settings_.model).classifier)
        trainer_.freeze_before(*module, on_progress);
    }
    record_.evaluation_seconds += stopwatch.seconds();
  }

  // A finished model is about to get other statistics, and other runs may have started from it.
  void keep_running_model() const {
    if (!settings_.precise_norm || !fs::exists(folder_ / model_file_name) ||
        fs::exists(folder_ / running_model_name))
      return;
    write_file(folder_ / running_model_name, read_file(folder_ / model_file_name, INT64_MAX));
    listener_.note(fmt::format("The model gets precise statistics, and is kept as it was in {}.",
                               running_model_name));
  }

  void start() {
    if (epochs_done() > 0) {
      listener_.note(fmt::format("There is no {}, so this starts anew.", checkpoint_name));
    }
    record_.metrics.clear();
    record_.precise.clear();
    record_.evaluation_seconds = 0;
    record_.versions.clear();
    record_.hardware.clear();
    record_.hosts.clear();
    if (!inputs_.init) return;
    if (const auto change = inputs_.init->initialize(*network_, inputs_.data.classes)) {
      listener_.note(*change);
    }
  }

  void resume() {
    try {
      const int64_t epoch = load_checkpoint(folder_ / checkpoint_name, trainer_, settings_);
      require(epoch <= epochs_done(), "it is at epoch {}, and {} at epoch {}", epoch,
              (folder_ / "metrics.csv").string(), epochs_done());
      record_.metrics.resize(epoch);
    } catch (const Error& error) {
      fail("cannot resume from {}: {}\nTo train this run from the start, delete its folder.",
           (folder_ / checkpoint_name).string(), error.what());
    }
    listener_.note(fmt::format("Resuming after {} {}.", settings_.time_unit(),
                               settings_.time_after(epochs_done())));
  }

  // Adds a row of metrics, or returns false if training diverged.
  bool run_epoch(Progress& progress) {
    const int64_t epoch = epochs_done() + 1;
    const int64_t first_step = trainer_.step();
    const int64_t examples_before = epochs_done() * settings_.examples_per_epoch();
    progress.label = progress_label(settings_, epoch);
    const Training training = trainer_.train(trainer_.steps_after(epoch) - first_step, [&] {
      between_steps();
      progress.update(examples_before + (trainer_.step() - first_step) * settings_.batch_size);
    });
    record_.diverged_step = training.diverged_step;
    if (training.diverged_step > 0) return false;
    progress.update(examples_before + settings_.examples_per_epoch());

    EpochRecord row{.epoch = epoch,
                    .train_loss = training.loss,
                    .train_score = training.accuracy,
                    .seconds = std::round(training.seconds * 1e6) / 1e6};
    score(row, Stopwatch());
    record_.metrics.push_back(row);
    record_.train_seconds += row.seconds;
    return true;
  }

  void between_steps() {
    listener_.stop_if_asked();
    if (options_.on_step) options_.on_step();
  }

  // An epoch is saved only with its score, which is worth waiting for.
  void score(EpochRecord& row, const Stopwatch& since_training) {
    try {
      score(row, *network_);
    } catch (const GpuOutOfMemory&) {
      listener_.note("warning: the GPU is out of memory, so the CPU scores this epoch.");
      const std::unique_ptr<Module> copy = make_model(settings_.model_options());
      copy->load_state_dict(network_->state_dict());
      score(row, *copy);
    }
    record_.evaluation_seconds += since_training.seconds();
  }

  void score(EpochRecord& row, Module& network) {
    // On the way, a run of some steps is scored on a sample.
    const auto evaluate = [&](const SharedExamples& all, const SharedExamples& sample) {
      const bool is_on_the_way = settings_.steps > 0 && row.epoch < settings_.epochs;
      const SharedExamples& examples = is_on_the_way && sample ? sample : all;
      if (&network == network_.get()) return trainer_.evaluate(examples);
      return Evaluator(network, examples, settings_.task().objective({}), scoring_batch(), false)();
    };
    const Evaluation test = row.epoch == settings_.epochs
                                ? evaluate_each(network)
                                : evaluate(inputs_.data.test, test_sample_);
    row.test_loss = test.loss;
    row.test_score = test.accuracy;
    if (settings_.validation > 0) {
      const Evaluation held_out = evaluate(inputs_.data.validation, validation_sample_);
      row.validation_loss = held_out.loss;
      row.validation_score = held_out.accuracy;
    }
  }

  int64_t scoring_batch() const { return std::min<int64_t>(settings_.batch_size, 128); }

  // Scores the test set, and keeps each example's outcome for the verdicts.
  Evaluation evaluate_each(Module& network) {
    const Objective usual = settings_.task().objective({});
    std::vector<Tensor> losses;
    std::vector<Tensor> scores;
    Objective keeping = usual;
    keeping.loss = [&](const Tensor& outputs, const Tensor& targets) {
      std::vector<Tensor> batch;
      for (int64_t i = 0; i < targets.size(0) && outputs.size(0) == targets.size(0); ++i)
        batch.push_back(
            reshape(usual.loss(slice(outputs, 0, i, i + 1), slice(targets, 0, i, i + 1)), {1}));
      if (!batch.empty()) losses.push_back(cat(batch));
      if (usual.score)
        scores.push_back(sum(
            reshape(usual.score(outputs, targets), {targets.size(0), -1}).to(DType::float32), 1));
      return usual.loss(outputs, targets);
    };
    Evaluation test = Evaluator(network, inputs_.data.test, keeping, scoring_batch(), false)();
    const auto joined = [](const std::vector<Tensor>& parts) {
      return parts.empty() ? std::vector<float>() : cat(parts).to_vector<float>();
    };
    add_outcomes(folder_, settings_.epochs, {joined(losses), joined(scores)});
    return test;
  }

  void score_precisely() {
    const Stopwatch stopwatch;
    const bool has_changed = trainer_.finish([&] { between_steps(); });
    std::erase_if(record_.precise,
                  [&](const EpochRecord& row) { return row.epoch >= epochs_done(); });
    record_.precise.push_back(record_.metrics.back());
    if (has_changed) score(record_.precise.back(), stopwatch);
  }

  void save_network() { save_weights(folder_ / model_file_name, *network_, inputs_.data.metadata); }

  void note_epoch(const Progress& progress) const {
    const EpochRecord& row = record_.metrics.back();
    const Metric& metric = settings_.metric;
    std::string scores;
    if (!metric.is_loss()) scores = "  " + metric.name + " " + score_text(metric, row.test_score);
    if (settings_.validation > 0)
      scores += "  held out " + score_text(metric, row.validation_score);
    listener_.note(fmt::format("{}  train loss {:.4f}  test loss {:.4f}{}  {:.0f} {}s/s  {}",
                               progress_label(settings_, row.epoch), row.train_loss, row.test_loss,
                               scores,
                               static_cast<double>(settings_.examples_per_epoch()) / row.seconds,
                               settings_.example, progress.time_left()));
  }

  fs::path folder_;
  RunRecord record_;
  const RunSettings& settings_;
  const Inputs& inputs_;
  Listener& listener_;
  const RunOptions& options_;
  SharedExamples test_sample_ = inputs_.data.test->sample();
  SharedExamples validation_sample_ =
      inputs_.data.validation ? inputs_.data.validation->sample() : nullptr;
  Diagnostics diagnostics_;
  EventFile events_;
  std::unique_ptr<Module> network_;
  Trainer trainer_;
};

}  // namespace

std::string progress_label(const RunSettings& settings, int64_t epoch) {
  return fmt::format("{} {}/{}", settings.time_unit(), settings.time_after(epoch),
                     settings.time_after(settings.epochs));
}

RunRecord open_run(const fs::path& folder, const RunSettings& settings) {
  require(!holds_study(folder), "{} holds a study. Choose another --out.", folder.string());
  require(!fs::exists(folder / "search.json"), "{} holds a search. Choose another --out.",
          folder.string());
  RunRecord record;
  if (std::optional<RunRecord> stored = read_run(folder)) {
    record = std::move(*stored);
    require_same_settings(record.settings, settings, std::ssize(record.metrics), folder.string());
    const bool has_finished = record.status == RunStatus::done || !record.precise.empty();
    if (record.status == RunStatus::done && record.settings.epochs != settings.epochs) {
      record.status = RunStatus::unfinished;
    }
    const bool has_results = has_finished || fs::exists(folder / model_file_name);
    require(record.status != RunStatus::unfinished || !has_results ||
                fs::exists(folder / checkpoint_name),
            "{} cannot go on after epoch {}, because its {} is gone.\nTo train it from the start, "
            "choose another --out or delete the folder.",
            folder.string(), record.metrics.size(), checkpoint_name);
  } else {
    require_wick_folder(
        folder, "run.json",
        {model_file_name, checkpoint_name, "metrics.csv", "outcomes.bin", diagnostics_name});
    if (const auto stuck = formula::stuck_parameter(Formula::stored(settings.activation)))
      fail("{}", *stuck);
  }
  record.folder = folder.filename().string();
  record.settings = settings;
  return record;
}

bool can_be_completed(const fs::path& folder, const RunSettings& settings) {
  const bool has_checkpoint = fs::exists(folder / checkpoint_name);
  const bool has_model = fs::exists(folder / model_file_name);
  if (!has_checkpoint && !has_model) return false;
  const std::optional<RunRecord> run = read_run(folder);
  if (!run || std::ssize(run->metrics) != settings.epochs || run->status == RunStatus::diverged)
    return false;
  const bool is_other_kind = run->settings.precise_norm != settings.precise_norm;
  if (has_checkpoint) return !has_model || is_other_kind || run->result() == nullptr;
  // A model alone can be given precise statistics, but not its running ones back.
  return run->status == RunStatus::done && is_other_kind && settings.precise_norm;
}

void remove_weights(const fs::path& folder, Listener& listener) {
  const FolderLock lock(folder, listener);
  for (const char* name : {running_model_name, model_file_name, checkpoint_name})
    fs::remove(folder / name);
}

RunRecord train_run(const fs::path& folder, const RunSettings& settings, const Inputs& inputs,
                    Listener& listener, const RunOptions& options) {
  if (!fs::exists(folder)) open_run(folder, settings);  // so that a refusal leaves no folder
  const FolderLock lock(folder, listener, [&] {
    const std::string busy = folder.string() + " is busy: another process is training this run.";
    require(options.wait, "{}\nLet it finish, or stop it and run this command again.", busy);
    listener.note(busy + " Waiting for it.");
  });
  RunRecord record = open_run(folder, settings);
  if (record.status != RunStatus::unfinished && !can_be_completed(folder, settings)) {
    listener.note("This run is finished already.");
    if (inputs.execution.tensorboard)
      EventFile(folder, true, inputs.steps_per_epoch()).write(record);
    return record;
  }
  return Run(folder, std::move(record), inputs, listener, options).finish();
}

}  // namespace wick::apps
