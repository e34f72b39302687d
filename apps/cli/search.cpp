
#include <wick/apps/cli/cluster/cluster.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/search/folder.hpp>
#include <wick/apps/experiment/search/journal.hpp>
#include <wick/apps/experiment/search/results.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/report/search_report.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps::search {
namespace {

struct SearchFlags {
  TrainingFlags training;
  Plan plan;
  bool match_scale = true;
};

std::pair<Inputs, std::filesystem::path> load_search(const Command& command,
                                                     const SearchFlags& flags, Listener& listener) {
  const auto name_folder = [&](const RunSettings& recipe) {
    return default_folder(fmt::format("{}-{}units-{}{}s", flags.plan.strategy, flags.plan.units,
                                      recipe.time_after(recipe.epochs), recipe.time_unit()),
                          recipe);
  };
  Request request = flags.training.request(command);
  request.execution.rounds = true;
  return load_for_folder(request, flags.training.out, load_child_inputs, name_folder, listener);
}

void lead(const Command& command, const SearchFlags& flags, Runner& runner) {
  Plan plan = flags.plan;
  require(!command.given("--minutes") || plan.minutes > 0, "--minutes must be above 0");
  if (plan.minutes > 0 && !command.given("--budget")) plan.budget = 0;
  const auto [inputs, folder] = load_search(command, flags, terminal());
  const RunSettings& recipe = inputs.recipe;
  plan.metric = recipe.metric;
  plan.match_scale = began_matching_scale(folder, flags.match_scale && can_match_scale(recipe));
  plan.seed = recipe.seed;
  plan.test_examples = recipe.test_examples;
  plan.full_steps = recipe.steps_after(recipe.epochs, inputs.steps_per_epoch());

  note(printable(fmt::format(
      "Searching in {}, with {} on {} {}s of {} and {} held out. Runs take {}, {} or {} steps.",
      folder.string(), recipe.model, recipe.train_examples, recipe.example, recipe.data,
      recipe.validation, plan.steps(0), plan.steps(1), plan.steps(2))));

  const StopOnSignal stop_on_signal;
  const std::string& data = flags.training.settings.data;
  const Findings findings =
      search_in_folder(folder, plan, inputs, runner, terminal(), [&](const Findings& so_far) {
        return SearchReport{recipe, plan, so_far, shareable(data)}.html();
      });
  const SearchReport result{recipe, plan, findings, data};
  if (!command.json()) {
    fmt::print("\n{}\nThe report is {}\n", result.text(), (folder / "report.html").string());
    return;
  }
  Json json = summary_json(plan, findings);
  json.update({{"study", result.study_command()}, {"out", folder.string()}});
  print_json(json);
}

void run_command(Command& command, const SearchFlags& flags) {
  Cluster::run(
      command,
      {.lead = [&](Runner& runner) { lead(command, flags, runner); },
       .load = [&](Listener& listener) { return load_search(command, flags, listener).first; },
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
  command.flag("--no-match-scale", &flags.match_scale,
               "Train each function at its own scale, not ReLU's");
  flags.training.add_out_to(command);
  flags.training.add_to(command, {"activation"});
  command.add_jobs_flag();
  command.on_run([&] { search::run_command(command, flags); });
}

}  // namespace wick::apps
