#include <algorithm>
#include <cmath>

#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/search/trial.hpp>
#include <wick/models/training/trainer.hpp>

namespace wick::apps::search {

Outcome train_trial(const Trial& trial, const Inputs& inputs,
                    const std::function<void(int64_t)>& on_step) {
  RunSettings settings = inputs.recipe;
  settings.activation = trial.formula;
  settings.seed = trial.seed;
  const std::unique_ptr<Module> network = make_network(settings, inputs.execution.device);
  Trainer trainer(*network, inputs.data.train, settings.task().objective, settings,
                  inputs.execution.replay);
  trainer.end_schedule_at(trial.steps);

  Outcome outcome;
  const int64_t parts = std::min<int64_t>(trial.steps, 10);
  for (int64_t part = 1; part <= parts; ++part) {
    const Training training = trainer.train(trial.steps * part / parts - trainer.step(),
                                            [&] { on_step(trainer.step()); });
    outcome.train_seconds += training.seconds;
    if (training.diverged_step > 0) {
      return {.diverged_step = training.diverged_step, .train_seconds = outcome.train_seconds};
    }
    outcome.train_losses.push_back(training.loss);
  }

  trainer.finish([&] { on_step(trainer.step()); });
  const Evaluation score =
      trainer.evaluate(trial.on_test ? inputs.data.test : inputs.data.validation);
  // The test images have no say in which functions count as healthy.
  if (!trial.on_test && !std::isfinite(score.loss)) {
    return {.diverged_step = trial.steps, .train_seconds = outcome.train_seconds};
  }
  outcome.score = score.accuracy;
  outcome.loss = score.loss;
  return outcome;
}

}  // namespace wick::apps::search
