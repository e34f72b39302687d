#include <cmath>

#include <fmt/format.h>

#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/run/run.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {

namespace {

void print_result(const RunRecord& run, const std::string& folder, bool as_json) {
  Json json = {{"status", to_string(run.status)}, {"out", folder}};
  std::string text;
  if (run.status == RunStatus::diverged) {
    json["diverged_step"] = run.diverged_step;
    text = fmt::format("The run diverged: its loss stopped being finite at step {}.",
                       run.diverged_step);
  } else {
    const EpochRecord& running = run.metrics.back();
    const EpochRecord& last = run.result() != nullptr ? *run.result() : running;
    const Metric& metric = run.settings.metric;
    json["epochs"] = last.epoch;
    for (const EpochColumn& column : epoch_columns(run.settings))
      json[column.name()] = last.*column.value;
    for (const EpochColumn& column : epoch_columns(metric, {"test"})) {
      json["running_" + column.measure] = running.*column.value;
    }
    if (run.settings.steps > 0) json["steps"] = run.settings.steps;
    if (metric.has_perplexity()) json["perplexity"] = std::exp(last.test_loss);
    json["seconds"] = run.train_seconds;
    const std::string score = metric.is_loss() ? ""
                                               : fmt::format("{} {} and ", metric.name,
                                                             score_text(metric, last.test_score));
    text = fmt::format(
        "Test {}loss {:.4f} after {} {}{}.", score, last.test_loss, run.settings.time_unit(),
        run.settings.time_after(last.epoch),
        last.test_loss == running.test_loss ? "" : ", with the norms' statistics recomputed");
  }
  as_json ? print_json(json) : fmt::print("{}\nThe run is in {}\n", text, folder);
}

void train(const Command& command, const TrainingFlags& flags) {
  const auto name_folder = [](const RunSettings& s) {
    return default_folder(run_folder_name(s), s);
  };
  const auto [inputs, path] =
      load_for_folder(flags.request(command), flags.out, load_inputs, name_folder, terminal());
  const RunSettings& settings = inputs.recipe;
  require_training_memory(settings, inputs.execution.device);
  warn_of_hazards(settings.activation, terminal());

  const std::string folder = path.string();
  note(printable(fmt::format("{} with {}, on {} {}s of {}, in {}", settings.model,
                             Formula::stored(settings.activation).name(), settings.train_examples,
                             settings.example, settings.data, folder)));
  const StopOnSignal stop_on_signal;
  print_result(train_run(folder, settings, inputs, terminal()), folder, command.json());
}

}  // namespace

void declare_train(Command& command) {
  command.describe("Train one network. The same command again resumes it",
                   "wick train --data cifar10 --model resnet20 --activation silu --out runs/silu");
  auto& flags = command.keep<TrainingFlags>();
  flags.add_out_to(command);
  flags.add_tensorboard_to(command);
  flags.add_to(command);
  command.on_run([&] { train(command, flags); });
}

}  // namespace wick::apps
