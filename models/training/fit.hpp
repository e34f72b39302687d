#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <wick/data/dataset.hpp>
#include <wick/layers/module.hpp>
#include <wick/models/training/recipe.hpp>

namespace wick {

// Accuracies are fractions, and losses are means over images.
struct EpochMetrics {
  int64_t epoch = 0;  // from 1
  double train_loss = 0;
  double train_accuracy = 0;
  double test_loss = 0;
  double test_accuracy = 0;
  double seconds = 0;  // of this epoch's training, without its evaluation
  // These two are for `wick train --validation`, which holds training images out.
  double validation_loss = 0;
  double validation_accuracy = 0;
};

// Trains a classifier of images (N, H, W, C), on the device that holds it, and scores it on the
// test images after each epoch. The last score is that of the network as this leaves it, with its
// norms' statistics recomputed. If training diverges, an Error names the step.
std::vector<EpochMetrics> fit(Module& network, const DataSplits& data, const Recipe& recipe = {},
                              const std::function<void(const EpochMetrics&)>& on_epoch = {});

}  // namespace wick
