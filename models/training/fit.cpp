#include <wick/core/require.hpp>
#include <wick/models/training/fit.hpp>
#include <wick/models/training/trainer.hpp>

namespace wick {

std::vector<EpochMetrics> fit(Module& network, const DataSplits& data, const Recipe& recipe,
                              const std::function<void(const EpochMetrics&)>& on_epoch) {
  Recipe for_this_data = recipe;
  for_this_data.mirror = recipe.mirror.value_or(data.safe_to_mirror);
  Trainer trainer(network, data.train, data.normalization, for_this_data);
  std::vector<EpochMetrics> history;
  for (int64_t epoch = 1; epoch <= recipe.epochs; ++epoch) {
    const Training training = trainer.train(trainer.steps_per_epoch());
    require(training.diverged_step == 0,
            "fit: training diverged: the loss or a weight was not finite at step {}",
            training.diverged_step);
    if (epoch == recipe.epochs) trainer.finish();
    const Evaluation test = trainer.evaluate(data.test);
    history.push_back(
        {epoch, training.loss, training.accuracy, test.loss, test.accuracy, training.seconds});
    if (on_epoch) on_epoch(history.back());
  }
  return history;
}

}  // namespace wick
