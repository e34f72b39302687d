#include <cmath>

#include <wick/core/require.hpp>
#include <wick/models/training/fit.hpp>

namespace wick {

std::vector<EpochMetrics> fit(Trainer& trainer, const SharedExamples& test,
                              const OnEpoch& on_epoch) {
  const Recipe& recipe = trainer.recipe();
  require(recipe.warmup <= static_cast<double>(recipe.epochs),
          "fit: the warm-up counts epochs, and {} is more than the recipe's {}", recipe.warmup,
          recipe.epochs);
  std::vector<EpochMetrics> history;
  for (int64_t epoch = 1; epoch <= recipe.epochs; ++epoch) {
    const Training training = trainer.train(trainer.steps_per_epoch());
    require(training.diverged_step == 0,
            "fit: training diverged: the loss or a weight was not finite at step {}",
            training.diverged_step);
    if (epoch == recipe.epochs) trainer.finish();
    const Evaluation score = test ? trainer.evaluate(test) : Evaluation{NAN, NAN, {}};
    history.push_back(
        {epoch, training.loss, training.accuracy, score.loss, score.accuracy, training.seconds});
    if (on_epoch) on_epoch(history.back());
  }
  return history;
}

// Without a replay, since a user's loss may read values back.
std::vector<EpochMetrics> fit(Module& network, const Tensor& inputs, const Tensor& targets,
                              const Objective::Function& loss, const Recipe& recipe,
                              const OnEpoch& on_epoch) {
  require(loss != nullptr, "fit: the loss is empty");
  require(recipe.label_smoothing == 0 && recipe.cutout == 0 && !recipe.mirror.value_or(false),
          "fit: label_smoothing, cutout and mirror are for a data set of images. With tensors, put "
          "them in your loss or your network");
  const auto objective = [&](const Recipe&) { return Objective{loss}; };
  Trainer trainer(network, tensor_examples(inputs, targets), objective, recipe, false);
  return fit(trainer, nullptr, on_epoch);
}

}  // namespace wick
