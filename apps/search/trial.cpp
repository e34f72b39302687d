#include <algorithm>
#include <cmath>

#include <wick/apps/common/evaluate.hpp>
#include <wick/apps/search/trial.hpp>
#include <wick/apps/train/inputs.hpp>
#include <wick/apps/train/trainer.hpp>

namespace wick::apps::search {
namespace {

// Leaves the outcome's accuracy and loss for the caller to measure.
Outcome train_steps(Trainer& trainer, int64_t steps, const Inputs& inputs,
                    const std::function<void(int64_t)>& on_step) {
  // Reading the tally makes a GPU drain its queue, so there it is read seldom.
  const int64_t stride = inputs.device.is_cpu() ? 1 : 64;
  const int64_t per_epoch = trainer.steps_per_epoch();
  const auto images_before = [&](int64_t step) {
    return step / per_epoch * inputs.data.train.size() +
           step % per_epoch * inputs.recipe.batch_size;
  };

  Outcome outcome;
  const int64_t parts = std::min<int64_t>(steps, 10);
  for (int64_t part = 1; part <= parts; ++part) {
    const int64_t start = trainer.step();
    const int64_t stop = steps * part / parts;
    trainer.tally().reset();
    while (trainer.step() < stop) {
      on_step(trainer.step());
      trainer.advance(std::min(stride, stop - trainer.step()));
      const int64_t finite = start + trainer.tally().read().finite_steps;
      if (finite < trainer.step()) return {.diverged_step = finite + 1};
    }
    const auto images = static_cast<double>(images_before(stop) - images_before(start));
    outcome.train_losses.push_back(trainer.tally().read().loss / images);
  }
  return outcome;
}

}  // namespace

Outcome train_trial(const Trial& trial, const Inputs& inputs,
                    const std::function<void(int64_t)>& on_step) {
  RunSettings settings = inputs.recipe;
  settings.activation = trial.formula;
  settings.seed = trial.seed;
  Trainer trainer(settings, inputs.data.train, inputs.normalization, inputs.device, inputs.replay);
  trainer.end_schedule_at(trial.steps);

  const Stopwatch stopwatch;
  Outcome outcome = train_steps(trainer, trial.steps, inputs, on_step);
  outcome.train_seconds = stopwatch.seconds();
  if (outcome.diverged()) return outcome;

  const Evaluation score = evaluate(
      trainer.network(), trial.on_test ? inputs.data.test : inputs.validation, inputs.normalization,
      inputs.device, nullptr, std::min<int64_t>(settings.batch_size, 128));
  if (!std::isfinite(score.loss)) {
    return {.diverged_step = trial.steps, .train_seconds = outcome.train_seconds};
  }
  outcome.accuracy = score.accuracy;
  outcome.loss = score.loss;
  return outcome;
}

}  // namespace wick::apps::search
