#include <fmt/format.h>

#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/stop.hpp>
#include <wick/apps/common/text.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/apps/train/run.hpp>
#include <wick/core/formula.hpp>

namespace wick::apps {

namespace {

void print_result(const RunRecord& run, const std::string& folder, bool as_json) {
  Json::Members members{{"status", to_string(run.status)}, {"out", folder}};
  std::string text;
  if (run.status == RunStatus::diverged) {
    members.emplace_back("diverged_step", run.diverged_step);
    text = fmt::format("The run diverged: its loss stopped being finite at step {}.",
                       run.diverged_step);
  } else {
    const EpochMetrics& last = run.metrics.back();
    members.insert(members.end(), {{"epochs", last.epoch},
                                   {"train_loss", last.train_loss},
                                   {"train_accuracy", last.train_accuracy},
                                   {"test_loss", last.test_loss},
                                   {"test_accuracy", last.test_accuracy},
                                   {"seconds", run.train_seconds}});
    if (run.settings.validation > 0) {
      members.emplace_back("validation_loss", last.validation_loss);
      members.emplace_back("validation_accuracy", last.validation_accuracy);
    }
    text = fmt::format("Test accuracy {:.2f}% and loss {:.4f} after epoch {}.",
                       100 * last.test_accuracy, last.test_loss, last.epoch);
  }
  as_json ? print_json(Json::object(members)) : fmt::print("{}\nThe run is in {}\n", text, folder);
}

void train(const Command& command, const TrainingFlags& flags) {
  const Inputs inputs = load_run_inputs(command, flags);
  const RunSettings& settings = inputs.recipe;

  const std::string folder =
      flags.out.empty() ? default_folder(run_folder_name(settings), settings).string() : flags.out;
  note(printable(fmt::format("{} with {}, on {} images of {}, in {}", settings.model,
                             Formula(settings.activation).name(), settings.train_images,
                             settings.data, folder)));
  const StopOnSignal stop_on_signal;
  print_result(train_run(folder, settings, inputs), folder, command.json());
}

}  // namespace

void declare_train(Command& command) {
  command.describe("Train one network. The same command again resumes it",
                   "wick train --data cifar10 --model resnet20 --activation silu --out runs/silu");
  auto& flags = command.keep<TrainingFlags>();
  add_run_flags(command, flags);
  command.on_run([&] { train(command, flags); });
}

}  // namespace wick::apps
