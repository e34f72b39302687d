#include <algorithm>

#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/stop.hpp>
#include <wick/apps/common/text.hpp>
#include <wick/apps/search/folder.hpp>
#include <wick/apps/search/report.hpp>
#include <wick/apps/search/results.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/apps/train/trainer.hpp>
#include <wick/core/require.hpp>

namespace wick::apps::search {
namespace {

struct SearchFlags {
  TrainingFlags training;
  Plan plan;
};

Inputs load_child_inputs(const Command& command, TrainingFlags flags) {
  RunSettings& typed = flags.settings;
  require(typed.init.empty(),
          "a search takes no --init: those weights suit one activation, and it tries many");
  require(!command.given("--validation") || typed.validation > 0,
          "a search chooses on held-out images, so --validation must be at least 1");
  typed.model = ResNetOptions::parse(typed.model).name();
  if (!command.given("--lr")) typed.lr = default_lr(typed.optimizer);

  Inputs inputs = load_inputs(command, flags, "", "");
  if (typed.validation == 0) {
    hold_out(inputs, std::clamp<int64_t>(inputs.recipe.train_images / 10, 1, 5000));
  }
  require_training_memory(inputs.recipe, inputs.device);
  return inputs;
}

void lead(const Command& command, const SearchFlags& flags, Cluster& cluster) {
  Plan plan = flags.plan;
  require(!command.given("--minutes") || plan.minutes > 0, "--minutes must be above 0");
  if (plan.minutes > 0 && !command.given("--budget")) plan.budget = 0;
  const Inputs inputs = load_child_inputs(command, flags.training);
  const RunSettings& recipe = inputs.recipe;
  const int64_t steps_per_epoch = (recipe.train_images + recipe.batch_size - 1) / recipe.batch_size;
  plan.seed = recipe.seed;
  plan.full_steps = recipe.epochs * steps_per_epoch;

  const std::string name =
      fmt::format("{}-{}units-{}epochs", plan.strategy, plan.units, recipe.epochs);
  const std::filesystem::path folder =
      flags.training.out.empty() ? default_folder(name, recipe).string() : flags.training.out;
  note(printable(fmt::format(
      "Searching in {}, with {} on {} images of {} and {} held out. Runs take {}, {} or {} steps.",
      folder.string(), recipe.model, recipe.train_images, recipe.data, recipe.validation,
      plan.steps(0), plan.steps(1), plan.steps(2))));

  const StopOnSignal stop_on_signal;
  const std::string& data = flags.training.settings.data;
  const Findings findings = search_in_folder(folder, plan, inputs, data, cluster);
  const SearchReport result{recipe, plan, findings, data};
  if (!command.json()) {
    fmt::print("\n{}\nThe report is {}\n", result.text(), (folder / "report.html").string());
    return;
  }
  Json::Members members = summary_json(plan, findings);
  members.insert(members.end(), {{"study", result.study_command()}, {"out", folder.string()}});
  print_json(Json::object(members));
}

void run_command(Command& command, const SearchFlags& flags) {
  Cluster::run(command, {.lead = [&](Cluster& cluster) { lead(command, flags, cluster); },
                         .load = [&] { return load_child_inputs(command, flags.training); },
                         .work = trial_job});
}

}  // namespace
}  // namespace wick::apps::search

namespace wick::apps {

void declare_search(Command& command) {
  command.describe("Search for new activation functions. The same command again resumes it",
                   "wick search --data cifar10 --model resnet8 --epochs 1 --batch-size 32 "
                   "--minutes 30");
  auto& flags = command.keep<search::SearchFlags>();
  search::Plan& plan = flags.plan;
  command.flag("--strategy", &plan.strategy, "What proposes the functions")
      .one_of({"controller", "evolution", "random"});
  command.flag("--units", &plan.units, "The most core units in a function").at_least(1).at_most(2);
  command.flag("--budget", &plan.budget, "Training for the candidates, counted in full runs")
      .at_least(1)
      .at_most(1e6);
  command.flag("--minutes", &plan.minutes, "A limit on all of it; alone, it replaces --budget")
      .at_least(0);
  command.flag("--finalists", &plan.finalists, "How many leaders meet the test images")
      .at_least(1)
      .at_most(100);
  command.flag("--seeds", &plan.final_seeds, "Fresh seeds for each finalist, after --seed")
      .at_least(1)
      .at_most(1000);
  command.flag("--model", &flags.training.settings.model, "The child network, as for train");
  command.flag("--lr", &flags.training.settings.lr, "Its learning rate (for sgd, 0.1 by default)")
      .at_least(0);
  add_training_flags(command, flags.training);
  command.leave_device_unchecked();
  command.on_run([&] { search::run_command(command, flags); });
}

}  // namespace wick::apps
