#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <wick/models/training/trainer.hpp>

// Training in one call, on the device that holds the network. If it diverges, an Error names the
// step.

namespace wick {

// Losses are means over examples, and accuracies are fractions. Under an objective without a score
// the accuracies repeat the losses, and without test examples the test's figures are NaN.
struct EpochMetrics {
  int64_t epoch = 0;  // from 1
  double train_loss = 0;
  double train_accuracy = 0;
  double test_loss = 0;
  double test_accuracy = 0;
  double seconds = 0;  // of this epoch's training, without its evaluation
};
using OnEpoch = std::function<void(const EpochMetrics&)>;

// Trains any network under any loss. Row i of `inputs` should give row i of `targets`, and `loss`
// takes a batch's outputs and targets to their mean loss.
std::vector<EpochMetrics> fit(Module& network, const Tensor& inputs, const Tensor& targets,
                              const Objective::Function& loss, const Recipe& recipe = {},
                              const OnEpoch& on_epoch = {});

// Trains a classifier of images (N, H, W, C), and scores it on the test images after each epoch.
std::vector<EpochMetrics> fit(Module& network, const DataSplits& data, const Recipe& recipe = {},
                              const OnEpoch& on_epoch = {});

// What both of those do. `test` may be null. The last score is that of the network as this leaves
// it, with its norms' statistics recomputed.
std::vector<EpochMetrics> fit(Trainer& trainer, const SharedExamples& test,
                              const OnEpoch& on_epoch = {});

}  // namespace wick
